"""The `App` class, which collects an app's declarations."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar, Unpack, overload

from ._content import Policy
from ._declarations import (
    CompleterMap,
    Handler,
    ListingOptions,
    Prompt,
    Resource,
    Setting,
    Tool,
    build_listing,
)

F = TypeVar("F", bound=Handler)
T = TypeVar("T")
Visibility = Sequence[Literal["model", "app"]]

_DEFAULT_POLICY = Policy()


class App:
    """An MCP App. `wasmpane build` looks for one named `app` in `app.py`.

    `http` lists the origins that the app fetches from, and `dirs` and `writable_dirs` the
    directories that it opens. The app receives those that the operator also grants. Decorators
    return their function unchanged.
    """

    def __init__(
        self,
        title: str | None = None,
        *,
        version: str = "0.1.0",
        instructions: str | None = None,
        http: Sequence[str] = (),
        dirs: Sequence[str] = (),
        writable_dirs: Sequence[str] = (),
        extra: Mapping[str, Any] | None = None,
    ) -> None:
        self.title = title
        self.version = version
        self.instructions = instructions
        self.http = http
        self.dirs = dirs
        self.writable_dirs = writable_dirs
        self.extra = extra
        self.settings: dict[str, Setting] = {}
        self.tools: dict[str, Tool] = {}
        self.resources: dict[str, Resource] = {}
        self.prompts: dict[str, Prompt] = {}

    def setting(
        self, name: str, description: str, *, default: str | None = None, secret: bool = False
    ) -> Setting:
        """Declares a value that the operator sets. Handlers read it with `.get()`."""
        return _register(self.settings, name, Setting(name, description, secret, default))

    @overload
    def tool(self, handler: F, /) -> F: ...
    @overload
    def tool(
        self,
        /,
        *,
        view: str | None = None,
        visibility: Visibility | None = None,
        read_only: bool = False,
        **listing: Unpack[ListingOptions],
    ) -> Callable[[F], F]: ...
    def tool(
        self,
        handler: F | None = None,
        /,
        *,
        view: str | None = None,
        visibility: Visibility | None = None,
        read_only: bool = False,
        **listing: Unpack[ListingOptions],
    ) -> F | Callable[[F], F]:
        """Makes a function a tool. `view` is the URI of the view that shows its results."""
        if read_only:
            extra = listing.get("extra", {})
            listing["extra"] = {
                **extra,
                "annotations": {**extra.get("annotations", {}), "readOnlyHint": True},
            }

        def declare(handler: F) -> F:
            tool = Tool(handler, build_listing(handler, listing), view, visibility)
            _register(self.tools, tool.listing["name"], tool)
            return handler

        return declare(handler) if handler else declare

    def view(
        self,
        uri: str,
        file: str | Path,
        *,
        policy: Policy = _DEFAULT_POLICY,
        **listing: Unpack[ListingOptions],
    ) -> str:
        """Declares a fixed view and returns its URI.

        The build reads `file`, relative to the calling module.
        """
        caller_path = Path(inspect.stack(context=0)[1].filename)
        html = (caller_path.parent / file).read_text(encoding="utf-8-sig")
        default_listing: ListingOptions = {"name": Path(file).stem}
        _register(
            self.resources,
            uri,
            Resource(uri, default_listing | listing, lambda: html, policy=policy, html=html),
        )
        return uri

    def generated_view(
        self, uri: str, *, policy: Policy = _DEFAULT_POLICY, **listing: Unpack[ListingOptions]
    ) -> Callable[[F], F]:
        """Makes a function a view. It returns the HTML at each read."""

        def declare(handler: F) -> F:
            _register(
                self.resources,
                uri,
                Resource(uri, build_listing(handler, listing), handler, policy=policy),
            )
            return handler

        return declare

    def resource(
        self,
        uri: str,
        *,
        mime_type: str | None = None,
        complete: CompleterMap | None = None,
        **listing: Unpack[ListingOptions],
    ) -> Callable[[F], F]:
        """Makes a function a resource.

        The variables of a URI such as `notes://{id}` are its parameters.
        """

        def declare(handler: F) -> F:
            _register(
                self.resources,
                uri,
                Resource(uri, build_listing(handler, listing), handler, mime_type, complete or {}),
            )
            return handler

        return declare

    @overload
    def prompt(self, handler: F, /) -> F: ...
    @overload
    def prompt(
        self, /, *, complete: CompleterMap | None = None, **listing: Unpack[ListingOptions]
    ) -> Callable[[F], F]: ...
    def prompt(
        self,
        handler: F | None = None,
        /,
        *,
        complete: CompleterMap | None = None,
        **listing: Unpack[ListingOptions],
    ) -> F | Callable[[F], F]:
        """Makes a function a prompt.

        `complete` maps an argument's name to a function that takes the typed text and returns
        suggestions.
        """

        def declare(handler: F) -> F:
            prompt = Prompt(handler, build_listing(handler, listing), complete or {})
            _register(self.prompts, prompt.listing["name"], prompt)
            return handler

        return declare(handler) if handler else declare


def _register(registry: dict[str, T], key: str, item: T) -> T:
    if key in registry:
        raise ValueError(f"`{key}` is declared twice; rename one of them")
    registry[key] = item
    return item
