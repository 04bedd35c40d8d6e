"""Findings as LSP diagnostics.

LSP sends a document's whole list after every keystroke, and converting 1,000 diagnostics takes
far longer than reading the edit. So each one's JSON is kept through edits that leave it alone.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from lsprotocol import types

from mlir_analysis.engine.placed import Placed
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
_LINE_NUMBER = re.compile(rb'(?<=\{"line":)(\d+)(?=,"character":)')


class _Entry(NamedTuple):
    template: bytes  # With a hole for each line number.
    lines: tuple[int, ...]
    last_line: int
    json: bytes  # With a comma before it.


class DiagnosticCache:
    def __init__(self, uri: str, with_related_information: bool) -> None:
        self._uri = uri
        self._with_related = with_related_information
        self._entries: dict[Placed, _Entry] = {}

    def follow_edit(self, first: int, last: int, added_lines: int) -> None:
        """Follow an edit of the lines from `first` through `last`."""
        is_untouched = frozenset(range(first, last + 1)).isdisjoint
        kept = {}
        for placed, entry in self._entries.items():
            if entry.last_line < first:
                kept[placed] = entry
            elif is_untouched(entry.lines):
                if added_lines:
                    lines = tuple([n + added_lines if n > last else n for n in entry.lines])
                    template = entry.template
                    entry = _Entry(template, lines, entry.last_line + added_lines, template % lines)
                kept[placed] = entry
        self._entries = kept

    def encode_all(self, findings: list[Placed], positions: Positions) -> list[bytes]:
        """The items of a JSON list, in pieces."""
        old = self._entries
        self._entries = {
            each: old.get(each) or self._encode(each.finding(), positions) for each in findings
        }
        pieces = [entry.json for entry in self._entries.values()]
        return [pieces[0][1:], *pieces[1:]] if pieces else []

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
        encoded = f",{to_json(self.diagnostic(finding, positions))}".encode()
        parts = _LINE_NUMBER.split(encoded.replace(b"%", b"%%"))
        template, lines = b"%d".join(parts[::2]), tuple(map(int, parts[1::2]))
        return _Entry(template, lines, max(lines), encoded)
