"""A document that the editor has open: its text, the edits still to apply, and its analysis."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable
from typing import NamedTuple

from mlir_analysis.engine.document import Document
from mlir_analysis.errors import UserError, describe_fault
from mlir_analysis.findings import Finding, Span, TextEdit
from mlir_analysis.reader.source import difference
from mlir_analysis.settings import Settings, Severity
from mlir_analysis.syntax.lines import LineIndex
from mlir_analyzer.lsp.connection import Json
from mlir_analyzer.lsp.diagnostics import DiagnosticCache
from mlir_analyzer.lsp.positions import Positions

logger = logging.getLogger(__name__)
_LONE_CR = re.compile(r"\r(?!\n)")
_SMALL = 20_000  # Characters that are analysed in full within a few tens of milliseconds.
_NEARBY = 200  # Edits this close together are read as one.
_MAX_SEPARATE_EDITS = 40


class Change(NamedTuple):
    range: tuple[int, int, int, int] | None  # Lines and columns; None replaces everything.
    text: str


def _with_plain_line_ends(text: str) -> str:
    """LSP also ends a line at a lone CR. An LF in its place keeps every position."""
    return _LONE_CR.sub("\n", text) if "\r" in text else text


class OpenDocument:
    def __init__(
        self, uri: str, version: int, text: str, settings: Settings, encoding: str
    ) -> None:
        self.uri = uri
        self.version = version
        self.settings = settings
        self.encoding = encoding
        self.pending: list[Change] = []
        self.diagnostics = DiagnosticCache(uri)
        self.published: tuple[int, str] | None = None  # A version and its diagnostics.
        self.is_final = False  # What is published is what a cold run gives.
        self.has_begun_settling = False  # Since the last edit.
        self.token_cache: dict[str, str] = {}
        self._analysis: Document | None = None
        self._fault = ""
        self._read(_with_plain_line_ends(text))

    @property
    def analysis(self) -> Document:
        if self._analysis is None:
            raise UserError(self._fault)
        return self._analysis

    @property
    def settings_in_force(self) -> Settings:
        """With those of its own comments."""
        return self._analysis.settings if self._analysis else self.settings

    @property
    def text(self) -> str:
        return self.positions.lines.text

    @property
    def is_small(self) -> bool:
        return len(self.text) < _SMALL

    def text_edits(self, edits: Iterable[TextEdit]) -> list[Json]:
        ordered = sorted(edits, key=lambda edit: edit[:2])
        ranges = self.positions.ranges(edit[:2] for edit in ordered)
        return [{"range": r, "newText": e.text} for r, e in zip(ranges, ordered, strict=True)]

    def workspace_edit(self, edits: Iterable[TextEdit]) -> Json:
        return {"changes": {self.uri: self.text_edits(edits)}}

    def configure(self, settings: Settings) -> None:
        self.settings, self.is_final = settings, False
        if self._analysis is not None:
            self._analysis.configure(settings)

    def findings(self, settled: bool) -> list[Finding]:
        try:
            if self._analysis is not None:
                return self._analysis.findings() if settled else self._analysis.quick_findings()
        except Exception as fault:
            logger.exception("could not analyse %s", self.uri)
            self._fault = describe_fault(fault)
        return [Finding("internal-error", Severity.ERROR, Span(0, 0), self._fault)]

    def catch_up(self) -> None:
        changes, self.pending = self.pending, []
        if not changes:
            return
        self.is_final = self.has_begun_settling = False
        if len(changes) == 1:
            self._apply(_as_edit(changes[0], self.positions))
        else:
            for edit in _coalesce(changes, Positions(LineIndex(self.text), self.encoding)):
                self._apply(edit)

    def _apply(self, edit: TextEdit) -> None:
        old, (start, end, text) = self.text, edit
        line_end = old.find("\n", end) % (len(old) + 1)
        added_lines = text.count("\n") - old.count("\n", start, end)
        self.diagnostics.follow_edit(start, line_end, len(text) - (end - start), added_lines)
        if self._analysis is not None:
            try:
                self._analysis.edit(start, end, text)
                return
            except Exception:
                logger.exception("could not follow an edit of %s; reading it again", self.uri)
        self._read(old[:start] + text + old[end:])

    def _read(self, text: str) -> None:
        """Even if the analysis fails, the text must stay equal to the editor's."""
        self._analysis = None
        try:
            self._analysis = Document(text, self.settings)
        except Exception as fault:
            logger.exception("could not read %s", self.uri)
            self._fault = describe_fault(fault)
        lines = self._analysis.lines if self._analysis else LineIndex(text)
        self.positions = Positions(lines, self.encoding)


def _as_edit(change: Change, positions: Positions) -> TextEdit:
    text = _with_plain_line_ends(change.text)
    if change.range is None:
        return TextEdit(*difference(positions.lines.text, text))
    start, end = sorted((positions.offset(*change.range[:2]), positions.offset(*change.range[2:])))
    if min(end - start, len(text)) < _NEARBY:
        return TextEdit(start, end, text)
    # Some editors send whole paragraphs for a small change.
    head, tail, text = difference(positions.lines.text[start:end], text)
    return TextEdit(start + head, start + tail, text)


def _coalesce(changes: list[Change], scratch: Positions) -> list[TextEdit]:
    """Fewer edits with the same effect, each in terms of the text that the one before leaves."""
    lines, original = scratch.lines, scratch.lines.text
    edits: list[TextEdit] = []
    for change in changes:
        start, end, text = edit = _as_edit(change, scratch)
        lines.update(lines.text[:start] + text + lines.text[end:], start, end, start + len(text))
        if edits:
            last = edits[-1]
            last_end = last.start + len(last.text)
            if start <= last_end + _NEARBY and end >= last.start - _NEARBY:
                low, high = min(start, last.start), max(end, last_end)
                merged = lines.text[low : high + len(text) - (end - start)]
                edit = TextEdit(low, high - last_end + edits.pop().end, merged)
        edits.append(edit)
    if len(edits) > _MAX_SEPARATE_EDITS:
        return [TextEdit(*difference(original, lines.text))]
    return edits
