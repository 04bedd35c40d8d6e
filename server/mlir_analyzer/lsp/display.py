"""Shows a command's result in a client that has no view of its own for it."""

from __future__ import annotations

from concurrent.futures import Future
from pathlib import Path

from lsprotocol import types

from mlir_analysis.ide.markdown import shorten
from mlir_analyzer.lsp.server import Server

_MAX_MESSAGE = 4000  # Characters.


def show_text(server: Server, name: str, text: str) -> None:
    """Open text as a document if the client can, or else show a message that names the file."""
    path = server.scratch.write(name, text)
    show_file(server, path, f"{shorten(text.rstrip(), _MAX_MESSAGE)}\n(saved as {path})")


def show_file(server: Server, path: Path, fallback: str, external: bool = False) -> None:
    """Open a file in the editor or an `external` viewer, or else show the fallback message."""

    def check(answer: Future[types.ShowDocumentResult]) -> None:
        if answer.cancelled():
            return
        if answer.exception() or not getattr(answer.result(), "success", False):
            server.tell(fallback)

    if server.supports("window.show_document.support"):
        params = types.ShowDocumentParams(path.as_uri(), external or None, take_focus=True)
        server.window_show_document(params).add_done_callback(check)
    else:
        server.tell(fallback)
