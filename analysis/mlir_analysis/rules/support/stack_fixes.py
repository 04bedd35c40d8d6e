"""Text edits that bound, hoist or share stack buffers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from math import prod

from mlir_analysis.bounds.analysis import element_bytes
from mlir_analysis.bounds.stack import counted_bytes, dynamic_sizes
from mlir_analysis.buffers.lifetimes import entry_block, lifetime
from mlir_analysis.findings import Fix, TextEdit
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import mix
from mlir_analysis.ir.types import I8, MemRefType
from mlir_analysis.ir.views import Variable
from mlir_analysis.reader.spans import op_span
from mlir_analysis.rules.framework import Context, show
from mlir_analysis.rules.support.stack import Stack

_OP_NAME = re.compile(r"memref\.alloca\b")
_KEYWORD_ALIGNMENT = re.compile(r"[)\]]\s*alignment\s*=")


def clamp(ctx: Context, op: Op, limits: dict[Variable, int]) -> list[TextEdit]:
    """Put an `affine.min` between each of these sizes and the op; nothing if one is implicit."""
    statements, edits = [], []
    for size, limit in limits.items():
        if not isinstance(size, Value):
            return []
        name = ctx.edits.fresh_name(f"{size.name}_bounded", op)
        statements.append(f"{name} = affine.min affine_map<(d0) -> (d0, {limit})>({size.name})")
        positions = [i for i, given in enumerate(op.operands) if given is size]
        edits += [ctx.edits.replace_operand(op, i, name) for i in positions]
    return [ctx.edits.insert_before(op, statements), *edits]


def can_be_a_view(op: Op) -> bool:
    type_ = op.result.type
    is_plain = isinstance(type_, MemRefType) and type_.layout is None
    return op.has(Trait.ON_STACK) and is_plain and len(op.operands) == len(dynamic_sizes(op))


def can_move_to_entry(op: Op) -> bool:
    """Whether no run of the op needs memory apart from that of its earlier runs."""
    return entry_block(op) is not None and lifetime(op) is not None


def static_storage(ctx: Context, op: Op, elements: int, proven: bool = True) -> Fix:
    """A static alloca and a view of it. Where sharing it could do harm, it stays in place."""
    at_entry = can_move_to_entry(op)
    place = "at the function's entry" if at_entry else "in its place"
    edits = views_of_storage(ctx, [op], elements, at_entry)
    # IREE would hoist it, and then hand one buffer to iterations that each expect their own.
    is_yielded = any(user.has(Trait.TERMINATOR) for user in op.result.users)
    # Every call would take the greatest size, and might overflow a stack that was enough.
    fits = counted_bytes(op, elements) <= ctx.shared(Stack).limit
    safe = proven and fits and not (is_yielded and op.enclosing(Trait.REPEATS))
    return Fix(f"Make {show(op.result)} a view of a static alloca {place}", tuple(edits), safe)


def views_of_storage(
    ctx: Context, ops: Sequence[Op], elements: int, at_entry: bool
) -> list[TextEdit]:
    """Each view has the type of the alloca that it replaces, so that no user changes."""
    first = ops[0]
    type_ = first.result.type
    assert isinstance(type_, MemRefType)
    row = prod(type_.shape[1:])
    by_rows = len(ops) == 1 and type_.dynamic_dims == [0] and row > 0
    # Even an empty subview must start inside its source.
    shape = [max(1, elements // row), *type_.shape[1:]] if by_rows else [elements]
    storage_type = MemRefType(shape, type_.element, None, type_.space)
    storage = ctx.edits.fresh_name(f"{first.result.name or 'alloca'}_storage", first)
    aligned = max(ops, key=lambda op: op.int_attr("alignment"))
    declaration = f"{storage} = {_static_alloca(ctx, aligned, storage_type)}"
    views = [_view(ctx, op, storage, storage_type, by_rows) for op in ops]
    return _placed(ctx, ops, declaration, views, at_entry)


def views_of_bytes(ctx: Context, ops: Sequence[Op], size: int) -> list[TextEdit]:
    """Like `views_of_storage`, for allocas of different element types."""
    first, type_ = ops[0], ops[0].result.type
    assert isinstance(type_, MemRefType)
    storage_type = MemRefType([size], I8, None, type_.space)
    storage = ctx.edits.fresh_name(f"{first.result.name or 'alloca'}_storage", first)
    aligned = max(ops, key=lambda op: op.int_attr("alignment"))
    widest = max(element_bytes(op.result.type.element) or 1 for op in ops)
    declaration = f"{storage} = {_static_alloca(ctx, aligned, storage_type, widest)}"
    views = []
    for op in ops:
        start, sizes = ctx.edits.fresh_name("start", op), _list([v.name for v in op.operands])
        defines = f"{op.result.name} = " if op.result.name else ""
        view = f"memref.view {storage}[{start}]{sizes} : {storage_type} to {op.result.type}"
        views.append([f"{start} = arith.constant 0 : index", defines + view])
    return _placed(ctx, ops, declaration, views, at_entry=True)


def _placed(
    ctx: Context, ops: Sequence[Op], declaration: str, views: list[list[str]], at_entry: bool
) -> list[TextEdit]:
    for op, view in zip(ops, views, strict=True):
        view[-1] += ctx.edits.location(op)
    entry = entry_block(ops[0])
    if at_entry and entry is not None and entry.first is not None and entry.first not in ops:
        edits = [ctx.edits.insert_before(entry.first, [declaration])]
    else:
        earliest = min(range(len(ops)), key=lambda i: ops[i].start)
        views[earliest].insert(0, declaration)
        edits = []
    return edits + [ctx.edits.replace(op, view) for op, view in zip(ops, views, strict=True)]


def _static_alloca(ctx: Context, like: Op, type_: MemRefType, least_alignment: int = 0) -> str:
    """Toolchains spell an alignment differently, so the text's own spelling is kept."""
    alignment, source = max(like.int_attr("alignment"), least_alignment), ctx.edits.source(like)
    if not alignment:
        return f"memref.alloca() : {type_}"
    if '"memref.alloca"' in source or not like.int_attr("alignment"):
        properties = f"alignment = {alignment} : i64, operandSegmentSizes = array<i32: 0, 0>"
        return f'"memref.alloca"() <{{{properties}}}> : () -> {type_}'
    if _KEYWORD_ALIGNMENT.search(source):
        return f"memref.alloca() alignment = {alignment} : {type_}"
    return f"memref.alloca() {{alignment = {alignment} : i64}} : {type_}"


def _view(ctx: Context, op: Op, storage: str, storage_type: MemRefType, by_rows: bool) -> list[str]:
    type_ = op.result.shaped
    sizes = [n if isinstance(n, int) else n.name for n in mix(type_.shape, op.operands)]
    defines = f"{op.result.name} = " if op.result.name else ""
    types = f"{storage_type} to {type_}"
    if by_rows:
        window = f"{_list([0] * type_.rank)} {_list(sizes)} {_list([1] * type_.rank)}"
        return [f"{defines}memref.subview {storage}{window} : {types}"]
    statements: list[str] = []
    strides: list[int | str] = [1] * bool(sizes)
    for size in sizes[:0:-1]:
        strides.insert(0, _product(ctx, op, strides[0], size, statements))
    window = f"offset: [0], sizes: {_list(sizes)}, strides: {_list(strides)}"
    return [*statements, f"{defines}memref.reinterpret_cast {storage} to {window} : {types}"]


def _product(
    ctx: Context, near: Op, a: int | str, b: int | str, statements: list[str]
) -> int | str:
    if isinstance(a, int) and isinstance(b, int):
        return a * b
    if 1 in (a, b):
        return b if a == 1 else a
    names = []
    for factor in (a, b):
        names.append(
            factor if isinstance(factor, str) else ctx.edits.fresh_name(f"c{factor}", near)
        )
        if isinstance(factor, int):
            statements.append(f"{names[-1]} = arith.constant {factor} : index")
    stride = ctx.edits.fresh_name("stride", near)
    statements.append(f"{stride} = arith.muli {names[0]}, {names[1]} : index")
    return stride


def _list(items: Sequence[int | str]) -> str:
    return f"[{', '.join(map(str, items))}]"


def move_to_heap(ctx: Context, op: Op) -> list[Fix]:
    """It is unsafe because some targets have no heap, and a buffer that escapes would leak."""
    name = _OP_NAME.search(ctx.text, *op_span(op))
    if not op.has(Trait.ON_STACK) or name is None or not op.result.name:
        return []
    edits = [TextEdit(name.start(), name.end(), "memref.alloc")]
    life = lifetime(op)
    title = f"Move {show(op.result)} to the heap"
    last = op.block.last if op.block and life is None else None
    if life is not None and life.last is not None and not life.frees:
        edits.append(ctx.edits.insert_after(life.last, [_dealloc(op)]))
    elif last is not None and _keeps_its_buffers(last):
        edits.append(ctx.edits.insert_before(last, [_dealloc(op)]))
    elif life is None or not life.frees:
        title += ", leaving it to you to free it"
    return [Fix(title, tuple(edits), safe=False)]


def _dealloc(op: Op) -> str:
    return f"memref.dealloc {op.result.name} : {op.result.type}"


def _keeps_its_buffers(last: Op) -> bool:
    """Calls may borrow a buffer, but none leaves the block that this op ends."""
    hands_on = last.successors or any(isinstance(v.type, MemRefType) for v in last.operands)
    return last.has(Trait.TERMINATOR) and not last.regions and not hands_on
