"""A log of dumps as the editor's pipeline view shows it. It works on the text alone."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from weakref import WeakKeyDictionary

from mlir_analysis.engine.document import Document
from mlir_analysis.findings import Finding, Span
from mlir_analysis.history.blame import Blame
from mlir_analysis.history.log import Dump, Log
from mlir_analysis.history.steps import Step, Steps
from mlir_analysis.history.tracking import History
from mlir_analysis.history.verdict import judge
from mlir_analysis.settings import Settings
from mlir_analysis.syntax.lines import LineIndex


class LogView:
    """Making one lists the dumps. Each step's texts and figures cost only when they are asked."""

    def __init__(self, lines: LineIndex, settings: Settings) -> None:
        self._lines, self.text, self.settings = lines, lines.text, settings
        self._history = History(Log(lines.text.encode(errors="replace")))
        self.steps: list[Step] = Steps(self._history, settings).of_dumps()

    def header(self, step: Step) -> Span:
        start = self._lines.line_start(step.dump.line)
        return Span(start, start + len(self._lines.line_text(step.dump.line)))

    @cached_property
    def _blames(self) -> dict[Dump | None, list[Blame]]:
        by_dump = defaultdict(list)
        for blame in judge(self._history, self.settings).blames:
            by_dump[blame.first or blame.last].append(blame)
        return by_dump

    def culprit(self, step: Step) -> str | None:
        return next((blame.cause for blame in self._blames[step.dump] if blame.cause), None)

    def findings(self, step: Step) -> list[Finding]:
        """Those that first show in its dump. The first call judges the whole log."""
        found = []
        for blame in self._blames[step.dump]:
            start, code = self._lines.line_start(blame.line), self._lines.line_text(blame.line)
            span = Span(start + len(code) - len(code.lstrip()), start + len(code))
            found.append(Finding(blame.code, blame.severity, span, blame.message, data=blame.data))
        return found


_VIEWS: WeakKeyDictionary[Document, LogView] = WeakKeyDictionary()


def log_view(document: Document) -> LogView:
    """It is kept until the document's text or settings change."""
    view = _VIEWS.get(document)
    if view is None or view.text is not document.text or view.settings is not document.settings:
        view = _VIEWS[document] = LogView(document.lines, document.settings)
    return view
