"""Shows a command's result in a client that has no view of its own for it."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from lsprotocol import types

from mlir_analysis.ide.markdown import shorten
from mlir_analyzer.lsp.session import Session, dig

_MAX_MESSAGE = 4000  # Characters.


def scratch_folder(session: Session) -> Path:
    """It is private, and goes when the server does."""
    if session.scratch is None:
        folder = tempfile.TemporaryDirectory(prefix="mlir-analyzer-", ignore_cleanup_errors=True)
        session.scratch = Path(session.at_exit.enter_context(folder))
    return session.scratch


def show_text(session: Session, name: str, text: str) -> None:
    """As a document if the client can open one, and otherwise as a message that names the file."""
    path = scratch_folder(session) / re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)[-100:]
    path.write_bytes(text.encode(errors="replace"))

    def fall_back(answer: object) -> None:
        if not dig(answer, "success"):
            session.tell(f"{shorten(text.rstrip(), _MAX_MESSAGE)}\n(saved as {path})")

    if session.supports("window.showDocument.support"):
        session.ask(
            types.WINDOW_SHOW_DOCUMENT, {"uri": path.as_uri(), "takeFocus": True}, fall_back
        )
    else:
        fall_back(None)
