"""The progress bar of a command that waits for a child process, and its Cancel button."""

from __future__ import annotations

import asyncio
import threading
import uuid

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from mlir_analyzer.lsp.server import Server


class ProgressBar:
    """A context for a command. It shows nothing if the client has no bars, or refuses our token."""

    def __init__(self, server: Server, title: str, token: types.ProgressToken | None) -> None:
        self.stop = threading.Event()  # Set on leaving, or when the user cancels. Threads heed it.
        self._server = server
        self._title = title
        self._offered = token
        self._token: types.ProgressToken | None = None  # Set while the bar is shown.
        self._loop = asyncio.get_running_loop()

    def __enter__(self) -> ProgressBar:
        self._beginning = self._server.spawn(self._begin())
        return self

    def __exit__(self, *_: object) -> None:
        self.stop.set()
        self._beginning.cancel()
        token, self._token = self._token, None
        if token is not None:
            self._server.work_done_progress.end(token, types.WorkDoneProgressEnd())

    def report(self, message: str) -> None:
        """Say what the work is doing, from its thread."""
        self._loop.call_soon_threadsafe(self._report, message)

    def _report(self, message: str) -> None:
        if self._token is not None:
            report = types.WorkDoneProgressReport(message=message)
            self._server.work_done_progress.report(self._token, report)

    async def _begin(self) -> None:
        progress, token = self._server.work_done_progress, self._offered
        if token is None:
            if not self._server.supports("window.work_done_progress"):
                return
            token = str(uuid.uuid4())
            try:
                await progress.create_async(token)
            except JsonRpcException:
                return
        self._token = token
        progress.begin(token, types.WorkDoneProgressBegin(self._title, cancellable=True))
        progress.tokens[token].add_done_callback(lambda _: self.stop.set())
