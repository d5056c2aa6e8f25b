"""Converts type hints to JSON Schemas, and parsed JSON to values of those types.

The host has already validated every value that is loaded here.
"""

import dataclasses
import inspect
import json
import types
import typing
from collections import abc
from collections.abc import Callable, Iterable
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints
from uuid import UUID

JsonSchema = dict[str, Any]


class TypeAdapter(NamedTuple):
    """A type's schema, and the function that converts parsed JSON to the type."""

    schema: JsonSchema
    load: Callable[[Any], Any]


class _ObjectMember(NamedTuple):
    """A parameter of a function or a field of a class."""

    name: str
    hint: Any
    required: bool
    default: Any = dataclasses.MISSING


def _identity(value: Any) -> Any:
    return value


_SCALAR_ADAPTERS: dict[Any, TypeAdapter] = {
    Any: TypeAdapter({}, _identity),
    object: TypeAdapter({}, _identity),
    types.NoneType: TypeAdapter({"type": "null"}, _identity),
    str: TypeAdapter({"type": "string"}, _identity),
    bool: TypeAdapter({"type": "boolean"}, _identity),
    # In JSON, 2.0 is an integer and 2 is a number.
    int: TypeAdapter({"type": "integer"}, int),
    float: TypeAdapter({"type": "number"}, float),
    date: TypeAdapter({"type": "string", "format": "date"}, date.fromisoformat),
    time: TypeAdapter({"type": "string", "format": "time"}, time.fromisoformat),
    datetime: TypeAdapter({"type": "string", "format": "date-time"}, datetime.fromisoformat),
    UUID: TypeAdapter({"type": "string", "format": "uuid"}, UUID),
    Decimal: TypeAdapter({"type": "string"}, Decimal),
    Path: TypeAdapter({"type": "string"}, Path),
}
_JSON_TYPES: dict[str, type | tuple[type, ...]] = {
    "null": types.NoneType,
    "string": str,
    "boolean": bool,
    "integer": int,
    "number": (int, float),
    "array": list,
    "object": dict,
}


def _to_json_value(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | Decimal | PurePath):
        return str(value)
    if isinstance(value, set | frozenset):
        return list(value)
    raise TypeError(
        f"{type(value).__name__} cannot be sent as JSON; use a dataclass, a dict or a list"
    )


encode_json = json.JSONEncoder(
    separators=(",", ":"), ensure_ascii=False, allow_nan=False, default=_to_json_value
).encode


def build_type_adapter(hint: Any, wrapper: str | None = None) -> TypeAdapter:
    """Builds the adapter for `hint`, or for an object with one property `wrapper` of that type."""
    builder = _AdapterBuilder()
    return builder.add_definitions(
        builder.build_object([_ObjectMember(wrapper, hint, required=True)])
        if wrapper
        else builder.build_adapter(hint)
    )


def build_parameters_adapter(function: Callable[..., Any]) -> TypeAdapter:
    """Builds the adapter for the keyword arguments of `function`."""
    hints = get_type_hints(function, include_extras=True)
    members = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(
                f"{function.__name__}: clients pass arguments by name, "
                f"which `{parameter}` cannot take"
            )
        required = parameter.default is parameter.empty
        members.append(
            _ObjectMember(
                name,
                hints.get(name, Any),
                required,
                dataclasses.MISSING if required else parameter.default,
            )
        )
    builder = _AdapterBuilder()
    schema, load = builder.add_definitions(builder.build_object(members))
    # The host rejects other names, so arguments that need no conversion are passed on unchanged.
    return TypeAdapter(
        schema | {"additionalProperties": False}, load if builder.needs_conversion else _identity
    )


class _AdapterBuilder:
    """Builds adapters for one root type.

    It inlines every type except a recursive one, because some clients corrupt an argument whose
    schema is behind a `$ref`.
    """

    def __init__(self) -> None:
        self.needs_conversion = False
        self._in_progress: set[type] = set()
        self._recursive: set[type] = set()
        self._records: dict[type, TypeAdapter] = {}

    def add_definitions(self, root: TypeAdapter) -> TypeAdapter:
        definitions = {
            cls.__name__: adapter.schema
            for cls, adapter in self._records.items()
            if cls in self._recursive
        }
        return TypeAdapter(root.schema | {"$defs": definitions}, root.load) if definitions else root

    def build_adapter(self, hint: Any) -> TypeAdapter:
        origin = get_origin(hint) or hint
        arguments = get_args(hint)
        if origin is Annotated:
            schema, load = self.build_adapter(arguments[0])
            for metadata in arguments[1:]:
                if isinstance(metadata, str | dict):
                    schema = schema | (
                        {"description": metadata} if isinstance(metadata, str) else metadata
                    )
            return TypeAdapter(schema, load)
        if origin in (typing.Required, typing.NotRequired):
            return self.build_adapter(arguments[0])
        if origin in (Union, types.UnionType):
            return _build_union_adapter([self.build_adapter(argument) for argument in arguments])
        if origin is Literal:
            return TypeAdapter(_build_enum_schema(arguments), _identity)
        if origin in _SCALAR_ADAPTERS:
            return _SCALAR_ADAPTERS[origin]
        if origin is tuple and arguments and arguments[-1] is not ...:
            return _build_tuple_adapter([self.build_adapter(argument) for argument in arguments])
        if origin in (list, tuple, set, frozenset, abc.Sequence):
            item = self.build_adapter(arguments[0] if arguments else Any)
            collect = list if origin is abc.Sequence else origin
            return TypeAdapter(
                {"type": "array", "items": item.schema},
                lambda values: collect(map(item.load, values)),
            )
        if origin in (dict, abc.Mapping):
            key, entry = (self.build_adapter(argument) for argument in arguments or (str, Any))
            return TypeAdapter(
                {"type": "object", "additionalProperties": entry.schema},
                lambda values: {
                    key.load(name): entry.load(value) for name, value in values.items()
                },
            )
        if isinstance(hint, type) and issubclass(hint, Enum):
            return TypeAdapter(_build_enum_schema([member.value for member in hint]), hint)
        if is_record(hint):
            return self._build_record(hint)
        # The underlying type of `type X = ...` or of a `NewType`.
        if alias := getattr(hint, "__value__", None) or getattr(hint, "__supertype__", None):
            return self.build_adapter(alias)
        raise TypeError(
            f"{hint!r} has no JSON form; "
            "use str, int, float, bool, list, dict, an Enum or a dataclass"
        )

    def build_object(self, members: Iterable[_ObjectMember]) -> TypeAdapter:
        properties = {}
        loads = {}
        required = []
        for member in members:
            try:
                schema, loads[member.name] = self.build_adapter(member.hint)
            except TypeError as error:
                raise TypeError(f"{member.name}: {error}") from None
            if member.default is not dataclasses.MISSING:
                schema = schema | {"default": member.default}
            properties[member.name] = schema
            if member.required:
                required.append(member.name)
        self.needs_conversion |= any(load is not _identity for load in loads.values())
        return TypeAdapter(
            {"type": "object", "properties": properties}
            | ({"required": required} if required else {}),
            lambda values: {
                name: loads[name](value) for name, value in values.items() if name in loads
            },
        )

    def _build_record(self, cls: Any) -> TypeAdapter:
        if cls in self._in_progress:
            self._recursive.add(cls)
            return TypeAdapter(
                {"$ref": f"#/$defs/{cls.__name__}"}, lambda value: self._records[cls].load(value)
            )
        self._in_progress.add(cls)
        schema, load = self.build_object(_get_members(cls))
        self._in_progress.remove(cls)
        self._records[cls] = TypeAdapter(schema, lambda values: cls(**load(values)))
        return self._records[cls]


def is_record(hint: Any) -> bool:
    """Returns whether `hint` is a dataclass or a `TypedDict`."""
    return isinstance(hint, type) and (dataclasses.is_dataclass(hint) or typing.is_typeddict(hint))


def _get_members(cls: Any) -> Iterable[_ObjectMember]:
    hints = get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)
    if not dataclasses.is_dataclass(cls):
        return (
            _ObjectMember(name, hint, name in cls.__required_keys__) for name, hint in hints.items()
        )
    # `default` is `default_factory` only when both are `MISSING`, which makes the field required.
    return (
        _ObjectMember(
            field.name, hints[field.name], field.default is field.default_factory, field.default
        )
        for field in dataclasses.fields(cls)
        if field.init
    )


def _build_enum_schema(values: abc.Sequence[Any]) -> JsonSchema:
    kinds = {type(value) for value in values}
    typed = (
        _SCALAR_ADAPTERS[kinds.pop()].schema
        if len(kinds) == 1 and kinds <= _SCALAR_ADAPTERS.keys()
        else {}
    )
    return typed | {"enum": list(values)}


def _build_tuple_adapter(items: list[TypeAdapter]) -> TypeAdapter:
    schemas = [item.schema for item in items]
    # `items` is there for the clients that reject an array without it.
    return TypeAdapter(
        {
            "type": "array",
            "prefixItems": schemas,
            "items": {},
            "minItems": len(items),
            "maxItems": len(items),
        },
        lambda values: tuple(item.load(value) for item, value in zip(items, values, strict=True)),
    )


def _build_union_adapter(options: list[TypeAdapter]) -> TypeAdapter:
    def load(value: Any) -> Any:
        matching = (option for option in options if _matches_schema(option.schema, value))
        return next(matching, options[0]).load(value)

    is_identity = all(option.load is _identity for option in options)
    return TypeAdapter(
        {"anyOf": [option.schema for option in options]}, _identity if is_identity else load
    )


def _matches_schema(schema: JsonSchema, value: Any) -> bool:
    """Tests `value` against a union member, by JSON type, required fields and enum values."""
    if "$ref" in schema:
        return isinstance(value, dict)
    if "anyOf" in schema:
        return any(_matches_schema(option, value) for option in schema["anyOf"])
    if "enum" in schema:
        return value in schema["enum"]
    if "type" not in schema:
        return True
    if not isinstance(value, _JSON_TYPES[schema["type"]]) or isinstance(value, bool) != (
        schema["type"] == "boolean"
    ):
        return False
    if not isinstance(value, dict):
        return True
    return all(name in value for name in schema.get("required", ())) and all(
        _matches_schema(field, value[name])
        for name, field in schema.get("properties", {}).items()
        if name in value
    )
