"""Plans safe moves of definitions to an earlier place. Planning changes nothing."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from enum import Enum
from typing import NamedTuple

from mlir_analysis.buffers.aliases import may_alias
from mlir_analysis.ir.control import surely_runs
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import ancestor_in, dominates, is_available
from mlir_analysis.ir.interfaces import (
    effects,
    is_speculatable,
    values_used,
)
from mlir_analysis.ir.types import TensorType


class Reason(Enum):
    BLOCK_ARGUMENT = "block-argument"  # It exists only inside a later region.
    DEPENDS_ON_ANCHOR = "depends-on-result"
    SIDE_EFFECT = "side-effect"
    CROSSES_WRITE = "crosses-write"
    CROSSES_EFFECT = "may-trap"
    GUARDED = "guarded"
    OUT_OF_SCOPE = "out-of-scope"


class Obstacle(NamedTuple):
    reason: Reason
    value: Value  # The link of the chain that has to stay.
    other: Op | None = None  # The op that it can't cross or leave.


class Plan(NamedTuple):
    """`ops`, in order, go just before `anchor`. With an obstacle nothing is to be moved."""

    anchor: Op
    ops: tuple[Op, ...] = ()
    obstacle: Obstacle | None = None

    def apply(self) -> None:
        for op in self.ops:
            op.move_before(self.anchor)


def plan_hoist(values: Iterable[Value], anchor: Op, given: Container[Value] = ()) -> Plan:
    """The moves that make `values` available at `anchor`, if they keep every result.

    Where a definition stands in a block further out, the plan's anchor is the op of that block
    that holds this one. The caller provides the `given` values in some other way.
    """
    late = [value for value in values if not is_available(value, anchor)]
    for value in late:
        while value.op is not None and not _reaches(anchor, value.op) and anchor.parent:
            if anchor.parent.has(Trait.ISOLATED):
                return Plan(anchor, obstacle=Obstacle(Reason.OUT_OF_SCOPE, value, anchor.parent))
            anchor = anchor.parent
    plan = plan_chain(late, anchor, given)
    moving = set(plan.ops)
    for op in plan.ops:
        if obstacle := _hazard(op, anchor, moving):
            needed = [*late, *(value for user in plan.ops for value in values_used(user))]
            value = next((value for value in needed if value.op is op), obstacle.value)
            return Plan(anchor, obstacle=obstacle._replace(value=value))
    return plan


def plan_chain(values: Iterable[Value], anchor: Op, given: Container[Value] = ()) -> Plan:
    """The ops that `values` need and `anchor` lacks, whether or not they are safe to move."""
    found: dict[Op, None] = {}
    entered: set[Op] = set()
    stack: list[tuple[Op | None, Iterator[Value]]] = [(None, iter(values))]
    while stack:
        user, pending = stack[-1]
        value = next(pending, None)
        if value is None:
            stack.pop()
            if user is not None:
                found[user] = None
            continue
        op = value.op
        if op in found or value in given or is_available(value, anchor):
            continue
        if op is None:
            assert value.owner_block is not None
            owner = value.owner_block.parent
            return Plan(anchor, obstacle=Obstacle(Reason.BLOCK_ARGUMENT, value, owner))
        if op in entered or op.contains(anchor):
            return Plan(anchor, obstacle=Obstacle(Reason.DEPENDS_ON_ANCHOR, value, op))
        if not dominates(anchor, op):
            return Plan(anchor, obstacle=Obstacle(Reason.OUT_OF_SCOPE, value, op.parent))
        entered.add(op)
        stack.append((op, iter(values_used(op))))
    in_text_order = sorted(found, key=position)
    return Plan(anchor, tuple(in_text_order if _is_ordered(in_text_order) else found))


def position(op: Op) -> tuple[int, ...]:
    """A key that sorts the ops of one function as the text has them."""
    key: list[int] = []
    at: Op | None = op
    while at is not None and at.block is not None and at.block.region is not None:
        region = at.block.region
        key += (
            at.order,
            region.blocks.index(at.block),
            region.op.regions.index(region) if region.op else 0,
        )
        at = region.op
    return tuple(reversed(key))


def can_leave_guard(op: Op) -> bool:
    """Whether it is harmless on inputs that never reached it.

    MLIR calls slices, element reads and linalg ops pure, yet they go out of bounds.
    """
    return is_speculatable(op) and not any(map(_has_precondition, op.walk()))


def _has_precondition(op: Op) -> bool:
    if op.has(Trait.SHAPE_ONLY | Trait.TERMINATOR):
        return False
    is_view = op.definition.view_of and not isinstance(op.result.type, TensorType)
    if op.definition.assumes or is_view:
        return True
    tensors = [v.type for v in (*op.operands, *op.results) if isinstance(v.type, TensorType)]
    indexed = any(op.group(g) for g in ("indices", "offsets") if g in op.definition.group_index)
    return bool(tensors) and (indexed or not all(t.is_static for t in tensors))


def ops_between(first: Op, last: Op) -> Iterator[Op]:
    """From `first` up to, and without, `last` of the same block."""
    op: Op | None = first
    while op is not None and op is not last:
        yield op
        op = op.next


def _reaches(anchor: Op, op: Op) -> bool:
    assert anchor.block is not None
    return ancestor_in(anchor.block, op) is not None or dominates(anchor, op)


def _is_ordered(ops: list[Op]) -> bool:
    waiting = set(ops)
    for op in ops:
        if any(value.op in waiting for value in values_used(op)):
            return False
        waiting.remove(op)
    return True


def _hazard(op: Op, anchor: Op, moving: set[Op]) -> Obstacle | None:
    own, value = effects(op), op.result
    if own.writes or own.unknown:
        return Obstacle(Reason.SIDE_EFFECT, value)
    holders = [h for h in op.ancestors() if h is anchor or not h.contains(anchor)]
    if sealed := next((h for h in holders if h.has(Trait.ISOLATED | Trait.UNMODELLED)), None):
        return Obstacle(Reason.OUT_OF_SCOPE, value, sealed)
    outermost = holders[-1] if holders else op
    guard = next((holder for holder in holders if not surely_runs(holder)), None)
    if outermost.block is not anchor.block:
        guard = guard or (anchor.block.last if anchor.block else None)
    if guard is not None or (holders and own.allocates):
        harmless = can_leave_guard(op)
        return None if harmless else Obstacle(Reason.GUARDED, value, guard or outermost)
    is_pure = is_speculatable(op)
    if can_leave_guard(op) or (own.allocates and not own.reads and not op.regions):
        return None
    # Later steps of a loop that it leaves run after it now, so the whole loop is crossed.
    for crossed in (*ops_between(anchor, outermost), *holders[-1:]):
        if crossed in moving:
            continue
        if crossed.has(Trait.ASSERT):
            return Obstacle(Reason.GUARDED, value, crossed)
        if is_pure:
            continue
        theirs = effects(crossed)
        if own.reads:
            if theirs.unknown or any(may_alias(r, w) for r in own.reads for w in theirs.writes):
                return Obstacle(Reason.CROSSES_WRITE, value, crossed)
        elif theirs.unknown or theirs.writes:
            return Obstacle(Reason.CROSSES_EFFECT, value, crossed)
    return None
