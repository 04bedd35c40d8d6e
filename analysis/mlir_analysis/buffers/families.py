"""Splits a function's buffers into families: no value may name buffers of two of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mlir_analysis.bounds.control_flow import ControlFlow
from mlir_analysis.buffers.aliases import Aliases, Use, is_allocation, is_buffer, origins
from mlir_analysis.ir.control import is_call
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import ancestor_in_region, successors_of


@dataclass(eq=False)
class Family:
    births: list[Value] = field(default_factory=list)  # The first name of each buffer.
    # For each value that may name one, the value that it is a view of in the end.
    roots: dict[Value, Value] = field(default_factory=dict)
    uses: dict[Op, list[tuple[int, Use]]] = field(default_factory=dict)

    def frees(self) -> list[Op]:
        return [op for op, uses in self.uses.items() if any(use.frees for _, use in uses)]

    @property
    def is_passed_on(self) -> bool:
        return any(use.flows for uses in self.uses.values() for _, use in uses)

    def plain_life(self, flow: ControlFlow) -> list[tuple[Op, Op]] | None:
        """The first and last op of each stretch of its one buffer's life, if every path from the
        allocation passes all its uses before it ends at the one free."""
        frees, maker = self.frees(), self.births[0].op
        if len(self.births) > 1 or len(frees) != 1 or self.is_passed_on or maker is None:
            return None
        free, home = frees[0], maker.block
        is_plain = free.definition.frees and not free.definition.frees_if
        if home is None or free.block is None or free.block.region is not home.region:
            return None
        between = _blocks_between(home, free.block, flow) if is_plain else None
        if between is None:
            return None
        for user in self.uses:
            peer = ancestor_in_region(home.region, user)
            is_last = peer is not None and peer.block is free.block and peer.order <= free.order
            if not (is_last or (peer is not None and peer.block in between)):
                return None
        if not between:
            return [(maker, free)]
        stretches = [(maker if b is home else b.ops[0], b.terminator) for b in between]
        return [*stretches, (free.block.ops[0], free)]


def _blocks_between(first: Block, last: Block, flow: ControlFlow) -> dict[Block, None] | None:
    """Those from `first` to just before `last`, if control can enter and leave by no other way."""
    found: dict[Block, None] = {} if first is last else {first: None}
    pending = list(found)
    for block in pending:
        successors = successors_of(block)
        if not successors or first in successors:
            return None
        pending += (
            each for each in dict.fromkeys(successors) if each not in found and each is not last
        )
        found.update(dict.fromkeys(each for each in successors if each is not last))
    entered = [*pending[1:], last] if found else []
    is_closed = all(
        branch.block in found for block in entered for branch, _ in flow.branches_to(block)
    )
    return found if is_closed else None


def births_in(ops: Sequence[Op], aliases: Aliases) -> list[Value]:
    """What the ops allocate, get from calls, or free."""
    found: dict[Value, None] = {}
    for op in ops:
        if op.definition.traits & Trait.ALLOCATES and is_allocation(op):
            found[op.result] = None
        if op.definition.frees or is_call(op):
            for index, operand in enumerate(op.operands):
                if is_buffer(operand) and aliases.use(op, index).frees:
                    found.update(dict.fromkeys(origins(operand)))
            found.update(dict.fromkeys(filter(is_buffer, op.results)))
    return list(found)


def families(births: Iterable[Value], aliases: Aliases) -> list[Family]:
    family_of: dict[Value, Family] = {}
    for birth in births:
        family = family_of.get(birth) or Family()
        family.births.append(birth)
        pending = [] if birth in family_of else [(birth, birth)]
        while pending:
            value, root = pending.pop()
            other = family_of.get(value)
            if other is None:
                family_of[value], family.roots[value] = family, root
                for user, index in value.uses():
                    use = aliases.use(user, index)
                    family.uses.setdefault(user, []).append((index, use))
                    pending += [(view, root) for view in use.views]
                    pending += [(receiver, receiver) for receiver in use.flows]
            elif other is not family:
                small, family = sorted((family, other), key=lambda each: len(each.roots))
                family_of.update(dict.fromkeys(small.roots, family))
                _absorb(family, small)
    return list(dict.fromkeys(family_of.values()))


def joined(parts: Iterable[Family]) -> Family:
    whole = Family()
    for part in parts:
        _absorb(whole, part)
    return whole


def _absorb(family: Family, other: Family) -> None:
    family.births += other.births
    family.roots.update(other.roots)
    for op, uses in other.uses.items():
        family.uses.setdefault(op, []).extend(uses)
