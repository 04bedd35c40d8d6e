"""What the server knows of its client, and the documents that it has open."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from mlir_analysis.findings import Finding
from mlir_analysis.settings import Settings
from mlir_analyzer.lsp.connection import Connection, Encoded, Json, RequestId, encode
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.heap import Heap
from mlir_analyzer.lsp.options import SECTION, Options, path_of
from mlir_analyzer.lsp.positions import UTF16

STATUS = f"{SECTION}/status"


def dig(data: object, path: str) -> Any:
    """The value at a dotted path of JSON objects, or None."""
    for key in path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data


class Session:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.heap = Heap()
        self.documents: dict[str, OpenDocument] = {}
        self.capabilities: Json = {}
        self.encoding = UTF16
        self.root: Path | None = None
        self.options = Options({})
        self.allow_run = True
        self.client_shows_results = False
        self.is_initialized = False
        self.is_shut_down = False
        self.is_mid_work = False  # The request at hand has paused other work, perhaps a pass.
        self.request_id: RequestId = 0  # Of the request at hand.
        self.progress: dict[RequestId, threading.Event] = {}  # By token; set to cancel.
        self.runs: dict[threading.Thread, threading.Event] = {}  # Likewise.
        self.scratch: Path | None = None  # The folder of the results that we have shown.
        self.at_exit = ExitStack()
        self._problems: set[str] = set()
        self._statuses: dict[str, Json] = {}

    def supports(self, capability: str) -> Any:
        return dig(self.capabilities, capability)

    def document(self, uri: object) -> OpenDocument:
        found = self.documents.get(uri) if isinstance(uri, str) else None
        if found is None:
            raise JsonRpcInvalidParams(f"the document {uri} is not open")
        return found

    def at(self, params: Any) -> tuple[OpenDocument, int]:
        """The document and offset that a request's position stands for."""
        document = self.document(params.text_document.uri)
        return document, document.positions.offset_of(params.position)

    def close(self, uri: str) -> None:
        if self.documents.pop(uri, None) is not None:
            self._statuses.pop(uri, None)
            self.heap.note_garbage()
            cleared = {"uri": uri, "diagnostics": []}
            self.connection.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, cleared)

    def release(self) -> None:
        """Stop what is running, and remove what we wrote."""
        self.documents.clear()
        for thread, stop in list(self.runs.items()):
            stop.set()
            thread.join()
        self.at_exit.close()

    # Talking to the client

    def ask(self, method: str, params: object, then: Callable[[Any], None] | None = None) -> None:
        self.connection.send_request(method, params, then)

    def tell(self, message: str, level: types.MessageType = types.MessageType.Info) -> None:
        self.connection.notify(types.WINDOW_SHOW_MESSAGE, {"type": level, "message": message})

    def publish(self, document: OpenDocument, findings: list[Finding]) -> None:
        """Unless the client has just these for this version."""
        listed = document.diagnostics.encode_all(findings, document.positions)
        if document.published != (document.version, listed):
            document.published = document.version, listed
            head = f'"uri":{encode(document.uri)},"version":{document.version}'
            params = Encoded(f'{{{head},"diagnostics":{listed}}}')
            self.connection.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)

    def send_status(self, document: OpenDocument) -> None:
        if self.client_shows_results:
            settings = document.settings_in_force
            status = {"uri": document.uri, "target": settings.target, "pipeline": settings.pipeline}
            if self._statuses.get(document.uri) != status:
                self._statuses[document.uri] = status
                self.connection.notify(STATUS, status)

    # Settings

    def settings_for(self, uri: str) -> Settings:
        path = path_of(uri)
        settings, problem = self.options.settings_for(path.parent if path else self.root)
        self._warn_once([problem] if problem else [])
        return settings

    def adopt(self, options: Options) -> None:
        old, self.options = self.options, options
        self._warn_once(options.problems)
        switched = (old.hints, old.code_lens) != (options.hints, options.code_lens)
        self.reload_settings(refresh=switched)

    def reload_settings(self, refresh: bool = False) -> None:
        for document in self.documents.values():
            settings = self.settings_for(document.uri)
            if settings != document.settings:
                document.configure(settings)
                refresh = True
        for feature in ("codeLens", "inlayHint") if refresh and self.documents else ():
            if self.supports(f"workspace.{feature}.refreshSupport"):
                self.ask(f"workspace/{feature}/refresh", None)

    def _warn_once(self, problems: list[str]) -> None:
        for problem in problems:
            if problem not in self._problems:
                self._problems.add(problem)
                self.tell(f"{SECTION}: {problem}", types.MessageType.Warning)
