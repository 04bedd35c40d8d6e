"""Findings that stay on their text through edits, at almost no cost until they are read."""

from __future__ import annotations

from mlir_analysis.findings import Finding


class Anchor:
    """Where a function starts, and how the edits inside it have moved its text."""

    __slots__ = ("moves", "origin")

    def __init__(self) -> None:
        self.origin = 0
        self.moves: list[tuple[int, int]] = []  # From which offset, and how far.

    def apply_moves(self, users: list[Placed]) -> None:
        """Bring all of its findings up to date, so that the moves can be dropped."""
        for each in users if self.moves else ():
            each._relative, each._applied = each.relative(), 0
        self.moves = []


class Placed:
    """One finding, for as long as it says the same. Only its own span is kept current."""

    __slots__ = ("_applied", "_relative", "anchor", "code", "end", "message", "start")

    def __init__(self, relative: Finding, anchor: Anchor | None = None) -> None:
        self.anchor = anchor or Anchor()
        self.code, self.message = relative.code, relative.message
        self.start, self.end = relative.span  # Relative to the anchor's origin.
        self._relative, self._applied = relative, len(self.anchor.moves)

    @property
    def offset(self) -> int:
        return self.anchor.origin + self.start

    def relative(self) -> Finding:
        if moves := self.anchor.moves[self._applied :]:

            def move(offset: int) -> int:
                for first, delta in moves:
                    offset += delta if offset >= first else 0
                return offset

            self._relative, self._applied = self._relative.moved(move), len(self.anchor.moves)
        return self._relative

    def finding(self) -> Finding:
        return self.relative().shifted(self.anchor.origin)


def text_order(placed: Placed) -> tuple[int, str, str]:
    return placed.anchor.origin + placed.start, placed.code, placed.message
