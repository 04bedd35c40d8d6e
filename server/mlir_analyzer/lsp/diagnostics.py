"""Findings as LSP diagnostics.

LSP sends a document's whole list after every keystroke, and converting 1,000 diagnostics takes
far longer than reading the edit. So each one's JSON is kept through edits that leave it alone.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from lsprotocol import types

from mlir_analysis.findings import Finding
from mlir_analysis.settings import Severity
from mlir_analyzer.lsp.positions import Positions
from mlir_analyzer.lsp.protocol import to_json

SOURCE = "mlir-analyzer"
_LEVELS = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.INFO: types.DiagnosticSeverity.Information,
    Severity.HINT: types.DiagnosticSeverity.Hint,
}
# This can't match inside a JSON string, where every quote has a backslash before it.
_LINE_NUMBER = re.compile(r'(?<=\{"line":)(\d+)(?=,"character":)')


class _Entry(NamedTuple):
    finding: Finding  # Where it was when it was encoded.
    before: int  # How far its locations reach on each side of its start.
    after: int
    template: str  # With a hole for each line number.
    lines: tuple[int, ...]
    json: str


class DiagnosticCache:
    def __init__(self, uri: str, with_related_information: bool) -> None:
        self._uri = uri
        self._with_related = with_related_information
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

    def diagnostic(self, finding: Finding, positions: Positions) -> types.Diagnostic:
        related = [
            types.DiagnosticRelatedInformation(
                types.Location(self._uri, positions.range(span)), message
            )
            for span, message in (finding.related if self._with_related else ())
        ]
        return types.Diagnostic(
            positions.range(finding.span),
            finding.message,
            severity=_LEVELS[finding.severity],
            code=finding.code,
            source=SOURCE,
            related_information=related or None,
            data=dict(finding.data) or None,
        )

    def _encode(self, finding: Finding, positions: Positions) -> _Entry:
        encoded = to_json(self.diagnostic(finding, positions))
        parts = _LINE_NUMBER.split(encoded.replace("%", "%%"))
        template, lines = "%d".join(parts[::2]), tuple(map(int, parts[1::2]))
        spans = [finding.span, *(related.span for related in finding.related)]
        start = finding.span.start
        before, after = start - min(s.start for s in spans), max(s.end for s in spans) - start
        return _Entry(finding, before, after, template, lines, encoded)


def _look_alike(old: Finding, new: Finding) -> bool:
    """Whether two findings are the same but for where they start."""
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
