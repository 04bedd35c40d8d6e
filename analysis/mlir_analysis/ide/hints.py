"""Short notes to show within the text: bounds, buffer sizes and copies."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.engine.document import Document
from mlir_analysis.engine.memory import Buffer, Kind
from mlir_analysis.engine.unit import Unit
from mlir_analysis.findings import Span
from mlir_analysis.ide.functions import memory_of, ops_in
from mlir_analysis.ide.values import definition_span
from mlir_analysis.ide.verdicts import is_integer, unless_broken
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import bit_width
from mlir_analysis.reader.spans import head_span, op_span
from mlir_analysis.wording import show_bytes

BOUNDS, BUFFERS, COPIES = KINDS = ("bounds", "buffers", "copies")


class Hint(NamedTuple):
    offset: int
    label: str
    tooltip: str  # Plain text.


def hints_in(document: Document, span: Span, kinds: Collection[str] = KINDS) -> list[Hint]:
    found: list[Hint] = []
    for unit, ops in ops_in(document, span).items():
        with unless_broken(unit):
            if BOUNDS in kinds:
                found += _bounds(document.text, ops)
            if (BUFFERS in kinds or COPIES in kinds) and unit.has_code():
                found += _memory(unit, set(ops), kinds)
    return sorted((h for h in found if span.start <= h.offset <= span.end), key=lambda h: h.offset)


def _bounds(text: str, ops: list[Op]) -> Iterator[Hint]:
    bounds = Bounds()
    for op in ops:
        checkpoint()
        results = [] if op.has(Trait.CONSTANT) else op.results
        arguments = [a for region in op.regions for block in region.blocks for a in block.args]
        for value in filter(is_integer, results + arguments):
            found = bounds.range(value)
            says_nothing = (
                found.upper is None or found.upper >= 2 ** ((bit_width(value.type) or 64) - 1) - 1
            )
            if says_nothing or "#" in value.name or not (name := definition_span(text, value)):
                continue
            label = f"≤ {found.upper}" if found.constant is None else f"= {found.constant}"
            yield Hint(name.end, label, bounds.reason(value))


def _memory(unit: Unit, ops: set[Op], kinds: Collection[str]) -> Iterator[Hint]:
    report, text = memory_of(unit), unit.document.text
    # Passes may make several buffers of one op, as peeling does.
    seen = set()
    for buffer in (b for b in report.buffers if b.source in ops) if report else ():
        op, label = buffer.source, _label(buffer)
        if (COPIES if buffer.kind is Kind.COPY else BUFFERS) in kinds and (op, label) not in seen:
            seen.add((op, label))
            end = head_span(text, op).end if op.regions else op_span(op).end
            yield Hint(end, label, f"{buffer.type}: {buffer.cause}")


def _label(buffer: Buffer) -> str:
    is_bound = buffer.max_bytes is not None and "?" in buffer.type.partition(",")[0]
    size = "≤ " * is_bound + show_bytes(buffer.max_bytes, short=True)
    return f"{'copy' if buffer.kind is Kind.COPY else buffer.space}: {size}"
