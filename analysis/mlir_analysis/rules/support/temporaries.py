"""Finds the tensors that are computed in a buffer of their own, but could be computed in place."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from mlir_analysis.ir.bufferization import bufferization_of, is_tensor
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import is_available
from mlir_analysis.ir.interfaces import as_loop, has_no_effects, tied_destination
from mlir_analysis.ir.spaces import stated_space
from mlir_analysis.passes.eliminate_empty_tensors.routes import buffer_successor
from mlir_analysis.passes.eliminate_empty_tensors.search import statement_of
from mlir_analysis.passes.hoisting import ops_between
from mlir_analysis.passes.one_shot.facts import Facts
from mlir_analysis.passes.one_shot.model import Model, has_undefined_contents
from mlir_analysis.passes.one_shot.subsets import is_inserted_part

# These keep the rule linear in a function's size.
_MAX_WRITERS = 32
_MAX_DISTANCE = 400
_OURS = Model(upstream=False)


class Chain(NamedTuple):
    """Ops of one block, each of which updates the result of the one before, its only user."""

    writers: list[Op]
    operand: int  # The first writer's destination.

    @property
    def first(self) -> Op:
        return self.writers[0]

    @property
    def start(self) -> Value:
        return self.first.operands[self.operand]

    @property
    def needs_contents(self) -> bool:
        """Whether the result depends on what the first destination holds."""
        if is_blank(self.start):
            return False
        return self.first.has(Trait.CARRIES) or _OURS.role(self.first, self.operand).reads

    def in_source(self) -> Chain:
        return Chain([op.source for op in self.writers], self.operand)


def is_blank(tensor: Value) -> bool:
    return tensor.op is not None and has_undefined_contents(tensor.op)


def content_users(value: Value) -> set[Op]:
    return {user for user in value.users if not user.has(Trait.SHAPE_ONLY)}


def chain_before(value: Value, user: Op, statement: Op) -> Chain | None:
    """The writers that compute a tensor for this user alone, in the block of its statement."""
    writers, operand = list[Op](), 0
    while len(writers) < _MAX_WRITERS and content_users(value) == {user}:
        op, index = value.op, _updated_operand(value)
        if op is None or index is None or op.block is not statement.block or op.made_by:
            break
        writers.append(op)
        value, user, operand = op.operands[index], op, index
    # A buffer that the text places or fills on purpose is no accident.
    is_meant = value.op is not None and (value.op.has(Trait.PINNED) or stated_space(value.op))
    return Chain(writers[::-1], operand) if writers and not is_meant else None


def _updated_operand(result: Value) -> int | None:
    op = result.op
    if op is None or op.has(Trait.UNMODELLED | Trait.PINNED):
        return None
    index = tied_destination(result)
    if index is None and op.has(Trait.CARRIES) and as_loop(op):
        index = len(op.operands) - len(op.results) + result.index
    if index is None or op.operands[index].type is not result.type:
        return None
    successor = buffer_successor(op, index)
    return index if successor is not None and successor.value is result else None


def is_in_destination(facts: Facts, insert: Op) -> bool:
    """Whether what is inserted is already in its place, so that the insert copies nothing."""
    source, dest = insert.operands[:2]
    if facts.are_equivalent(source, dest):
        return True
    first = facts.first_value(source)
    if first.op is not None and bufferization_of(first.op).external:
        return dest in first.op.operands[:1]
    return (
        is_inserted_part(insert, first) and first.op is not None and facts.is_in_place(first.op, 0)
    )


def has_own_buffer(facts: Facts, op: Op, operand: int) -> bool:
    """Whether a buffer is allocated for this destination alone, with nothing copied to it."""
    if (copy := facts.copy_at(op, operand)) is not None:
        return not copy.copies
    value = op.operands[operand]
    return is_blank(value) and content_users(value) == {op} and op.operands.count(value) == 1


class Move(Enum):
    """What it takes for a chain to write its user's destination."""

    NONE = auto()
    SINK = auto()  # The chain moves down to its user.
    HOIST = auto()  # What the destination needs moves up to the chain.


def plan_move(
    facts: Facts, chain: Chain, user: Op, operand: int, needed: list[Value]
) -> Move | None:
    """None if something would still look at the destination's old contents. `needed` are the
    values of the source text without which the new destination can't be named."""
    statement, dest = statement_of(user), user.operands[operand]
    between = (op for each in ops_between(chain.first, statement) for op in each.walk())
    window = list(islice(between, _MAX_DISTANCE))
    if len(window) == _MAX_DISTANCE:
        return None

    def is_undisturbed(ops: Iterable[Op]) -> bool:
        if not is_tensor(dest):
            return len(dest.users) == 1
        return not any(
            facts.may_alias(value, dest) and _touches(facts, op, index)
            for op in (*ops, *statement.walk())
            for index, value in enumerate(op.operands)
            if is_tensor(value)
            and not (op is chain.first and index == chain.operand)
            and not (op is user and index == operand)
        )

    is_ready = all(is_available(value, chain.first.source) for value in needed)
    is_clear = is_undisturbed(window)
    if is_ready and is_clear:
        return Move.NONE
    own = [op for writer in chain.writers for op in writer.walk()]
    if _can_sink(facts, chain, statement, own, window) and is_undisturbed(own):
        return Move.SINK
    return Move.HOIST if is_clear else None


def _touches(facts: Facts, op: Op, operand: int) -> bool:
    is_view = op.definition.extracts_from is not None and facts.is_in_place(op, operand)
    return not (is_view or op.has(Trait.SHAPE_ONLY))


def can_move_down(ops: list[Op], user: Op) -> bool:
    """Whether these ops of one block may stand just before their only user, there or further in."""
    inside = [inner for op in ops for inner in op.walk()]
    members = {*inside, *user.walk()}
    is_private = all(members.issuperset(result.users) for op in ops for result in op.results)
    if not is_private or not all(map(has_no_effects, ops)):
        return False
    # A name from their regions must not be one that is visible in the new place.
    blocks = [block for op in inside for region in op.regions for block in region.blocks]
    inner = [v for b in blocks for v in (*b.args, *(r for op in b.ops for r in op.results))]
    names = {value.name.partition("#")[0] for value in inner} - {""}
    regions = (op.block.region for op in (user, *user.ancestors()) if op.block)
    return not any(names & region.names.keys() for region in regions if region and region.names)


def _can_sink(facts: Facts, chain: Chain, statement: Op, own: list[Op], window: list[Op]) -> bool:
    """Whether nothing on the way needs its results, or overwrites what it reads."""
    if not can_move_down([op.source for op in chain.writers], statement.source):
        return False
    members = {*own, *statement.walk()}
    inputs = {v for op in own for v in op.operands if is_tensor(v) and v.owner not in members}
    if not chain.needs_contents and chain.first.operands.count(chain.start) == 1:
        inputs.discard(chain.start)
    return not any(
        facts.may_alias(value, read)
        for op in window
        if op not in members
        for index, value in enumerate(op.operands)
        if is_tensor(value) and facts.model.role(op, index).writes and facts.is_in_place(op, index)
        for read in inputs
    )
