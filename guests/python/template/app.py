"""Charts the most frequent words of a text."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Annotated

from wasmpane import App

app = App("app-name")
view = app.view("ui://app-name/view", "view.html")


@dataclass
class Bar:
    label: str
    value: int


@dataclass
class Chart:
    title: str
    bars: list[Bar]


@app.tool(view=view, read_only=True)
def count_words(
    text: Annotated[
        str, "The text to count", {"examples": ["To be, or not to be, that is the question"]}
    ],
    top: Annotated[int, "How many words to show", {"minimum": 1}] = 8,
) -> Chart:
    """Counts the words of a text, and charts the most frequent ones."""
    words = Counter(re.findall(r"\w+", text.lower()))
    return Chart(
        f"{words.total()} words", [Bar(word, count) for word, count in words.most_common(top)]
    )
