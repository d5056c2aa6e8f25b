"""An `asyncio` event loop that has timers and no sockets.

The default loop needs a socket pair to start.
"""

import asyncio
import selectors
import time
from typing import Any


class _SleepingSelector(selectors.SelectSelector):
    def select(self, timeout: float | None = None) -> list[Any]:
        if timeout is None:
            raise RuntimeError("the handler awaits something that nothing will finish")
        if timeout > 0:
            time.sleep(timeout)
        return []


class _TimerEventLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        super().__init__(_SleepingSelector())

    # These let threads and signals wake the loop, and an app has neither.
    def _make_self_pipe(self) -> None: ...
    def _close_self_pipe(self) -> None: ...
    def _write_to_self(self) -> None: ...


def install_event_loop() -> None:
    """Makes `asyncio` create this kind of loop."""
    for module in (asyncio, asyncio.events):
        vars(module)["new_event_loop"] = _TimerEventLoop
