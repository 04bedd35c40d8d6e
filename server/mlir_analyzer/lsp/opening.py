"""Finds a newly opened document's first findings on two cores.

The server reads sections and functions from the start, while a forked helper reads them from the
end and sends back its findings. Where they meet, every finding is known, and the rest can wait.
The server never waits for the helper, so a busy or failed helper costs nothing but the fork.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe

from mlir_analysis.engine.document import Document
from mlir_analysis.engine.placed import Placed
from mlir_analysis.findings import Finding

MIN_CHARACTERS = 100_000  # Less is read sooner than a helper starts.
_ROUNDS = 200  # Into how many steps the text is cut.


def first_findings(document: Document) -> list[Placed]:
    """The quick findings of a whole document that was opened lazily. Some may stay unread."""
    source = document.source
    step = len(source.text) // _ROUNDS + 1
    theirs: list[Finding] = []
    reached = len(source.text) + 1  # The helper has judged everything from this offset on.
    if len(source.unread) == 1:
        document.read_on(1)  # This leaves the bodies of a large section's functions to share.
    with _helper(document, step) as pipe:
        while source.unread and source.unread[0].marker < reached:
            document.read_on(step)
            document.look()
            with suppress(EOFError, OSError):
                while pipe is not None and pipe.poll():
                    reached, found = pipe.recv()
                    theirs += found
    ours = document.placed_findings(settled=False)
    if not source.unread:
        return ours
    border = source.unread[0].marker
    beyond = sorted((f for f in theirs if f.span.start >= border), key=lambda f: f.span.start)
    return [each for each in ours if each.offset < border] + [Placed(f) for f in beyond]


@contextmanager
def _helper(document: Document, step: int) -> Iterator[Connection | None]:
    is_worthwhile = len(document.text) >= MIN_CHARACTERS and len(document.source.unread) > 1
    if sys.platform != "linux" or not is_worthwhile or len(os.sched_getaffinity(0)) < 2:
        yield None
        return
    reader, writer = Pipe(duplex=False)
    with reader, writer:
        child = _fork()
        if child == 0:
            try:
                os.nice(5)  # With no core to spare, the server should have its own.
                reader.close()  # If the server dies, the next send fails.
                _read_from_the_end(document, step, writer)
            finally:
                os._exit(0)
        writer.close()
        try:
            yield reader
        finally:
            if child is not None:
                os.kill(child, signal.SIGKILL)
                threading.Thread(target=os.waitpid, args=(child, 0), daemon=True).start()


def _fork() -> int | None:
    with warnings.catch_warnings(), suppress(OSError):
        # Python warns of other threads' locks. The helper takes none, and is never waited for.
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()
    return None


def _read_from_the_end(document: Document, step: int, pipe: Connection) -> None:
    source = document.source
    while source.unread:
        end = source.read_from
        document.read_on(step, from_end=True)
        start, found = source.read_from, document.placed_findings(settled=False)
        pipe.send((start, [each.finding() for each in found if start <= each.offset < end]))
