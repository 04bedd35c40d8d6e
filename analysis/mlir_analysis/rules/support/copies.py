"""Words and fixes for the operands that bufferize out of place."""

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.findings import Fix
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import (
    ancestor_in,
    enclosing_loops,
    is_available,
    is_defined_outside,
    properly_dominates,
)
from mlir_analysis.passes.bufferize.in_place import Cause, Copy
from mlir_analysis.passes.bufferize.model import Model, is_tensor
from mlir_analysis.passes.bufferize.subsets import insertion_of, is_inserted_part
from mlir_analysis.passes.hoisting import plan_hoist
from mlir_analysis.rules.framework import Context, show, source_value
from mlir_analysis.rules.support.moves import move_title

Notes = list[tuple[Op | Value, str]]
_MAX_READERS = 32  # A fix for more would be a rewrite, and finding it would cost too much.


def shared_bounds(ctx: Context) -> Bounds:
    return Bounds()


def size_in_words(ctx: Context, tensor: Value, at: Op) -> tuple[int | None, str]:
    size = ctx.shared(shared_bounds).max_bytes(tensor, at)
    if size is None:
        return None, "size not bounded"
    return size, f"{'' if tensor.shaped.is_static else 'up to '}{size:,} byte{'s' * (size != 1)}"


def explain_copy(model: Model, copy: Copy) -> tuple[str, Notes]:
    """The clause that follows "because", and the places that it mentions."""
    blamed, write = show(copy.blamed), show(copy.write)
    writes = "writes" if model.covers(copy.write) else "is assumed to write"
    notes: Notes = [(copy.write, f"{write} {writes} the buffer here")]
    if copy.cause is Cause.NOT_WRITABLE:
        reason = f"{blamed} {_why_read_only(model, copy.blamed)}"
        return f"{write} {writes} it and {reason}", [*notes, (copy.blamed, reason)]
    if copy.cause is Cause.PARALLEL or copy.read is None:
        notes.append((copy.blamed, f"{blamed} comes from outside the parallel loop"))
        return f"parallel iterations of {write} would all write the buffer of {blamed}", notes
    read = show(copy.read)
    notes.append((copy.read, f"{read} needs the old contents of {blamed} here"))
    if copy.read is copy.write and not _repeats_without(copy.read, copy.blamed):
        reason = f"{write} reads {blamed} while it {writes} the same buffer"
        return reason, [(copy.write, reason)]
    if copy.write.contains(copy.read) and copy.read is not copy.write:
        return f"{read} reads {blamed} inside the {write} that {writes} its buffer", notes
    if copy.read is copy.write or properly_dominates(copy.read, copy.write):
        return f"the next iteration of {read} needs {blamed} as it was before {write}", notes
    return f"{read} still needs {blamed} after {write} {writes} its buffer", notes


def _repeats_without(op: Op, value: Value) -> bool:
    return any(is_defined_outside(value, loop) for loop in enclosing_loops(op)[:1])


def _why_read_only(model: Model, value: Value) -> str:
    op = value.op
    if op is None:
        owner = value.owner_block and value.owner_block.parent
        if owner is not None and not owner.has(Trait.FUNCTION):
            return f"belongs to {show(owner)}, which one-shot bufferization can't see into"
        return "is marked `bufferization.writable = false`"
    if not model.covers(op):
        return f"comes from {show(op)}, which one-shot bufferization can't see into"
    if op.kind == "bufferization.to_tensor":
        return "is not marked `writable`"
    return "is a constant" if op.has(Trait.CONSTANT) else "is read-only"


def read_first(ctx: Context, copy: Copy) -> list[Fix]:
    """Move every late read of the old contents above the write, if that is safe and enough."""
    model: Model = ctx.facts.model
    old = source_value(copy.blamed)
    if copy.read is None or old is None or copy.op.made_by or copy.write.made_by:
        return []
    read, write = copy.read.source, copy.write.source
    if read.block is None or not model.covers(write) or _repeats_without(write, old):
        return []
    first = copy.op.source if is_available(old, copy.op.source) else write
    anchor = ancestor_in(read.block, first)
    readers = anchor and _late_readers(model, old, anchor, write)
    if anchor is None or not readers:
        return []
    plan = plan_hoist([result for reader in readers for result in reader.results], anchor)
    if plan.obstacle is not None or not all(_writes_only_its_own(model, op) for op in plan.ops):
        return []
    return [Fix(move_title(plan), tuple(ctx.edits.move_before(plan.ops, plan.anchor)))]


def _late_readers(model: Model, tensor: Value, anchor: Op, write: Op) -> list[Op] | None:
    """The ops after the anchor that read the tensor or a view of it; None if one can't move."""
    assert anchor.block is not None
    found, pending, visited = [], [tensor], 0
    while pending:
        value = pending.pop()
        visited += len(value.users)
        if visited > _MAX_READERS:
            return None
        for user, index in value.uses():
            role = model.role(user, index)
            if user is anchor or user is write or not (role.reads or role.aliases):
                continue
            if not role.writes:
                pending += [alias.value for alias in role.aliases]
            peer = ancestor_in(anchor.block, user)
            if not role.reads or peer is None or peer.order < anchor.order:
                continue
            if (
                anchor.results
                and index == 1
                and insertion_of(user)
                and is_inserted_part(user, anchor.result)
            ):
                continue
            if role.writes or peer is not user or not user.results:
                return None
            found.append(user)
    return found


def _writes_only_its_own(model: Model, op: Op) -> bool:
    """Moving a write of a tensor that others use could cost a copy elsewhere."""
    return not any(
        is_tensor(value) and len(value.users) > 1 and model.role(op, index).writes
        for index, value in enumerate(op.operands)
    )
