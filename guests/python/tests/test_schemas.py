"""Type hints become schemas, and arguments become values of those types."""

from dataclasses import dataclass, field
from datetime import date
from enum import Enum
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import pytest
from wasmpane import App
from wasmpane.testing import Client


class Colour(Enum):
    RED = "red"


@dataclass
class Point:
    x: float
    y: float = 0


@dataclass
class Tree:
    children: list["Tree"] = field(default_factory=list)


class Options(TypedDict):
    since: date
    limit: NotRequired[int]


def create_app(hint: Any) -> App:
    """Creates an app whose tool `show` takes a `value` of type `hint` and returns its `repr`."""
    app = App()

    @app.tool
    def show(value: hint) -> str:
        return repr(value)

    return app


def get_input_schema(hint: Any) -> dict[str, Any]:
    return create_app(hint).tools["show"].input_schema


NUMBER = {"type": "number"}
POINT = {
    "type": "object",
    "properties": {"x": NUMBER, "y": NUMBER | {"default": 0}},
    "required": ["x"],
}


@pytest.mark.parametrize(
    ("hint", "schema"),
    [
        (
            Annotated[int, "How many", {"minimum": 1}],
            {"type": "integer", "description": "How many", "minimum": 1},
        ),
        (Literal["a", "b"], {"type": "string", "enum": ["a", "b"]}),
        (Colour, {"type": "string", "enum": ["red"]}),
        (float | None, {"anyOf": [NUMBER, {"type": "null"}]}),
        (dict[str, float], {"type": "object", "additionalProperties": NUMBER}),
        (list[Point], {"type": "array", "items": POINT}),
    ],
)
def test_a_hint_gives_its_schema(hint, schema):
    assert get_input_schema(hint)["properties"]["value"] == schema


@pytest.mark.parametrize(
    ("hint", "sent", "expected"),
    [
        (int, 2.0, 2),
        (float, 2, 2.0),
        (int | bool, True, True),
        (Colour | None, "red", Colour.RED),
        (Colour | None, None, None),
        (tuple[int, date], [1, "2026-03-02"], (1, date(2026, 3, 2))),
        (dict[int, set[str]], {"1": ["a", "a"]}, {1: {"a"}}),
        (Options, {"since": "2026-03-02"}, {"since": date(2026, 3, 2)}),
        (Options | Point, {"x": 1}, Point(1.0)),
        (Tree, {"children": [{"children": [{}]}]}, Tree([Tree([Tree()])])),
    ],
)
def test_an_argument_arrives_as_its_type(hint, sent, expected):
    assert Client(create_app(hint)).call("show", value=sent).text == repr(expected)


def test_only_a_recursive_type_is_behind_a_reference():
    assert "$ref" not in str(get_input_schema(tuple[Point, Point]))
    tree = get_input_schema(Tree)
    assert tree["properties"]["value"]["properties"]["children"]["items"] == {
        "$ref": "#/$defs/Tree"
    }
    assert list(tree["$defs"]) == ["Tree"]


def test_a_type_with_no_json_form_is_rejected_by_name():
    with pytest.raises(TypeError, match=r"value: .*complex.* has no JSON form"):
        create_app(complex)
