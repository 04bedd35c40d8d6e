"""How often an alloca runs before anything gives its stack back."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.bounds.causes import trail
from mlir_analysis.bounds.relations import Slice
from mlir_analysis.ir.control import edges
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import block_dominates, successors_of
from mlir_analysis.ir.interfaces import constant_int
from mlir_analysis.ir.terms import subtract, value_of
from mlir_analysis.ir.views import Apply, Loop, Term

# A loop that only the width of an integer limits has no useful count.
_MANY_TRIPS = 2**24
_MAX_BLOCKS = 500


class Trips(NamedTuple):
    loop: Op  # Or the branch that closes a cycle of blocks.
    most: int | None
    # Whether some input is expected to reach `most`, or any count if there is none.
    is_reached: bool


def trips_around(op: Op, bounds: Bounds) -> list[Trips]:
    """The loops around the op, innermost first, as far as its function or allocation scope."""
    found: list[Trips] = []
    inner = op
    while inner.block is not None and (parent := inner.parent) is not None:
        found += _cycles(inner.block, op, bounds)
        if parent.has(Trait.FUNCTION | Trait.UNMODELLED) or parent.definition.releases_stack:
            break
        if loop := bounds.definitions.dimensions.loop(parent):
            found += (_counted(parent, loop, i, op, bounds) for i in range(len(loop.variables)))
        elif parent.has(Trait.REPEATS):
            carried = parent.body.args if parent.has(Trait.CARRIES) else []
            found.append(_by_counter(parent, carried, op, bounds))
        inner = parent
    return found


def _counted(op: Op, loop: Loop, position: int, at: Op, bounds: Bounds) -> Trips:
    limits = bounds.definitions.loop_bounds(loop, position)
    if limits is None:
        return Trips(op, None, False)
    lower, upper, step = limits
    span = _span(lower, upper)
    longest = bounds.interval(span, at)[1]
    most = -(-max(longest, 0) // max(bounds.interval(step, at)[0], 1))
    # Under a test of the loop's variable, the op may run on only a few trips.
    guards = bounds.guards(loop.variables[position], at)
    is_picked = any(not guard.definition.loop and op.contains(guard) for guard in guards)
    trips = _judged(op, most, span, bounds, not is_picked)
    # A parallel loop of any length is likely meant for threads, each with a stack of its own.
    return trips._replace(is_reached=False) if loop.parallel and trips.most is None else trips


def _span(lower: Term, upper: Term) -> Term:
    """The least of several upper bounds is best compared with the lower one by itself."""
    if isinstance(upper, Apply) and upper.kind == "min":
        return Apply("min", [subtract(each, lower) for each in upper.args])
    return subtract(upper, lower)


def _judged(loop: Op, most: int, span: Term, bounds: Bounds, runs_each_trip: bool) -> Trips:
    chain = trail(bounds.intervals, span, _MANY_TRIPS) if most > _MANY_TRIPS else []
    if not chain:
        return Trips(loop, most, runs_each_trip)
    # Only a count that comes from an argument, a size or memory is known to be free.
    culprit = chain[-1]
    owner = value_of(culprit).owner
    is_free = owner is not None and not owner.has(Trait.UNMODELLED) and not owner.definition.callee
    is_free = is_free and culprit not in bounds.definitions.approximate
    is_free = is_free and not (bounds.gave_up or Slice(bounds.intervals, [span]).is_cut_short)
    return Trips(loop, None, runs_each_trip and is_free)


def _cycles(block: Block, at: Op, bounds: Bounds) -> Iterator[Trips]:
    """One for each block that starts a loop which holds this block."""
    blocks = block.region.blocks if block.region else []
    if len(blocks) == 1 or block not in _reached(block, None):
        return
    found = False
    for head in reversed(blocks[1:] if len(blocks) <= _MAX_BLOCKS else []):
        branches = (op for op, _ in bounds.definitions.control_flow.branches_to(head))
        back = [op for op in branches if op.block and block_dominates(head, op.block)]
        if back and block_dominates(head, block):
            inside = {block, *_reached(block, head)}
            if closing := next((op for op in back if op.block in inside), None):
                found = True
                yield _by_counter(closing, head.args, at, bounds)
    if not found:
        yield Trips(block.terminator, None, False)


def _reached(start: Block, barrier: Block | None) -> set[Block]:
    seen, pending = set[Block](), [start]
    while pending:
        fresh = set(successors_of(pending.pop())) - seen - {barrier}
        seen.update(filter(None, fresh))
        pending += filter(None, fresh)
    return seen


def _by_counter(loop: Op, carried: list[Value], at: Op, bounds: Bounds) -> Trips:
    """From an argument that each trip moves by a constant, and that the loop's test limits."""
    for argument in carried:
        given = _given_to(argument, bounds)
        if len(given) != 2:
            continue
        for first, following in given, given[::-1]:
            if (move := _step_of(following, argument, bounds)) is None:
                continue
            counter, step = move
            end = _limit_of(counter, following, bounds)
            if end is None:
                continue
            start = bounds.definitions.term(first)
            span = subtract(end, start) if step > 0 else subtract(start, end)
            # The test may include its bound, and may come after the op.
            most = max(bounds.interval(span, at)[1], 0) // abs(step) + 1
            return _judged(loop, most, span, bounds, True)
    return Trips(loop, None, False)


def _given_to(argument: Value, bounds: Bounds) -> list[Value]:
    block, owner = argument.owner_block, argument.owner
    assert block is not None and owner is not None
    branches = dict.fromkeys(op for op, _ in bounds.definitions.control_flow.branches_to(block))
    incoming = [edge for op in branches or [owner] for edge in edges(op) or ()]
    return [
        edge.op.operands[index]
        for edge in incoming
        for index, receiver in edge.passes()
        if receiver is argument
    ]


def _step_of(following: Value, argument: Value, bounds: Bounds) -> tuple[Value, int] | None:
    """The argument as the op that moves it names it, and by how much it moves."""
    op = _before_forwarding(following, bounds).op
    operation = op.definition.operation if op else ""
    if op is None or operation not in ("addi", "subi"):
        return None
    orders = [op.operands, op.operands[::-1]] if operation == "addi" else [op.operands]
    for counter, amount in orders:
        if (step := constant_int(amount)) and _before_forwarding(counter, bounds) is argument:
            return counter, step if operation == "addi" else -step
    return None


def _before_forwarding(value: Value, bounds: Bounds) -> Value:
    given = _given_to(value, bounds) if value.owner_block and value.owner else []
    return given[0] if len(given) == 1 else value


def _limit_of(counter: Value, following: Value, bounds: Bounds) -> Term | None:
    """What the counter is compared with, by a test that decides whether the loop goes on."""
    values = [counter, following]
    values += [_before_forwarding(value, bounds) for value in values]
    for value in values:
        for user, index in value.uses():
            is_test = user.definition.operation == "cmpi" and any(
                each.has(Trait.TERMINATOR) and each.operands[0] is user.result
                for each in user.result.users
            )
            if is_test and _is_steady(user.operands[1 - index], value):
                return bounds.definitions.term(user.operands[1 - index])
    return None


def _is_steady(limit: Value, counter: Value) -> bool:
    """Whether it is the same on each trip: a constant, or defined before the counter's loop."""
    home, block = counter.block, limit.block
    if constant_int(limit) is not None or home is None or block is None:
        return constant_int(limit) is not None
    if block.region is home.region:
        return block is not home and block.region is not None and block is block.region.blocks[0]
    return home.parent is not None and not home.parent.contains(block.parent)
