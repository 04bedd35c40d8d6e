"""Runs the cycle collector only when nobody is waiting for it.

IR is full of cycles, so discarded IR needs the collector; but a full collection of a large
document takes longer than a hundred edits. So automatic collection stays off, young objects are
collected in small batches, and everything is collected in a pause, or when memory has doubled.
"""

import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_BATCH = 10_000  # Objects; a few milliseconds.
_TOO_MANY_YOUNG, _TOO_MANY_RECENT = 150_000, 300_000
_SLACK = 100_000  # Memory blocks.
_LARGE_BLOCK = 16 << 20  # Bytes.
_COUNT_INTERVAL = 0.5  # Seconds.


class Heap:
    def __init__(self) -> None:
        self._baseline = sys.getallocatedblocks()
        self._has_garbage = False
        self._next_count = 0.0
        self._recent = 0  # Objects in the middle generation.

    def take_over(self) -> None:
        gc.disable()
        # Each edit copies the text. Once glibc has freed a block this large, it reuses smaller
        # ones, and no longer asks the system for fresh pages each time.
        bytes(_LARGE_BLOCK)
        gc.collect()
        self._baseline = sys.getallocatedblocks()

    def note_garbage(self) -> None:
        self._has_garbage = True

    @contextmanager
    def growing(self) -> Iterator[None]:
        """No collection would free what is allocated inside, so it is counted as old at once."""
        before = sys.getallocatedblocks()
        try:
            yield
        finally:
            self._baseline += max(0, sys.getallocatedblocks() - before)
            self._promote_unseen()

    def collect_young(self) -> None:
        young = gc.get_count()[0]
        if young > _TOO_MANY_YOUNG:
            self._promote_unseen()
        elif young > _YOUNG_BATCH:
            self._recent += young - gc.collect(0)

    def collect_recent(self) -> None:
        """Collect the middle generation. Call this after an edit has discarded a pipeline."""
        if self._recent > _TOO_MANY_RECENT:
            self._promote_unseen()
        elif self._recent > _YOUNG_BATCH:
            gc.collect(1)
            self._recent = 0

    def _promote_unseen(self) -> None:
        """Move every object to the oldest generation without scanning any."""
        gc.freeze()
        gc.unfreeze()
        self._recent = 0

    def is_worth_collecting(self) -> bool:
        return self._has_garbage or sys.getallocatedblocks() > self._baseline * 1.1 + _SLACK

    def collect_if_overgrown(self) -> None:
        """Collect everything if memory has doubled. Counting blocks is slow, so it is rationed."""
        if time.monotonic() > self._next_count:
            self._next_count = time.monotonic() + _COUNT_INTERVAL
            if sys.getallocatedblocks() > self._baseline * 2 + _SLACK:
                self.collect_all()

    def collect_all(self) -> None:
        gc.collect()
        self._baseline, self._has_garbage, self._recent = sys.getallocatedblocks(), False, 0
