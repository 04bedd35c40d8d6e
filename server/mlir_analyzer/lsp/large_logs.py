"""A log that is too large to parse whole: its dumps are listed, and analysed when asked for."""

from __future__ import annotations

from lsprotocol import types

from mlir_analysis.errors import UserError
from mlir_analysis.findings import Finding, Span
from mlir_analysis.history.steps import Step
from mlir_analysis.ide.log_view import LogView
from mlir_analysis.settings import Severity
from mlir_analysis.syntax.sections import plain_spaces
from mlir_analyzer.lsp import results
from mlir_analyzer.lsp.positions import Positions

MAX_PARSED_LOG = 16 << 20  # Characters.
_EXPLANATION = (
    f"this log is over {MAX_PARSED_LOG >> 20} MiB, so its dumps are not checked here; Show "
    "Pipeline lists them and shows their diffs, and `mlir-analyzer blame` explains its errors"
)
NOTICE = Finding("large-log", Severity.INFO, Span(0, 0), _EXPLANATION)


class NotParsed(UserError):
    """A request that needs the log's IR has no result, and a command fails with this message."""

    def __init__(self) -> None:
        super().__init__(_EXPLANATION)


def is_large_log(text: str) -> bool:
    return len(text) > MAX_PARSED_LOG and "// IR Dump " in plain_spaces(text)


Listing = dict[str, object]  # The result of `showPipeline`, with nulls where `Pipeline` has none.


def listing(view: LogView, positions: Positions, version: int, analysed: int | None) -> Listing:
    """Only the step with the index `analysed` has its change and its figures."""

    def listed(step: Step, range_: types.Range) -> dict[str, object]:
        totals = step.totals() if step.dump.index == analysed else None
        figures = results.figures_of(totals) if totals else (None, None, None)
        return {
            "name": step.dump.title,
            "changed": step.changed if totals else None,
            "failed": step.failed,
            **dict(zip(("allocations", "copies", "stackBytes"), figures, strict=True)),
            "range": range_,
            "culprit": None,
            "stops": [],
            "findings": [],
        }

    steps = list(map(listed, view.steps, positions.ranges(map(view.header, view.steps))))
    about = {"kind": "log", "version": version, "target": view.settings.target}
    return {**about, "function": None, "input": None, "steps": steps}
