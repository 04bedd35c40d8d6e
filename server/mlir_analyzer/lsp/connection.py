"""JSON-RPC through pygls, with messages left as plain data and queued for one thread."""

from __future__ import annotations

import contextlib
import json
import logging
import threading
from collections import deque
from typing import Any, BinaryIO

from lsprotocol import types
from pygls import io_
from pygls.exceptions import (
    JsonRpcException,
    JsonRpcInvalidRequest,
    JsonRpcParseError,
)
from pygls.protocol import JsonRPCProtocol, default_converter
from pygls.server import JsonRPCServer

Json = dict[str, Any]
RequestId = int | str
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=str).encode


class Encoded(str):
    """A value that is already JSON."""


def encode(value: object) -> str:
    return value if isinstance(value, Encoded) else _encode(value)


class Connection(JsonRPCProtocol):
    """Any thread may send. Cancellations take effect as they are read, ahead of the queue."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.inbox: deque[Json] = deque()
        self.unanswered: dict[RequestId, threading.Event] = {}  # Each is set if it is cancelled.
        self._arrival = threading.Event()
        self._writing = threading.Lock()

    @classmethod
    def writing_to(cls, stream: BinaryIO) -> Connection:
        connection = JsonRPCServer(cls, default_converter).protocol
        assert isinstance(connection, cls)
        connection.set_writer(io_.StdoutWriter(stream))
        return connection

    # Receiving

    def listen(self, stream: BinaryIO) -> None:
        def read() -> None:
            silent = logging.getLogger(__name__)
            silent.disabled = True  # The client is told instead.
            try:
                io_.run(threading.Event(), stream, self, silent, self._reject_unreadable)
            finally:
                self.post({"method": types.EXIT})

        threading.Thread(target=read, name="reader", daemon=True).start()

    def wait(self, seconds: float | None) -> None:
        self._arrival.clear()
        if not self.inbox:
            self._arrival.wait(seconds)

    def post(self, message: Json) -> None:
        self.inbox.append(message)
        self._arrival.set()

    def structure_message(self, data: Json) -> Json:
        return data

    def handle_message(self, message: Any) -> None:
        fields = message if isinstance(message, dict) else {}
        method, id_ = fields.get("method"), _request_id(fields)
        is_reply = "method" not in fields and ("result" in fields or "error" in fields)
        if not is_reply and not (isinstance(method, str) and (id_ is None) != ("id" in fields)):
            self.fail(id_, JsonRpcInvalidRequest("a request needs a method and a plain id"))
            return
        if method == types.CANCEL_REQUEST and id_ is None:
            target = _request_id(fields.get("params"))
            if target is not None and (cancelled := self.unanswered.get(target)):
                cancelled.set()
            return
        if id_ is not None and not is_reply:
            self.unanswered[id_] = threading.Event()
        self.post(fields)

    def take_reply(self, message: Json) -> None:
        """Run what waits on a request of ours. An error counts as a null result."""
        if (id_ := _request_id(message)) is not None:
            self._handle_response(id_, message.get("result"))

    def structure(self, params: object, type_: type[Any]) -> Any:
        return self._converter.structure(params, type_)

    def prepare_for(self, type_: type[Any]) -> None:
        """cattrs writes and compiles a type's reader on first use, which is slow."""
        self._converter.get_structure_hook(type_)

    def _reject_unreadable(self, error: Exception, _: object) -> None:
        self.fail(None, JsonRpcParseError(f"the message is not JSON: {error}"))

    # Sending

    def reply(self, id_: RequestId, result: object) -> None:
        body = f'{{"jsonrpc":"2.0","id":{json.dumps(id_)},"result":{encode(result)}}}'
        self.unanswered.pop(id_, None)
        self._send_data(Encoded(body))

    def fail(self, id_: RequestId | None, error: JsonRpcException) -> None:
        if id_ is not None:
            self.unanswered.pop(id_, None)
        details = {"code": error.code, "message": error.message}
        self._send_data({"jsonrpc": "2.0", "id": id_, "error": details})

    def notify(self, method: str, params: Any | None = None) -> None:
        body = f'{{"jsonrpc":"2.0","method":"{method}","params":{encode(params)}}}'
        self._send_data(Encoded(body))

    def _send_data(self, data: Any) -> None:
        if not isinstance(data, Encoded | dict):
            request = {"jsonrpc": "2.0", "id": data.id, "method": data.method}
            data = request if data.params is None else {**request, "params": data.params}
        body = encode(data).encode()
        assert self.writer is not None
        # If the client has gone, the end of the input stops the server.
        with self._writing, contextlib.suppress(OSError):
            self.writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))


def _request_id(fields: object) -> RequestId | None:
    found = fields.get("id") if isinstance(fields, dict) else None
    return found if isinstance(found, int | str) and not isinstance(found, bool) else None
