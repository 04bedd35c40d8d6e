"""The one thread that owns the documents: messages first, then slow requests, then the pipeline.

Slow work runs under `cancel_when`. At each of its checkpoints, requests that only read the text's
IR are answered on the spot; any other message stops it, and it resumes from what it has cached.
"""

from __future__ import annotations

import logging
import sys
import threading
import time
from typing import Any, BinaryIO, NamedTuple

from cattrs import transform_error
from lsprotocol import types
from pygls import exceptions as rpc

from mlir_analysis.cancellation import Cancelled, cancel_when
from mlir_analysis.errors import UserError, describe_fault
from mlir_analyzer.lsp.connection import Connection, Json, RequestId
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.registry import (
    ANSWERED_LATER,
    NOTIFICATIONS,
    REQUESTS,
    Handler,
    NeedsPipeline,
    Pace,
)
from mlir_analyzer.lsp.session import Session, dig
from mlir_analyzer.lsp.warm_up import load_handlers, warm_up

logger = logging.getLogger(__name__)

# In seconds.
_SHORT_PAUSE, _LONG_PAUSE = 0.01, 0.15  # Before the pipeline, if it was quick or slow last time.
_COLLECTION_PAUSE = 2.0
_SMALL_OPEN_BUDGET, _SMALL_EDIT_BUDGET = 1.0, 0.05
_SWITCH_INTERVAL = 0.0005  # How long the reading thread may wait for the interpreter.


class _Request(NamedTuple):
    id: RequestId
    handler: Handler
    params: Any
    cancelled: threading.Event
    document: OpenDocument | None
    version: int | None


class Server:
    def __init__(self, connection: Connection) -> None:
        load_handlers()
        self.connection = connection
        self.session = Session(connection)
        self._waiting: list[_Request] = []
        self._has_exited = False
        self._last_work = self._last_edit = 0.0
        self._pause = _SHORT_PAUSE

    def run(self) -> int:
        """The exit status."""
        try:
            while not self._has_exited:
                if delay := self.step():
                    self.connection.wait(None if delay == float("inf") else delay)
                else:
                    self._last_work = time.monotonic()
        finally:
            self.session.release()
        return 0 if self.session.is_shut_down else 1

    def step(self) -> float:
        """Do the most urgent thing, or else say how long there is nothing to do."""
        inbox, heap = self.connection.inbox, self.session.heap
        if inbox:
            self._dispatch(inbox.popleft())
            return 0
        if self._catch_up():
            return 0
        if self._waiting:
            # The newest is the one that the user is likeliest to be waiting for.
            if self._answer(self._waiting[-1], gives_way=True):
                self._waiting.pop()
            return 0
        unsettled = [d for d in self.session.documents.values() if not d.is_final]
        if unsettled:
            delay = self._last_edit + self._pause - time.monotonic()
            if delay <= 0:
                self._settle(min(unsettled, key=lambda document: len(document.text)))
            return max(0, delay)
        if not heap.is_worth_collecting():
            return float("inf")
        delay = self._last_work + _COLLECTION_PAUSE - time.monotonic()
        if delay <= 0:
            heap.collect_all()
        return max(0, delay)

    # Messages

    def _dispatch(self, message: Json) -> None:
        method = message.get("method")
        if method is None:
            self.connection.take_reply(message)
        elif "id" in message:
            self._take_request(message)
        elif method == types.EXIT:
            self._has_exited = True
        elif method in NOTIFICATIONS and self.session.is_initialized:
            try:
                if not self.session.is_shut_down:
                    NOTIFICATIONS[method](self.session, message.get("params"))
            except Exception as fault:
                text = f"{method}: {_as_error(fault).message}"
                self.connection.notify(types.WINDOW_LOG_MESSAGE, {"type": 1, "message": text})

    def _take_request(self, message: Json) -> None:
        try:
            request = self._read_request(message)
        except rpc.JsonRpcException as error:
            self.connection.fail(message["id"], error)
            return
        if not request.cancelled.is_set():
            self._catch_up()
        is_small = request.document is not None and request.document.is_small
        if request.handler.pace is Pace.PROMPT or is_small or request.cancelled.is_set():
            self._answer(request, gives_way=False)
        else:
            self._waiting.append(request)

    def _read_request(self, message: Json) -> _Request:
        method, params, session = message["method"], message.get("params"), self.session
        if not session.is_initialized and method != types.INITIALIZE:
            raise rpc.JsonRpcServerNotInitialized("the first request must be `initialize`")
        if session.is_shut_down:
            raise rpc.JsonRpcInvalidRequest("the server has been shut down")
        if method not in REQUESTS:
            raise rpc.JsonRpcMethodNotFound(f"unknown method '{method}'")
        handler = REQUESTS[method]
        uri = dig(params, "textDocument.uri") or dig(params, "data.uri")
        document = session.documents.get(uri) if isinstance(uri, str) else None
        if handler.params_type is not None:
            try:
                params = self.connection.structure(params, handler.params_type)
            except Exception as error:
                raise rpc.JsonRpcInvalidParams("; ".join(transform_error(error))) from None
        cancelled = self.connection.unanswered.get(message["id"]) or threading.Event()
        version = document.version if document else None
        return _Request(message["id"], handler, params, cancelled, document, version)

    def _answer(self, request: _Request, gives_way: bool) -> bool:
        """False if it gave way to a message, and must be tried again."""
        document = request.document

        def should_stop() -> bool:
            return request.cancelled.is_set() or (gives_way and self._must_give_way())

        try:
            if request.cancelled.is_set():
                raise Cancelled
            is_overtaken = document is not None and document.version != request.version
            if is_overtaken and request.handler.pace is Pace.SLOW:
                raise rpc.JsonRpcContentModified("the document has changed")
            self.session.request_id = request.id
            with cancel_when(should_stop):
                result = request.handler.handle(self.session, request.params)
            if result is not ANSWERED_LATER:
                self.connection.reply(request.id, result)
        except Cancelled:
            if not request.cancelled.is_set():
                return False
            self.connection.fail(request.id, rpc.JsonRpcRequestCancelled("cancelled"))
        except Exception as fault:
            self.connection.fail(request.id, _as_error(fault))
        return True

    def _must_give_way(self) -> bool:
        """Called at each checkpoint of slow work."""
        inbox, session = self.connection.inbox, self.session
        session.heap.collect_young()
        while inbox:
            message = inbox[0]
            method = message.get("method", "")
            handler = REQUESTS.get(method) if "id" in message else None
            if handler is None or handler.pace is not Pace.PROMPT or method == types.SHUTDOWN:
                return True
            session.is_mid_work, outer = True, session.request_id
            try:
                self._take_request(message)
            except NeedsPipeline:
                return True
            finally:
                session.is_mid_work, session.request_id = False, outer
            inbox.popleft()
        return False

    # Diagnostics

    def _catch_up(self) -> bool:
        """Apply the queued edits, and publish what is known at once. False if there were none."""
        stale = [
            document
            for document in self.session.documents.values()
            if document.pending
            or not document.published
            or document.published[0] != document.version
        ]
        for document in stale:
            document.catch_up()
            if not (document.is_small and self._settle_briefly(document)):
                self.session.publish(document, document.findings(settled=False))
            self.session.send_status(document)
        if stale:
            self._last_edit = time.monotonic()
            self.session.heap.collect_young()
            self.session.heap.collect_if_overgrown()
        return bool(stale)

    def _settle_briefly(self, document: OpenDocument) -> bool:
        """A small document's first diagnostics can be its last."""
        budget = _SMALL_EDIT_BUDGET if document.published else _SMALL_OPEN_BUDGET
        deadline = time.monotonic() + budget
        try:
            with cancel_when(lambda: time.monotonic() > deadline):
                self._publish_final(document)
        except Cancelled:
            return False
        return True

    def _settle(self, document: OpenDocument) -> None:
        if not document.has_begun_settling:
            document.has_begun_settling = True
            self.session.heap.collect_recent()
        started = time.monotonic()
        try:
            with cancel_when(self._must_give_way):
                self._publish_final(document)
        except Cancelled:
            if time.monotonic() - started > _LONG_PAUSE:
                self._pause = _LONG_PAUSE
        else:
            self._pause = _LONG_PAUSE if time.monotonic() - started > _LONG_PAUSE else _SHORT_PAUSE

    def _publish_final(self, document: OpenDocument) -> None:
        self.session.publish(document, document.findings(settled=True))
        self.session.send_status(document)
        document.is_final = True


def _as_error(fault: Exception) -> rpc.JsonRpcException:
    if isinstance(fault, rpc.JsonRpcException):
        return fault
    if isinstance(fault, UserError):
        return rpc.JsonRpcException(str(fault), types.LSPErrorCodes.RequestFailed)
    logger.error("a handler failed", exc_info=fault)
    return rpc.JsonRpcInternalError(describe_fault(fault))


def serve(incoming: BinaryIO, outgoing: BinaryIO) -> int:
    connection = Connection.writing_to(outgoing)
    server = Server(connection)
    warm_up(connection)
    server.session.heap.take_over()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    connection.listen(incoming)
    return server.run()
