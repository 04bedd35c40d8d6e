"""Findings as LSP diagnostics. Their JSON is kept through edits that leave them alone."""

from __future__ import annotations

import json
from typing import NamedTuple

from lsprotocol.types import DiagnosticSeverity

from mlir_analysis.findings import Finding
from mlir_analysis.settings import Severity
from mlir_analyzer.lsp.connection import encode
from mlir_analyzer.lsp.positions import Positions

SOURCE = "mlir-analyzer"
_LEVELS = {
    Severity.ERROR: DiagnosticSeverity.Error,
    Severity.WARNING: DiagnosticSeverity.Warning,
    Severity.INFO: DiagnosticSeverity.Information,
    Severity.HINT: DiagnosticSeverity.Hint,
}
_RANGE = '{"start":{"line":%%d,"character":%d},"end":{"line":%%d,"character":%d}}'


class _Entry(NamedTuple):
    finding: Finding  # Where it was when it was encoded.
    before: int  # How far its locations reach on each side of its start.
    after: int
    template: str  # With a hole for each line number.
    lines: tuple[int, ...]
    json: str


class DiagnosticCache:
    def __init__(self, uri: str) -> None:
        self._uri = _literal(uri)
        self._entries: dict[tuple[int, str], _Entry] = {}

    def follow_edit(self, start: int, line_end: int, delta: int, added_lines: int) -> None:
        """`line_end` is the end of the last line that the edit touched, before the edit."""
        kept = {}
        for key, entry in self._entries.items():
            if key[0] + entry.after < start:
                kept[key] = entry
            elif key[0] - entry.before > line_end:
                if added_lines:
                    lines = tuple([line + added_lines for line in entry.lines])
                    entry = _Entry(*entry[:4], lines, entry.template % lines)
                kept[key[0] + delta, key[1]] = entry
        self._entries = kept

    def encode_all(self, findings: list[Finding], positions: Positions) -> str:
        old, parts = self._entries, []
        self._entries = {}
        for finding in findings:
            key = finding.span.start, finding.code
            entry = old.get(key)
            if entry is None or not _look_alike(entry.finding, finding):
                entry = self._encode(finding, positions)
            self._entries[key] = entry
            parts.append(entry.json)
        return f"[{','.join(parts)}]"

    def diagnostic(self, finding: Finding, positions: Positions) -> object:
        return json.loads(self._encode(finding, positions).json)

    def _encode(self, finding: Finding, positions: Positions) -> _Entry:
        spans = [finding.span, *(related.span for related in finding.related)]
        places = [(positions.place(start), positions.place(end)) for start, end in spans]
        own, *others = [_RANGE % (start[1], end[1]) for start, end in places]
        related = ",".join(
            f'{{"location":{{"uri":{self._uri},"range":{where}}},"message":{_literal(r.message)}}}'
            for where, r in zip(others, finding.related, strict=True)
        )
        template = (
            f'{{"range":{own},"severity":{_LEVELS[finding.severity].value},'
            f'"code":"{finding.code}","source":"{SOURCE}","message":{_literal(finding.message)}'
            + (f',"relatedInformation":[{related}]' if related else "")
            + (f',"data":{_literal(dict(finding.data))}' if finding.data else "")
            + "}"
        )
        lines = tuple(line for pair in places for line, _ in pair)
        start = finding.span.start
        before, after = start - min(s.start for s in spans), max(s.end for s in spans) - start
        return _Entry(finding, before, after, template, lines, template % lines)


def _literal(value: object) -> str:
    return encode(value).replace("%", "%%")


def _look_alike(old: Finding, new: Finding) -> bool:
    """Whether one is the other, moved as a whole."""
    if old is new:
        return True
    moved = new.span.start - old.span.start
    if (
        old.message != new.message
        or old.severity is not new.severity
        or old.span.end + moved != new.span.end
        or old.data != new.data
        or len(old.related) != len(new.related)
    ):
        return False
    for ((start, end), message), other in zip(old.related, new.related, strict=True):
        if ((start + moved, end + moved), message) != other:
            return False
    return True
