"""The real host, reached through the bindings that componentize-py generates."""

import logging
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from componentize_py_types import Err
from wit_world.imports import host, http, request, storage
from wit_world.imports import input as wit_input

from ._errors import ANONYMOUS_CALLER_MESSAGE, HttpError, StorageError
from ._host import BucketName, Caller, Response
from ._text import to_well_formed

P = ParamSpec("P")
T = TypeVar("T")

_BUCKETS = {"app": storage.Bucket.APP, "user": storage.Bucket.USER}


def _call_storage(operation: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    try:
        return operation(*arguments, **keywords)
    except Err as error:
        match error.value:
            case storage.Error_Anonymous():
                raise StorageError(ANONYMOUS_CALLER_MESSAGE) from None
            case storage.Error_OverQuota():
                raise StorageError(
                    "the app's storage is full; the operator can raise limits.storage"
                ) from None
            case unavailable:
                raise StorageError(f"storage is unavailable: {unavailable.value}") from None


class WitHost:
    """Implements `_host.HostProtocol`."""

    def caller(self) -> Caller | None:
        identity = request.caller()
        return Caller(identity.tenant, identity.subject, identity.scopes) if identity else None

    def client_capabilities(self) -> str:
        return request.client_capabilities()

    def meta(self) -> str:
        return request.meta()

    def find_response(self, key: str, request_json: str) -> str | None:
        return wit_input.find_response(key, request_json)

    def progress(self, done: float, total: float | None, message: str | None) -> None:
        request.progress(done, total, None if message is None else to_well_formed(message))

    def setting(self, name: str) -> str | None:
        return host.setting(name)

    def manifest_changed(self) -> None:
        host.manifest_changed()

    def resource_changed(self, uri: str) -> None:
        host.resource_changed(to_well_formed(uri))

    def get(self, bucket: BucketName, key: str) -> bytes | None:
        return _call_storage(storage.get, _BUCKETS[bucket], to_well_formed(key))

    def set(self, bucket: BucketName, key: str, value: bytes | None) -> None:
        _call_storage(storage.set, _BUCKETS[bucket], to_well_formed(key), value)

    def swap(
        self, bucket: BucketName, key: str, expected: bytes | None, value: bytes | None
    ) -> bool:
        return _call_storage(storage.swap, _BUCKETS[bucket], to_well_formed(key), expected, value)

    def scan(
        self, bucket: BucketName, prefix: str, after: str | None, limit: int
    ) -> list[tuple[str, bytes]]:
        return _call_storage(storage.scan, _BUCKETS[bucket], to_well_formed(prefix), after, limit)

    def fetch(self, method: str, url: str, headers: list[tuple[str, str]], body: bytes) -> Response:
        headers = [(to_well_formed(name), to_well_formed(value)) for name, value in headers]
        try:
            response = http.fetch(to_well_formed(method), to_well_formed(url), headers, bytes(body))
        except Err as error:
            raise HttpError(error.value.value) from None
        fields: dict[str, str] = {}
        for name, value in response.headers:
            fields[name] = f"{fields[name]}, {value}" if name in fields else value
        return Response(response.status, fields, response.body)


class HostLogHandler(logging.Handler):
    """Passes the records of Python's `logging` to the host."""

    def emit(self, record: logging.LogRecord) -> None:
        thresholds = (logging.INFO, logging.WARNING, logging.ERROR)
        level = host.Level(sum(record.levelno >= threshold for threshold in thresholds))
        host.log(level, to_well_formed(self.format(record)))
