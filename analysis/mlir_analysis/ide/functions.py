"""Finds the functions that a request means, and keeps each function's memory report."""

from __future__ import annotations

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from mlir_analysis.engine.document import Document
from mlir_analysis.engine.memory import FunctionMemory, Totals, function_memory
from mlir_analysis.engine.unit import Unit
from mlir_analysis.errors import UserError
from mlir_analysis.findings import Span
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.passes.framework import Step
from mlir_analysis.passes.pipeline import FunctionPipeline
from mlir_analysis.reader.spans import op_span
from mlir_analysis.wording import counted, show_bytes

# An edit gives a function a new pipeline, and the old report goes with the old one.
_reports: WeakKeyDictionary[FunctionPipeline, tuple[tuple[Step, ...], FunctionMemory]]
_reports = WeakKeyDictionary()


def functions_with_bodies(document: Document) -> list[Unit]:
    return [u for u in document.functions() if u.function is not u.section.root and u.has_code()]


def find_function(document: Document, name: str | None, line: int | None) -> Unit | None:
    """The function of that name nearest to the line; or, with no name, the one around the line."""
    if name is None and line is None:
        return None

    def distance(unit: Unit) -> int:
        first, last = map(document.lines.line_of, op_span(unit.function))
        return 0 if line is None else max(first - line, line - last, 0)

    units = functions_with_bodies(document)
    if name is None:
        return next((unit for unit in reversed(units) if distance(unit) == 0), None)
    named = [unit for unit in units if symbol_name(unit.function) == name.removeprefix("@")]
    if not named:
        raise UserError(f"the document has no function @{name.removeprefix('@')} with a body")
    return min(named, key=distance)


def ops_in(document: Document, span: Span) -> dict[Unit, list[Op]]:
    """The ops that overlap a stretch of the text, by function."""
    by_unit: dict[Unit, list[Op]] = {}
    for section in document.source.sections:
        for op in _ops_in(section.root, section.root.start, span):
            by_unit.setdefault(document.unit_of(op), []).append(op)
    return by_unit


def _ops_in(parent: Op, origin: int, span: Span) -> Iterator[Op]:
    if origin > span.end or origin + parent.length < span.start:
        return
    for block in (block for region in parent.regions for block in region.blocks):
        op = block.first
        while op is not None and origin + op.offset <= span.end:
            if origin + op.offset + op.length >= span.start:
                yield op
                if op.regions:
                    yield from _ops_in(op, origin + op.offset, span)
            op = op.next


def memory_of(unit: Unit) -> FunctionMemory | None:
    """A function's memory report, or None if it has errors. Only its line numbers may be stale."""
    pipeline = unit.pipeline()
    if pipeline is None:
        return None
    if pipeline not in _reports or _reports[pipeline][0] != pipeline.steps:
        _reports[pipeline] = pipeline.steps, function_memory(unit)
    return _reports[pipeline][1]


def show_totals(totals: Totals) -> str:
    allocations, copies = (
        counted(totals.allocations, "allocation"),
        counted(totals.copies, "copy", "copies"),
    )
    return f"{allocations}, {copies}, stack {show_bytes(totals.stack_bytes, short=True)}"
