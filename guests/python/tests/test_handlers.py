"""Tests handlers through `wasmpane.testing.Client`."""

import asyncio
from dataclasses import dataclass
from datetime import date

import pytest
from wasmpane import (
    App,
    Image,
    Message,
    NotFound,
    Response,
    ToolError,
    app_storage,
    elicit,
    fetch,
    user_storage,
)
from wasmpane.testing import Client


@dataclass
class Day:
    on: date


def create_client(handler, **options) -> Client:
    app = App()
    app.tool(name="it")(handler)
    return Client(app, **options)


@pytest.mark.parametrize(
    ("value", "content", "structured"),
    [
        ("text", ("text",), None),
        (["a", Image(b"b")], ("a", Image(b"b")), None),
        (None, (), None),
        (Day(date(2026, 3, 2)), (), {"on": "2026-03-02"}),
        ([1, 2], (), {"result": [1, 2]}),
        (False, (), {"result": False}),
    ],
)
def test_content_stays_content_and_other_values_are_structured(value, content, structured):
    result = create_client(lambda: value).call("it")
    assert (result.content, result.structured, result.is_error) == (content, structured, False)


def test_only_an_unexpected_exception_logs_a_traceback(capsys):
    def raise_tool_error():
        raise ToolError("no such city")

    assert create_client(raise_tool_error).call("it").text == "no such city"
    assert capsys.readouterr().err == ""
    result = create_client(lambda: 1 / 0).call("it")
    assert (result.is_error, result.text) == (True, "ZeroDivisionError: division by zero")
    assert "Traceback" in capsys.readouterr().err


def test_an_async_handler_runs():
    async def answer():
        return "done"

    assert create_client(answer).call("it").text == "done"


def test_earlier_responses_reach_a_retry_despite_an_except_clause():
    def count_nights():
        try:
            first = elicit("From?", Day)
            last = elicit("To?", Day)
        except Exception:
            return "swallowed"
        return f"{(last.on - first.on).days} nights" if last else "cancelled"

    assert (
        create_client(count_nights, answers=[{"on": "2026-03-02"}, {"on": "2026-03-05"}])
        .call("it")
        .text
        == "3 nights"
    )
    assert (
        create_client(count_nights, answers=[{"on": "2026-03-02"}, None]).call("it").text
        == "cancelled"
    )


def test_the_http_option_mocks_fetch():
    def echo_body(request):
        assert (request.method, request.headers) == ("POST", {"content-type": "application/json"})
        return Response(200, body=request.body)

    client = create_client(
        lambda: fetch("https://example.com", json={"a": "é"}).json(), http=echo_body
    )
    assert client.call("it").structured == {"a": "é"}


def test_items_come_from_every_page():
    keys = [f"k{number}" for number in range(1000, 2200)]
    with Client(App()):
        for key in ["j", *keys, "l"]:
            app_storage.set(key, "")
        assert [key for key, _ in app_storage.items("k")] == keys


def test_an_anonymous_caller_has_no_bucket_of_their_own():
    result = create_client(lambda: user_storage.get("a"), caller=None).call("it")
    assert result.is_error and "sign in" in result.text


def test_variables_and_prompt_arguments_take_their_types():
    app = App()

    @app.resource("squares://{side}")
    def square(side: int) -> dict[str, int]:
        return {"area": side * side}

    @app.prompt
    def cheer(times: int) -> str:
        return "!" * times

    assert Client(app).read("squares://3").body == '{"area":9}'
    with pytest.raises(NotFound):
        Client(app).read("squares://three")
    assert Client(app).prompt("cheer", times="2") == [Message("!!")]


def test_a_module_level_lock_works_across_calls():
    lock = asyncio.Lock()

    async def hold_lock():
        async with lock:
            await asyncio.sleep(0)

    async def contend():
        await asyncio.gather(hold_lock(), hold_lock())
        return "done"

    client = create_client(contend)
    assert [client.call("it").text for _ in range(2)] == ["done", "done"]
