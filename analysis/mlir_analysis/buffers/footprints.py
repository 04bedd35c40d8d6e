"""Which elements of a buffer or tensor an op reads and writes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from mlir_analysis.bounds.definitions import Definitions
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import as_structured, kept_dims, slice_of
from mlir_analysis.ir.terms import add, linear, multiply, operand_term
from mlir_analysis.ir.types import MemRefType, TensorType
from mlir_analysis.ir.views import Apply, DimOf, Slice, Term

if TYPE_CHECKING:
    from mlir_analysis.bounds.executions import Function, Question


class Run(NamedTuple):
    """Evenly spaced indices in one dimension."""

    start: Term
    length: Term
    stride: Term = 1

    @property
    def last(self) -> Term:
        if self.length == 1:
            return self.start
        if isinstance(self.stride, int):
            return linear(((self.start, 1), (self.length, self.stride)), -self.stride)
        return add(self.start, multiply(add(self.length, -1), self.stride))


class Footprint(NamedTuple):
    op: Op
    base: Value
    runs: Sequence[Run]
    reads: bool
    writes: bool


def is_ranked(value: Value) -> bool:
    return isinstance(value.type, MemRefType | TensorType) and value.type.ranked


def runs_of(window: Slice) -> list[Run]:
    return [Run(*map(operand_term, parts)) for parts in zip(*window, strict=True)]


def footprints(op: Op, definitions: Definitions) -> list[Footprint]:
    """For the operands of which the op surely touches every element that this names."""
    definition = op.definition
    if definition.accessed:
        access = definition.accessed(op)
        if access is None:
            return []
        runs = [Run(definitions.term(s), n) for s, n in zip(*access[1:3], strict=True)]
        for dim in access.clipped:
            start, count, _ = runs[dim]
            room = add(definitions.term(DimOf(access.operand, dim)), multiply(start, -1))
            runs[dim] = Run(start, Apply("min", (count, room)))
        writes = bool(definition.writes or definition.destinations)
        return [Footprint(op, access.operand, runs, bool(definition.reads) or not writes, writes)]
    if definition.inserts and (window := slice_of(op)):
        return [Footprint(op, op.operand(definition.inserts[1]), runs_of(window), False, True)]
    wholes = []
    if op.has(Trait.COPIES):
        wholes = [(op.operands[0], True, False), (op.operands[1], False, True)]
    elif nest := as_structured(op):
        for index, (operand, map_) in enumerate(zip(op.operands, nest.maps, strict=False)):
            dims = map_.dim_positions()
            if dims is not None and len(set(dims)) == len(dims):
                wholes.append((operand, nest.reads(index), index >= len(nest.inputs)))
    return [
        Footprint(op, value, _whole(value, definitions), reads, writes)
        for value, reads, writes in wholes
        if is_ranked(value) and (reads or writes)
    ]


def _whole(value: Value, definitions: Definitions) -> list[Run]:
    return [Run(0, definitions.term(DimOf(value, dim))) for dim in range(value.shaped.rank)]


def in_source(footprint: Footprint) -> Footprint:
    """The same elements, in what the base is a slice or a cast of, as far back as that goes."""
    base, runs = footprint.base, footprint.runs
    while (op := base.op) is not None and op.definition.view_of:
        source = op.operands[0]
        if op.definition.extracts_from and (window := slice_of(op)):
            kept = kept_dims(window.sizes, base.shaped.shape)
            if kept is None:
                break
            inner = dict(zip(kept, runs, strict=True))
            runs = [_nested(run, inner.get(dim)) for dim, run in enumerate(runs_of(window))]
        elif not (op.has(Trait.CAST) and source.shaped.ranked):
            break
        base = source
    return footprint._replace(base=base, runs=runs)


def _nested(outer: Run, inner: Run | None) -> Run:
    if inner is None:
        return Run(outer.start, 1)
    start = add(outer.start, multiply(inner.start, outer.stride))
    return Run(start, inner.length, multiply(inner.stride, outer.stride))


def through_call(footprint: Footprint, call: Op, callee: Op) -> Footprint | None:
    """The same elements in the caller's operand, if the base is a buffer that was passed."""
    base = footprint.base
    if base.owner_block is not callee.body or not isinstance(base.type, MemRefType):
        return None
    return footprint._replace(base=call.operands[base.index])


def element_of(question: Question, footprint: Footprint, copy: int) -> list[Function]:
    """The indices of one element of the footprint, which a proof may pick."""
    found = []
    for start, count, stride in footprint.runs:
        index = question.of(start, copy)
        if count != 1:
            picked = question.choice(question.of(count, copy), copy)
            index = index.add(picked.mul(question.of(stride, copy)))
        found.append(index)
    return found
