"""The pygls server, with the documents and settings that its handlers share.

pygls reads and dispatches messages on its event loop. Documents and settings belong to the analysis
thread: code on the loop reaches them through `analyse` and `change`.
"""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from lsprotocol import types
from pygls import exceptions as rpc
from pygls.capabilities import get_capability  # type: ignore[attr-defined]
from pygls.lsp.server import LanguageServer

from mlir_analysis.engine.placed import Placed
from mlir_analysis.errors import UserError, describe_fault
from mlir_analyzer import __version__
from mlir_analyzer.lsp import protocol
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.options import SECTION, WorkspaceOptions
from mlir_analyzer.lsp.scheduler import Job, Pace, Scheduler
from mlir_analyzer.lsp.scratch import Scratch
from mlir_analyzer.lsp.symbol_index import SymbolIndex

logger = logging.getLogger(__name__)
T = TypeVar("T")
STATUS = f"{SECTION}/status"


class AtPosition(Protocol):
    text_document: types.TextDocumentIdentifier
    position: types.Position


class Server(LanguageServer):
    protocol: protocol.Protocol

    def __init__(self) -> None:
        super().__init__(
            SECTION,
            __version__,
            protocol_cls=protocol.Protocol,
            converter_factory=protocol.converter,
        )
        self.documents: dict[str, OpenDocument] = {}
        self.options = WorkspaceOptions()
        self.symbols = SymbolIndex()
        self.scratch = Scratch()
        self.scheduler = Scheduler(self.documents, self.publish)
        self.commands: dict[str, Callable[[types.ExecuteCommandParams], Awaitable[object]]] = {}
        self.allow_run = True
        self.is_trusted = False  # The client has said so, and not only left `allowRun` unset.
        self.permissions: dict[object, bool] = {}  # The user's answers about settings' compilers.
        self.last_compile_problem: str | None = None  # Reported on a save, and not to be repeated.
        self.client_shows_results = False
        self.must_exit = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()

    # From the event loop to the analysis thread

    async def analyse(
        self, work: Callable[[], T], pace: Pace = Pace.PERSISTENT, uri: str | None = None
    ) -> T:
        """Run `work` on the analysis thread. Cancelling the caller stops it at a checkpoint."""
        job = Job(work, pace, uri)
        self.scheduler.submit(job)
        result: T = await asyncio.wrap_future(job.future)
        return result

    def change(self, work: Callable[[], object]) -> None:
        """Queue a change to documents or settings, without waiting for it."""
        job = Job(work, Pace.CHANGE)
        job.future.add_done_callback(self._log_failure)
        # pygls starts a request's handler one turn of the loop later. This keeps their order.
        asyncio.get_running_loop().call_soon(self.scheduler.submit, job)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Start a task that no request waits for."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(self._log_failure)
        return task

    # Documents

    def document(self, uri: object) -> OpenDocument:
        found = self.documents.get(uri) if isinstance(uri, str) else None
        if found is None:
            raise rpc.JsonRpcInvalidParams(f"the document {uri} is not open")
        return found

    def at(self, params: AtPosition) -> tuple[OpenDocument, int]:
        """The document and offset that a request's position stands for."""
        document = self.document(params.text_document.uri)
        return document, document.positions.offset_of(params.position)

    def publish(self, document: OpenDocument, findings: list[Placed]) -> None:
        """Send a document's diagnostics and status, unless the client has just these."""
        if document.compilation is not None:
            findings = [*findings, *map(Placed, document.compilation.findings.values())]
        listed = document.diagnostics.encode_all(findings, document.positions)
        if document.published != (document.version, listed):
            document.published = document.version, listed
            head = (
                f'{{"uri":{json.dumps(document.uri)},"version":{document.version},"diagnostics":['
            )
            self.protocol.notify_with_json(
                types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, head.encode(), *listed, b"]}"
            )
        if self.client_shows_results and document.sent_status != (status := document.status()):
            document.sent_status = status
            self.protocol.notify(STATUS, status)

    # The client

    @property
    def encoding(self) -> str:
        """The unit that the client counts columns in."""
        return self.workspace.position_encoding or types.PositionEncodingKind.Utf16

    def supports(self, capability: str) -> Any:
        """The value of a client capability, such as `workspace.apply_edit`, or None."""
        return get_capability(self.client_capabilities, capability)

    def tell(self, message: str, level: types.MessageType = types.MessageType.Info) -> None:
        self.window_show_message(types.ShowMessageParams(level, message))

    def report_server_error(self, error: Exception, source: object) -> None:
        """Log what pygls would show in a pop-up. A request's error is in its reply already."""
        if isinstance(error, json.JSONDecodeError | UnicodeDecodeError | RecursionError):
            self.protocol.refuse(None, rpc.JsonRpcParseError(f"the message is not JSON: {error}"))
        elif source is not rpc.FeatureRequestError:
            message = as_rpc_error(error).message
            self.window_log_message(types.LogMessageParams(types.MessageType.Error, message))

    def _log_failure(self, done: Future[Any] | asyncio.Task[Any]) -> None:
        if not done.cancelled() and isinstance(fault := done.exception(), Exception):
            self.report_server_error(as_rpc_error(fault), rpc.FeatureNotificationError)


def as_rpc_error(fault: Exception) -> rpc.JsonRpcException:
    if isinstance(fault, rpc.JsonRpcException):
        return fault
    if isinstance(fault, UserError):
        return rpc.JsonRpcException(str(fault), types.LSPErrorCodes.RequestFailed.value)
    logger.error("a handler failed", exc_info=fault)
    return rpc.JsonRpcInternalError(describe_fault(fault))
