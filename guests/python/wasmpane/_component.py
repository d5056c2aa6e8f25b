"""The component's exports.

componentize-py imports this module during the build, and snapshots the resulting memory.
"""

import functools
import json
import logging
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import declarations, replies, routing

from . import _host, _lower, _snapshot
from ._errors import NeedsInput, NotFound, report_error
from ._snapshot import unseeded_generators
from ._text import to_well_formed
from ._wit_host import HostLogHandler, WitHost

F = TypeVar("F", bound=Callable[..., Any])

_app = _snapshot.load_app()
# An invalid declaration should fail the build, with a traceback, instead of failing at load.
_lower.lower_manifest(_app)
_host.current_host = WitHost()
logging.getLogger().handlers = [HostLogHandler()]
# Not DEBUG, at which the root logger would forward every library's debug messages.
logging.getLogger().setLevel(min(logging.getLogger().level, logging.INFO))
_snapshot.prepare_snapshot()

_decode_json = json.JSONDecoder().decode


def _wrap_export(on_error: Callable[[BaseException], Any]) -> Callable[[F], F]:
    """Decorates an export that runs the app's code.

    The instance's first call reseeds the app's random generators. Every exception goes to
    `on_error`, even `SystemExit` or a cancelled task, which in the bindings would end the instance.
    """

    def decorate(export: F) -> F:
        @functools.wraps(export)
        def run_export(*arguments: Any) -> Any:
            while unseeded_generators:
                unseeded_generators.pop().seed()
            try:
                return export(*arguments)
            except BaseException as error:
                return on_error(error)

        return cast(F, run_export)

    return decorate


def _raise_failure(error: BaseException) -> NoReturn:
    if isinstance(error, NeedsInput):
        input_requests = replies.Questions(error.requests, None)
        raise Err(replies.Failure_NeedsInput(input_requests)) from None
    raise Err(replies.Failure_Failed(to_well_formed(report_error(error)))) from None


def _raise_read_failure(error: BaseException) -> NoReturn:
    if isinstance(error, NotFound):
        raise Err(replies.Failure_NotFound()) from None
    _raise_failure(error)


def _report_completion_error(error: BaseException) -> list[str]:
    """Returns no suggestions, because the `complete` export cannot fail."""
    report_error(error)
    return []


class Handler(exports.Handler):
    """The `handler` interface."""

    def describe(self) -> declarations.Manifest:
        return _lower.lower_manifest(_app)

    @_wrap_export(on_error=_raise_failure)
    def call_tool(self, name: str, arguments: str) -> replies.ToolResult:
        return _lower.lower_result(_app.tools[name].call(_decode_json(arguments)))

    @_wrap_export(on_error=_raise_read_failure)
    def read_resource(self, uri: str, variables: list[tuple[str, str]]) -> list[replies.Contents]:
        resource = _app.resources[routing.declared_uri() or uri]
        items = resource.read(uri, dict(variables))
        return [_lower.lower_contents(item, is_view=resource.policy is not None) for item in items]


class Prompts(exports.Prompts):
    """The `prompts` interface."""

    @_wrap_export(on_error=_raise_failure)
    def get_prompt(self, name: str, arguments: list[tuple[str, str]]) -> list[replies.Message]:
        messages = _app.prompts[name].get(dict(arguments))
        return [_lower.lower_message(message) for message in messages]

    @_wrap_export(on_error=_report_completion_error)
    def complete(self, params: str) -> list[str]:
        request = _decode_json(params)
        reference = request["ref"]
        argument = request["argument"]
        if "name" in reference:
            completers = _app.prompts[reference["name"]].completers
        else:
            completers = _app.resources[reference["uri"]].completers
        completer = completers.get(argument["name"])
        if completer is None:
            return []
        return [to_well_formed(value) for value in completer(argument["value"])]
