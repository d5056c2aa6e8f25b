"""Imports the app during the build, and prepares the interpreter's memory for the snapshot."""

import gc
import importlib
import random
import socket
import sys
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from . import _archive
from ._app import App
from ._errors import get_import_hint

# Common enough that no new instance should have to compile them.
_PRELOADED_MODULES = (
    "_strptime",
    "encodings.ascii",
    "encodings.cp437",
    "encodings.cp1252",
    "encodings.latin_1",
    "encodings.unicode_escape",
    "encodings.utf_8_sig",
    "encodings.utf_16",
    "encodings.utf_16_be",
    "encodings.utf_16_le",
    "heapq",
    "unicodedata",
)

unseeded_generators: list[random.Random] = []
"""Generators that took their seed from the system during the build.

Each instance must seed them again.
"""


def load_app() -> App:
    """Imports `app.py` and returns its `app`."""
    sys.dont_write_bytecode = True
    # The C library measures process time from the build. With one thread, process time differs from
    # the monotonic clock only by the time spent waiting.
    vars(time).update(process_time=time.monotonic, process_time_ns=time.monotonic_ns)
    # A socket that the build opened would leave a handle that no instance has.
    socket.socket.__init__ = socket.getaddrinfo = _deny_socket  # type: ignore[method-assign]
    _archive.install_overlays()
    for name in _PRELOADED_MODULES:
        importlib.import_module(name)
    try:
        with _track_unseeded_generators():
            app = getattr(importlib.import_module("app"), "app", None)
    except ModuleNotFoundError as error:
        hint = get_import_hint(
            error, "if that is a package, list it under `dependencies` in pyproject.toml"
        )
        error.add_note(f"({hint})")
        raise
    if not isinstance(app, App):
        raise TypeError("app.py must define `app = wasmpane.App()`")
    return app


def _deny_socket(*arguments: object, **keywords: object) -> NoReturn:
    raise OSError(
        "an app has no sockets; use wasmpane.fetch, and import asyncio at the top if you use it"
    )


@contextmanager
def _track_unseeded_generators() -> Iterator[None]:
    """Adds each generator that is last seeded from the system to `unseeded_generators`."""
    tracked: weakref.WeakSet[random.Random] = weakref.WeakSet()
    original_seed = random.Random.seed
    original_setstate = random.Random.setstate

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        original_seed(self, a, version)
        if a is None:
            tracked.add(self)
        else:
            tracked.discard(self)

    def setstate(self: random.Random, state: tuple[Any, ...]) -> None:
        original_setstate(self, state)
        tracked.discard(self)

    generator_class: Any = random.Random
    generator_class.seed = seed
    generator_class.setstate = setstate
    yield
    generator_class.seed = original_seed
    generator_class.setstate = original_setstate
    unseeded_generators.extend(tracked)


def prepare_snapshot() -> None:
    """Ends the build. After this, no code runs until the host calls an export."""
    if "asyncio" in sys.modules:
        importlib.import_module("._event_loop", __package__).install_event_loop()
    _archive.archive_files()
    # Otherwise the garbage collector would write to every page of the snapshot, and instances share
    # those pages copy-on-write.
    gc.collect()
    gc.freeze()
