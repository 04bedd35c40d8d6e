"""Loads, stores, atomics and copies. With one thread, an atomic is a load and a store."""

from __future__ import annotations

from collections.abc import Sequence

from mlir_analysis.codegen import heap
from mlir_analysis.codegen.buffers import (
    Buffer,
    Unranked,
    address,
    bytes_of,
    checked_address,
    dense_strides,
    forget_rank,
    load_item,
    of_scalars,
    store_item,
)
from mlir_analysis.codegen.builder import Code, Variable
from mlir_analysis.codegen.kernels.nest import Operand, run_nest
from mlir_analysis.codegen.lowering import Lowering, Results, lowers
from mlir_analysis.codegen.ops.affine import ATOMIC_KINDS, apply_map, update
from mlir_analysis.codegen.program import MAX_RANK
from mlir_analysis.codegen.values import Int, Val, as_val, integers
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.types import MemRefType


def accessed(code: Lowering, op: Op, operands: Sequence[Value]) -> tuple[Buffer, list[Int]]:
    """A memref and the indices after it, through the op's map if it is an affine one."""
    buffer, inputs = code.buffer(operands[0]), operands[1:]
    if op.kind.startswith("affine."):
        return buffer, apply_map(code, op.attr("map", AffineMap), inputs)
    return buffer, code.indices(inputs)


@lowers("memref.load", "affine.load")
def _load(code: Lowering, op: Op) -> Results:
    return load_item(code, checked_address(code, *accessed(code, op, op.operands)), op.result.type)


@lowers("memref.store", "affine.store")
def _store(code: Lowering, op: Op) -> Results:
    pointer = checked_address(code, *accessed(code, op, op.operands[1:]))
    store_item(code, pointer, code.get(op.operands[0]))
    return None


@lowers("memref.atomic_rmw")
def _atomic(code: Lowering, op: Op) -> Results:
    value = code.val(op.operands[0])
    pointer = checked_address(code, *accessed(code, op, op.operands[1:]))
    with code.atomically():
        old = code.load(pointer, value.element, value.lanes)
        code.store(pointer, update(code, ATOMIC_KINDS[op.int_attr("kind")], old, value))
    return old


@lowers("memref.generic_atomic_rmw")
def _generic_atomic(code: Lowering, op: Op) -> Results:
    """Upstream's lowering gives the value that it found, as `atomic_rmw` does."""
    pointer = checked_address(code, *accessed(code, op, op.operands))
    with code.atomically():
        old = load_item(code, pointer, op.result.type)
        store_item(code, pointer, code.inline_block(op.body, [old])[0])
    return old


@lowers("memref.copy")
def _copy(code: Lowering, op: Op) -> Results:
    source, target = code.get_all(op.operands)
    if isinstance(source, Buffer) and isinstance(target, Buffer):
        copy(code, source, target)
    else:
        assert not isinstance(source, Val) and not isinstance(target, Val)
        _copy_unranked(code, source, target, bytes_of(op.operands[0].type.element))
    return None


def copy(code: Code, source: Buffer, target: Buffer) -> None:
    for dim, (a, b) in enumerate(zip(source.sizes, target.sizes, strict=True)):
        message = f"can't copy {{}} elements to {{}} in dimension {dim}"
        code.check(code.compare("eq", a, b), message, a, b)
    size = code.product([*source.sizes, source.item_bytes])
    heap.count_copy(code, size)
    is_dense = source.strides == target.strides == dense_strides(code, source.sizes)
    if is_dense:
        code.move(address(code, target), address(code, source), size)
        return
    source, target = of_scalars(code, source), of_scalars(code, target)
    identity = AffineMap.identity(source.rank)
    run_nest(
        code,
        source.sizes,
        [Operand(source, identity)],
        [Operand(target, identity, is_read=False)],
        lambda _, values: values[:1],
        widens=not isinstance(source.element, MemRefType),
    )


def _copy_unranked(
    code: Code, source: Buffer | Unranked, target: Buffer | Unranked, item_bytes: int
) -> None:
    a, b = forget_rank(code, source), forget_rank(code, target)
    is_used = code.test("ult", integers(range(MAX_RANK)), a.rank)
    sizes = code.select(is_used, a.sizes, 1)
    agree = code.reduce("and", code.test("eq", sizes, code.select(is_used, b.sizes, 1)))
    code.check(code.all([code.test("eq", a.rank, b.rank), agree]), "the copy's shapes differ")
    count = code.reduce("mul", sizes)
    heap.count_copy(code, code.mul(count, item_bytes))
    rest, read_at, write_at = (Variable(code, count) for _ in range(3))
    with code.loop(0, count) as number:
        rest.set(as_val(number))
        read_at.set(a.offset)
        write_at.set(b.offset)
        with code.loop(0, a.rank) as step:
            dim = code.sub(code.sub(a.rank, 1), step)
            size = code.extract(sizes, dim)
            index = code.binary("urem", rest.get(), size)
            rest.set(code.binary("udiv", rest.get(), size))
            for at, strides in ((read_at, a.strides), (write_at, b.strides)):
                at.set(code.binary("add", at.get(), code.mul(index, code.extract(strides, dim))))
        destination = code.advance(b.data, write_at.get(), item_bytes)
        code.move(destination, code.advance(a.data, read_at.get(), item_bytes), item_bytes)
