"""Making and freeing buffers. New memory reads as zeros, so that runs can be compared."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mlir_analysis.codegen import heap
from mlir_analysis.codegen.buffers import (
    Buffer,
    Unranked,
    address,
    bytes_of,
    dense_buffer,
    dense_strides,
    is_empty,
    layout_of,
    reach,
)
from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.lowering import Lowering, Results, lowers
from mlir_analysis.codegen.ops.memory import copy
from mlir_analysis.codegen.program import STACK_BYTES, CannotLower
from mlir_analysis.codegen.sanitizer.records import Memory
from mlir_analysis.codegen.values import NULL, POINTER, Int, Val, as_val
from mlir_analysis.ir.attributes import UNIT
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import as_structured, mix
from mlir_analysis.ir.types import DYNAMIC, I64, IntegerType, MemRefType, Type

_WIDE = IntegerType(128)
_LARGEST_SIZE = 2**62


def _memref_type(value: Value) -> MemRefType:
    assert isinstance(value.type, MemRefType)
    return value.type


def _checked_bytes(code: Code, sizes: Sequence[Int], item_bytes: int) -> Int:
    """Saturating, so that a size that overflows is refused as too large."""
    total: Int = item_bytes
    for size in sizes:
        code.require(code.compare("sge", size, 0), "can't allocate a dimension of size {}", size)
        if isinstance(total, int) and isinstance(size, int):
            total = min(total * size, _LARGEST_SIZE)
        else:
            a, b = (code.resize(as_val(n), _WIDE, is_signed=False) for n in (total, size))
            total = code.resize(as_val(code.least(code.mul(a, b), _LARGEST_SIZE)), I64)
    return total


def _plan(
    code: Code, type_: MemRefType, sizes: Sequence[Int], symbols: Sequence[Int] = ()
) -> Buffer:
    """A buffer without its memory. What the layout leaves open is dense, unless symbols say."""
    layout, given = layout_of(type_), iter(symbols)
    capacity = _checked_bytes(code, sizes, bytes_of(type_.element))
    strides = dense_strides(code, sizes)
    buffer = Buffer(type_.element, NULL, NULL, capacity, 0, tuple(sizes), strides)
    if type_.layout is None:
        return buffer
    offset, *stated = (
        next(given, dense) if static == DYNAMIC else static
        for static, dense in zip((layout.offset, *layout.strides), (0, *strides), strict=True)
    )
    low, high = reach(code, buffer.view(offset, sizes, stated))
    empty = is_empty(code, sizes)
    code.require(code.any([empty, code.compare("sge", low, 0)]), "the layout starts at {}", low)
    capacity = _checked_bytes(code, [code.greatest(code.add(high, 1), 0)], buffer.item_bytes)
    return Buffer(type_.element, NULL, NULL, capacity, offset, tuple(sizes), tuple(stated))


def _placed(plan: Buffer, owner: Val, data: Val) -> Buffer:
    return Buffer(plan.element, owner, data, plan.capacity, plan.offset, plan.sizes, plan.strides)


def _on_heap(code: Lowering, op: Op, plan: Buffer, zeroed: bool) -> Buffer:
    alignment = max(heap.ALIGNMENT, 1 << (op.int_attr("alignment", 1) - 1).bit_length())
    buffer = _placed(plan, *heap.allocate(code, plan.capacity, zeroed, alignment))
    heap.count_allocation(code, plan.capacity)
    return code.adopt(buffer, buffer.element, Memory.TENSOR if op.made_by else Memory.HEAP)


@contextmanager
def temporary(code: Lowering, element: Type, sizes: Sequence[Int]) -> Iterator[Buffer]:
    """A kernel's own scratch buffer, which is neither cleared nor counted."""
    plan = _plan(code, MemRefType([DYNAMIC] * len(sizes), element), sizes)
    placed = _placed(plan, *heap.allocate(code, plan.capacity, zeroed=False))
    buffer = code.adopt(placed, element, Memory.TENSOR)
    yield buffer
    code.free(buffer.owner)


def _plan_result(code: Lowering, op: Op) -> Buffer:
    type_ = _memref_type(op.result)
    sizes = code.indices(mix(type_.shape, op.group("dynamicSizes")))
    return _plan(code, type_, sizes, code.indices(op.group("symbolOperands")))


def _is_overwritten_first(buffer: Value) -> bool:
    """Whether its first use writes all of it and reads none, so that it needs no clearing."""
    users = []
    for user in buffer.users:
        outermost = next((op for op in (user, *user.ancestors()) if op.block is buffer.block), None)
        if outermost is None:
            return False
        if user.kind != "memref.dim":
            users.append(outermost)
    first = min(users, key=lambda op: op.order, default=None)
    if first is None or buffer.users.count(first) != 1 or _memref_type(buffer).layout:
        return False
    if first.kind == "memref.copy":
        return first.operands[1] is buffer
    structured = as_structured(first)
    if structured is None or buffer not in structured.outputs:
        return False
    index = len(structured.inputs) + structured.outputs.index(buffer)
    return structured.maps[index].is_permutation() and not structured.reads(index)


@lowers("memref.alloc")
def _alloc(code: Lowering, op: Op) -> Results:
    return _on_heap(code, op, _plan_result(code, op), not _is_overwritten_first(op.result))


@lowers("memref.alloca")
def _alloca(code: Lowering, op: Op) -> Results:
    plan = _plan_result(code, op)
    size, alignment = plan.capacity, max(op.int_attr("alignment"), 16)
    limit = min(STACK_BYTES // 2, code.module.options.memory_limit)
    message = f"stack overflow: {{:,}} bytes is over the limit of {limit:,}"
    fits = code.compare("ule", size, limit)
    code.require(fits, message, size)
    # One that is handed to the next iteration can't share its place with that iteration's own.
    escapes = any(user.has(Trait.TERMINATOR) for user in op.result.users)
    if isinstance(size, int) and fits and not escapes:
        data = code.scratch(size, alignment)
    else:
        data = code.emit(POINTER, 0, f"alloca i8, {as_val(size)}, align {alignment}")
    if not _is_overwritten_first(op.result):
        heap.clear(code, data, size)
    return code.adopt(_placed(plan, NULL, data), plan.element, Memory.STACK)


@lowers("memref.realloc")
def _realloc(code: Lowering, op: Op) -> Results:
    old, type_ = code.buffer(op.operands[0]), _memref_type(op.result)
    sizes = code.indices(mix(type_.shape, op.operands[1:]))
    grows = code.compare("sgt", sizes[0], old.sizes[0])
    plan = _plan(code, type_, sizes)
    # As upstream does, shrinking keeps the buffer.
    owner, data = code.local("ptr"), code.local("ptr")
    code.store(owner, old.owner)
    code.store(data, old.data)
    with code.when(grows):
        new = _on_heap(code, op, plan, zeroed=True)
        kept = code.mul(old.sizes[0], old.item_bytes)
        code.move(new.data, address(code, old), kept)
        heap.count_copy(code, kept)
        code.free(old.owner)
        code.store(owner, new.owner)
        code.store(data, new.data)
    return _placed(plan, code.load(owner, POINTER), code.load(data, POINTER))


@lowers("bufferization.clone")
def _clone(code: Lowering, op: Op) -> Results:
    source = code.buffer(op.operands[0])
    clone = _on_heap(code, op, _plan(code, _memref_type(op.result), source.sizes), zeroed=False)
    copy(code, source, clone)
    return clone


def _any_memref(code: Lowering, value: Value) -> Buffer | Unranked:
    found = code.get(value)
    if isinstance(found, Val):
        raise CannotLower(f"it needs a memref, not {value.type}")
    return found


@lowers("memref.dealloc")
def _dealloc(code: Lowering, op: Op) -> Results:
    code.free(_any_memref(code, op.operands[0]).owner)
    return None


@lowers("bufferization.dealloc")
def _conditional_dealloc(code: Lowering, op: Op) -> Results:
    buffers, retained = (
        [_any_memref(code, value) for value in op.group(group)] for group in ("memrefs", "retained")
    )
    owned = list(zip(buffers, map(code.val, op.group("conditions")), strict=True))

    def same(a: Buffer | Unranked, b: Buffer | Unranked) -> Val:
        return code.test("eq", a.owner, b.owner)

    def is_owned(buffer: Buffer | Unranked, count: int) -> Int:
        return code.any(code.all([flag, same(buffer, other)]) for other, flag in owned[:count])

    for position, (buffer, condition) in enumerate(owned):
        is_spared = code.any([is_owned(buffer, position), *(same(buffer, r) for r in retained)])
        with code.when(code.all([condition, code.negate(is_spared)])):
            code.free(buffer.owner)
    return [code.test("ne", is_owned(buffer, len(owned)), 0) for buffer in retained]


@lowers("memref.get_global")
def _get_global(code: Lowering, op: Op) -> Results:
    type_ = _memref_type(op.result)
    if type_.layout is not None:
        raise CannotLower("a global with a layout is not supported")
    declaration = code.symbols.find(op, "name")
    buffer = dense_buffer(code.symbols.address(declaration), type_.element, type_.shape)
    is_written = declaration.attrs.get("initial_value", UNIT) is not UNIT
    return code.adopt_global(buffer, type_.element, declaration, is_written)
