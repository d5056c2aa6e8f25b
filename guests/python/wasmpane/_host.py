"""The interface to the host: the WIT imports in a component, and a mock in unit tests."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

BucketName = Literal["app", "user"]


@dataclass(frozen=True)
class Caller:
    """The identity that sent the request."""

    tenant: str
    subject: str
    scopes: list[str]


@dataclass(frozen=True)
class Response:
    """An HTTP response.

    Header names are in lower case, and the values of a repeated one are joined by commas.
    """

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    @property
    def text(self) -> str:
        """The body, read as UTF-8."""
        return self.body.decode("utf-8-sig", errors="replace")

    def json(self) -> Any:
        """The body, parsed as JSON."""
        return json.loads(self.body)


class HostProtocol(Protocol):
    """The imports of `wit/app.wit`, in Python's own types."""

    def caller(self) -> Caller | None: ...
    def client_capabilities(self) -> str: ...
    def meta(self) -> str: ...
    def find_response(self, key: str, request_json: str) -> str | None: ...
    def progress(self, done: float, total: float | None, message: str | None) -> None: ...
    def setting(self, name: str) -> str | None: ...
    def manifest_changed(self) -> None: ...
    def resource_changed(self, uri: str) -> None: ...
    def get(self, bucket: BucketName, key: str) -> bytes | None: ...
    def set(self, bucket: BucketName, key: str, value: bytes | None) -> None: ...
    def swap(
        self, bucket: BucketName, key: str, expected: bytes | None, value: bytes | None
    ) -> bool: ...
    def scan(
        self, bucket: BucketName, prefix: str, after: str | None, limit: int
    ) -> list[tuple[str, bytes]]: ...
    def fetch(
        self, method: str, url: str, headers: list[tuple[str, str]], body: bytes
    ) -> Response: ...


current_host: HostProtocol | None = None


def get_host() -> HostProtocol:
    """Returns the host that is serving the current request."""
    if current_host is None:
        raise RuntimeError(
            "there is no host yet: call this inside a handler, "
            "since a module's top level runs during the build; "
            "in a test, use `with wasmpane.testing.Client(app)`"
        )
    return current_host
