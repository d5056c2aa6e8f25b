"""The types that handlers return when a string or a dataclass is not enough."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, Literal, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What a view may load and use.

    An omitted list takes the server's default; an empty list requests nothing.
    """

    connect_domains: Sequence[str] | None = None
    resource_domains: Sequence[str] | None = None
    frame_domains: Sequence[str] | None = None
    base_uri_domains: Sequence[str] | None = None
    sandbox: Sequence[str] | None = None
    permissions: Sequence[Literal["camera", "microphone", "geolocation", "clipboard_write"]] = ()
    domain: str | None = None
    prefers_border: bool | None = None
    extra: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Image:
    """An image block. `data` is the raw bytes of the file."""

    data: bytes
    mime_type: str = "image/png"


@dataclass(frozen=True)
class Audio:
    """An audio block. `data` is the raw bytes of the file."""

    data: bytes
    mime_type: str = "audio/wav"


@dataclass(frozen=True)
class Link:
    """A link to a resource that the client may read."""

    uri: str
    name: str


@dataclass(frozen=True)
class Contents:
    """A resource's text or bytes.

    In a tool's result it is an embedded resource, and needs its `uri`.
    """

    body: str | bytes
    _: KW_ONLY
    uri: str = ""
    mime_type: str | None = None
    policy: Policy | None = None
    """For a generated view: a policy that restricts the declared one."""
    meta: Mapping[str, Any] | None = None


ContentBlock = str | Image | Audio | Link | Contents


@dataclass(init=False)
class Result(Generic[T]):
    """A tool's whole result: blocks for the model, and data for the view.

    `-> Result[T]` declares the data's schema.
    """

    content: Sequence[ContentBlock]
    structured: T | None
    is_error: bool
    meta: Mapping[str, Any] | None

    def __init__(
        self,
        *content: ContentBlock,
        structured: T | None = None,
        is_error: bool = False,
        meta: Mapping[str, Any] | None = None,
    ) -> None:
        self.content = content
        self.structured = structured
        self.is_error = is_error
        self.meta = meta

    @property
    def text(self) -> str:
        """The text blocks, joined by newlines."""
        return "\n".join(block for block in self.content if isinstance(block, str))


@dataclass(frozen=True)
class Message:
    """One message of a prompt."""

    content: ContentBlock
    role: Literal["user", "assistant"] = "user"
