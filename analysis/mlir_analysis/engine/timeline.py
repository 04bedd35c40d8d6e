"""When each buffer of a function is held, as plain data: our own analysis or a compiler's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from mlir_analysis.wording import show_bytes


class Location(NamedTuple):
    line: int  # Counted from 1, as the column is.
    column: int = 1
    file: str | None = None  # None is the file that was analysed.


class Amount(NamedTuple):
    """A number of bytes. With a formula, `bytes` is only its value at a sample size."""

    bytes: int
    formula: str | None = None

    @property
    def exact(self) -> int | None:
        return self.bytes if self.formula is None else None

    def __str__(self) -> str:
        return show_bytes(self.bytes) if self.formula is None else f"{self.formula} bytes"


@dataclass(frozen=True)
class HeldBuffer:
    name: str
    location: Location | None
    size: Amount
    spans: tuple[range, ...]  # The steps at which it is held. They don't overlap.
    space: str = ""
    detail: str = ""  # Its type, or what makes it.

    def is_held_at(self, step: int) -> bool:
        return any(step in span for span in self.spans)


class Move(NamedTuple):
    """A compiler's dispatch or command that only copies, packs or transposes."""

    kind: str
    name: str
    location: Location | None
    size: Amount  # What it writes.


class Peak(NamedTuple):
    step: int
    size: Amount


@dataclass(frozen=True)
class Timeline:
    function: str  # Without its `@`; empty outside any function.
    steps: Sequence[Location | None]  # Where each op is, in program order. There is at least one.
    buffers: Sequence[HeldBuffer]
    peak: Peak  # Its size may exceed the sum of what is live, as an allocator's padding does.
    notes: Sequence[str] = ()  # What the figures leave out.
    moves: Sequence[Move] | None = None  # Only a compiler's timeline has them.

    @property
    def title(self) -> str:
        return f"@{self.function}" if self.function else "the code outside functions"

    @property
    def peak_location(self) -> Location | None:
        return self.steps[self.peak.step]

    @property
    def live(self) -> list[HeldBuffer]:
        """The buffers that are held at the peak, the largest first."""
        held = (buffer for buffer in self.buffers if buffer.is_held_at(self.peak.step))
        return sorted(held, key=lambda buffer: -buffer.size.bytes)


def bytes_by_step(buffers: Sequence[HeldBuffer], steps: int) -> list[int]:
    changes = [0] * (steps + 1)
    for buffer in buffers:
        for span in buffer.spans:
            changes[span.start] += buffer.size.bytes
            changes[span.stop] -= buffer.size.bytes
    return list(accumulate(changes[:steps]))


def highest_step(buffers: Sequence[HeldBuffer], steps: int) -> Peak:
    """The peak of buffers whose sizes are plain numbers: the first step that holds the most."""
    totals = bytes_by_step(buffers, steps)
    return Peak(totals.index(max(totals)), Amount(max(totals)))
