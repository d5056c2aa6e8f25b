"""Elicitation.

An input request ends the MCP request. The client retries it with the response, and the handler runs
again with all responses so far.
"""

import json
from typing import Any, TypeVar

from ._errors import NeedsInput
from ._host import get_host
from ._schema import build_type_adapter, encode_json
from ._text import to_well_formed

T = TypeVar("T")

message_counts: dict[str, int] = {}
"""How often the running handler has elicited each message."""


def elicit(message: str, form: type[T]) -> T | None:
    """Asks the user to fill in `form`. Returns None if the user declines.

    `form` is a dataclass of strings, numbers, booleans and choices. The handler runs again from its
    start when the response arrives, so elicit before changing anything. A response applies only to
    its `message` and `form`: if either has changed on the retry, the user is asked again.
    """
    message_counts[message] = message_counts.get(message, 0) + 1
    # A key that depends on the message, and not on the number of earlier requests, stays the same
    # if a retry skips one of those.
    key = f"{message_counts[message]}. {to_well_formed(message)}"
    adapter = build_type_adapter(form)
    params = {"message": message, "requestedSchema": _to_form_schema(adapter.schema)}
    request_json = to_well_formed(encode_json({"method": "elicitation/create", "params": params}))

    response_json = get_host().find_response(key, request_json)
    if response_json is None:
        raise NeedsInput(f"{{{encode_json(key)}:{request_json}}}")
    response = json.loads(response_json)
    if response["action"] != "accept":
        return None
    value: T = adapter.load(response["content"])
    return value


def _to_form_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Rewrites each `X | None` field as an optional `X`, because a form has no nulls."""
    fields = {}
    for name, field in schema["properties"].items():
        merged = field.get("anyOf", [{}])[0] | field
        fields[name] = {
            keyword: value
            for keyword, value in merged.items()
            if keyword != "anyOf" and value is not None
        }
    return schema | {"properties": fields}
