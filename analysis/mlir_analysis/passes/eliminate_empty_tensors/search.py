"""Where each toolchain would put the slice that replaces an empty tensor. It changes nothing."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import ancestor_in, dominates, is_available, properly_dominates
from mlir_analysis.ir.interfaces import as_loop, constant_int, has_no_effects, queried_dim
from mlir_analysis.ir.types import ShapedType, TensorType
from mlir_analysis.passes.eliminate_empty_tensors.routes import (
    Route,
    Routes,
    empties_behind,
    stores_output,
    trace,
)
from mlir_analysis.passes.hoisting import plan_chain, position
from mlir_analysis.settings import Target
from mlir_analysis.toolchains import Moves

_MAX_RETRIES = 4
_MAX_NEIGHBOURS = 12


class Attempt(NamedTuple):
    """One toolchain's try at one route."""

    route: Route
    anchor: Op  # The slice must exist before this op.
    late: Sequence[Value]  # What the slice needs and the anchor lacks.
    moves: Sequence[Op] | None  # What the toolchain moves up; None if it gives up.


class Verdict(NamedTuple):
    replaced: list[Attempt]
    blocked: list[Attempt]  # For uses that stay because of op order.


def survives(empty: Op, target: Target) -> bool:
    """Whether a `tensor.empty` or `alloc_tensor` is sure to become a buffer of its own."""
    return bool(surviving_uses(empty, target))


def surviving_uses(empty: Op, target: Target) -> list[tuple[Op, int]]:
    uses = content_uses(empty.result)
    if not empty.has(Trait.EMPTY) or not uses:
        return uses
    found = trace(empty)
    replaced = judge(empty, found, target).replaced
    if replaced and target.toolchain.replaces_every_use:
        return []
    gone = {attempt.route.use for attempt in replaced} | found.unknown
    if any(each.toolchain.computes_in_bindings for each in target.covered):
        gone |= found.stored
    if left := [use for use in uses if use not in gone]:
        return left
    # Only the old uses are replaced, so a slice that an inner elimination took keeps it.
    return uses[:1] if replaced and not found.stored and _slices_taken(empty, target) else []


def content_uses(value: Value) -> list[tuple[Op, int]]:
    """The uses that need a buffer, not just a shape."""
    return [use for use in value.uses() if not use[0].has(Trait.SHAPE_ONLY)]


def judge(empty: Op, found: Routes, target: Target) -> Verdict:
    """Try the inserts in text order, as the toolchain does. `any` acts as MLIR 22."""
    if target.toolchain.replaces_every_use:
        return _judge(empty, found, target, _slices_taken(empty, target) if found.routes else [])
    verdict = _judge(empty, found, target, [])
    for tried in verdict.blocked[:_MAX_RETRIES]:
        if any(done.route.use == tried.route.use for done in verdict.replaced):
            continue
        moved = _moved_earlier(tried, target) | _folded_sizes(tried.route, target)
        still_late = [value for value in tried.late if value not in moved]
        if moved and _moves(still_late, tried.anchor, target, moved) is not None:
            verdict.replaced.append(tried._replace(moves=()))
    done_uses = {done.route.use for done in verdict.replaced}
    return verdict._replace(blocked=[b for b in verdict.blocked if b.route.use not in done_uses])


def _moved_earlier(tried: Attempt, target: Target) -> set[Value]:
    """What the toolchain has by then moved above the anchor, for the empties of other inserts."""
    moved: set[Value] = set()
    for insert in _inserts_sharing(tried.late):
        if position(insert) >= position(tried.route.insert):
            continue
        for other in empties_behind(insert.operands[0]):
            for done in _judge(other, trace(other), target, []).replaced:
                if done.route.insert is insert and properly_dominates(done.anchor, tried.anchor):
                    moved.update(value for op in done.moves or () for value in op.results)
    return moved


def _folded_sizes(route: Route, target: Target) -> set[Value]:
    """IREE first turns a `dim` of a static tensor on the route into a constant."""
    links = route.links() if target.toolchain.folds_first else []
    static = [v for v, *_ in links if isinstance(v.type, TensorType) and v.type.is_static]
    queries = [user for value in static for user in value.users if user.has(Trait.DIM)]
    return {op.result for op in queries if constant_int(op.operands[-1]) is not None}


def _inserts_sharing(values: Sequence[Value]) -> list[Op]:
    """Nearby inserts that need these values, or index math computed from them."""
    reached, inserts = list(values), []
    for value in reached:
        for user in value.users[:_MAX_NEIGHBOURS]:
            if user.definition.inserts or stores_output(user):
                inserts.append(user)
            elif len(reached) < _MAX_NEIGHBOURS:
                reached += (result for result in user.results if result not in reached)
    return list(dict.fromkeys(inserts))[:_MAX_NEIGHBOURS]


def _slices_taken(empty: Op, target: Target) -> list[Op]:
    """The ops before which this empty is sliced, to replace others that are inserted into it."""
    points = []
    for insert, index in empty.result.uses():
        if index != 1 or not insert.definition.inserts:
            continue
        for inner in empties_behind(insert.operands[0]):
            replaced = _judge(inner, trace(inner), target, []).replaced
            if inner is not empty and any(tried.route.insert is insert for tried in replaced):
                late = [v for v in needed_values(insert) if not is_available(v, inner)]
                after = [v.op.next if v.op else v.block.first for v in late if v.block]
                points.append(max(filter(None, after), key=position, default=inner))
    return points


def _judge(empty: Op, found: Routes, target: Target, more_users: list[Op]) -> Verdict:
    routes = [r for r in found.routes if can_extract(r.insert, target) and r.is_followed_by(target)]
    replaced: list[Attempt] = []
    blocked: list[Attempt] = []
    if routes and target.toolchain.replaces_every_use:
        anchor = common_anchor(empty, empty.result.users + more_users)
        for route in routes:
            tried = attempt(route, anchor, target)
            if tried.moves is not None:
                return Verdict([tried], [])
            blocked.append(tried)
        return Verdict([], blocked)
    done_uses: set[tuple[Op, int]] = set()
    done_inserts: set[Op] = set()
    for route in routes:
        if route.use in done_uses or route.insert in done_inserts:
            continue
        if not target.toolchain.splits_empties:
            done_inserts.add(route.insert)
        tried = attempt(route, route.user, target)
        if tried.moves is None:
            blocked.append(tried)
        else:
            done_uses.add(route.use)
            replaced.append(tried)
    return Verdict(replaced, [b for b in blocked if b.route.use not in done_uses])


def attempt(route: Route, anchor: Op, target: Target) -> Attempt:
    anchor = statement_of(anchor)
    late = [value for value in needed_values(route.insert) if not is_available(value, anchor)]
    return Attempt(route, anchor, late, _moves(late, anchor, target) if late else ())


def needed_values(insert: Op) -> list[Value]:
    """The destination, offsets, sizes and strides."""
    return list(dict.fromkeys(insert.operands[1:]))


def destination(insert: Op) -> Value:
    return insert.operands[1]


def can_extract(insert: Op, target: Target) -> bool:
    """A buffer may be seen as a tensor only on the promise that nothing else sees it so."""
    if stores_output(insert):
        return target.toolchain.computes_in_bindings
    type_ = destination(insert).type
    is_buffer = isinstance(type_, ShapedType) and not isinstance(type_, TensorType)
    return not is_buffer or "restrict" in insert.attrs


def statement_of(op: Op) -> Op:
    """The op itself, or its holder where that allows no other op beside it."""
    parent = op.parent
    return parent if parent and parent.has(Trait.WRAPS) else op


def common_anchor(empty: Op, ops: Iterable[Op]) -> Op:
    """The latest op that comes before all these ops, or holds them."""
    assert empty.block is not None
    anchor, *others = ops
    for other in others:
        while not dominates(anchor, other):
            block = anchor.block
            assert block is not None
            if peer := ancestor_in(block, other):
                anchor = peer
            elif dominates(other, anchor):
                anchor = other
            elif block.region is None or not any(
                ancestor_in(b, other) for b in block.region.blocks
            ):
                assert anchor.parent is not None
                anchor = anchor.parent
            else:  # Neither of two blocks dominates the other.
                is_home = empty.block.region is block.region
                anchor = (empty.block if is_home else block.region.blocks[0]).terminator
                break
    return statement_of(anchor)


def _moves(
    late: Sequence[Value], anchor: Op, target: Target, given: Container[Value] = ()
) -> Sequence[Op] | None:
    reach = target.toolchain.moves
    if reach is Moves.NOTHING:
        return None
    if reach is Moves.WITHIN_BLOCK and any(value.block is not anchor.block for value in late):
        return None
    plan = plan_chain(late, anchor, given)
    movable = plan.obstacle is None and all(toolchain_moves(op, target) for op in plan.ops)
    return plan.ops if movable else None


def toolchain_moves(op: Op, target: Target) -> bool:
    """The toolchain's own idea of a pure op, which is not the same as a safe one."""
    toolchain = target.toolchain

    def is_pure(inner: Op) -> bool:
        definition = inner.definition
        if inner.kind in toolchain.never_moved:
            return False
        if definition.operation in toolchain.checked_divisions:
            divisor = constant_int(inner.operands[1])
            return bool(divisor) and (divisor != -1 or definition.operation.endswith("ui"))
        if inner.has(Trait.CARRIES) and (loop := as_loop(inner)):
            return constant_int(loop.steps[0]) == 1
        return not inner.has(Trait.DIM) or queried_dim(inner.result) is not None

    return op.has(Trait.LOADS_BINDING) or (has_no_effects(op) and all(map(is_pure, op.walk())))
