"""Background copies, which finish before the next op starts."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from mlir_analysis.codegen import heap
from mlir_analysis.codegen.buffers import Buffer, position
from mlir_analysis.codegen.index_math import divided
from mlir_analysis.codegen.lowering import Lowering, Results, lowers
from mlir_analysis.codegen.ops.affine import apply_map
from mlir_analysis.codegen.ops.vector_memory import check_span
from mlir_analysis.codegen.values import Int
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.attributes import IntegerAttr
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.types import MemRefType


def _take_place(code: Lowering, op: Op, role: str, operands: Iterator[Value]) -> tuple[Buffer, Int]:
    buffer, map_ = code.buffer(next(operands)), op.attrs.get(f"{role}_map")
    if not isinstance(map_, AffineMap):
        map_ = AffineMap.identity(buffer.rank)
    indices = apply_map(code, map_, list(islice(operands, map_.num_inputs)))
    return buffer, position(code, buffer, indices)


def _space(value: Value) -> int:
    space = value.type.space if isinstance(value.type, MemRefType) else None
    return space.value if isinstance(space, IntegerAttr) else 0


@lowers("memref.dma_start", "affine.dma_start")
def _start(code: Lowering, op: Op) -> Results:
    """A stride applies to the slower side: the one with the lower memory space."""
    operands = iter(op.operands)
    source, target = (_take_place(code, op, role, operands) for role in ("src", "dst"))
    rest = [next(operands)] if op.kind == "memref.dma_start" else []
    _take_place(code, op, "tag", operands)
    count, *striding = code.indices([*rest, *operands])
    stride, chunk = striding or (count, count)
    spaces = [_space(value) for value in op.operands if isinstance(value.type, MemRefType)]
    steps = (stride, chunk) if spaces[0] <= spaces[1] else (chunk, stride)
    item_bytes = source[0].item_bytes
    heap.count_copy(code, code.mul(count, item_bytes))
    with code.loop(0, divided(code, "floordiv", count, chunk) if striding else 1) as number:
        pointers = []
        for (buffer, first), step in zip((source, target), steps, strict=True):
            start = code.add(first, code.mul(number, step))
            check_span(code, buffer, start, chunk)
            pointers.append(code.advance(buffer.data, start, item_bytes))
        code.move(pointers[1], pointers[0], code.mul(chunk, item_bytes))
    return None


@lowers("memref.dma_wait", "affine.dma_wait")
def _wait(code: Lowering, op: Op) -> Results:
    return None
