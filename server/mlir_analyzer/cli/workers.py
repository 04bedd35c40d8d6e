"""Runs one job for each file, in parallel, and yields the results in order."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from mlir_analysis.engine.document import Document
from mlir_analysis.errors import UserError
from mlir_analysis.findings import Finding, in_text_order

Job = TypeVar("Job")
Result = TypeVar("Result")
_BAR_WIDTH = 30
_CAN_FORK = sys.platform == "linux"
_CHARACTERS_PER_WORKER = 200_000  # Less is done sooner than a worker starts.
_inherited: Document | None = None


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _leave_interrupts_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def map_in_order(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int
) -> Iterator[Result]:
    if workers < 2 or len(jobs) < 2:
        yield from map(work, jobs)
        return
    # Slow to import, and one file doesn't need them.
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    context = multiprocessing.get_context("fork" if _CAN_FORK else None)
    pool = ProcessPoolExecutor(min(workers, len(jobs)), context, _leave_interrupts_to_parent)
    try:
        yield from pool.map(work, jobs, chunksize=max(1, min(16, len(jobs) // (8 * workers))))
    except BrokenProcessPool:
        raise UserError("a worker was killed, perhaps for lack of memory; try --jobs 1") from None
    finally:
        for child in multiprocessing.active_children():
            child.kill()
        pool.shutdown(cancel_futures=True)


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
            sys.stderr.write(f"\r[{bar:{_BAR_WIDTH}}] {self._done:,}/{self._total:,} files")
            sys.stderr.flush()

    def clear(self) -> None:
        if self._shown:
            self._shown = False
            sys.stderr.write("\r\x1b[K")
            sys.stderr.flush()
