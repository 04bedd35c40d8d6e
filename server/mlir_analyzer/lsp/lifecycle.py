"""Starting and stopping, and following the editor's text."""

from __future__ import annotations

import asyncio
import os
import sys

from lsprotocol import types

from mlir_analyzer.lsp import configuring
from mlir_analyzer.lsp.documents import ClientTraits, OpenDocument
from mlir_analyzer.lsp.features import Features
from mlir_analyzer.lsp.options import own_section
from mlir_analyzer.lsp.scheduler import Pace
from mlir_analyzer.lsp.server import Server

features = Features()
_CLIENT_CHECK_INTERVAL = 1.0  # Seconds.


@features.on_loop(types.INITIALIZE)
def initialize(server: Server, params: types.InitializeParams) -> None:
    given = params.initialization_options
    places = [place for place in (given, own_section(given)) if isinstance(place, dict)]
    server.allow_run = all(place.get("allowRun") is not False for place in places)
    server.is_trusted = any(place.get("allowRun") is True for place in places)
    server.client_shows_results = any(place.get("clientShowsResults") for place in places)
    if not server.client_shows_results:
        commands = list(server.commands)
        server.protocol.commands = types.ExecuteCommandOptions(commands, work_done_progress=True)
    configuring.start_with(server, own_section(given))
    exit_with(server, params.process_id)


def exit_with(server: Server, process: int | None) -> None:
    """Make the server exit once that process has gone."""

    async def watch(process: int) -> None:
        while _is_alive(process):
            await asyncio.sleep(_CLIENT_CHECK_INTERVAL)
        print(f"mlir-analyzer: the editor's process, {process}, has gone", file=sys.stderr)
        server.must_exit.set()

    if process is not None and process > 0:
        server.spawn(watch(process))


def _is_alive(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


@features.request(types.SHUTDOWN, Pace.CHANGE)
def shutdown(server: Server, params: None) -> None:
    """pygls then cancels the requests that remain, which ends their child processes."""
    for document in server.documents.values():
        document.stop_compiling.set()
    server.documents.clear()
    server.scratch.remove()


@features.on_loop(types.EXIT)
def exit_now(server: Server, params: None) -> None:
    server.must_exit.set()


@features.notification(types.TEXT_DOCUMENT_DID_OPEN)
def did_open(server: Server, params: types.DidOpenTextDocumentParams) -> None:
    item = params.text_document
    if old := server.documents.pop(item.uri, None):
        old.stop_compiling.set()
        server.scheduler.heap.note_garbage()
    traits = ClientTraits(
        encoding=server.encoding,
        takes_versioned_edits=bool(server.supports("workspace.workspace_edit.document_changes")),
        takes_related_information=bool(
            server.supports("text_document.publish_diagnostics.related_information")
        ),
    )
    setup = server.options.setup_for(item.uri)
    server.documents[item.uri] = OpenDocument(item.uri, item.version, item.text, setup, traits)
    configuring.reload_settings(server)


@features.notification(types.TEXT_DOCUMENT_DID_CHANGE)
def did_change(server: Server, params: types.DidChangeTextDocumentParams) -> None:
    """Edits are only noted here, so that those which queue up are applied together."""
    document = server.document(params.text_document.uri)
    document.version = params.text_document.version
    document.pending += params.content_changes


@features.notification(types.TEXT_DOCUMENT_DID_CLOSE)
def did_close(server: Server, params: types.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    if (document := server.documents.pop(uri, None)) is not None:
        document.stop_compiling.set()
        server.scheduler.heap.note_garbage()
        server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
