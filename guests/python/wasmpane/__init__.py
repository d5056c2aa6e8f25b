"""Write an MCP App in Python.

Decorate functions, and `wasmpane build` compiles them into one `.wasm` file.
"""

from ._app import App
from ._content import Audio, Contents, Image, Link, Message, Policy, Result
from ._declarations import Setting
from ._elicit import elicit
from ._errors import HttpError, NotFound, StorageError, ToolError
from ._host import Caller, Response
from ._request import (
    caller,
    client_capabilities,
    fetch,
    manifest_changed,
    progress,
    request_meta,
    resource_changed,
)
from ._storage import Bucket, app_storage, user_storage

__all__ = [
    "App",
    "Audio",
    "Bucket",
    "Caller",
    "Contents",
    "HttpError",
    "Image",
    "Link",
    "Message",
    "NotFound",
    "Policy",
    "Response",
    "Result",
    "Setting",
    "StorageError",
    "ToolError",
    "app_storage",
    "caller",
    "client_capabilities",
    "elicit",
    "fetch",
    "manifest_changed",
    "progress",
    "request_meta",
    "resource_changed",
    "user_storage",
]
