"""A document that the editor has open: its text, the edits still to apply, and its analysis."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Iterable
from typing import NamedTuple

import attrs
from lsprotocol import types

from mlir_analysis.engine.document import Document
from mlir_analysis.engine.placed import Placed
from mlir_analysis.errors import UserError, describe_fault
from mlir_analysis.findings import Finding, Span, TextEdit
from mlir_analysis.ide.log_view import LogView
from mlir_analysis.reader.source import difference
from mlir_analysis.settings import Severity
from mlir_analysis.syntax.lines import LineIndex
from mlir_analyzer.lsp.compiling.compilation import Compilation
from mlir_analyzer.lsp.diagnostics import DiagnosticCache
from mlir_analyzer.lsp.large_logs import NOTICE, NotParsed, is_large_log
from mlir_analyzer.lsp.opening import first_findings
from mlir_analyzer.lsp.options import Setup
from mlir_analyzer.lsp.positions import Positions
from mlir_analyzer.lsp.token_cache import TokenCache

logger = logging.getLogger(__name__)
_LONE_CR = re.compile(r"\r(?!\n)")
_SMALL = 20_000  # Characters that are analysed in full within a few tens of milliseconds.
_NEARBY = 200  # Edits this close together are read as one.
_MAX_SEPARATE_EDITS = 40


Change = types.TextDocumentContentChangeEvent


class ClientTraits(NamedTuple):
    """What the client announced about the form of positions, edits and diagnostics."""

    encoding: str
    takes_versioned_edits: bool
    takes_related_information: bool


@attrs.frozen
class Status:
    """The params of the notification `mlir-analyzer/status`."""

    uri: str
    target: str
    pipeline: str
    target_origin: str  # "comment", "editor", "file", "RUN lines" or "default".
    settings_file: str | None


def _with_plain_line_ends(text: str) -> str:
    """Replace each lone CR, which ends a line in LSP, with an LF. No position changes."""
    return _LONE_CR.sub("\n", text) if "\r" in text else text


class OpenDocument:
    def __init__(
        self, uri: str, version: int, text: str, setup: Setup, client: ClientTraits
    ) -> None:
        self.uri = uri
        self.version = version
        self.setup = setup
        self.client = client
        self.pending: list[Change] = []
        self.diagnostics = DiagnosticCache(uri, client.takes_related_information)
        self.published: tuple[int, list[bytes]] | None = None  # A version and its diagnostics.
        self.is_final = False  # What is published is what a cold run gives.
        self.has_begun_settling = False  # Since the last edit.
        self.sent_status: Status | None = None
        self.tokens = TokenCache(client.encoding)
        self.compilation: Compilation | None = None  # The last Compile and explain.
        self.stop_compiling = threading.Event()  # Setting this stops the one that is running.
        self._analysis: Document | None = None
        self._log_view: LogView | None = None
        self._fault = ""
        self._read(_with_plain_line_ends(text))

    @property
    def analysis(self) -> Document:
        self.finish_reading()
        if self._analysis is None:
            raise NotParsed if self.is_large_log else UserError(self._fault)
        return self._analysis

    @property
    def large_log(self) -> LogView | None:
        """In place of the analysis, for a log that is too large to parse whole."""
        if self.is_large_log and self._log_view is None:
            self._log_view = LogView(self.positions.lines, self.setup.settings)
        return self._log_view

    @property
    def is_read(self) -> bool:
        """False while reading is put off, after an open or a change to an alias."""
        return self._analysis is None or self._analysis.source.is_read

    @property
    def has_unread_sections(self) -> bool:
        return self._analysis is not None and bool(self._analysis.source.unread)

    def finish_reading(self) -> None:
        try:
            if self._analysis is not None:
                self._analysis.finish_reading()
        except Exception:
            logger.exception("could not finish reading %s; reading it again", self.uri)
            self._read(self.text, lazily=False)

    @property
    def text(self) -> str:
        return self.positions.lines.text

    @property
    def is_small(self) -> bool:
        return len(self.text) < _SMALL

    @property
    def is_stale(self) -> bool:
        """Whether the client has no diagnostics yet for its latest version."""
        return bool(self.pending) or not self.published or self.published[0] != self.version

    def status(self) -> Status:
        settings = self._analysis.settings if self._analysis else self.setup.settings
        origin: str = self._analysis.target_origin if self._analysis else "default"
        if origin in ("settings", "default") and self.setup.sets_target:
            origin = "editor"
        elif origin == "settings":
            origin = "file"
        file = str(self.setup.file) if self.setup.file else None
        return Status(self.uri, settings.target, settings.pipeline, origin, file)

    def text_edits(self, edits: Iterable[TextEdit]) -> list[types.TextEdit]:
        ordered = sorted(edits, key=lambda edit: edit[:2])
        ranges = self.positions.ranges(edit[:2] for edit in ordered)
        return [types.TextEdit(r, e.text) for r, e in zip(ranges, ordered, strict=True)]

    def workspace_edit(self, edits: Iterable[TextEdit]) -> types.WorkspaceEdit:
        """With the version where the client takes one, so that it refuses a stale edit."""
        changes = self.text_edits(edits)
        if not self.client.takes_versioned_edits:
            return types.WorkspaceEdit(changes={self.uri: changes})
        target = types.OptionalVersionedTextDocumentIdentifier(self.uri, self.version)
        return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(target, changes)])

    def configure(self, setup: Setup) -> bool:
        """Adopt new settings, and say whether they differ from the old."""
        if setup == self.setup:
            return False
        self.setup, self.is_final, self._log_view = setup, False, None
        if self._analysis is not None:
            self._analysis.configure(setup.settings)
        return True

    def findings(self, settled: bool) -> list[Placed]:
        if self.is_large_log:
            return [Placed(NOTICE)]
        try:
            if self._analysis is not None:
                if self.has_unread_sections and not settled:
                    return first_findings(self._analysis)
                return self._analysis.placed_findings(settled)
        except Exception as fault:
            logger.exception("could not analyse %s", self.uri)
            self._fault = describe_fault(fault)
        return [Placed(Finding("internal-error", Severity.ERROR, Span(0, 0), self._fault))]

    def catch_up(self) -> None:
        changes, self.pending = self.pending, []
        if not changes:
            return
        self.is_final = self.has_begun_settling = False
        if len(changes) == 1:
            self._apply(_as_edit(changes[0], self.positions))
        else:
            for edit in _coalesce(changes, Positions(LineIndex(self.text), self.client.encoding)):
                self._apply(edit)

    def _apply(self, edit: TextEdit) -> None:
        old, (start, end, text) = self.text, edit
        first, removed = self.positions.lines.line_of(start), old.count("\n", start, end)
        self.diagnostics.follow_edit(first, first + removed, text.count("\n") - removed)
        if self.compilation is not None:
            self.compilation.follow_edit(start, end, text)
        if self._analysis is not None:
            try:
                self._analysis.edit(start, end, text, lazily=True)
                return
            except Exception:
                logger.exception("could not follow an edit of %s; reading it again", self.uri)
        self._read(old[:start] + text + old[end:])

    def _read(self, text: str, lazily: bool = True) -> None:
        """Read the text afresh. Even if the analysis fails, it stays equal to the editor's."""
        self._analysis = self._log_view = None
        self.is_large_log = is_large_log(text)
        try:
            if not self.is_large_log:
                self._analysis = Document(text, self.setup.settings, lazily)
        except Exception as fault:
            logger.exception("could not read %s", self.uri)
            self._fault = describe_fault(fault)
        lines = self._analysis.lines if self._analysis else LineIndex(text)
        self.positions = Positions(lines, self.client.encoding)


def _as_edit(change: Change, positions: Positions) -> TextEdit:
    text = _with_plain_line_ends(change.text)
    if isinstance(change, types.TextDocumentContentChangeWholeDocument):
        return TextEdit(*difference(positions.lines.text, text))
    start, end = positions.span_of(change.range)
    if min(end - start, len(text)) < _NEARBY:
        return TextEdit(start, end, text)
    # Some editors send whole paragraphs for a small change.
    head, tail, text = difference(positions.lines.text[start:end], text)
    return TextEdit(start + head, start + tail, text)


def _coalesce(changes: list[Change], scratch: Positions) -> list[TextEdit]:
    """Merge nearby changes. Each edit is in terms of the text that the one before leaves."""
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
