"""The changes to try, and the source file that they are made in."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import unified_diff
from functools import cached_property
from typing import NamedTuple

from mlir_analysis.engine.document import Document
from mlir_analysis.findings import TextEdit, apply_edits
from mlir_analysis.history.printed import Position
from mlir_analysis.ir.core import Op
from mlir_analysis.settings import Settings


class Change(NamedTuple):
    title: str
    edits: tuple[TextEdit, ...] = ()
    flags: tuple[str, ...] = ()
    scale: float = 1.0  # What the buffers are expected to be proportional to.


class Ladder(NamedTuple):
    """Changes of one kind, the least intrusive first. `start` is the first that should do."""

    rungs: Sequence[Change]
    start: int = 0


class Source:
    """The compiler's input. It is parsed only if an edit is worth looking for."""

    def __init__(self, file: str, text: str, settings: Settings) -> None:
        self.file, self.text, self.settings = file, text, settings

    @cached_property
    def document(self) -> Document:
        return Document(self.text, self.settings)

    def op_at(self, position: Position | None) -> Op | None:
        if position is None or position.file != self.file:
            return None
        lines = self.document.lines
        before = lines.line_text(position.line - 1).encode(errors="surrogateescape")
        column = len(before[: position.column - 1].decode(errors="ignore"))  # MLIR counts bytes.
        op = self.document.source.statement_at(lines.line_start(position.line - 1) + column)
        return op if op.parent else None

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column, counted from 1."""
        return self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset)

    def diff(self, edits: Sequence[TextEdit]) -> tuple[str, ...]:
        start = self.text.rfind("\n", 0, min(edit.start for edit in edits)) + 1
        end = self.text.find("\n", max(edit.end for edit in edits)) + 1 or len(self.text)
        moved = (TextEdit(edit.start - start, edit.end - start, edit.text) for edit in edits)
        old = self.text[start:end]
        rows = unified_diff(old.splitlines(), apply_edits(old, moved).splitlines(), n=0)
        return tuple(row for row in list(rows)[2:] if not row.startswith("@@"))

    def indent_of(self, op: Op) -> str:
        line = self.document.lines.line_text(self.document.lines.line_of(op.start))
        return line[: len(line) - len(line.lstrip())]

    @cached_property
    def newline(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"
