"""A whole file as linked IR, kept current through edits."""

from __future__ import annotations

import re
import sys
from bisect import bisect_right
from collections import deque
from typing import NamedTuple

import mlir_analysis.dialects  # noqa: F401  Makes the dialects known.
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.registry import BUILT_IN, Registry
from mlir_analysis.ir.template import ALIAS
from mlir_analysis.reader.alias_changes import StaleUsers, adopt_aliases
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.spans import op_span, own_text_spans, statement_at
from mlir_analysis.reader.splice import Change, Edit, splice
from mlir_analysis.syntax.lines import LineIndex
from mlir_analysis.syntax.masking import clean
from mlir_analysis.syntax.run_lines import EXPECTED_ERROR
from mlir_analysis.syntax.scanner import MAX_NESTING
from mlir_analysis.syntax.sections import (
    SectionText,
    may_move_sections,
    split_sections,
    starts_with_message,
)

_LARGE_SECTION = 20_000  # Characters. A smaller one is read in one step.


class Body(NamedTuple):
    """A function of a large section, whose regions were put off."""

    section: Section
    function: Op

    @property
    def marker(self) -> int:
        return self.function.start


class SourceFile:
    """Reading can be put off: sections, the functions of a large one, and a changed alias's users.

    The IR equals a cold read's once `read_on` has been called until `is_read`.
    """

    def __init__(self, text: str, registry: Registry = BUILT_IN, lazily: bool = False) -> None:
        # Every walk of the IR recurses by a few frames for each level of nesting.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 25 * MAX_NESTING))
        self.text = text
        self.registry = registry
        self.lines = LineIndex(text)
        self.sections: list[Section] = []
        # In text order. They must be read before any edit.
        self.unread: deque[SectionText | Body] = deque(split_sections(text))
        self.read_from = len(text) + 1  # All from this offset on has been read from the end.
        self._is_lazy = lazily
        self._stale: dict[Section, StaleUsers] = {}
        if not lazily:
            self.read_on(len(text) + len(self.unread))

    @property
    def is_read(self) -> bool:
        return not self.unread and not self._stale

    def read_on(self, budget: int, may_overrun: bool = True) -> Change:
        """Do about `budget` characters of the reading that was put off."""
        if self._stale:
            section, stale = next(iter(self._stale.items()))
            change = stale.renew(self.text, budget, may_overrun)
            if change is None:
                at = section.root.offset
                return self._read_again(Edit(self.text, self.text, at, at))
            if stale.is_done:
                del self._stale[section]
            return change
        return self._read_unread(budget, from_end=False)

    def read_back(self, budget: int) -> Change:
        """Read from the end instead. A file must be read in one direction only."""
        return self._read_unread(budget, from_end=True)

    def _read_unread(self, budget: int, from_end: bool) -> Change:
        sections: list[Section] = []
        functions: list[tuple[Section, Op]] = []
        unread = self.unread
        while unread and budget > 0:
            # It stays listed until it is read, so that a fault recurs and is noticed.
            piece, bodies = unread[-1 if from_end else 0], []
            if isinstance(piece, Body):
                functions += ((piece.section, op) for op in piece.section.read_body(piece.function))
                budget -= piece.function.length
            else:
                section = Section(self.text, piece, self.registry, self._puts_off_bodies(piece))
                sections.append(section)
                bodies = [Body(section, function) for function in section.headers]
                # A change names each function once, so the bodies wait for the next.
                budget = 0 if bodies else budget - section.root.length - 1
            if from_end:
                unread.pop()
                unread += bodies
                self.read_from = self.read_from if bodies else piece.marker
            else:
                unread.popleft()
                unread.extendleft(reversed(bodies))
        if from_end:
            self.sections[:0] = reversed(sections)
        else:
            self.sections += sections
        return Change([], [], [], sections, functions)

    def _puts_off_bodies(self, place: SectionText) -> bool:
        if not self._is_lazy or place.end - place.start <= _LARGE_SECTION:
            return False
        # An expected error in one function decides what is reported around it.
        return self.text.find(EXPECTED_ERROR, place.start, place.end) < 0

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
        done = splice(section, edit) if _keeps_sections(section, edit) else None
        if done is None:
            return self._read_again(edit)
        has_alias = any(op.name == ALIAS for op in done.removed + done.added)
        changed = adopt_aliases(section, edit.new) if has_alias else set()
        if changed is None:
            return self._read_again(edit)
        if section in self._stale:
            changed |= self._stale[section].names
        if changed:
            self._stale[section] = StaleUsers(section, changed)
        for later in self.sections[self.sections.index(section) + 1 :] if edit.delta else ():
            later.root.offset += edit.delta
        return Change([done], [], [], [])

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
        self._stale = {s: stale for s, stale in self._stale.items() if s in remaining}
        return Change([], [], [section for section in old if section not in remaining], added)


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
        if section.in_log and text[start : start + 1].isspace():  # It is indented as a whole.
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
