"""An in-memory archive of the standard library's and the dependencies' files.

A built app has no file system to read them from, but libraries import modules and read data such as
time zones on first use, long after the build. The project's own directory is excluded, since it may
contain files that the author does not intend to ship.
"""

import builtins
import io
import os
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any, Self

# The paths at which componentize-py mounts these during the build.
_STANDARD_LIBRARY = "/python"
_DEPENDENCIES = "/3"
_EXCLUDED_PACKAGES = {
    "curses",
    "ensurepip",
    "idlelib",
    "pydoc_data",
    "tkinter",
    "turtledemo",
    "venv",
    "_pyrepl",
}

_files: dict[str, tuple[int, bytes]] = {}
"""Each file's size in bytes and compressed contents, by path."""
_directories: dict[str, list[str]] = {}


def install_overlays() -> None:
    """Makes the functions behind imports, `pathlib` and `os.path` fall back on the archive."""
    posix = sys.modules["posix"]
    native_io = sys.modules["_io"]
    for name, fallback, modules in (
        ("stat", _stat_archived, (os, posix)),
        ("lstat", _stat_archived, (os,)),
        ("listdir", _list_archived, (os, posix)),
        ("scandir", _ArchiveIterator, (os,)),
        ("open", _open_archived, (builtins, io)),
        ("open_code", lambda path: _open_archived(path, "rb"), (io, native_io)),
    ):
        overlay = _FunctionOverlay(getattr(modules[0], name), fallback)
        for module in modules:
            setattr(module, name, overlay)


def archive_files() -> None:
    """Archives the files, except standard library modules that are already imported."""
    imported = {
        vars(module).get("__file__") for module in sys.modules.values() if type(module) is type(sys)
    }
    _archive_tree(
        _STANDARD_LIBRARY,
        _EXCLUDED_PACKAGES,
        lambda path: path.endswith(".py") and path not in imported,
    )
    _archive_tree(_DEPENDENCIES, set(), lambda path: not path.endswith((".so", ".pyi")))


def _archive_tree(root: str, excluded: set[str], is_included: Callable[[str], bool]) -> None:
    for directory, subdirectories, names in os.walk(root):
        subdirectories[:] = sorted(set(subdirectories) - excluded - {"__pycache__"})
        included = sorted(name for name in names if is_included(f"{directory}/{name}"))
        _directories[directory] = subdirectories + included
        for name in included:
            with open(f"{directory}/{name}", "rb") as file:
                contents = file.read()
            _files[f"{directory}/{name}"] = len(contents), zlib.compress(contents)


class _FunctionOverlay:
    """Calls `original`, and `fallback` if that fails for a path that is in the archive.

    This is a class because a function, unlike the built-in that it replaces, would be bound as a
    method when it is stored in a class attribute.
    """

    def __init__(self, original: Callable[..., Any], fallback: Callable[..., Any]) -> None:
        self.__wrapped__ = original
        self.__name__ = original.__name__
        self._fallback = fallback

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return self.__wrapped__(*arguments, **keywords)
        except FileNotFoundError:
            path = os.path.normpath(arguments[0]) if arguments else None
            if path not in _files and path not in _directories:
                raise
        return self._fallback(path, *arguments[1:], **keywords)


def _stat_archived(path: str, **_: Any) -> os.stat_result:
    if path in _files:
        mode = stat.S_IFREG | 0o444
        size = _files[path][0]
    else:
        mode = stat.S_IFDIR | 0o555
        size = 0
    return os.stat_result((mode, hash(path), 0, 1, 0, 0, size, 0, 0, 0))


def _list_archived(path: str) -> list[str]:
    if path not in _directories:
        raise NotADirectoryError(path)
    return list(_directories[path])


def _open_archived(
    path: str,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    *text_arguments: Any,
    **text_keywords: Any,
) -> Any:
    if path not in _files or set(mode) - set("rbt"):
        raise PermissionError(f"{path} is part of the app, and cannot be opened with mode {mode!r}")
    contents = io.BytesIO(zlib.decompress(_files[path][1]))
    contents.name = path
    return (
        contents
        if "b" in mode
        else io.TextIOWrapper(contents, encoding or "utf-8", *text_arguments, **text_keywords)
    )


class _ArchiveEntry:
    """Substitutes for `os.DirEntry`."""

    def __init__(self, directory: str, name: str) -> None:
        self.name = name
        self.path = f"{directory}/{name}"

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, **_: bool) -> bool:
        return self.path in _directories

    def is_file(self, **_: bool) -> bool:
        return self.path in _files

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, **_: bool) -> os.stat_result:
        return _stat_archived(self.path)


class _ArchiveIterator(Iterator[_ArchiveEntry]):
    """Substitutes for the iterator that `os.scandir` returns."""

    def __init__(self, directory: str) -> None:
        self._entries = (_ArchiveEntry(directory, name) for name in _list_archived(directory))

    def __next__(self) -> _ArchiveEntry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None: ...
    def close(self) -> None: ...
