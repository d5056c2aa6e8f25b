"""The smallest Python app, which the benchmark measures."""

from wasmpane import App

app = App()


@app.tool
def echo(text: str) -> str:
    """Returns the text."""
    return text
