"""Runs an app's handlers natively, with in-memory storage and mocks for HTTP and the user."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar
from urllib.parse import unquote

from . import _host
from ._app import App
from ._content import Contents, Message, Result
from ._declarations import Resource
from ._errors import (
    ANONYMOUS_CALLER_MESSAGE,
    HttpError,
    NeedsInput,
    NotFound,
    StorageError,
    report_error,
)
from ._host import BucketName, Caller, Response
from ._schema import encode_json

T = TypeVar("T")

_DEFAULT_CALLER = Caller("default", "tester", [])
_TEMPLATE_EXPRESSION = re.compile(r"(\$?\{[^}]*\})")


@dataclass(frozen=True)
class Request:
    """A request that the app sent with `fetch`."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes


class Client:
    """Calls an app as a client would, through JSON, but without schema validation.

    `http` handles the app's HTTP requests. `answers` fill in its forms, in order; None declines.
    Inside `with client:`, handlers and `app_storage` can also be used directly.
    """

    def __init__(
        self,
        app: App,
        *,
        settings: Mapping[str, str] | None = None,
        http: Callable[[Request], Response] | None = None,
        answers: Iterable[Mapping[str, Any] | None] = (),
        caller: Caller | None = _DEFAULT_CALLER,
    ) -> None:
        self._app = app
        self._answers = iter(answers)
        defaults = {name: setting.default for name, setting in app.settings.items()}
        self._host = _MemoryHost(defaults | dict(settings or {}), http, caller)
        self._outer_hosts: list[_host.HostProtocol | None] = []
        self.progress = self._host.progress_reports
        """Each `(done, total, message)` so far."""

    def __enter__(self) -> Self:
        self._outer_hosts.append(_host.current_host)
        _host.current_host = self._host
        return self

    def __exit__(self, *exception: object) -> None:
        _host.current_host = self._outer_hosts.pop()

    def call(self, tool: str, /, **arguments: Any) -> Result[Any]:
        """Calls a tool. An exception comes back as a result with `is_error`."""
        call = self._app.tools[tool].call
        try:
            result = self._run_with_retries(lambda: call(json.loads(encode_json(arguments))))
            structured = json.loads(encode_json(result.structured))
        except Exception as error:
            return Result(report_error(error), is_error=True)
        return Result(
            *result.content, structured=structured, is_error=result.is_error, meta=result.meta
        )

    def read(self, uri: str) -> Contents:
        """Reads a resource or a view, and returns its first item."""
        resource, variables = _route_read(self._app, uri)
        return self._run_with_retries(lambda: resource.read(uri, variables))[0]

    def prompt(self, name: str, /, **arguments: str) -> list[Message]:
        """Gets a prompt."""
        return self._run_with_retries(lambda: self._app.prompts[name].get(arguments))

    def _run_with_retries(self, handle: Callable[[], T]) -> T:
        self._host.input_responses = {}
        while True:
            try:
                with self:
                    return handle()
            except NeedsInput as pending:
                for key, request in json.loads(pending.requests).items():
                    self._host.input_responses[key] = self._create_response(request)

    def _create_response(self, request: dict[str, Any]) -> dict[str, Any]:
        for content in self._answers:
            return (
                {"action": "decline"}
                if content is None
                else {"action": "accept", "content": content}
            )
        message = request["params"]["message"]
        raise LookupError(f"the app asks {message!r}; add an item to the Client's `answers`")


def _route_read(app: App, uri: str) -> tuple[Resource, dict[str, str]]:
    """Returns the resource at `uri`, or else the first template that matches, and its variables."""
    if uri in app.resources:
        return app.resources[uri], {}
    for resource in app.resources.values():
        if match := _compile_template(resource.uri).fullmatch(uri):
            names = re.findall(r"\{\W?(\w+)", resource.uri)
            return resource, {
                name: unquote(value)
                for name, value in zip(names, match.groups(), strict=True)
                if f"${{{name}" not in resource.uri
            }
    raise NotFound(uri)


def _compile_template(template: str) -> re.Pattern[str]:
    """Approximates the real host's matching, with one group for each expression of `template`."""
    pattern = ""
    # Literal text and expressions alternate, starting with literal text.
    for index, part in enumerate(_TEMPLATE_EXPRESSION.split(template)):
        if index % 2 == 0:
            pattern += re.escape(part)
        elif re.fullmatch(r"\{\w+\}", part):
            # A plain variable stays within one path segment.
            pattern += "([^/?#]*)"
        else:
            # An operator or a placeholder may span several segments.
            pattern += "(.*)"
    return re.compile(pattern)


class _MemoryHost:
    """Implements `_host.HostProtocol`."""

    def __init__(
        self,
        settings: Mapping[str, str | None],
        http: Callable[[Request], Response] | None,
        caller: Caller | None,
    ) -> None:
        self.progress_reports: list[tuple[float, float | None, str | None]] = []
        self.input_responses: dict[str, dict[str, Any]] = {}
        self._settings = settings
        self._http = http
        self._caller = caller
        self._buckets: dict[BucketName, dict[str, bytes]] = {"app": {}, "user": {}}

    def caller(self) -> Caller | None:
        return self._caller

    def client_capabilities(self) -> str:
        return '{"elicitation":{}}'

    def meta(self) -> str:
        return "{}"

    def find_response(self, key: str, request_json: str) -> str | None:
        response = self.input_responses.get(key)
        return None if response is None else encode_json(response)

    def progress(self, done: float, total: float | None, message: str | None) -> None:
        self.progress_reports.append((done, total, message))

    def setting(self, name: str) -> str | None:
        return self._settings.get(name)

    def manifest_changed(self) -> None:
        """Does nothing: the mock caches no manifest."""

    def resource_changed(self, uri: str) -> None:
        """Does nothing: the mock has no subscribers."""

    def get(self, bucket: BucketName, key: str) -> bytes | None:
        return self._get_bucket(bucket).get(key)

    def set(self, bucket: BucketName, key: str, value: bytes | None) -> None:
        if value is None:
            self._get_bucket(bucket).pop(key, None)
        else:
            self._get_bucket(bucket)[key] = value

    def swap(
        self, bucket: BucketName, key: str, expected: bytes | None, value: bytes | None
    ) -> bool:
        unchanged = self.get(bucket, key) == expected
        if unchanged:
            self.set(bucket, key, value)
        return unchanged

    def scan(
        self, bucket: BucketName, prefix: str, after: str | None, limit: int
    ) -> list[tuple[str, bytes]]:
        entries = sorted(self._get_bucket(bucket).items())
        matching = [
            (key, value)
            for key, value in entries
            if key.startswith(prefix) and (after is None or key > after)
        ]
        return matching[:limit]

    def fetch(self, method: str, url: str, headers: list[tuple[str, str]], body: bytes) -> Response:
        if self._http is None:
            raise HttpError(f"the app fetches {url}; give the Client an `http` function")
        return self._http(Request(method, url, dict(headers), body))

    def _get_bucket(self, name: BucketName) -> dict[str, bytes]:
        if name == "user" and self._caller is None:
            raise StorageError(ANONYMOUS_CALLER_MESSAGE)
        return self._buckets[name]
