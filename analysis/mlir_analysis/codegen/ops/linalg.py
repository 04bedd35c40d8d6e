"""Structured ops on buffers. `kernels` chooses the loops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from mlir_analysis.codegen import heap
from mlir_analysis.codegen.buffers import (
    Buffer,
    Lowered,
    checked_address,
    store_item,
)
from mlir_analysis.codegen.index_math import evaluate
from mlir_analysis.codegen.kernels.nest import Operand, fetch, fill, run_nest
from mlir_analysis.codegen.lowering import STRUCTURED, Lowering, Results, lowers
from mlir_analysis.codegen.ops.control import stack_scope
from mlir_analysis.codegen.ops.linalg_payloads import (
    can_widen,
    fusable_run,
    may_race,
    run_into_reduction,
)
from mlir_analysis.codegen.program import CannotLower
from mlir_analysis.codegen.values import Int, Val, constant, element_of
from mlir_analysis.ir.affine import AffineMap, Dim
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.interfaces import as_structured
from mlir_analysis.ir.types import MemRefType


def loop_extents(
    code: Lowering, maps: Sequence[AffineMap], buffers: dict[int, Buffer]
) -> list[Int]:
    """The size of each loop, with the check that all operands agree on it."""
    found: dict[int, tuple[Int, int]] = {}
    for number, buffer in buffers.items():
        for dim, expr in enumerate(maps[number].results):
            if not isinstance(expr, Dim):
                continue
            size = buffer.sizes[dim]
            extent, source = found.setdefault(expr.position, (size, number))
            message = (
                f"shape mismatch: dimension {dim} of operand {number} has size {{}}, "
                f"but operand {source} needs {{}}"
            )
            code.check(code.compare("eq", size, extent), message, size, extent)
            if isinstance(size, int) and code.module.checks:
                found[expr.position] = extent if isinstance(extent, int) else size, source
    if len(found) < maps[0].num_dims:
        raise CannotLower("no operand gives the size of one of its loops")
    return [found[loop][0] for loop in range(len(found))]


class _Stage:
    """One structured op, with its shapes checked."""

    def __init__(self, code: Lowering, op: Op) -> None:
        structured = as_structured(op)
        assert structured is not None
        self.code, self.op, self.payload = code, op, structured.payload()
        self.iterators = structured.iterators
        self.values = values = [*structured.inputs, *structured.outputs]
        self.written = range(len(structured.inputs), len(values))
        buffers = {
            i: code.buffer(v) for i, v in enumerate(values) if isinstance(v.type, MemRefType)
        }
        if any(i not in buffers for i in self.written) or any(
            m.num_symbols for m in structured.maps
        ):
            raise CannotLower("it needs buffers as outputs, and maps without symbols")
        self.extents = loop_extents(code, structured.maps, buffers)
        self.operands = {
            i: Operand(buffer, structured.maps[i], structured.reads(i), f"operand {i}", values[i])
            for i, buffer in buffers.items()
        }
        if op.kind == "linalg.copy":
            target = buffers[self.written[0]]
            heap.count_copy(code, code.product([*target.sizes, target.item_bytes]))

    def compute(self, indices: Sequence[Int], elements: Iterable[Lowered]) -> list[Lowered]:
        """From an element of each buffer, the new elements of the outputs."""
        code, loaded = self.code, dict(zip(self.operands, elements, strict=True))
        arguments = [loaded[i] if i in loaded else code.get(v) for i, v in enumerate(self.values)]
        outer, code.iteration = code.iteration, indices
        with stack_scope(code, self.op):
            results = code.inline_block(self.payload, arguments[: len(self.payload.args)])
        code.iteration = outer
        return results

    def uses_indices(self) -> bool:
        return any(op.kind == "linalg.index" for top in self.payload.ops for op in top.walk())


@lowers(STRUCTURED)
def _structured(code: Lowering, op: Op) -> Results:
    if code.module.options.sanitize:
        _run_sanitized(code, _Stage(code, op))
        return None
    filled = run_into_reduction(op)
    run, stages = filled or fusable_run(op), []
    for each in run:
        if each.definition.structured:
            code.op = each
            stages.append(_Stage(code, each))
        else:
            code.lower(each)
    code.op = op
    code.lowered_early.update(run[1:])
    if filled:
        code.op = run[-1]
        [start] = stages[0].compute((), [constant(0, element_of(op.operands[-1].type.element))])
        assert isinstance(start, Val)
        _run_alone(code, stages[1], start)
    elif len(stages) == 1:
        _run_alone(code, stages[0])
    else:
        _run_fused(code, stages)
    return None


def _run_alone(code: Lowering, stage: _Stage, start: Val | None = None) -> None:
    operands = list(stage.operands.values())
    split = len(operands) - len(stage.written)
    if all(operand.is_linear for operand in operands):
        inputs, outputs, widens = operands[:split], operands[split:], can_widen(stage.payload)
        uses_indices = stage.uses_indices()
        run_nest(code, stage.extents, inputs, outputs, stage.compute, widens, uses_indices, start)
        return
    if start is not None:
        fill(code, operands[-1].buffer, start)
    with code.loops(stage.extents) as indices:
        _run_point(code, stage, indices)


def _run_point(code: Lowering, stage: _Stage, indices: Sequence[Int]) -> None:
    operands = stage.operands.values()
    pointers = [
        checked_address(code, o.buffer, [evaluate(code, e, indices) for e in o.map.results])
        for o in operands
    ]
    pairs = zip(pointers, operands, strict=True)
    results = stage.compute(
        indices, [fetch(code, p, o.buffer.element, o.is_read) for p, o in pairs]
    )
    for pointer, result in zip(pointers[len(pointers) - len(results) :], results, strict=True):
        store_item(code, pointer, result)


def _run_sanitized(code: Lowering, stage: _Stage) -> None:
    """Where parallel iterations might share an element, those loops go outside and are watched."""
    parallel = [loop for loop, kind in enumerate(stage.iterators) if kind == "parallel"]
    if not parallel or not may_race(stage.op):
        _run_alone(code, stage)
        return
    order = [*parallel, *(loop for loop in range(len(stage.extents)) if loop not in parallel)]
    extents = [stage.extents[loop] for loop in order]
    with (
        code.parallel_loop(len(parallel)) as start_iteration,
        code.loops(extents[: len(parallel)]) as outer,
    ):
        start_iteration(outer)
        with code.loops(extents[len(parallel) :]) as inner:
            point = dict(zip(order, [*outer, *inner], strict=True))
            _run_point(code, stage, [point[loop] for loop in sorted(point)])


def _run_fused(code: Lowering, stages: Sequence[_Stage]) -> None:
    """A stage takes what an earlier one wrote from a register."""

    def place(operand: Operand) -> object:
        return operand.value, operand.map

    places: dict[object, Operand] = {}
    written: dict[object, None] = {}
    for stage in stages:
        for operand in stage.operands.values():
            if place(operand) not in places or (operand.is_read and place(operand) not in written):
                places[place(operand)] = operand
        written |= dict.fromkeys(place(stage.operands[i]) for i in stage.written)
    read_only = [key for key in places if key not in written]

    def body(indices: Sequence[Int], elements: Sequence[Lowered]) -> Sequence[Lowered]:
        held = dict(zip([*read_only, *written], elements, strict=True))
        for stage in stages:
            results = stage.compute(indices, [held[place(o)] for o in stage.operands.values()])
            held.update(
                zip((place(stage.operands[i]) for i in stage.written), results, strict=True)
            )
        return [held[key] for key in written]

    inputs, outputs = ([places[key] for key in keys] for keys in (read_only, written))
    uses_indices = any(stage.uses_indices() for stage in stages)
    run_nest(code, stages[0].extents, inputs, outputs, body, uses_indices=uses_indices)


@lowers("linalg.index", "iree_linalg_ext.index")
def _index(code: Lowering, op: Op) -> Results:
    return code.iteration[op.int_attr("dim")]
