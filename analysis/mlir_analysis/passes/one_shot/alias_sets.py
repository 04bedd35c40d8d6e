"""Sets of tensors that may share a buffer, with their reads and writes indexed by position.

One set can span a whole function, so joining it with another must not cost its size.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Callable, Iterator

from mlir_analysis.passes.one_shot.graph import Tensor, Use

Span = tuple[int, int, Use]
_FEW = 12  # Up to this many spans are searched one by one.


class Spans:
    """Uses, each with the first and last position at which it matters."""

    __slots__ = ("_by_length", "_indexed", "_last_by_length", "items")

    def __init__(self) -> None:
        self.items: list[Span] = []
        self._indexed = 0
        # For each power of four, the spans just shorter than it: (start, place in `items`).
        self._by_length: dict[int, list[tuple[int, int]]] | None = None
        self._last_by_length: dict[int, int] | None = None  # Where the last of each length ends.

    def overlapping(self, start: int, end: int) -> Iterator[Use]:
        items = self.items
        if len(items) <= _FEW:
            for first, last, use in items:
                if first <= end and start <= last:
                    yield use
            return
        by_length, last_by_length = self._index()
        for limit, entries in by_length.items():
            if last_by_length[limit] < start:
                continue
            # Nearest first, since that is the likeliest conflict and the clearest to show.
            at = bisect_left(entries, (end + 1, 0)) - 1
            while at >= 0 and entries[at][0] > start - limit:
                _, last, use = items[entries[at][1]]
                if start <= last:
                    yield use
                at -= 1

    def joined(self, other: Spans) -> Spans:
        larger, smaller = (self, other) if len(self.items) >= len(other.items) else (other, self)
        larger.items += smaller.items
        return larger

    def _index(self) -> tuple[dict[int, list[tuple[int, int]]], dict[int, int]]:
        index = self._by_length = self._by_length or {}
        ends = self._last_by_length = self._last_by_length or {}
        for number in range(self._indexed, len(self.items)):
            first, last, _ = self.items[number]
            limit = 1 << ((last - first).bit_length() + 1 & ~1)
            insort(index.setdefault(limit, []), (first, number))
            ends[limit] = max(last, ends.get(limit, 0))
        self._indexed = len(self.items)
        return index, ends


class AliasSet:
    __slots__ = ("is_read", "merged_into", "read_only", "reads", "shared_write", "size", "writes")

    def __init__(self) -> None:
        self.merged_into: AliasSet | None = None
        self.size = 1
        self.reads = Spans()  # Of defined contents.
        self.writes = Spans()  # Those that are in place.
        self.is_read = False
        self.read_only: Tensor | None = None
        self.shared_write: Use | None = None  # By several threads, to a buffer from outside.

    def find(self) -> AliasSet:
        found = self
        while found.merged_into is not None:
            found = found.merged_into
        return found

    def join(self, other: AliasSet) -> AliasSet:
        """Both must be what `find` returns."""
        if other is self:
            return self
        kept, gone = (self, other) if self.size >= other.size else (other, self)
        gone.merged_into = kept
        kept.size += gone.size
        kept.reads = kept.reads.joined(gone.reads)
        kept.writes = kept.writes.joined(gone.writes)
        kept.is_read |= gone.is_read
        kept.read_only = kept.read_only or gone.read_only
        kept.shared_write = kept.shared_write or gone.shared_write
        return kept


def first_conflict(
    writes: Spans, reads: Spans, spoils: Callable[[Use, Use], bool]
) -> tuple[Use, Use] | None:
    """A write and a read that it spoils, at a cost that follows the smaller side."""
    if len(writes.items) <= len(reads.items):
        for start, end, write in writes.items:
            for read in reads.overlapping(start, end):
                if spoils(write, read):
                    return write, read
    else:
        for start, end, read in reads.items:
            for write in writes.overlapping(start, end):
                if spoils(write, read):
                    return write, read
    return None
