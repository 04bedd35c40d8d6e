"""Vector ops that only move lanes. NumPy works out which lane goes where."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from mlir_analysis.codegen import numeric
from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.encoding import Array
from mlir_analysis.codegen.lanes import shuffle
from mlir_analysis.codegen.lowering import RULES, Lowering, Results, lowers
from mlir_analysis.codegen.values import (
    HUGE_LANES,
    Int,
    Val,
    constant,
    element_of,
    integers,
    lanes_of,
    scalar_bytes,
    spell,
)
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import mix
from mlir_analysis.ir.types import I1, I64, VectorType, row_major_strides

_POISON_INDEX = -1


def lane_numbers(shape: Sequence[int]) -> Array:
    return np.arange(prod(shape)).reshape(shape)


def shape_of(value: Value) -> tuple[int, ...]:
    return value.type.shape if isinstance(value.type, VectorType) else ()


def pick(code: Code, vector: Val, lanes: Array, second: Val | None = None) -> Val:
    return shuffle(code, vector, np.ravel(lanes).tolist(), second)


def _overwrite(code: Code, vector: Val, lanes: Array, part: Val) -> Val:
    order = np.arange(vector.lanes)
    order[np.ravel(lanes)] = vector.lanes + np.arange(part.lanes)
    return pick(code, vector, order, part)


@lowers("vector.broadcast")
def _broadcast(code: Lowering, op: Op) -> Results:
    source = code.val(op.operands[0])
    if not source.lanes:
        return code.splat(source, lanes_of(op.result.type))
    lanes = lane_numbers(shape_of(op.operands[0]))
    return pick(code, source, np.broadcast_to(lanes, shape_of(op.result)))


@lowers("vector.shape_cast")
def _shape_cast(code: Lowering, op: Op) -> Results:
    return code.val(op.operands[0])


@lowers("vector.bitcast")
def _bitcast(code: Lowering, op: Op) -> Results:
    element, lanes = element_of(op.result.type), lanes_of(op.result.type)
    source = code.val(op.operands[0])
    return code.emit(element, lanes, f"bitcast {source} to {spell(element, lanes)}")


@lowers("vector.transpose")
def _transpose(code: Lowering, op: Op) -> Results:
    lanes = lane_numbers(shape_of(op.operands[0])).transpose(op.ints("permutation"))
    return pick(code, code.val(op.operands[0]), lanes)


@lowers("vector.shuffle")
def _shuffle(code: Lowering, op: Op) -> Results:
    first, second = map(code.val, op.operands)
    row = prod(shape_of(op.result)[1:])
    lanes = (max(index, 0) * row + lane for index in op.ints("mask") for lane in range(row))
    return shuffle(code, first, lanes, second)


@lowers("vector.interleave")
def _interleave(code: Lowering, op: Op) -> Results:
    first, second = map(code.val, op.operands)
    return pick(code, first, lane_numbers([2, first.lanes]).T, second)


@lowers("vector.deinterleave")
def _deinterleave(code: Lowering, op: Op) -> Results:
    source = code.val(op.operands[0])
    return [shuffle(code, source, range(start, source.lanes, 2)) for start in (0, 1)]


def _first_lane(code: Lowering, op: Op, vector: Value) -> Int:
    shape = shape_of(vector)
    place = code.indices(mix(op.ints("static_position"), op.group("dynamic_position")))
    place = [0 if index == _POISON_INDEX else index for index in place]
    for dim, index in enumerate(place):
        message = f"out-of-bounds lane: index {{}} in dimension {dim}, whose size is {shape[dim]}"
        code.check(code.compare("ult", index, shape[dim]), message, index)
    return code.dot(place, row_major_strides(shape)[: len(place)])


def _is_static_part(first: Int, count: int, vector: Val) -> bool:
    return isinstance(first, int) and 0 <= first <= vector.lanes - count


def _extract_lanes(code: Code, vector: Val, first: Int, count: int) -> Val:
    if not count and vector.lanes <= HUGE_LANES:
        lane = code.extract(vector, first)
        return lane if _is_static_part(first, 1, vector) else numeric.freeze(code, lane)
    if count and isinstance(first, int) and _is_static_part(first, count, vector):
        return shuffle(code, vector, range(first, first + count))
    pointer = code.advance(code.spill(vector), first, scalar_bytes(vector.element))
    return code.load(pointer, vector.element, count)


def _insert_lanes(code: Code, vector: Val, first: Int, part: Val) -> Val:
    is_small = vector.lanes <= HUGE_LANES
    if is_small and not part.lanes:
        return code.insert(vector, part, first)
    if is_small and isinstance(first, int) and _is_static_part(first, part.lanes, vector):
        return _overwrite(code, vector, np.arange(first, first + part.lanes), part)
    copy = code.scratch(vector.lanes * scalar_bytes(vector.element))
    code.store(copy, vector)
    code.store(code.advance(copy, first, scalar_bytes(vector.element)), part)
    return code.load_at_home(copy, vector.element, vector.lanes)


@lowers("vector.extract")
def _extract(code: Lowering, op: Op) -> Results:
    first = _first_lane(code, op, op.operands[0])
    return _extract_lanes(code, code.val(op.operands[0]), first, lanes_of(op.result.type))


@lowers("vector.insert")
def _insert(code: Lowering, op: Op) -> Results:
    part, vector = map(code.val, op.operands[:2])
    return _insert_lanes(code, vector, _first_lane(code, op, op.operands[1]), part)


@lowers("vector.extractelement", "vector.insertelement")
def _element_at(code: Lowering, op: Op) -> Results:
    """The old ops whose position may be any integer."""
    vector, position = (
        code.val(op.operands[op.kind == "vector.insertelement"]),
        op.optional("position"),
    )
    lane = 0 if position is None else code.resize(code.val(position), I64)
    message = f"out-of-bounds lane: index {{}} in a vector of {vector.lanes}"
    code.check(code.compare("ult", lane, vector.lanes), message, lane)
    if op.kind == "vector.insertelement":
        return code.insert(vector, code.val(op.operands[0]), lane)
    return _extract_lanes(code, vector, lane, 0)


@lowers("vector.scalable.extract")
def _scalable_extract(code: Lowering, op: Op) -> Results:
    source, first, count = code.val(op.operands[0]), op.int_attr("pos"), lanes_of(op.result.type)
    code.require(_is_static_part(first, count, source), "out-of-bounds lanes: vscale is 1")
    return _extract_lanes(code, source, first, count)


@lowers("vector.scalable.insert")
def _scalable_insert(code: Lowering, op: Op) -> Results:
    part, vector = map(code.val, op.operands)
    first = op.int_attr("pos")
    code.require(_is_static_part(first, part.lanes, vector), "out-of-bounds lanes: vscale is 1")
    return _insert_lanes(code, vector, first, part)


def _window(shape: Sequence[int], offsets: Sequence[int], sizes: Sequence[int]) -> Array:
    spans = (slice(offset, offset + size) for offset, size in zip(offsets, sizes, strict=True))
    return np.asarray(lane_numbers(shape)[tuple(spans)])


@lowers("vector.extract_strided_slice")
def _extract_slice(code: Lowering, op: Op) -> Results:
    lanes = _window(shape_of(op.operands[0]), op.ints("offsets"), op.ints("sizes"))
    return pick(code, code.val(op.operands[0]), lanes)


@lowers("vector.insert_strided_slice")
def _insert_slice(code: Lowering, op: Op) -> Results:
    inner, outer = map(shape_of, op.operands)
    lanes = _window(outer, op.ints("offsets"), (1,) * (len(outer) - len(inner)) + inner)
    return _overwrite(code, code.val(op.operands[1]), lanes, code.val(op.operands[0]))


@lowers("vector.from_elements")
def _from_elements(code: Lowering, op: Op) -> Results:
    return code.from_scalars([code.val(value) for value in op.operands])


@lowers("vector.to_elements")
def _to_elements(code: Lowering, op: Op) -> Results:
    source = code.val(op.operands[0])
    return [code.extract(source, lane) for lane in range(source.lanes)]


@lowers("vector.create_mask", "vector.constant_mask")
def _mask(code: Lowering, op: Op) -> Results:
    shape = shape_of(op.result) or (1,)
    bounds = code.indices(op.operands) or op.ints("mask_dim_sizes")
    mask = constant(1, I1, prod(shape))
    for coordinates, bound in zip(np.indices(shape), bounds, strict=True):
        mask = code.binary("and", mask, code.test("slt", integers(coordinates.flat), bound))
    return mask


RULES["vector.step"] = lambda code, op: integers(range(lanes_of(op.result.type)))
RULES["vector.vscale"] = lambda code, op: 1
