"""Puts the server together, and runs its event loop beside the analysis thread."""

from __future__ import annotations

import asyncio
import logging
import os
import sys
import threading
from typing import BinaryIO

from pygls import io_

from mlir_analyzer.lsp import (
    actions,
    assistance,
    commands,
    configuring,
    lifecycle,
    memory,
    navigation,
    running,
    structure,
    tokens,
)
from mlir_analyzer.lsp.compiling import launch
from mlir_analyzer.lsp.protocol import FrameWriter
from mlir_analyzer.lsp.scheduler import Pace
from mlir_analyzer.lsp.server import Server
from mlir_analyzer.lsp.warm_up import warm_up

_FEATURES = (
    lifecycle.features,
    configuring.features,
    actions.features,
    navigation.features,
    assistance.features,
    structure.features,
    tokens.features,
    running.features,
    launch.features,
    memory.features,
    commands.features,
)
_SWITCH_INTERVAL = 0.0005  # Seconds that the event loop may have to wait for the interpreter.
_CHUNK = 1 << 20  # Bytes.


def create_server(outgoing: BinaryIO) -> Server:
    server = Server()
    for features in _FEATURES:
        features.register(server)
    server.protocol.set_writer(FrameWriter(outgoing), include_headers=False)
    return server


def serve(incoming: int, outgoing: BinaryIO, client_process: int | None) -> int:
    """Serve the client on a file descriptor and a stream, and return the exit status."""
    logging.getLogger("pygls").setLevel(logging.CRITICAL)  # It logs a traceback for each refusal.
    server = create_server(outgoing)
    warm_up([method for features in _FEATURES for method in features.methods])
    server.scheduler.heap.take_over()
    sys.setswitchinterval(_SWITCH_INTERVAL)

    def run_loop() -> None:
        try:
            asyncio.run(_converse(server, incoming, client_process))
        finally:
            server.scheduler.stop()

    threading.Thread(target=run_loop, name="protocol", daemon=True).start()
    try:
        server.scheduler.run()
    finally:
        server.scratch.remove()
    return 0 if server.protocol.is_shut_down else 1


async def _converse(server: Server, incoming: int, client_process: int | None) -> None:
    reader = _read_in_background(incoming)
    reading = server.spawn(
        io_.run_async(
            threading.Event(), reader, server.protocol, error_handler=server.report_server_error
        )
    )
    reading.add_done_callback(lambda _: server.must_exit.set())
    lifecycle.exit_with(server, client_process)
    await server.must_exit.wait()
    reading.cancel()
    # What was asked before the end is still answered. Replies take a few turns of the loop.
    for _ in range(2):
        await server.analyse(lambda: None, Pace.CHANGE)


def _read_in_background(descriptor: int) -> asyncio.StreamReader:
    """Read with one change of thread for a message, where pygls's `start_io` takes six."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(_CHUNK)

    def read() -> None:
        try:
            while data := os.read(descriptor, _CHUNK):
                loop.call_soon_threadsafe(reader.feed_data, data)
        except (OSError, RuntimeError):  # The input has broken, or the loop has ended.
            pass
        if not loop.is_closed():
            loop.call_soon_threadsafe(reader.feed_eof)

    threading.Thread(target=read, name="input", daemon=True).start()
    return reader
