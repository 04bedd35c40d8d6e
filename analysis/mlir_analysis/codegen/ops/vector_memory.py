"""Vector loads, stores, gathers and scatters.

These may run past the end of a row, so each is checked against the underlying memory.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from mlir_analysis.codegen.buffers import Buffer, capacity_in_elements, of_scalars, position
from mlir_analysis.codegen.builder import Code, MaskedAccess
from mlir_analysis.codegen.lanes import concatenate, shuffle
from mlir_analysis.codegen.lowering import Lowering, Results, lowers
from mlir_analysis.codegen.ops.memory import accessed
from mlir_analysis.codegen.ops.vector_shapes import shape_of
from mlir_analysis.codegen.values import Int, Val, element_of, integers
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.types import I64

_OUT_OF_BOUNDS = "out-of-bounds access: elements {} to {} of memory that holds {}"


def split_rows(code: Code, vector: Val, length: int) -> list[Val]:
    return [shuffle(code, vector, range(i, i + length)) for i in range(0, vector.lanes, length)]


def _place(code: Lowering, op: Op, operands: Sequence[Value]) -> tuple[Buffer, Int]:
    buffer, indices = accessed(code, op, operands)
    scalars = of_scalars(code, buffer)
    return scalars, position(code, scalars, [*indices, *[0] * (scalars.rank - buffer.rank)])


def check_span(code: Code, buffer: Buffer, first: Int, count: Int) -> None:
    limit, last = capacity_in_elements(code, buffer), code.add(first, code.sub(count, 1))
    inside = code.all(code.compare("ult", end, limit) for end in (first, last))
    code.check(code.any([code.compare("eq", count, 0), inside]), _OUT_OF_BOUNDS, first, last, limit)


def _check_lanes(code: Code, buffer: Buffer, positions: Val, mask: Val) -> None:
    if not code.module.checks:
        return
    limit = capacity_in_elements(code, buffer)
    outside = code.binary("and", mask, code.test("uge", positions, limit))
    with code.when(code.reduce("or", outside)):
        low = code.reduce("smin", code.select(mask, positions, 2**63 - 1))
        high = code.reduce("smax", code.select(mask, positions, -(2**63)))
        code.require(False, _OUT_OF_BOUNDS, low, high, limit)


def _rows(
    code: Code, buffer: Buffer, first: Int, shape: Sequence[int], mask: Val | None = None
) -> Iterator[tuple[Val, Val | None]]:
    """The checked address of each row, and its part of the mask."""
    *outer, length = shape or (1,)
    strides = ((0,) * len(shape) + buffer.strides)[-len(outer) - 1 : -1]
    masks = iter(split_rows(code, mask, length) if mask else ())
    for row in np.ndindex(*outer):
        start, row_mask = code.dot(map(int, row), strides, first), next(masks, None)
        if row_mask is None:
            check_span(code, buffer, start, length)
        elif code.module.checks:
            limit = capacity_in_elements(code, buffer)
            ends = (code.compare("uge", end, limit) for end in (start, code.add(start, length - 1)))
            with code.when(code.any(ends)):
                positions = code.binary("add", integers(range(length)), start)
                _check_lanes(code, buffer, positions, row_mask)
        yield code.advance(buffer.data, start, buffer.item_bytes), row_mask


@lowers("vector.load", "affine.vector_load")
def _load(code: Lowering, op: Op) -> Results:
    shape, element = shape_of(op.result) or (1,), element_of(op.result.type)
    rows = _rows(code, *_place(code, op, op.operands), shape)
    return concatenate(code, [code.load(pointer, element, shape[-1]) for pointer, _ in rows])


@lowers("vector.store", "affine.vector_store")
def _store(code: Lowering, op: Op) -> Results:
    shape = shape_of(op.operands[0]) or (1,)
    rows = _rows(code, *_place(code, op, op.operands[1:]), shape)
    parts = split_rows(code, code.val(op.operands[0]), shape[-1])
    for (pointer, _), part in zip(rows, parts, strict=True):
        code.store(pointer, part)
    return None


@lowers("vector.maskedload", "vector.maskedstore")
def _masked(code: Lowering, op: Op) -> Results:
    *place, mask, value = op.operands
    shape = shape_of(value) or (1,)
    rows = _rows(code, *_place(code, op, place), shape, code.val(mask))
    loaded = []
    for (pointer, on), part in zip(rows, split_rows(code, code.val(value), shape[-1]), strict=True):
        assert on is not None
        if op.results:
            loaded.append(code.masked_load(MaskedAccess.CONTIGUOUS, pointer, on, part))
        else:
            code.masked_store(MaskedAccess.CONTIGUOUS, pointer, on, part)
    return concatenate(code, loaded) if loaded else None


@lowers("vector.gather", "vector.scatter")
def _scattered(code: Lowering, op: Op) -> Results:
    buffer, first = _place(code, op, op.operands[:-3])
    indices, mask, given = map(code.val, op.operands[-3:])
    mask = code.binary("and", mask, code.mask) if code.mask else mask
    stride = buffer.strides[-1] if buffer.rank else 1
    positions = code.binary("add", code.binary("mul", code.resize(indices, I64), stride), first)
    _check_lanes(code, buffer, positions, mask)
    pointers = code.advance(buffer.data, positions, buffer.item_bytes)
    if op.results:
        return code.masked_load(MaskedAccess.SCATTERED, pointers, mask, given)
    code.masked_store(MaskedAccess.SCATTERED, pointers, mask, given)
    return None


@lowers("vector.expandload", "vector.compressstore")
def _packed(code: Lowering, op: Op) -> Results:
    buffer, first = _place(code, op, op.operands[:-2])
    mask, given = map(code.val, op.operands[-2:])
    check_span(code, buffer, first, code.reduce("add", code.resize(mask, I64, is_signed=False)))
    pointer = code.advance(buffer.data, first, buffer.item_bytes)
    if op.results:
        return code.masked_load(MaskedAccess.PACKED, pointer, mask, given)
    code.masked_store(MaskedAccess.PACKED, pointer, mask, given)
    return None
