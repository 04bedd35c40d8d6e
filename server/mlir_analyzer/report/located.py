"""Findings as plain data that no longer needs its document. Lines and columns count from 1."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from mlir_analysis.findings import Finding
from mlir_analysis.settings import Severity
from mlir_analysis.syntax.lines import LineIndex

_EXCERPT_WIDTH = 160


class Place(NamedTuple):
    line: int
    column: int
    end_line: int
    end_column: int


class Excerpt(NamedTuple):
    """A line, cut down if it is long, and the part of it to mark."""

    text: str
    start: int
    end: int


class Note(NamedTuple):
    place: Place
    message: str
    excerpt: Excerpt


class LocatedFix(NamedTuple):
    title: str
    safe: bool
    edits: list[tuple[Place, str]]


class Located(NamedTuple):
    file: str
    place: Place
    code: str
    severity: Severity
    message: str
    excerpt: Excerpt
    related: list[Note]
    fixes: list[LocatedFix]
    data: Mapping[str, object]


def locate(file: str, lines: LineIndex, finding: Finding) -> Located:
    def place(start: int, end: int) -> Place:
        return Place(*(n + 1 for offset in (start, end) for n in lines.position(offset)))

    def excerpt(start: int, end: int) -> Excerpt:
        text = lines.text
        line_start = text.rfind("\n", 0, start) + 1
        first = line_start if start - line_start < _EXCERPT_WIDTH - 30 else start - 60
        shown, newline, _ = text[first : first + _EXCERPT_WIDTH].partition("\n")
        head = "… " * (first > line_start)
        tail = " …" * (not newline and first + len(shown) < len(text))
        shown = shown.removesuffix("\r")
        marked = (len(head) + min(offset - first, len(shown)) for offset in (start, end))
        return Excerpt(head + shown + tail, *marked)

    fixes = [
        LocatedFix(
            fix.title,
            fix.safe,
            [(place(e.start, e.end), e.text) for e in sorted(fix.edits, key=lambda e: e[:2])],
        )
        for fix in finding.fixes
    ]
    related = [Note(place(*r.span), r.message, excerpt(*r.span)) for r in finding.related]
    return Located(
        file,
        place(*finding.span),
        finding.code,
        finding.severity,
        finding.message,
        excerpt(*finding.span),
        related,
        fixes,
        dict(finding.data),
    )


def preferred_fix(finding: Located) -> LocatedFix | None:
    return next((fix for fix in finding.fixes if fix.safe), next(iter(finding.fixes), None))
