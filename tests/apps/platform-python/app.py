"""Uses what is specific to Python apps: the standard library, and real packages."""

import asyncio
import copy
import importlib
import logging
import random
import time
from dataclasses import dataclass

from wasmpane import App, ToolError, app_storage, elicit

app = App()
unseeded = random.Random()
seeded = copy.deepcopy(random.Random(7))
# It binds a socket as it is imported.
importlib.import_module("requests")
LONE_SURROGATE = "Hi \ud83d"


@app.tool
def evaluate(modules: list[str], expression: str) -> str:
    """Imports modules that the build never saw, and returns the expression's value."""
    return str(eval(expression, {name.partition(".")[0]: __import__(name) for name in modules}))


@app.tool
def draw() -> list[float]:
    """Draws from the generators that the top level made."""
    return [unseeded.random(), seeded.random(), time.process_time()]


@app.tool
async def race() -> list[int]:
    """Returns the order in which tasks end."""
    ended: list[int] = []

    async def sleep(milliseconds: int) -> None:
        await asyncio.sleep(milliseconds / 1000)
        ended.append(milliseconds)

    await asyncio.gather(sleep(200), sleep(0), sleep(100))
    return ended


@dataclass
class Reply:
    text: str


@app.tool
async def group(way: str) -> None:
    """Ends a task of a group early."""

    async def work() -> None:
        if way == "ask":
            elicit("Go on?", Reply)
        raise ToolError("in a group")

    if way == "cancel":
        raise asyncio.CancelledError
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(work())


@app.tool
async def stall() -> None:
    """Awaits an event that is never set."""
    await asyncio.Event().wait()


@app.tool
def half(way: str) -> object:
    """Sends a lone surrogate."""
    logging.warning(LONE_SURROGATE)
    app_storage.set(LONE_SURROGATE, "kept")
    if way == "error":
        raise ToolError(LONE_SURROGATE)
    return {"text": LONE_SURROGATE} if way == "data" else LONE_SURROGATE


@app.tool
def private() -> None:
    """Imports a module of the project that the top level did not."""
    importlib.import_module("unshipped")
