"""The errors that an `expected-error` comment explains, or keeps the real tool from seeing."""

from __future__ import annotations

import re
from typing import NamedTuple

from mlir_analysis.engine.placed import Placed
from mlir_analysis.findings import Span
from mlir_analysis.reader.source import SourceFile
from mlir_analysis.syntax.masking import COMMENT_LINES, clean

_EXPECTED = re.compile(
    r"expected-error(?:-re)?\s*(?:@\s*([-+]\s*\d{1,6}|above|below|unknown))?\s*\{\{(.{0,80})"
)
# The conversion driver's words. A pass only runs on IR that was parsed and verified to its end.
_FROM_A_PASS = "failed to legalize"


class Announcement(NamedTuple):
    comment: Span
    where: str  # `+1`, `above`, `below` or `unknown`.
    stops_reading: bool


def announcements_in(comment: str, span: Span) -> list[Announcement]:
    return [
        Announcement(span, found[1] or "+0", _FROM_A_PASS not in found[2])
        for found in _EXPECTED.finditer(comment)
    ]


class Announced:
    """The announcements of one section."""

    def __init__(self, source: SourceFile, announcements: list[Announcement]) -> None:
        self._source = source
        self._has_no_place = any(each.where == "unknown" for each in announcements)
        lines = {each: _line_of(source, each) for each in announcements if each.where != "unknown"}
        stops = (line for each, line in lines.items() if each.stops_reading)
        self._stop = min(stops, default=None)
        self._lines = {line for line in lines.values() if self._stop is None or line <= self._stop}
        self._ops = {op for n in self._lines for op in source.ops_on_line(n)}
        # The real tool gives up before it has read the ops around to their ends.
        stopped_at = [] if self._stop is None else source.ops_on_line(self._stop)
        self._unfinished = {holder for op in stopped_at for holder in op.ancestors()}

    def covers(self, finding: Placed) -> bool:
        line = self._source.lines.line_of(finding.offset)
        is_unread = self._stop is not None and line > self._stop
        if self._has_no_place or is_unread or line in self._lines:
            return True
        # The real verifier may blame an op where we blame its terminator, or the reverse.
        op, announced = self._source.statement_at(finding.offset), self._ops
        return (
            op in announced
            or (op in self._unfinished and finding.code in ("syntax-error", "invalid-op"))
            # A parser blames the token after the op that it can't finish.
            or (op.template.broken and op.next in announced)
            or (op.next is None and op.parent in announced)
            or any(block.last in announced for region in op.regions for block in region.blocks)
        )


def _line_of(source: SourceFile, announcement: Announcement) -> int:
    lines, where = source.lines, announcement.where
    line = lines.line_of(announcement.comment.start)
    if where == "below":
        skipped = COMMENT_LINES.match(source.text, lines.line_start(line + 1))
        return lines.line_of(skipped.end()) if skipped else line + 1
    if where == "above":
        return next((n for n in range(line - 1, -1, -1) if clean(lines.line_text(n)).strip()), 0)
    return max(0, line + int(where.replace(" ", "")))
