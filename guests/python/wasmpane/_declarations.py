"""The tools, resources, prompts and settings of an app, and how each runs its handler."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import CoroutineType, NoneType
from typing import Any, TypedDict, get_args, get_origin, get_type_hints

from . import _elicit
from ._content import ContentBlock, Contents, Message, Policy, Result
from ._coroutines import run_coroutine
from ._errors import NotFound, ToolError
from ._host import get_host
from ._schema import (
    JsonSchema,
    build_parameters_adapter,
    build_type_adapter,
    encode_json,
    is_record,
)

Handler = Callable[..., Any]
CompleterMap = Mapping[str, Callable[[str], Iterable[str]]]


class ListingOptions(TypedDict, total=False):
    """The options that all decorators share.

    The name and description default to the function's name and docstring.
    """

    name: str
    title: str
    description: str
    scopes: Sequence[str]
    extra: Mapping[str, Any]
    """Additional fields of the MCP object, such as `annotations`, `icons` and `_meta`."""


def build_listing(handler: Handler, options: ListingOptions) -> ListingOptions:
    """Returns `options`, with the handler's name and docstring as defaults."""
    defaults: ListingOptions = {"name": handler.__name__}
    if description := inspect.getdoc(handler):
        defaults["description"] = description
    return defaults | options


@dataclass(frozen=True)
class Setting:
    """A value that the operator configures."""

    name: str
    description: str
    secret: bool
    default: str | None

    def get(self) -> str:
        """Returns the operator's value, or else the default.

        Raises `ToolError` if there is neither.
        """
        value = get_host().setting(self.name)
        if value is None:
            raise ToolError(
                f"the setting `{self.name}` has no value; "
                f"the operator sets it as settings.{self.name}"
            )
        return value


class Tool:
    """A function whose parameters and return type define the input and output schemas."""

    def __init__(
        self,
        handler: Handler,
        listing: ListingOptions,
        view: str | None,
        visibility: Sequence[str] | None,
    ) -> None:
        self.listing = listing
        self.view = view
        self.visibility = visibility
        self._handler = handler
        self.input_schema, self._load_arguments = build_parameters_adapter(handler)
        self.output_schema, self._wraps_result = _build_output_schema(
            get_type_hints(handler).get("return", Any)
        )

    def call(self, arguments: dict[str, Any]) -> Result[Any]:
        """Runs the handler with arguments that match the input schema."""
        value = _run_handler(self._handler, self._load_arguments(arguments))
        if self._wraps_result:
            return Result(structured={"result": value})
        if isinstance(value, ContentBlock):
            return Result(value)
        if isinstance(value, Result):
            return value
        if value is None:
            return Result()
        if isinstance(value, dict) or is_record(type(value)):
            return Result(structured=value)
        if isinstance(value, list) and all(isinstance(item, ContentBlock) for item in value):
            return Result(*value)
        return Result(structured={"result": value})


def _build_output_schema(hint: Any) -> tuple[JsonSchema | None, bool]:
    """Returns the schema of a return type, and whether values are wrapped.

    Older clients accept only objects, so other values are wrapped under the key `result`.
    """
    if get_origin(hint) is Result:
        data = get_args(hint)[0]
        return (build_type_adapter(data).schema if is_record(data) else None), False
    if hint in (Any, object, str, NoneType) or _contains_content_type(hint):
        return None, False
    if is_record(hint) or (get_origin(hint) or hint) in (dict, Mapping):
        return build_type_adapter(hint).schema, False
    return build_type_adapter(hint, wrapper="result").schema, True


def _contains_content_type(hint: Any) -> bool:
    if (get_origin(hint) or hint) is Result or (hint is not str and hint in get_args(ContentBlock)):
        return True
    return any(_contains_content_type(argument) for argument in get_args(hint))


@dataclass
class Resource:
    """A data resource or a view, at one URI or at every URI that matches a template."""

    uri: str
    listing: ListingOptions
    handler: Handler
    mime_type: str | None = None
    completers: CompleterMap = field(default_factory=dict)
    policy: Policy | None = None
    """Set for a view."""
    html: str | None = None
    """Set for a fixed view."""

    def __post_init__(self) -> None:
        self._hints = get_type_hints(self.handler)

    def read(self, uri: str, variables: Mapping[str, str]) -> list[Contents]:
        """Runs the handler with the template's variables."""
        try:
            arguments = _parse_text_arguments(variables, self._hints)
        except ValueError:
            raise NotFound(uri) from None
        value = _run_handler(self.handler, arguments)
        if value is None:
            raise NotFound(uri)
        if isinstance(value, str | bytes | Contents):
            value = [value if isinstance(value, Contents) else Contents(value)]
        elif not (
            isinstance(value, list) and value and all(isinstance(item, Contents) for item in value)
        ):
            value = [Contents(encode_json(value), mime_type=self.mime_type or "application/json")]
        return [
            replace(item, uri=item.uri or uri, mime_type=item.mime_type or self.mime_type)
            for item in value
        ]


class Prompt:
    """A function whose parameters are the prompt's arguments."""

    def __init__(self, handler: Handler, listing: ListingOptions, completers: CompleterMap) -> None:
        self.listing = listing
        self.completers = completers
        self.schema = build_parameters_adapter(handler).schema
        self._handler = handler
        self._hints = get_type_hints(handler)

    def get(self, arguments: Mapping[str, str]) -> list[Message]:
        """Runs the handler with those arguments that it declares."""
        declared = {
            name: value for name, value in arguments.items() if name in self.schema["properties"]
        }
        value = _run_handler(self._handler, _parse_text_arguments(declared, self._hints))
        items = value if isinstance(value, list) else [value]
        return [item if isinstance(item, Message) else Message(item) for item in items]


def _parse_text_arguments(values: Mapping[str, str], hints: Mapping[str, Any]) -> dict[str, Any]:
    """Converts the string values of a URI or a prompt to the types in `hints`."""
    converted: dict[str, Any] = {}
    for name, text in values.items():
        hint = hints.get(name, str)
        if bool in (hint, *get_args(hint)):
            converted[name] = text.lower() in ("true", "yes", "1")
        else:
            converted[name] = build_type_adapter(hint).load(text)
    return converted


def _run_handler(handler: Handler, arguments: Mapping[str, Any]) -> Any:
    _elicit.message_counts.clear()
    value = handler(**arguments)
    return run_coroutine(value) if isinstance(value, CoroutineType) else value
