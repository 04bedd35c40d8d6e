"""A whole file as linked IR, kept current through edits."""

from __future__ import annotations

import re
import sys
from bisect import bisect_right
from typing import NamedTuple

import mlir_analysis.dialects  # noqa: F401  Makes the dialects known.
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.registry import BUILT_IN, Registry
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.spans import op_span, own_text_spans, statement_at
from mlir_analysis.reader.splice import Edit, Splice, splice
from mlir_analysis.syntax.lines import LineIndex
from mlir_analysis.syntax.masking import clean
from mlir_analysis.syntax.scanner import MAX_NESTING
from mlir_analysis.syntax.sections import may_move_sections, split_sections, starts_with_message


class Change(NamedTuple):
    """Either some statements of one section were replaced, or whole sections were."""

    splices: list[Splice]
    removed_sections: list[Section]
    added_sections: list[Section]


class SourceFile:
    def __init__(self, text: str, registry: Registry = BUILT_IN) -> None:
        # Every walk of the IR recurses by a few frames for each level of nesting.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 25 * MAX_NESTING))
        self.text = text
        self.registry = registry
        self.lines = LineIndex(text)
        self.sections = [Section(text, place, registry) for place in split_sections(text)]

    def section_at(self, offset: int) -> Section:
        index = bisect_right(self.sections, offset, key=lambda s: s.root.offset + s.marker_offset)
        return self.sections[max(0, index - 1)]

    def statement_at(self, offset: int) -> Op:
        """The innermost op or block label there, or its section's root."""
        return statement_at(self.section_at(offset).root, offset)

    def ops_on_line(self, line: int) -> list[Op]:
        """The ops that have some of their own text on it."""
        start = self.lines.line_start(line)
        code = clean(self.lines.line_text(line))
        end = start + len(code.rstrip())
        ops = (self.statement_at(start + word.start()) for word in re.finditer(r"\S+", code[:2000]))
        return [
            op
            for op in dict.fromkeys(ops)
            if op.block is not None
            and (op.start >= start or any(a < end and b >= start for a, b in own_text_spans(op)))
        ]

    def edit(self, start: int, end: int, replacement: str) -> Change:
        edit = Edit(self.text, f"{self.text[:start]}{replacement}{self.text[end:]}", start, end)
        self.text = edit.new
        self.lines.update(edit.new, start, end, start + len(replacement))
        section = self.section_at(start)
        splices = splice(section, edit) if _keeps_sections(section, edit) else None
        if splices is None:
            return self._read_again(edit)
        for later in self.sections[self.sections.index(section) + 1 :]:
            later.root.offset += edit.delta
        return Change(splices, [], [])

    def _read_again(self, edit: Edit) -> Change:
        """Sections that the edit didn't touch are kept."""
        touched = self.section_at(edit.start)
        kept = {}
        for section in self.sections:
            start, end = op_span(section.root)
            if section is not touched and (end < edit.start or start > edit.end):
                moved = edit.delta if start > edit.end else 0
                kind = section.dump, section.in_log, section.is_whole
                kept[start + moved, end + moved, *kind] = section
        old, self.sections, added = self.sections, [], []
        for place in split_sections(edit.new):
            found = kept.pop(
                (place.start, place.end, place.dump, place.in_log, place.is_whole), None
            )
            if found is None or place.refusal:
                added.append(found := Section(edit.new, place, self.registry))
            found.root.offset, found.marker_offset = place.start, place.marker - place.start
            self.sections.append(found)
        remaining = set(self.sections)
        return Change([], [section for section in old if section not in remaining], added)


def _keeps_sections(section: Section, edit: Edit) -> bool:
    start, end = op_span(section.root)
    if not start <= edit.start <= edit.end <= end:
        return False
    for text, stop in (edit.old, edit.end), (edit.new, edit.end + edit.delta):
        touched = lines_around(text, edit.start, stop)
        if may_move_sections(touched) or (starts_with_message(text) and not section.dump):
            return False
        # In a log, the unindented lines decide what is IR and what is other output.
        if section.in_log and (edit.end == end or any(s[:1].strip() for s in touched.split("\n"))):
            return False
    return True


def lines_around(text: str, start: int, end: int) -> str:
    stop = text.find("\n", end)
    return text[text.rfind("\n", 0, start) + 1 : None if stop < 0 else stop]


def difference(old: str, new: str) -> tuple[int, int, str]:
    """One edit that turns `old` into `new`, less what they share at each end."""
    limit = min(len(old), len(new))
    head = bisect_right(range(limit), False, key=lambda n: old[: n + 1] != new[: n + 1])
    tail = bisect_right(range(limit - head), False, key=lambda n: old[-n - 1 :] != new[-n - 1 :])
    return head, len(old) - tail, new[head : len(new) - tail]
