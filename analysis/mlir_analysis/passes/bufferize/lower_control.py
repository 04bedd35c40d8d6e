"""The buffer forms of loops and branches.

A tensor that a loop keeps in one buffer needs no argument any more. Any other is carried in a
buffer that the loop owns: each iteration frees the one it got and hands on a new one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.ir.attributes import FALSE, TRUE
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.control import is_uncounted_loop, passed_on, running_regions
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.dominance import is_defined_outside
from mlir_analysis.ir.types import I1
from mlir_analysis.passes.bufferize.lower_data import slice_at
from mlir_analysis.passes.bufferize.lowering import (
    Lowering,
    buffer_type,
    common_type,
    drop,
    retyped,
    set_last_operands,
)
from mlir_analysis.passes.bufferize.ownership import Allocation, Buffer, Site
from mlir_analysis.passes.framework import BUFFERIZE
from mlir_analysis.passes.one_shot.subsets import is_parallel_insert

Steady = dict[int, Buffer]  # By position among the values that a loop carries.


def _start_loop(state: Lowering, b: Emitter, op: Op) -> Steady:
    first = passed_on(op).start
    inits = op.operands[first:]
    steady, carried = {}, []
    for position, init in enumerate(inits):
        if not is_tensor(init):
            carried.append(init)
            continue
        buffer = state.operand(b, op, first + position)
        if position < len(op.results) and state.facts.is_steady(op.results[position]):
            steady[position] = buffer
            continue
        if state.facts.is_in_place(op, first + position):
            buffer = state.duplicate(b, buffer)
        buffer.release()
        carried.append(state.cast(b, buffer, buffer_type(init.type)).value)
    set_last_operands(op, carried)
    return steady


def _receive(state: Lowering, values: Sequence[Value], steady: Steady) -> None:
    """For the arguments of a loop's block, or for its results."""
    values = list(values)
    for position, value in enumerate(values):
        if position in steady:
            state.buffers[value] = steady[position]
        elif is_tensor(value):
            state.buffers[value] = state.own(retyped(value, buffer_type(value.type)))
    drop([values[position] for position in steady])


def _hand_on(state: Lowering, steady: Steady) -> Callable[[Emitter, Op], None]:
    def leave(b: Emitter, terminator: Op) -> None:
        values = terminator.operands[passed_on(terminator).start :]
        carried = []
        for position, value in enumerate(values):
            if not is_tensor(value):
                carried.append(value)
            elif position not in steady:
                buffer = state.hand_over(b, state.buffer(b, value), terminator)
                carried.append(state.cast(b, buffer, buffer_type(value.type)).value)
        for position, buffer in steady.items():
            state.copy(b, state.buffer(b, values[position]), buffer)
        set_last_operands(terminator, carried)

    return leave


def loop(state: Lowering, b: Emitter, op: Op) -> None:
    steady, variables = _start_loop(state, b, op), 0 if is_uncounted_loop(op) else 1
    for region in op.regions:
        state.region(
            region,
            lambda block: _receive(state, block.args[variables:], steady),
            _hand_on(state, steady),
        )
    _receive(state, op.results, steady)


def forall(state: Lowering, b: Emitter, op: Op) -> None:
    steady = _start_loop(state, b, op)

    def enter(block: Block) -> None:
        _receive(state, block.args[len(block.args) - len(steady) :], steady)

    def leave(_: Emitter, terminator: Op) -> None:
        for insert in terminator.body.ops:
            if is_parallel_insert(insert):
                before = Emitter.before(terminator, BUFFERIZE, insert)
                source, dest = (state.buffer(before, value) for value in insert.operands[:2])
                state.copy_into(before, source, dest, slice_at(insert))
                state.replace(insert)

    state.region(op.regions[0], enter, leave)
    _receive(state, op.results, steady)


class _Outcome(NamedTuple):
    """What one branch gives for one result."""

    terminator: Op
    buffer: Buffer
    owned: bool | Value  # Whether the receiver must free it.
    borrowed: frozenset[Allocation]  # What else it may point into.


def _outcome(state: Lowering, b: Emitter, terminator: Op, value: Value) -> _Outcome:
    buffer = state.buffer(b, value)
    local = set(filter(state.is_local, buffer.roots))
    if not local:
        return _Outcome(terminator, buffer, False, buffer.roots)
    owner = buffer.owner
    passes_on = local == {owner} and state.can_hand_over(buffer, terminator)
    if passes_on and owner and owner.condition:
        owner.returned_by.add(terminator)
        return _Outcome(terminator, buffer, owner.condition, buffer.roots - local)
    return _Outcome(terminator, state.hand_over(b, buffer, terminator), True, frozenset())


def choice(state: Lowering, b: Emitter, op: Op) -> None:
    """Where only some branches allocate, one more result says whether there is anything to free."""
    outcomes: dict[Value, list[_Outcome]] = {r: [] for r in op.results if is_tensor(r)}
    yielded: dict[Op, list[Value | None]] = {}

    def leave(inner: Emitter, terminator: Op) -> None:
        yielded[terminator] = list(terminator.operands)
        for result, found in outcomes.items():
            found.append(_outcome(state, inner, terminator, terminator.operands[result.index]))

    for region in running_regions(op):
        state.region(region, None, leave)
    needless = []
    for result, found in outcomes.items():
        first = found[0].buffer if found else None
        is_shared = all(o.buffer is first and o.owned is False for o in found)
        if first and is_shared and is_defined_outside(first.value, op):
            state.buffers[result] = first
            needless.append(result)
            for values in yielded.values():
                values[result.index] = None
        else:
            state.buffers[result] = _join(state, result, found, yielded)
    for terminator, values in yielded.items():
        set_last_operands(terminator, [value for value in values if value is not None])
    drop(needless)


def _join(
    state: Lowering, result: Value, found: list[_Outcome], yielded: dict[Op, list[Value | None]]
) -> Buffer:
    type_ = common_type([o.buffer for o in found]) if found else buffer_type(result.type)
    is_mixed = not any(all(o.owned is answer for o in found) for answer in (True, False))
    for terminator, buffer, owned, _ in found:
        b = Emitter.before(terminator, BUFFERIZE)
        yielded[terminator][result.index] = state.cast(b, buffer, type_).value
        if is_mixed:
            flag = owned if isinstance(owned, Value) else b.constant(TRUE if owned else FALSE)
            yielded[terminator].append(flag)
    joined, op = retyped(result, type_), result.op
    assert op is not None
    borrowed = frozenset().union(*(o.borrowed for o in found))
    if is_mixed:
        op.results.append(Value(I1, "%owned", op, None, len(op.results)))
        return state.own(joined, op.results[-1], borrowed)
    if found and found[0].owned is True:
        return state.own(joined)
    sites = {o.buffer.site for o in found}
    return Buffer(joined, sites.pop() if len(sites) == 1 else Site(), borrowed)
