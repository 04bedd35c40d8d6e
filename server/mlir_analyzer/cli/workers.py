"""Runs one job for each file, in parallel, and yields the results in order."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from mlir_analysis.engine.document import Document
from mlir_analysis.errors import UserError
from mlir_analysis.findings import Finding, in_text_order
from mlir_analyzer.cli.terminal import unguarded

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Job = TypeVar("Job")
Result = TypeVar("Result")
_BAR_WIDTH = 30
_CAN_FORK = sys.platform == "linux"
_CHARACTERS_PER_WORKER = 200_000  # Less is done sooner than a worker starts.
_inherited: Document | None = None


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve(work: Callable[[Job], Result], jobs: Sequence[Job], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends us.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    parent = os.getppid()
    with suppress(EOFError, OSError):
        while os.getppid() == parent:
            if pipe.poll(1):
                index = pipe.recv()
                pipe.send((index, work(jobs[index])))


def map_in_order(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int
) -> Iterator[Result]:
    """Each worker has its own pipe. A pool's shared queue can hang if one is killed mid-write."""
    if workers < 2 or len(jobs) < 2:
        yield from map(work, jobs)
        return
    # Slow to import, and one file doesn't need them.
    import multiprocessing
    from multiprocessing.connection import wait

    context: Any = multiprocessing.get_context("fork" if _CAN_FORK else None)
    waiting, pipes, processes = iter(range(len(jobs))), [], []
    done: dict[int, Result] = {}
    try:
        # An interrupt waits until every worker can ignore it.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            for index in islice(waiting, workers):
                ours, theirs = context.Pipe()
                process = context.Process(target=_serve, args=(work, jobs, theirs), daemon=True)
                process.start()
                processes.append(process)
                pipes.append(ours)
                theirs.close()
                ours.send(index)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        for wanted in range(len(jobs)):
            while wanted not in done:
                for pipe in wait(pipes):
                    _collect(pipe, done, waiting)
            yield done.pop(wanted)
    finally:
        for process in processes:
            process.terminate()  # One that is writing a file finishes that first.
            process.join()


def _collect(pipe: Any, done: dict[int, Result], waiting: Iterator[int]) -> None:
    """Take a worker's result, and give it the next job."""
    try:
        index, result = pipe.recv()
        done[index] = result
        for following in islice(waiting, 1):
            pipe.send(following)
    except (EOFError, OSError):
        raise UserError("a worker was killed, perhaps for lack of memory; try --jobs 1") from None


def _findings_of_share(share: tuple[int, int]) -> list[Finding]:
    assert _inherited is not None
    return _inherited.share_of_findings(*share)


def findings_in_parallel(document: Document, workers: int) -> list[Finding]:
    """Forked workers inherit a large file's IR, and analyse some of its functions each."""
    global _inherited
    shares = min(workers, len(document.text) // _CHARACTERS_PER_WORKER, len(document.units) // 8)
    if shares < 2 or not _CAN_FORK or document.is_settled:
        return document.findings()
    _inherited = document
    try:
        parts = map_in_order(_findings_of_share, [(i, shares) for i in range(shares)], shares)
        return in_text_order(finding for part in parts for finding in part)
    finally:
        _inherited = None


class Progress:
    """A bar on standard error, if that is a terminal and the work takes long enough to need one."""

    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0
        self._due = time.monotonic() + 0.3 if sys.stderr.isatty() and total > 1 else float("inf")
        self._shown = False

    def advance(self) -> None:
        self._done += 1
        if time.monotonic() >= self._due:
            self._due, self._shown = time.monotonic() + 0.1, True
            bar = "#" * (_BAR_WIDTH * self._done // self._total)
            unguarded(sys.stderr).write(
                f"\r[{bar:{_BAR_WIDTH}}] {self._done:,}/{self._total:,} files"
            )
            sys.stderr.flush()

    def clear(self) -> None:
        if self._shown:
            self._shown = False
            unguarded(sys.stderr).write("\r\x1b[K")
            sys.stderr.flush()
