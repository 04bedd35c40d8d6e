"""Finds an element that is read, of a buffer or tensor of which only other elements are written."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mlir_analysis.bounds.intervals import fits, hull
from mlir_analysis.buffers.aliases import sources
from mlir_analysis.buffers.consumers import reads_for_use
from mlir_analysis.buffers.footprints import Footprint, element_of, footprints, in_source
from mlir_analysis.buffers.function import FunctionBuffers
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.terms import Interval
from mlir_analysis.ir.views import DimOf, Variable

_MAX_WRITES = 32
_MAX_READS = 64


class Gap(NamedTuple):
    element: Sequence[int]
    writes: Sequence[Op]
    counters: Sequence[tuple[Variable, int]]
    inputs: Sequence[tuple[Variable, int]]


Found = Iterator[tuple[Op, int, Gap]]  # The read, and the index of its operand.


def gap_in_buffer(
    function: FunctionBuffers, root: Value, reads: Sequence[tuple[Op, int]], writers: Sequence[Op]
) -> Found:
    reads = [(op, index) for op, index in reads if _reads_one_element(op)]
    reach, writes = function.aliases.reach(root), []
    if not reads or reach.escapes or len(writers) > _MAX_WRITES:
        return
    for op, index, use in reach.uses:
        if use.writes and not op.has(Trait.HINT):
            written = _footprint(function, op, index)
            if written is None or written.base is not root or _may_spill(op):
                return
            writes.append(written)
    yield from _gaps(function, [root], reads, writes)


def gap_in_tensor(function: FunctionBuffers, root: Value) -> Found:
    """Follows the tensor through insertions, and the loops and branches that hand those on."""
    versions, pending = {root: None}, [root]
    reads: list[tuple[Op, int]] = []
    inserts: list[tuple[Op, int]] = []
    for value in pending:
        for op, index in value.uses():
            definition, later = op.definition, list[Value]()
            if op.has(Trait.TERMINATOR | Trait.CARRIES):
                edges = function.aliases.edges_from(op) or ()
                later = [to for edge in edges for i, to in edge.passes() if i == index]
            elif (definition.accessed and definition.destinations) or definition.inserts:
                if index == 1:
                    inserts.append((op, index))
                    later = op.results
            elif _reads_one_element(op):
                reads.append((op, index))
            pending += (each for each in dict.fromkeys(later) if each not in versions)
            versions.update(dict.fromkeys(later))
    if not reads or not 0 < len(inserts) <= _MAX_WRITES:
        return
    if any(source not in versions for value in versions for source in sources(value) or ()):
        return
    writes = [_footprint(function, op, index) for op, index in inserts]
    if all(each is not None and each.base in versions for each in writes):
        yield from _gaps(function, list(versions), reads, [each for each in writes if each])


def _reads_one_element(op: Op) -> bool:
    """Code on tiles and vectors may compute with padding that it never sets, and drop it later."""
    access = op.definition.accessed(op) if op.definition.accessed else None
    is_load = bool(op.results) and not op.definition.destinations
    return is_load and access is not None and op.result.type is access.operand.type.element


def _may_spill(op: Op) -> bool:
    access = op.definition.accessed(op) if op.definition.accessed else None
    return bool(access and access.runs_on and len(access.counts) > 1 and access.counts[-1] > 1)


def _footprint(function: FunctionBuffers, op: Op, index: int) -> Footprint | None:
    found = footprints(op, function.formulas.definitions)
    return next((in_source(each) for each in found if each.base is op.operands[index]), None)


def _gaps(
    function: FunctionBuffers,
    bases: Sequence[Value],
    reads: Sequence[tuple[Op, int]],
    writes: Sequence[Footprint],
) -> Found:
    boxes = [_box(function, each) for each in writes]
    around = [hull(parts) for parts in zip(*boxes, strict=True)]
    for op, index in reads[:_MAX_READS]:
        read = _footprint(function, op, index)
        if read is None or read.base not in bases or not _is_steered(function, read):
            continue
        box = _box(function, read)
        is_inside = all(map(fits, box, around)) and any(_overlap(box, each) for each in boxes)
        is_suspect = not is_inside and reads_for_use(op, index, function.aliases)
        if is_suspect and function.may_ask() and (gap := _prove(function, read, writes)):
            yield op, index, gap


def _is_steered(function: FunctionBuffers, read: Footprint) -> bool:
    """Whether its indices come from constants, counters and sizes, and not from data."""
    formulas = function.formulas
    reached = (v for run in read.runs for v in formulas.reached(run.start))
    values = (v for v in reached if isinstance(v, Value) and formulas[v] is None)
    return all(value.op is None or function.estimates.is_counted(value) for value in values)


def _box(function: FunctionBuffers, footprint: Footprint) -> list[Interval]:
    of = function.formulas.intervals.of
    return [hull((of(run.start), of(run.last))) for run in footprint.runs]


def _overlap(a: Sequence[Interval], b: Sequence[Interval]) -> bool:
    return all(x[0] <= y[1] and y[0] <= x[1] for x, y in zip(a, b, strict=True))


def _prove(function: FunctionBuffers, read: Footprint, writes: Sequence[Footprint]) -> Gap | None:
    with function.ask(is_copied=_may_change) as question:
        element = element_of(question, read, 0)
        reached = question.runs(read.op) & question.defined(*element)
        unwritten, obscure = reached, list(question.obscure)
        for write in writes:
            written = question.runs(write.op, 1)
            for ours, theirs in zip(element, element_of(question, write, 1), strict=True):
                written &= ours.eq_set(theirs)
            unwritten -= question.in_any_run(written, 1)
        question.obscure = obscure  # A write that may not run is counted as if it did.
        for dim, index in enumerate(element):
            size = question.of(function.formulas.definitions.term(DimOf(read.base, dim)))
            unwritten &= index.ge_set(question.of(0)) & index.lt_set(size)
            reached &= question.defined(size)
        if witness := question.proof(reached, unwritten):
            counters = [(variable, number) for variable, _, number in witness.picked]
            numbers = [witness.number(index) for index in element]
            return Gap(numbers, [write.op for write in writes], counters, witness.inputs)
    return None


def _may_change(value: Value) -> bool:
    """Whether one call of the function may compute it more than once."""
    block = value.block
    while block is not None and block.region is not None and (holder := block.parent) is not None:
        if block is not block.region.blocks[0] or holder.has(Trait.REPEATS | Trait.UNMODELLED):
            return True
        block = None if holder.has(Trait.FUNCTION) else holder.block
    return False
