"""Lowers the SDK's values to the records of `wit/app.wit`."""

import importlib.resources
from collections.abc import Sequence
from typing import Any

from wit_world.imports import declarations, replies

from ._app import App
from ._content import Audio, ContentBlock, Contents, Image, Link, Message, Policy, Result
from ._declarations import ListingOptions, Prompt, Resource, Tool
from ._schema import encode_json
from ._text import to_well_formed

_HELPER_TAG = '<script src="wasmpane.js"></script>'
_HELPER_SOURCE = importlib.resources.files("view").joinpath("wasmpane.js").read_text("utf-8")
_HELPER_SCRIPT = f"<script>{_HELPER_SOURCE}</script>"


def lower_manifest(app: App) -> declarations.Manifest:
    """Builds the result of `describe`."""
    resources = app.resources.values()
    return declarations.Manifest(
        version=app.version,
        title=app.title,
        instructions=app.instructions,
        tools=[_lower_tool(tool) for tool in app.tools.values()],
        views=[_lower_view(resource, resource.policy) for resource in resources if resource.policy],
        resources=[
            declarations.DataResource(
                _lower_listing(resource.listing), resource.uri, resource.mime_type
            )
            for resource in resources
            if not resource.policy
        ],
        prompts=[_lower_prompt(prompt) for prompt in app.prompts.values()],
        needs=declarations.Needs(
            http=_lower_strings(app.http),
            dirs=[declarations.Dir(path, writable=False) for path in _lower_strings(app.dirs)]
            + [declarations.Dir(path, writable=True) for path in _lower_strings(app.writable_dirs)],
            settings=[
                declarations.Setting(
                    setting.name,
                    setting.description,
                    setting.secret,
                    _lower_optional_text(setting.default),
                )
                for setting in app.settings.values()
            ],
        ),
        extra=_lower_optional_json(app.extra),
    )


def lower_result(value: Result[Any]) -> replies.ToolResult:
    """Builds the result of `call-tool`."""
    blocks = [_lower_block(block) for block in value.content]
    return replies.ToolResult(
        blocks,
        _lower_optional_json(value.structured),
        bool(value.is_error),
        _lower_optional_json(value.meta),
    )


def lower_contents(value: Contents, *, is_view: bool = False) -> replies.Contents:
    """Builds one item of the result of `read-resource`."""
    body: replies.Body
    if isinstance(value.body, str):
        body = replies.Body_Text(
            to_well_formed(
                value.body.replace(_HELPER_TAG, _HELPER_SCRIPT) if is_view else value.body
            )
        )
    else:
        data = bytes(value.body)
        body = replies.Body_Bytes(
            data.replace(_HELPER_TAG.encode(), _HELPER_SCRIPT.encode()) if is_view else data
        )
    policy = _lower_policy(value.policy) if value.policy else None
    return replies.Contents(
        to_well_formed(value.uri),
        _lower_optional_text(value.mime_type),
        body,
        policy,
        _lower_optional_json(value.meta),
    )


def lower_message(value: Message) -> replies.Message:
    """Builds one item of the result of `get-prompt`."""
    return replies.Message(replies.Role[value.role.upper()], _lower_block(value.content))


def _lower_block(block: ContentBlock) -> replies.Content:
    if isinstance(block, str):
        return replies.Content_Text(to_well_formed(block))
    if isinstance(block, Image):
        return replies.Content_Image(
            replies.Media(to_well_formed(block.mime_type), bytes(block.data))
        )
    if isinstance(block, Audio):
        return replies.Content_Audio(
            replies.Media(to_well_formed(block.mime_type), bytes(block.data))
        )
    if isinstance(block, Link):
        link = {"type": "resource_link", "uri": block.uri, "name": block.name}
        return replies.Content_Other(to_well_formed(encode_json(link)))
    if isinstance(block, Contents):
        return replies.Content_Embedded(
            lower_contents(block, is_view=block.uri.startswith("ui://"))
        )
    raise TypeError(f"content is a str, Image, Audio, Link or Contents, not {type(block).__name__}")


def _lower_tool(tool: Tool) -> declarations.Tool:
    return declarations.Tool(
        listing=_lower_listing(tool.listing),
        input_schema=encode_json(tool.input_schema),
        output_schema=_lower_optional_json(tool.output_schema),
        view=tool.view,
        visibility=_lower_optional_strings(tool.visibility),
    )


def _lower_view(view: Resource, policy: Policy) -> declarations.View:
    html = None if view.html is None else view.html.replace(_HELPER_TAG, _HELPER_SCRIPT)
    return declarations.View(_lower_listing(view.listing), view.uri, html, _lower_policy(policy))


def _lower_prompt(prompt: Prompt) -> declarations.Prompt:
    arguments = [
        declarations.PromptArgument(
            name, field.get("description"), name in prompt.schema.get("required", ())
        )
        for name, field in prompt.schema["properties"].items()
    ]
    return declarations.Prompt(_lower_listing(prompt.listing), arguments)


def _lower_listing(listing: ListingOptions) -> declarations.Listing:
    return declarations.Listing(
        name=listing["name"],
        title=listing.get("title"),
        description=listing.get("description"),
        scopes=_lower_strings(listing.get("scopes", ())),
        extra=_lower_optional_json(listing.get("extra")),
    )


def _lower_policy(policy: Policy) -> declarations.ViewPolicy:
    permissions = declarations.Permissions(0)
    for name in _lower_strings(policy.permissions):
        permissions |= declarations.Permissions[name.upper()]
    return declarations.ViewPolicy(
        connect_domains=_lower_optional_strings(policy.connect_domains),
        resource_domains=_lower_optional_strings(policy.resource_domains),
        frame_domains=_lower_optional_strings(policy.frame_domains),
        base_uri_domains=_lower_optional_strings(policy.base_uri_domains),
        sandbox=_lower_optional_strings(policy.sandbox),
        permissions=permissions,
        domain=policy.domain,
        prefers_border=policy.prefers_border,
        extra=_lower_optional_json(policy.extra),
    )


def _lower_strings(values: Sequence[str]) -> list[str]:
    """Treats a single `str` as one item, although it is also a sequence of characters."""
    return [values] if isinstance(values, str) else [str(value) for value in values]


def _lower_optional_strings(values: Sequence[str] | None) -> list[str] | None:
    return None if values is None else _lower_strings(values)


def _lower_optional_text(value: object) -> str | None:
    return None if value is None else to_well_formed(value)


def _lower_optional_json(value: object) -> str | None:
    return None if value is None else to_well_formed(encode_json(value))
