"""Collects one module's handlers, and registers them with a server as pygls features.

A handler takes the server and the typed params. A plain one runs on the analysis thread. An
`async` one runs on the event loop, as usual in pygls, and awaits `server.analyse` for documents.
"""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from mlir_analyzer.lsp.large_logs import NotParsed
from mlir_analyzer.lsp.scheduler import Pace
from mlir_analyzer.lsp.server import Server, as_rpc_error

Handler = Callable[[Server, Any], Any]
H = TypeVar("H", bound=Handler)


class Features:
    def __init__(self) -> None:
        self._requests: dict[str, tuple[Handler, Pace, object]] = {}
        self._commands: dict[str, Handler] = {}
        self._notifications: dict[str, Handler] = {}
        self._on_loop: dict[str, Handler] = {}

    @property
    def methods(self) -> list[str]:
        return [*self._requests, *self._notifications, *self._on_loop]

    def request(
        self, method: str, pace: Pace = Pace.PROMPT, options: object = None
    ) -> Callable[[H], H]:
        """`options` are those of pygls's `feature`: they go into the server's capabilities."""

        def add(handler: H) -> H:
            self._requests[method] = handler, pace, options
            return handler

        return add

    def command(self, name: str) -> Callable[[H], H]:
        """The handler gets the whole `ExecuteCommandParams`."""
        return partial(_add, self._commands, name)

    def notification(self, method: str) -> Callable[[H], H]:
        """The handler runs on the analysis thread, once all other work has stopped."""
        return partial(_add, self._notifications, method)

    def on_loop(self, method: str) -> Callable[[H], H]:
        """The handler is plain, and runs on the event loop before the next message is read."""
        return partial(_add, self._on_loop, method)

    def register(self, server: Server) -> None:
        for method, (handler, pace, options) in self._requests.items():
            server.feature(method, options)(_answering(server, handler, pace))
        for name, handler in self._commands.items():
            server.commands[name] = _answering(server, handler, Pace.PERSISTENT)
        for method, handler in self._notifications.items():
            server.feature(method)(partial(_queue, server, handler))
        for method, handler in self._on_loop.items():
            server.feature(method)(partial(handler, server))


def _add(table: dict[str, Handler], key: str, handler: H) -> H:
    table[key] = handler
    return handler


def _queue(server: Server, handler: Handler, params: object) -> None:
    server.change(partial(handler, server, params))


def _answering(server: Server, handler: Handler, pace: Pace) -> Callable[[Any], Awaitable[object]]:
    async def answer(params: Any) -> object:
        try:
            if inspect.iscoroutinefunction(handler):
                return await handler(server, params)
            return await server.analyse(partial(handler, server, params), pace, _uri_in(params))
        except Exception as fault:
            if isinstance(fault, NotParsed) and not hasattr(params, "command"):
                return None
            raise as_rpc_error(fault) from None

    return answer


def _uri_in(params: Any) -> str | None:
    """The document that a request is about. An item to resolve names it in its `data`."""
    if hasattr(params, "text_document"):
        return str(params.text_document.uri)
    data = getattr(params, "data", None)
    return str(data.get("uri")) if isinstance(data, dict) else None
