"""Functions that describe the current request, notify the client and send HTTP requests."""

from collections.abc import Mapping
from json import loads
from typing import Any

from ._host import Caller, Response, get_host
from ._schema import encode_json


def caller() -> Caller | None:
    """Returns the caller's identity, or None for an anonymous caller."""
    return get_host().caller()


def client_capabilities() -> dict[str, Any]:
    """Returns the capabilities that the client declared."""
    return dict(loads(get_host().client_capabilities()))


def request_meta() -> dict[str, Any]:
    """Returns the request's `_meta`."""
    return dict(loads(get_host().meta()))


def progress(done: float, total: float | None = None, message: str | None = None) -> None:
    """Reports progress to a client that asked for it."""
    get_host().progress(float(done), None if total is None else float(total), message)


def manifest_changed() -> None:
    """Makes the host read the app's declarations again."""
    get_host().manifest_changed()


def resource_changed(uri: str) -> None:
    """Notifies the clients that subscribed to `uri` that the resource changed."""
    get_host().resource_changed(uri)


def fetch(
    url: str,
    *,
    method: str | None = None,
    headers: Mapping[str, str] | None = None,
    body: str | bytes | None = None,
    json: object = None,
) -> Response:
    """Sends a request to an origin that is declared and granted.

    The method is GET, or POST if there is a body.
    """
    fields = {name.lower(): str(value) for name, value in (headers or {}).items()}
    if json is not None:
        body = encode_json(json)
        fields.setdefault("content-type", "application/json")
    method = method or ("GET" if body is None else "POST")
    return get_host().fetch(
        method, url, list(fields.items()), body.encode() if isinstance(body, str) else body or b""
    )
