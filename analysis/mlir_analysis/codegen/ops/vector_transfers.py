"""`vector.transfer_read` and `vector.transfer_write`.

Both move a *window*: the vector less its broadcast dimensions, in the buffer's order, which is
also the shape of the mask. A window that is wholly inside moves by rows, and any other by elements.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from mlir_analysis.codegen.buffers import Buffer, address, checked_address, of_scalars
from mlir_analysis.codegen.builder import MaskedAccess
from mlir_analysis.codegen.lanes import concatenate
from mlir_analysis.codegen.lowering import Lowering, Results, lowers
from mlir_analysis.codegen.ops.vector_memory import split_rows
from mlir_analysis.codegen.ops.vector_shapes import lane_numbers, pick, shape_of
from mlir_analysis.codegen.values import HUGE_LANES, Int, Val, element_of
from mlir_analysis.ir.affine import AffineMap, Dim
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.types import I1, row_major_strides

_MOST_UNROLLED_ROWS = 32


@dataclass
class _Window:
    code: Lowering
    buffer: Buffer
    corner: list[Int]
    sizes: dict[int, int]  # By dimension of the buffer, in order.
    clipped: set[int]  # The dimensions that may overhang.
    dims: list[int | None]  # For each dimension of the vector; None where it is broadcast.
    mask: Val | None

    @property
    def shape(self) -> list[int]:
        return list(self.sizes.values())

    @property
    def row_length(self) -> int:
        return self.sizes.get(self.buffer.rank - 1, 1)

    def indices(self, point: Sequence[Int]) -> list[Int]:
        steps = dict(zip(self.sizes, point, strict=True))
        return [self.code.add(start, steps.get(dim, 0)) for dim, start in enumerate(self.corner)]

    def moves_by_rows(self) -> Int:
        code, buffer, lanes = self.code, self.buffer, prod(self.shape)
        if lanes > min(HUGE_LANES, _MOST_UNROLLED_ROWS * self.row_length):
            return False
        conditions = [code.compare("eq", buffer.strides[-1], 1)] if self.row_length > 1 else []
        for dim, (first, size) in enumerate(zip(self.corner, buffer.sizes, strict=True)):
            if dim in self.clipped or code.module.checks:
                last = code.add(first, self.sizes.get(dim, 1) - 1)
                conditions += [
                    code.compare("ult", end, size) for end in dict.fromkeys([first, last])
                ]
        return code.all(conditions)

    def rows(self) -> Iterator[tuple[Val, Val | None]]:
        length = self.row_length
        masks = iter(split_rows(self.code, self.mask, length) if self.mask else ())
        for point in list(np.ndindex(*self.shape))[::length]:
            indices = self.indices([int(n) for n in point])
            yield address(self.code, self.buffer, indices), next(masks, None)

    def each_element(self, lanes: Val, move: Callable[[Val, Val], object]) -> None:
        """`move` gets the addresses of each active lane and of its element."""
        code, buffer = self.code, self.buffer
        mask = self.mask and code.spill(self.mask)
        with code.loops(self.shape) as point:
            number, indices = code.dot(point, row_major_strides(self.shape)), self.indices(point)
            lane = code.advance(lanes, number, buffer.item_bytes)
            conditions = [code.compare("ult", indices[d], buffer.sizes[d]) for d in self.clipped]
            if mask:
                conditions.append(code.load(code.advance(mask, number, 1), I1))
            with code.when(code.all(conditions)):
                move(lane, checked_address(code, buffer, indices))


def _window(code: Lowering, op: Op, vector: Value) -> _Window:
    outer, shape = code.buffer(op.operand("base")), shape_of(vector)
    buffer = of_scalars(code, outer)
    results = op.attr("permutation_map", AffineMap).results
    dims = [e.position if isinstance(e, Dim) else None for e in results]
    in_bounds = op.ints("in_bounds") or (0,) * len(dims)
    clipped = {
        dim for dim, fits in zip(dims, in_bounds, strict=True) if dim is not None and not fits
    }
    dims += range(outer.rank, buffer.rank)
    sizes = dict(sorted((d, n) for d, n in zip(dims, shape, strict=True) if d is not None))
    corner = [*code.indices(op.group("indices")), *[0] * (buffer.rank - outer.rank)]
    own_mask = op.optional("mask")
    mask = code.mask if own_mask is None else code.val(own_mask)
    return _Window(code, buffer, corner, sizes, clipped, dims, mask)


@lowers("vector.transfer_read")
def _read(code: Lowering, op: Op) -> Results:
    window, element = _window(code, op, op.result), element_of(op.result.type)
    padding, size = code.val(op.operand("padding")), window.buffer.item_bytes
    lanes, length = prod(window.shape), window.row_length
    memory = code.scratch(lanes * size)

    def by_rows() -> None:
        parts = [
            code.masked_load(MaskedAccess.CONTIGUOUS, pointer, mask, code.splat(padding, length))
            if mask
            else code.load(pointer, element, length)
            for pointer, mask in window.rows()
        ]
        code.store(memory, concatenate(code, parts))

    def by_elements() -> None:
        # Its own memory leaves the other path's in registers.
        staging = code.scratch(lanes * size) if is_split else memory
        with code.loop(0, lanes, padding.lanes or 1) as lane:
            code.store(code.advance(staging, lane, size), padding)
        window.each_element(staging, lambda to, at: code.store(to, code.load(at, element)))
        if is_split:
            code.store(memory, code.load(staging, element, lanes))

    condition = window.moves_by_rows()
    is_split = isinstance(condition, Val)
    code.either(condition, by_rows, by_elements)
    loaded = (
        code.load(memory, element, lanes) if is_split else code.load_at_home(memory, element, lanes)
    )
    order = list(window.sizes)
    numbers = lane_numbers(window.shape).transpose(
        [order.index(d) for d in window.dims if d is not None]
    )
    broadcast = tuple(axis for axis, dim in enumerate(window.dims) if dim is None)
    return pick(
        code, loaded, np.broadcast_to(np.expand_dims(numbers, broadcast), shape_of(op.result))
    )


@lowers("vector.transfer_write")
def _write(code: Lowering, op: Op) -> Results:
    vector = op.operands[0]
    window = _window(code, op, vector)
    numbers = lane_numbers(shape_of(vector)).transpose([window.dims.index(d) for d in window.sizes])
    value = pick(code, code.val(vector), numbers)

    def by_rows() -> None:
        parts = split_rows(code, value, window.row_length)
        for (pointer, mask), part in zip(window.rows(), parts, strict=True):
            if mask:
                code.masked_store(MaskedAccess.CONTIGUOUS, pointer, mask, part)
            else:
                code.store(pointer, part)

    def by_elements() -> None:
        memory = code.spill(value)
        window.each_element(memory, lambda lane, to: code.store(to, code.load(lane, value.element)))

    code.either(window.moves_by_rows(), by_rows, by_elements)
    return None
