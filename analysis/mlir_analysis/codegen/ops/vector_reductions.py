"""Vector ops that combine lanes, always in row-major order, and `vector.mask`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlir_analysis.codegen import numeric
from mlir_analysis.codegen.builder import Code, Variable
from mlir_analysis.codegen.encoding import Array
from mlir_analysis.codegen.lanes import concatenate, lane_by_lane
from mlir_analysis.codegen.lowering import Lowering, Results, keyword, lowers
from mlir_analysis.codegen.ops.arith import DIVISIONS
from mlir_analysis.codegen.ops.vector_shapes import lane_numbers, pick, shape_of
from mlir_analysis.codegen.values import Val, constant, lanes_of, scalar_bytes
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.attributes import ArrayAttr
from mlir_analysis.ir.core import Op

_MOST_UNROLLED_LANES = 256


def _kind(op: Op) -> str:
    return keyword(op, "kind", "add")


def _steps(lanes: Array, reduced: Sequence[int]) -> Array:
    """A row for each step of a reduction, listing the lanes that it takes in."""
    kept = [dim for dim in range(lanes.ndim) if dim not in reduced]
    count = int(np.prod([lanes.shape[dim] for dim in reduced]))
    return lanes.transpose([*sorted(reduced), *kept]).reshape(count, -1)


def _step(
    code: Lowering, lanes: Array, compute: Callable[..., Val], total: Val, *terms: Val
) -> Val:
    """`compute(total, *terms)`, where these lanes of the mask are on."""
    [new] = lane_by_lane(code, compute, total, *terms)
    if code.mask is None:
        return new
    return lane_by_lane(code, code.select, pick(code, code.mask, lanes), new, total)[0]


def _multiply_into(code: Code, kind: str, total: Val, a: Val, b: Val) -> Val:
    return numeric.combine(code, kind, total, numeric.combine(code, "mul", a, b))


def _as_result(code: Code, op: Op, total: Val) -> Val:
    return total if lanes_of(op.result.type) else code.extract(total, 0)


def _reduce_all(code: Lowering, kind: str, vector: Val, start: Val | None) -> Val:
    nothing = numeric.neutral(kind, replace(vector, lanes=0))
    if code.mask is not None:
        # Unlike 0.0, adding -0.0 changes nothing.
        filler = -0.0 if kind == "add" and vector.is_float else nothing
        vector = code.select(code.mask, vector, filler)
    if not vector.is_float:
        total = code.reduce(numeric.INTEGER_INTRINSICS.get(kind, kind), vector)
        return total if start is None else numeric.combine(code, kind, start, total)
    total = start or nothing
    if vector.lanes <= _MOST_UNROLLED_LANES:
        for lane in range(vector.lanes):
            total = numeric.combine(code, kind, total, code.extract(vector, lane))
        return total
    running, memory = Variable(code, total), code.spill(vector)
    running.set(total)
    with code.loop(0, vector.lanes) as index:
        term = code.load(code.advance(memory, index, scalar_bytes(total.element)), total.element)
        running.set(numeric.combine(code, kind, running.get(), term))
    return running.get()


@lowers("vector.reduction")
def _reduction(code: Lowering, op: Op) -> Results:
    vector, *start = map(code.val, op.operands)
    return _reduce_all(code, _kind(op), vector, start[0] if start else None)


@lowers("vector.multi_reduction")
def _multi_reduction(code: Lowering, op: Op) -> Results:
    source, total = map(code.val, op.operands)
    if not total.lanes:
        return _reduce_all(code, _kind(op), source, total)
    for lanes in _steps(lane_numbers(shape_of(op.operands[0])), op.ints("reduction_dims")):
        total = _step(
            code, lanes, partial(numeric.combine, code, _kind(op)), total, pick(code, source, lanes)
        )
    return total


@lowers("vector.scan")
def _scan(code: Lowering, op: Op) -> Results:
    source, initial = map(code.val, op.operands)
    steps = _steps(lane_numbers(shape_of(op.operands[0])), [op.int_attr("reduction_dim")])
    terms = [pick(code, source, lanes) for lanes in steps]
    # As upstream does, an inclusive scan ignores the initial value, and an exclusive one the
    # last slice.
    first, *rest = terms if op.int_attr("inclusive") else [initial, *terms[:-1]]
    totals = [first]
    for term in rest:
        totals.append(numeric.combine(code, _kind(op), totals[-1], term))
    return [pick(code, concatenate(code, totals), np.argsort(steps.ravel())), totals[-1]]


@lowers("vector.outerproduct")
def _outer_product(code: Lowering, op: Op) -> Results:
    lhs, rhs, *start = map(code.val, op.operands)
    rows, columns = np.indices((lhs.lanes, rhs.lanes or 1))
    a = pick(code, lhs, rows)
    b = pick(code, rhs, columns) if rhs.lanes else rhs
    if not start:
        return lane_by_lane(code, partial(numeric.combine, code, "mul"), a, b)

    def accumulate(total: Val, x: Val, y: Val) -> Val:
        if x.is_float and _kind(op) == "add":
            return numeric.vector_fma(code, x, y, total)
        return _multiply_into(code, _kind(op), total, x, y)

    return _step(code, np.arange(a.lanes), accumulate, start[0], a, b)


@lowers("vector.contract")
def _contract(code: Lowering, op: Op) -> Results:
    kind, start = _kind(op), code.val(op.operands[2])
    start = code.splat(start, 1)
    promote = partial(numeric.convert, code, element=start.element)
    lhs, rhs = (lane_by_lane(code, promote, code.val(v))[0] for v in op.operands[:2])
    maps = [m for m in op.attr("indexing_maps", ArrayAttr).items if isinstance(m, AffineMap)]
    dims = [m.dim_positions() or [] for m in maps]
    extents = {
        dim: size
        for value, used in zip(op.operands, dims, strict=True)
        for dim, size in zip(used, shape_of(value), strict=True)
    }
    space = [extents[dim] for dim in range(len(extents))]
    reduced = [dim for dim in range(len(space)) if dim not in dims[2]]

    def by_step(lanes: Array) -> Array:
        return lanes.transpose([*reduced, *dims[2]]).reshape(-1, start.lanes)

    points = np.indices(space)
    left, right = (
        by_step(lane_numbers(shape_of(value))[tuple(points[dim] for dim in used)])
        for value, used in zip(op.operands[:2], dims, strict=False)
    )
    # Upstream sums a matrix product first and adds the accumulator last; rounding shows it.
    adds_last = kind == "add" and len(reduced) == 1 and len(space) in (2, 3) and code.mask is None
    total = code.splat(constant(0, start.element), start.lanes) if adds_last else start
    accumulate = partial(_multiply_into, code, kind)
    for a, b, lanes in zip(left, right, by_step(lane_numbers(space)), strict=True):
        total = _step(code, lanes, accumulate, total, pick(code, lhs, a), pick(code, rhs, b))
    if adds_last:
        [total] = lane_by_lane(code, partial(numeric.combine, code, kind), total, start)
    return _as_result(code, op, total)


@lowers("vector.mask")
def _mask(code: Lowering, op: Op) -> Results:
    mask, *passthru = map(code.val, op.operands)
    inner = op.body.ops[0]
    divisor = inner.operands[1] if inner.kind in DIVISIONS else None
    if divisor is not None:  # A lane that is off must not trap.
        original = code.val(divisor)
        code.bind([divisor], [code.select(mask, original, 1)])
    code.mask = mask
    results = code.inline_block(op.body)
    code.mask = None
    if divisor is not None:
        code.bind([divisor], [original])
    if passthru and isinstance(results[0], Val):
        results[0] = code.select(mask, results[0], passthru[0])
    return results
