"""A function whose stack buffers add up to more than the target allows."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import NamedTuple

from mlir_analysis.bounds.stack import (
    StackModel,
    counted_bytes,
    dynamic_sizes,
    has_known_frame,
    static_elements,
    tensor_bytes,
)
from mlir_analysis.bounds.stated import written_upper
from mlir_analysis.buffers.lifetimes import Lifetime, entry_block, lifetime
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.findings import Fix, TextEdit
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import destination_indices
from mlir_analysis.ir.types import MemRefType, ShapedType, bit_width
from mlir_analysis.passes.eliminate_empty_tensors.search import surviving_uses
from mlir_analysis.passes.stack_placement import may_use_stack
from mlir_analysis.rules.framework import MAX_RELATED, Context, Phase, rule, show
from mlir_analysis.rules.support.stack import Stack, copies_on_stack, show_peaks, why_large
from mlir_analysis.rules.support.stack_fixes import (
    can_be_a_view,
    can_move_to_entry,
    clamp,
    move_to_heap,
    views_of_bytes,
    views_of_storage,
)
from mlir_analysis.settings import Severity, Target
from mlir_analysis.wording import show_bytes


class Share(NamedTuple):
    op: Op
    size: int  # In bytes, as IREE counts them.
    copies: int = 1  # How many buffers the op becomes; `size` is that of them all.


@rule("stack-limit", Severity.WARNING, Phase.FUNCTION)
def check(ctx: Context, function: Op) -> None:
    """A function's stack buffers take more than its CPU target allows.

    The limit is the setting `stack-limit`, or else the `max_stack_allocation_size` of the
    `#hal.executable.target` around the function, or else IREE's default of 32,768 bytes.

    IREE's error names only the function. It gives each buffer the product of the greatest sizes
    that it can find for its dimensions, and adds up all buffers, even those of branches that
    exclude each other. A `tensor.empty` counts once for each op that writes into it. In a dispatch,
    so do the buffers of pads and generates, and of operands that are out of place. The related
    locations give each buffer and its share. Host code and code for VMVX or a GPU are not judged.
    On `any`, and midway through a compilation, tensors don't count while tiling is still to
    shrink them.

    ```mlir
    func.func @panels(%x: f32) {
      %left = memref.alloca() : memref<80x64xf32>
      %right = memref.alloca() : memref<80x64xf32>
      linalg.fill ins(%x : f32) outs(%left : memref<80x64xf32>)
      linalg.copy ins(%left : memref<80x64xf32>) outs(%right : memref<80x64xf32>)
      return
    }
    ```

    Where the function needs less than IREE counts, a safe fix states the tighter bounds, and lets
    buffers that are never in use together share one alloca. Otherwise use smaller tiles, or take
    the unsafe fix, which moves the largest buffer to the heap.
    """
    stack = ctx.shared(Stack)
    placement, limit = stack.placement, stack.limit
    if not ctx.settings.target.toolchain.checks_stack:
        return
    ops = [op for op in placement.allocations if may_use_stack(op.definition)]
    if _plainly_fit(ops, limit) and not stack.copies:
        return
    checkpoint()
    ops = [op for op in ops if placement.would_be_on_stack(op)]
    ops += copies_on_stack(ctx)
    if not (ops or stack.copies) or not placement.has_stack_limit:
        return
    model, shares = stack.model, []
    for op in ops:
        checkpoint()
        shares.append(Share(op, counted_bytes(op, model.seen_elements(op) or 0)))
    # The results of one op are told apart only where their sizes are static.
    shares += (
        Share(op, sum(tensor_bytes(value) for value in values))
        for op, values in stack.copies.items()
        if len(op.results) > 1
    )
    most = sum(
        size * (len(op.result.users) if op.has(Trait.EMPTY) else 1) for op, size, _ in shares
    )
    if most <= limit:
        return
    if stack.placement.awaits_tiling:
        shares = [share for share in shares if share.op.has(Trait.ON_STACK)]
    shares = [
        _for_each_writer(share)
        for share in shares
        if share.size
        and (share.op in stack.copies or stack.placement.is_on_stack(share.op))
        and has_known_frame(share.op)
        and not model.needs_vscale_range(share.op)
    ]
    total = sum(share.size for share in shares)
    if total <= limit:
        return
    shares.sort(key=lambda share: -share.size)
    largest, listed = shares[0], shares[:MAX_RELATED]
    over = f"IREE's limit of {limit:,} bytes of stack is exceeded by {total - limit:,}"
    message = f"{over}: {_describe(model, largest)}"
    if len(shares) > 1:
        message += f", the most of {len(shares):,} buffers that total {total:,} bytes"
    if culprit := why_large(model, largest.op, limit):
        message += f"; {culprit.words}"
    related = [(s.op, f"{_describe(model, s)}: {s.size / total:.0%} of the total") for s in listed]
    related += [(culprit.op, culprit.words)] if culprit else []
    fixes = []
    if ctx.is_source:
        fixes = _tighten(ctx, model, listed, total - limit) or move_to_heap(ctx, largest.op)
    stack.report_total(largest.op, message, related, total, limit, fixes)


def _plainly_fit(ops: list[Op], limit: int) -> bool:
    """The common case: by the bounds that are written beside them, wherever they end up."""
    total = 0
    for op in ops:
        sizes = dynamic_sizes(op)
        uppers = [written_upper(size) if isinstance(size, Value) else None for size in sizes]
        if None in uppers or not isinstance(op.result.type, ShapedType):
            return False
        elements = static_elements(op) * prod(max(upper or 0, 0) for upper in uppers)
        total += counted_bytes(op, elements) * max(len(op.result.users), 1)
    return total <= limit


def _for_each_writer(share: Share) -> Share:
    """IREE gives each use of an empty a buffer of its own."""
    op = share.op
    if not op.has(Trait.EMPTY) or len(op.result.users) < 2:
        return share
    uses = surviving_uses(op, Target.IREE_3)
    copies = max(sum(index in destination_indices(user) for user, index in uses), 1)
    return Share(op, share.size * copies, copies)


def _describe(model: StackModel, share: Share) -> str:
    op = share.op
    text = f"{show(op.result)} counts for {show_bytes(share.size)}"
    if not op.has(Trait.EMPTY | Trait.ALLOCATES):
        role = "the buffer of" if may_use_stack(op.definition) else "a new buffer for"
        text += f", as {role} {show(op)}"
    if share.copies > 1:
        text += f", as one buffer for each of its {share.copies} uses"
    if not dynamic_sizes(op):
        return text
    peaks = show_peaks(model, op)
    if model.is_scalable(op):
        return f"{text} (taking `vector.vscale` as 1, as IREE does by default)"
    elements = model.bounds.max_elements(op.result)
    needed = share.size if elements is None else counted_bytes(op, elements) * share.copies
    return f"{text} (with {peaks}{f'; it needs only {needed:,}' * (needed < share.size)})"


def _tighten(ctx: Context, model: StackModel, shares: list[Share], excess: int) -> list[Fix]:
    """A safe fix, if one saves enough."""
    needs = {
        share.op: elements
        for share in shares
        if len(share.op.results) == 1
        and (elements := model.bounds.max_elements(share.op.result)) is not None
    }
    counted = {share.op: share.size for share in shares}
    copies = {share.op: share.copies for share in shares}

    def saving(group: list[Op]) -> int:
        needed = max(counted_bytes(op, needs[op]) * copies[op] for op in group)
        return sum(counted[op] for op in group) - needed

    def enough(groups: list[list[Op]]) -> list[list[Op]]:
        chosen, saved = [], 0
        for group in sorted(groups, key=saving, reverse=True):
            if saved < excess and saving(group) > 0:
                chosen.append(group)
                saved += saving(group)
        return chosen if saved >= excess else []

    ops = [op for op in needs if can_be_a_view(op) or _clamps_fully(model, op, needs[op])]
    groups = (
        enough([[op] for op in ops])
        or enough(_never_live_together(ops, _stores_alike))
        or enough(_never_live_together(ops, _can_share_bytes))
    )
    edits: list[TextEdit] = []
    for group in groups:
        op, elements = group[0], max(needs[op] for op in group)
        if len(group) == 1 and _clamps_fully(model, op, elements):
            extents = [model.extent(op, size) for size in dynamic_sizes(op)]
            loose = [e for e in extents if e.upper != e.sight.upper]
            edits += clamp(ctx, op, {e.size: max(e.upper or 0, 0) for e in loose})
        elif all(_stores_alike(op, other) for other in group):
            edits += views_of_storage(ctx, group, elements, can_move_to_entry(op))
        else:
            edits += views_of_bytes(ctx, group, max(counted_bytes(o, needs[o]) for o in group))
    titles = [
        f"give {show(group[0].result)} only the size that it needs"
        if len(group) == 1
        else f"let {' and '.join(show(op.result) for op in group)} share one alloca"
        for group in groups
    ]
    title = ", and ".join(titles)
    return [Fix(title[0].upper() + title[1:], tuple(edits))] if groups else []


def _clamps_fully(model: StackModel, op: Op, elements: int) -> bool:
    """Whether bounding each dimension by itself gives the least size."""
    sizes = dynamic_sizes(op)
    uppers = [model.extent(op, size).upper for size in sizes]
    if sizes != op.operands[: len(sizes)] or None in uppers:
        return False
    return static_elements(op) * prod(max(upper or 0, 0) for upper in uppers) == elements


def _never_live_together(ops: list[Op], can_share: Callable[[Op, Op], bool]) -> list[list[Op]]:
    alone: list[list[Op]] = []
    groups: list[list[Lifetime]] = []
    for op in ops:
        life = lifetime(op) if can_be_a_view(op) and entry_block(op) else None
        if life is None:
            alone.append([op])
            continue
        for group in groups:
            if can_share(op, group[0].allocation) and not any(map(life.overlaps, group)):
                group.append(life)
                break
        else:
            groups.append([life])
    return alone + [[life.allocation for life in group] for group in groups]


def _stores_alike(a: Op, b: Op) -> bool:
    x, y = a.result.type, b.result.type
    assert isinstance(x, MemRefType) and isinstance(y, MemRefType)
    return x.element is y.element and x.space == y.space


def _can_share_bytes(a: Op, b: Op) -> bool:
    x, y = a.result.type, b.result.type
    assert isinstance(x, MemRefType) and isinstance(y, MemRefType)
    are_plain = all(bit_width(t.element) in (8, 16, 32, 64) for t in (x, y))
    return _stores_alike(a, b) or (are_plain and x.space == y.space)
