"""The table of handlers. A module of handlers fills it by being imported."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from lsprotocol import types

if TYPE_CHECKING:
    from mlir_analyzer.lsp.session import Session

Handle = Callable[["Session", Any], object]
H = TypeVar("H", bound=Handle)


class Pace(Enum):
    # Reads the text's IR and nothing else, so it is answered even in the midst of other work.
    PROMPT = auto()
    # On a large document it gives way to new messages, and is dropped if an edit overtakes it.
    SLOW = auto()
    # Likewise, but after an edit it starts again on the new text.
    PERSISTENT = auto()


class Handler(NamedTuple):
    handle: Handle
    params_type: type[Any] | None  # None leaves the params as plain data.
    pace: Pace


class NeedsPipeline(BaseException):
    """A prompt handler must run passes after all, so the work around it has to stop first."""


ANSWERED_LATER = object()  # What a handler returns if it will send its own reply.
REQUESTS: dict[str, Handler] = {}
NOTIFICATIONS: dict[str, Handle] = {}
CAPABILITIES: dict[str, object] = {}


def request(
    method: str, pace: Pace = Pace.PROMPT, *, plain: bool = False, **capabilities: object
) -> Callable[[H], H]:
    """Keyword arguments are the server capabilities that announce it."""

    def register(handle: H) -> H:
        params_type: Any = None if plain else types.METHOD_TO_TYPES[method][2]
        REQUESTS[method] = Handler(handle, params_type, pace)
        CAPABILITIES.update(capabilities)
        return handle

    return register


def notification(method: str) -> Callable[[H], H]:
    def register(handle: H) -> H:
        NOTIFICATIONS[method] = handle
        return handle

    return register
