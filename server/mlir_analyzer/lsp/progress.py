"""Waits for a child process on a thread of its own, under a progress bar that can cancel it."""

from __future__ import annotations

import asyncio
import threading
import uuid
from collections.abc import Callable
from typing import TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from mlir_analyzer.lsp.server import Server

T = TypeVar("T")


class ProgressBar:
    """Shows nothing if the client has no progress bars, or refuses our token."""

    def __init__(self, server: Server, title: str, token: types.ProgressToken | None) -> None:
        self.stop = threading.Event()  # Set when the user or the client cancels.
        self._server = server
        self._title = title
        self._offered = token
        self._token: types.ProgressToken | None = None  # Set while the bar is shown.
        self._loop = asyncio.get_running_loop()

    async def run(self, work: Callable[[], T]) -> T:
        """Run `work` on a thread. It must end soon after `stop` is set."""
        beginning = self._server.spawn(self._begin())
        try:
            return await asyncio.to_thread(work)
        finally:
            self.stop.set()
            beginning.cancel()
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
