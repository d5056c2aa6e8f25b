"""Runs an `async def` handler to completion."""

import atexit
import functools
import sys
from types import CoroutineType
from typing import Any

from ._errors import NeedsInput


def run_coroutine(coroutine: "CoroutineType[Any, Any, Any]") -> Any:
    """Returns the coroutine's result.

    Every host call blocks, so without asyncio the coroutine completes in one step.
    """
    if "asyncio" in sys.modules:
        return _run_on_event_loop(coroutine)
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value
    coroutine.close()
    raise RuntimeError(
        f"{coroutine.__name__} needs an event loop; import asyncio at the top of app.py"
    )


def _run_on_event_loop(coroutine: "CoroutineType[Any, Any, Any]") -> Any:
    asyncio = sys.modules["asyncio"]
    try:
        return _get_event_loop().run_until_complete(coroutine)
    except BaseExceptionGroup as group:
        raise _get_first_exception(group.subgroup(NeedsInput) or group) from None
    finally:
        # No code runs between calls, and the next call belongs to another request.
        if pending_tasks := asyncio.all_tasks(_get_event_loop()):
            for task in pending_tasks:
                task.cancel()
            _get_event_loop().run_until_complete(
                asyncio.gather(*pending_tasks, return_exceptions=True)
            )


@functools.cache
def _get_event_loop() -> Any:
    """Returns the loop that all calls share.

    A module-level lock is bound to the first loop that waits for it.
    """
    loop = sys.modules["asyncio"].new_event_loop()
    atexit.register(loop.close)
    return loop


def _get_first_exception(error: BaseException) -> BaseException:
    return (
        _get_first_exception(error.exceptions[0])
        if isinstance(error, BaseExceptionGroup)
        else error
    )
