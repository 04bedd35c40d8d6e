"""Moves heap buffers of proven size to the stack."""

from math import prod

from mlir_analysis.bounds.analysis import Bounds, element_bytes
from mlir_analysis.buffers.aliases import Aliases
from mlir_analysis.buffers.lifetimes import Lifetime, entry_block, lifetime
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.ir.affine import Sym
from mlir_analysis.ir.control import callee_name
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import mix, symbol_name
from mlir_analysis.ir.types import DYNAMIC, MemRefType
from mlir_analysis.ir.views import Index, Slice
from mlir_analysis.passes.dispatch_stage import device_of
from mlir_analysis.passes.framework import Pass, PassContext


def run(ctx: PassContext, function: Op) -> bool:
    ops, bounds, aliases = function.walk(), Bounds(), Aliases(ctx.symbols.symbol)
    room = device_of(function, ctx.settings, ctx.symbols).stack_bytes
    candidates = []
    for op in ops:
        if op.kind == "memref.alloc" and _is_plain(op) and entry_block(op):
            checkpoint()
            size = bounds.max_bytes(op.result)
            if size is not None and size <= room and (life := lifetime(op, aliases)):
                candidates.append((size, life))
    if not candidates or _is_recursive(ctx, function, ops):
        return False
    for op in ops:
        if op.has(Trait.ON_STACK):
            room -= _aligned(op, bounds.max_bytes(op.result) or 0)
    # Those in loops save the most calls of the allocator, and then the small ones.
    candidates.sort(key=lambda pair: (not pair[1].allocation.enclosing(Trait.REPEATS), pair[0]))
    chosen: dict[Op, tuple[int, Lifetime]] = {}
    for size, life in candidates:
        if (taken := _aligned(life.allocation, size)) <= room:
            room -= taken
            chosen[life.allocation] = size, life
    for op in reversed(ops):
        if op in chosen:
            _promote(ctx, *chosen[op])
    return bool(chosen)


def _is_plain(alloc: Op) -> bool:
    type_ = alloc.result.type
    return isinstance(type_, MemRefType) and type_.layout is None and type_.space is None


def _aligned(op: Op, size: int) -> int:
    return size + -size % max(op.int_attr("alignment"), 1)


def _is_recursive(ctx: PassContext, function: Op, ops: list[Op]) -> bool:
    """The limit is for one frame, and recursion stacks any number of them."""
    called: set[str] = set()
    pending = list(ops)
    while pending:
        op = pending.pop()
        if (name := callee_name(op)) and name not in called:
            called.add(name)
            callee = ctx.symbols.symbol(name)
            pending += callee.walk() if callee else ()
    return symbol_name(function) in called


def _promote(ctx: PassContext, size: int, life: Lifetime) -> None:
    alloc, entry = life.allocation, entry_block(life.allocation)
    type_ = alloc.result.shaped
    assert entry is not None
    count = size // (element_bytes(type_.element) or 1)
    row = prod(type_.shape[1:])
    only_rows_vary = type_.dynamic_dims == [0] and row > 0
    shape = type_.shape if type_.is_static else [count]
    if only_rows_vary:
        shape = [max(1, count // row), *type_.shape[1:]]  # MLIR rejects a view of no rows.
    attrs = {name: value for name, value in alloc.attrs.items() if name == "alignment"}
    at_entry = Emitter(entry, entry.first, alloc, ctx.name)
    buffer = at_entry.op("memref.alloca", [MemRefType(shape, type_.element)], attrs).result
    if not type_.is_static:
        buffer.name = "%storage"
        buffer = _view(Emitter.before(alloc, ctx.name), buffer, alloc, only_rows_vary)
    buffer.name = alloc.result.name
    for free in life.frees:
        free.erase()
    alloc.replace_with([buffer])


def _view(emit: Emitter, storage: Value, alloc: Op, only_rows_vary: bool) -> Value:
    """It has the allocation's own type, so that no user changes."""
    type_ = alloc.result.shaped
    sizes = mix(type_.shape, alloc.group("dynamicSizes"))
    if only_rows_vary:
        window = Slice([0] * type_.rank, sizes, [1] * type_.rank)
        return emit.sliced("memref.subview", [type_], window, source=storage).result
    strides: list[Index] = [1]
    for dim in range(type_.rank - 1, 0, -1):
        stride = emit.affine("apply", [Sym(0) * Sym(1)], [strides[0], sizes[dim]])
        strides.insert(0, emit.index(stride) if DYNAMIC in type_.shape[dim:] else stride)
    window = Slice([0], sizes, strides)
    return emit.sliced("memref.reinterpret_cast", [type_], window, source=storage).result


PASS = Pass(
    "promote-to-stack",
    "Turns heap buffers that are bounded and don't escape into static stack buffers.",
    run,
)
