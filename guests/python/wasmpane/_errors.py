"""The exceptions that end a handler without a result."""

import sys
import traceback

ANONYMOUS_CALLER_MESSAGE = "an anonymous caller has no storage; sign in first"


class ToolError(Exception):
    """An expected failure. The caller receives its message, and no traceback is logged."""


class StorageError(ToolError):
    """The caller is anonymous, the quota is exceeded, or the database is unavailable."""


class HttpError(ToolError):
    """A request was denied or got no response.

    A response with a status such as 404 is not an error.
    """


class NotFound(ToolError):
    """No resource has this URI."""


class NeedsInput(BaseException):
    """Ends the request with an input request.

    It is not an `Exception`, so that a handler's `except Exception` does not catch it.
    """

    def __init__(self, requests: str) -> None:
        self.requests = requests


def report_error(error: BaseException) -> str:
    """Returns the message for the caller.

    The traceback of an unexpected error goes to stderr, which only the operator sees.
    """
    if isinstance(error, ToolError):
        return str(error)
    traceback.print_exception(error)
    hint = get_import_hint(error, "import it at the top of app.py, where a build finds it")
    message = f"{type(error).__name__}: {error}"
    return f"{message}; {hint}" if hint else message


def get_import_hint(error: BaseException, default_hint: str) -> str | None:
    """Returns how to fix `error` if it is a `ModuleNotFoundError`."""
    if not isinstance(error, ModuleNotFoundError):
        return None
    if error.name in sys.stdlib_module_names:
        return "an app's Python lacks this part of the standard library"
    return default_hint
