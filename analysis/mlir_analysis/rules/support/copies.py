"""Words and fixes for the operands that bufferize out of place."""

from functools import cached_property

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.dialects import IREE_DIALECTS
from mlir_analysis.findings import Fix
from mlir_analysis.ir.bufferization import bufferization_of, is_tensor
from mlir_analysis.ir.builder import clone_isolated
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import (
    ancestor_in,
    enclosing_loops,
    is_available,
    is_defined_outside,
    properly_dominates,
)
from mlir_analysis.passes.hoisting import Plan, plan_hoist
from mlir_analysis.passes.one_shot.facts import Facts
from mlir_analysis.passes.one_shot.in_place import Cause, Copy
from mlir_analysis.passes.one_shot.model import Model
from mlir_analysis.passes.one_shot.subsets import inserts_part, is_inserted_part
from mlir_analysis.rules.framework import Context, show, source_value
from mlir_analysis.rules.support.moves import move_title
from mlir_analysis.settings import Target

Notes = list[tuple[Op | Value, str]]
_MAX_READERS = 32  # A fix for more would be a rewrite, and finding it would cost too much.
_TRIAL_BUDGET = 3000  # How many ops on tensors may be analysed again for one function.
# IREE assumes that every dynamic size is below 2**53, which tells a reader nothing.
_ADDRESS_SPACE = 2**48


def shared_bounds(ctx: Context) -> Bounds:
    return Bounds()


def size_in_words(ctx: Context, tensor: Value, at: Op) -> tuple[int | None, str]:
    size = ctx.shared(shared_bounds).max_bytes(tensor, at)
    if size is None:
        return None, "size not bounded"
    if size >= _ADDRESS_SPACE and not tensor.shaped.is_static:
        return size, "no useful bound on its size"
    return size, f"{'' if tensor.shaped.is_static else 'up to '}{size:,} byte{'s' * (size != 1)}"


def is_for_iree(function: Op, target: Target) -> bool:
    """Only IREE can compile a function that holds its ops."""
    lowers = [each.toolchain.lowers_unmodelled_ops for each in target.covered]
    if all(lowers) or not any(lowers):
        return all(lowers)
    return any(op.name.partition(".")[0] in IREE_DIALECTS for op in function.walk())


def lowering_advice(op: Op) -> str:
    if op.has(Trait.ELEMENTWISE):
        return "run `convert-elementwise-to-linalg` first"
    return bufferization_of(op).lowering or "lower it to ops that bufferize first"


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
    region = copy.read.block.region if copy.read.block else None
    if region and len(region.blocks) > 1 and not properly_dominates(copy.write, copy.read):
        where = f"in a block that doesn't dominate the {write} that {writes} its buffer"
        return f"{read} needs {blamed} {where}", notes
    return f"{read} still needs {blamed} after {write} {writes} its buffer", notes


def _repeats_without(op: Op, value: Value) -> bool:
    return any(is_defined_outside(value, loop) for loop in enclosing_loops(op)[:1])


def _why_read_only(model: Model, value: Value) -> str:
    op = value.op
    if op is None:
        owner = value.owner_block.parent if value.owner_block else None
        if owner is not None and not owner.has(Trait.FUNCTION):
            return f"belongs to {show(owner)}, which one-shot bufferization can't see into"
        return "is marked `bufferization.writable = false`"
    if not model.covers(op):
        return f"comes from {show(op)}, which one-shot bufferization can't see into"
    if bufferization_of(op).needs_restrict:
        return "is not marked `writable`"
    return "is a constant" if op.has(Trait.CONSTANT) else "is read-only"


class Reordering:
    """Fixes that move every late read of the old contents above the write.

    Decisions are greedy, so saving one copy can cost others. Each move is therefore tried on a
    copy of the function, while the budget lasts. After that, only reads of elements are moved.
    """

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._facts = ctx.facts
        self._budget = _TRIAL_BUDGET
        self._fixes: dict[Copy, list[Fix]] = {}

    def fixes(self, copy: Copy) -> list[Fix]:
        if copy not in self._fixes:
            plan = _plan_reads(self._facts.model, copy)
            self._fixes[copy] = []
            if plan is not None and self._saves(plan, copy):
                edits = self._ctx.edits.move_before(plan.ops, plan.anchor)
                self._fixes[copy].append(Fix(move_title(plan), tuple(edits)))
        return list(self._fixes[copy])

    def _saves(self, plan: Plan, copy: Copy) -> bool:
        self._budget -= len(self._facts.graph.ops)
        if self._budget < 0:
            return not any(is_tensor(result) for op in plan.ops for result in op.results)
        trial = clone_isolated(self._ctx.function.source, skip=Trait.FUNCTION)
        twins = {op.source: op for op in trial.walk()}
        for op in plan.ops:
            twins[op].move_before(twins[plan.anchor])
        after = Facts(trial, self._facts.callees)
        cured = after.is_in_place(twins[copy.op.source], copy.operand)
        return cured and len(after.copies) < len(self._in_source.copies)

    @cached_property
    def _in_source(self) -> Facts:
        ctx = self._ctx
        return self._facts if ctx.is_source else Facts(ctx.function.source, self._facts.callees)


def _plan_reads(model: Model, copy: Copy) -> Plan | None:
    old = source_value(copy.blamed)
    if copy.read is None or old is None or copy.op.made_by or copy.write.made_by:
        return None
    read, write = copy.read.source, copy.write.source
    if read.block is None or not model.covers(write) or _repeats_without(write, old):
        return None
    first = copy.op.source if is_available(old, copy.op.source) else write
    anchor = ancestor_in(read.block, first)
    readers = _late_readers(model, old, anchor, write) if anchor else None
    if anchor is None or not readers:
        return None
    plan = plan_hoist([result for reader in readers for result in reader.results], anchor)
    return None if plan.obstacle else plan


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
                and inserts_part(user)
                and is_inserted_part(user, anchor.result)
            ):
                continue
            if role.writes or peer is not user or not user.results:
                return None
            found.append(user)
    return found
