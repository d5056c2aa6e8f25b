"""Uses every part of the Python SDK, as tests/sdks/tour.test.mjs expects of each language."""

import html
import logging
from dataclasses import dataclass
from typing import Literal

from wasmpane import App, Image, Policy, app_storage, elicit, fetch, progress, user_storage

app = App("Tour", http=["*"])
greeting = app.setting("greeting", "The word to greet with", default="Hello")
fixed = app.view(
    "ui://tour/fixed", "view.html", policy=Policy(resource_domains=["https://cdn.example.com"])
)

BucketName = Literal["app", "user"]
BUCKETS = {"app": app_storage, "user": user_storage}


@dataclass
class Sum:
    sum: float


@dataclass
class Person:
    name: str


@app.tool
def greet(name: str, times: int = 1) -> str:
    """Greets someone."""
    return " ".join([f"{greeting.get()}, {name}!"] * times)


@app.tool(view=fixed)
def add(a: float, b: float) -> Sum:
    """Adds two numbers."""
    return Sum(a + b)


@app.tool(scopes=["tour:images"])
def pixel() -> Image:
    """Returns bytes that are not text."""
    return Image(bytes([0, 1, 254, 255]))


@app.tool
def fail(reason: str) -> str:
    """Raises an exception."""
    raise ValueError(reason)


@app.tool
def put(bucket: BucketName, key: str, value: str) -> str:
    """Stores a value."""
    BUCKETS[bucket].set(key, value)
    return "ok"


@app.tool
def get(bucket: BucketName, key: str) -> str:
    """Returns a stored value."""
    value = BUCKETS[bucket].get(key)
    return "(none)" if value is None else value.decode()


@app.tool
def remove(bucket: BucketName, key: str) -> str:
    """Deletes a value."""
    BUCKETS[bucket].delete(key)
    return "ok"


@app.tool
def swap(bucket: BucketName, key: str, value: str, expected: str | None = None) -> str:
    """Stores a value if the expected one is there."""
    return "true" if BUCKETS[bucket].swap(key, expected, value) else "false"


@app.tool
def keys(bucket: BucketName, prefix: str) -> str:
    """Lists keys."""
    return ",".join(key for key, _ in BUCKETS[bucket].items(prefix))


@app.tool
def post(url: str, body: str) -> str:
    """Sends a request."""
    response = fetch(url, body=body, headers={"X-Tour": "yes"})
    return f"{response.status} {response.headers.get('x-reply')} {response.text}"


@app.tool
def count(to: int) -> str:
    """Reports progress and logs."""
    for step in range(1, to + 1):
        progress(step, to, f"step {step}")
    logging.info("counted to %d", to)
    return "done"


@app.tool(visibility=["app"])
def ask() -> str:
    """Asks the user's name."""
    person = elicit((app_storage.get("question") or b"Who are you?").decode(), Person)
    return f"Welcome, {person.name}!" if person else "No answer"


@app.generated_view("ui://tour/generated")
def generated() -> str:
    return (
        f'<!doctype html><script src="wasmpane.js"></script><h1>{html.escape(greeting.get())}</h1>'
    )


@app.resource("tour://about", mime_type="text/plain")
def about() -> str:
    return "A tour of the SDK"


@app.resource("tour://notes/{id}", mime_type="application/octet-stream")
def note(id: str) -> bytes | None:
    return app_storage.get(id)


@app.resource("tour://files/{id}/private", scopes=["tour:private"])
def private_file(id: str) -> str:
    return f"private {id}"


@app.resource("tour://files/{id}{?format}")
def public_file(id: str, format: str = "") -> str:
    return f"public {id}"


@app.prompt
def review(topic: str) -> str:
    """Asks for a review."""
    return f"Review {topic}."


@app.prompt(scopes=["tour:audits"])
def audit() -> str:
    """Asks for an audit."""
    return "Audit the files."
