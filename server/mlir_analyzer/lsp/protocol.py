"""The few places where we adjust pygls's protocol: refusing bad messages, and writing JSON."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Generator
from functools import cache
from typing import Any, BinaryIO, NamedTuple

from cattrs import BaseValidationError, Converter, transform_error
from lsprotocol import types
from pygls import exceptions as rpc
from pygls.protocol import (
    JsonRPCResponseMessage,
    LanguageServerProtocol,
    default_converter,
    lsp_method,
)

_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=str).encode


@cache
def converter() -> Converter:
    """The converter between lsprotocol's types and JSON data."""
    made: Converter = default_converter()  # type: ignore[no-untyped-call]

    def read_change(data: dict[str, Any], _: object) -> types.TextDocumentContentChangeEvent:
        if data.get("range") is None:
            return made.structure(data, types.TextDocumentContentChangeWholeDocument)
        return made.structure(data, types.TextDocumentContentChangePartial)

    made.register_structure_hook(types.TextDocumentContentChangeEvent, read_change)
    return made


def to_json(value: object) -> str:
    return _compact(converter().unstructure(value))


class FrameWriter:
    """Writes each message with its header in one call, so that any thread may send."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def write(self, data: bytes, *more: bytes) -> None:
        header = b"Content-Length: %d\r\n\r\n" % (len(data) + sum(map(len, more)))
        # If the client has gone, the end of the input stops the server.
        with contextlib.suppress(OSError):
            self._stream.write(b"".join([header, data, *more]))
            self._stream.flush()

    def close(self) -> None:
        self._stream.close()


class _Unreadable(NamedTuple):
    method: str | None
    id: int | str | None
    error: rpc.JsonRpcException


class Protocol(LanguageServerProtocol):
    """pygls's protocol, which here also answers every request that it can't serve."""

    is_initialized = False
    is_shut_down = False
    commands: types.ExecuteCommandOptions | None = None

    # Without these built-ins, pygls calls our features directly. Its own would keep a second copy
    # of each document, hide a command's cancellation and progress token, and exit mid-reply.
    lsp_text_document__did_open = None  # type: ignore[assignment]
    lsp_text_document__did_change = None  # type: ignore[assignment]
    lsp_text_document__did_close = None  # type: ignore[assignment]
    lsp_workspace__execute_command = None  # type: ignore[assignment]
    lsp_exit = None  # type: ignore[assignment]

    @lsp_method(types.INITIALIZE)
    def lsp_initialize(
        self, params: types.InitializeParams
    ) -> Generator[Any, Any, types.InitializeResult]:
        result = yield from super().lsp_initialize(params)
        result.capabilities.execute_command_provider = self.commands
        self.is_initialized = True
        return result

    def structure_message(self, data: dict[str, Any]) -> Any:
        """Give a typed message, or an `_Unreadable` that keeps the id which the error needs."""
        if "jsonrpc" not in data:
            return data
        method, id_ = data.get("method"), _request_id(data)
        is_reply = id_ is not None and method is None and ("result" in data or "error" in data)
        if not is_reply and (not isinstance(method, str) or ("id" in data and id_ is None)):
            return _Unreadable(None, id_, _not_a_request())
        if method == types.CANCEL_REQUEST and _request_id(data.get("params")) is None:
            return _Unreadable(method, id_, rpc.JsonRpcInvalidParams("there is no id to cancel"))
        if not is_reply:
            _fill_gaps(data)
        try:
            return super().structure_message(data)
        except rpc.JsonRpcException as error:
            if id_ is not None and is_reply:
                return JsonRPCResponseMessage(id_, self.VERSION, None)
            if method == types.INITIALIZE and _drop_unreadable_capabilities(data["params"]):
                return self.structure_message(data)
            cause = error.__cause__
            reasons = transform_error(cause) if isinstance(cause, BaseValidationError) else [cause]
            return _Unreadable(method, id_, rpc.JsonRpcInvalidParams("; ".join(map(str, reasons))))

    def handle_message(self, message: Any) -> None:
        if not isinstance(message, _Unreadable) and not hasattr(message, "jsonrpc"):
            message = _Unreadable(None, _request_id(message), _not_a_request())
        method, id_ = getattr(message, "method", None), getattr(message, "id", None)
        error = self._out_of_turn(method) if method else None
        if error is None and isinstance(message, _Unreadable):
            error = message.error
            if method and id_ is None and not method.startswith("$/"):
                entry = types.LogMessageParams(types.MessageType.Error, f"{method}: {error}")
                self.notify(types.WINDOW_LOG_MESSAGE, entry)
        if error is None:
            self.is_shut_down |= method == types.SHUTDOWN
            super().handle_message(message)
        elif id_ is not None or method is None:
            self.refuse(id_, error)

    def _out_of_turn(self, method: str) -> rpc.JsonRpcException | None:
        if method == types.EXIT:
            return None
        if self.is_shut_down:
            return rpc.JsonRpcInvalidRequest("the server has been shut down")
        if method == types.INITIALIZE and self.is_initialized:
            return rpc.JsonRpcInvalidRequest("the server is already initialized")
        if method != types.INITIALIZE and not self.is_initialized:
            return rpc.JsonRpcServerNotInitialized("the first request must be `initialize`")
        return None

    def refuse(self, id_: int | str | None, error: rpc.JsonRpcException) -> None:
        details = to_json(error.to_response_error())
        self._write(f'{{"jsonrpc":"2.0","id":{to_json(id_)},"error":{details}}}')

    def notify_with_json(self, method: str, *params: bytes) -> None:
        """Send a notification whose params are pieces of JSON, which are copied only once."""
        assert isinstance(self.writer, FrameWriter)
        self.writer.write(
            f'{{"jsonrpc":"2.0","method":"{method}","params":'.encode(), *params, b"}"
        )

    def _write(self, body: str) -> None:
        assert isinstance(self.writer, FrameWriter)
        self.writer.write(body.encode())


def _not_a_request() -> rpc.JsonRpcException:
    return rpc.JsonRpcInvalidRequest('a request needs "jsonrpc", a method and a plain id')


def _request_id(fields: object) -> int | str | None:
    found = fields.get("id") if isinstance(fields, dict) else None
    return found if isinstance(found, int | str) and not isinstance(found, bool) else None


def _fill_gaps(data: dict[str, Any]) -> None:
    """Supply what lsprotocol requires, but we never read and simple clients leave out."""
    method, params = data["method"], data.setdefault("params", None)
    if method in (types.SHUTDOWN, types.EXIT):
        data["params"] = None
    elif method == types.INITIALIZED:
        data["params"] = {}
    elif method == types.TEXT_DOCUMENT_DID_OPEN:
        with contextlib.suppress(AttributeError, KeyError, TypeError):
            params["textDocument"].setdefault("languageId", "mlir")


def _drop_unreadable_capabilities(params: object) -> bool:
    """Remove each capability that lsprotocol rejects, such as one with a newer LSP's values."""
    groups = params.get("capabilities") if isinstance(params, dict) else None
    dropped = False
    for name, group in groups.items() if isinstance(groups, dict) else ():
        for key in list(group) if isinstance(group, dict) else ():
            try:
                converter().structure({name: {key: group[key]}}, types.ClientCapabilities)
            except BaseValidationError:
                del group[key]
                dropped = True
    return dropped
