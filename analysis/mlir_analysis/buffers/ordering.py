"""Whether one op may run before another first does."""

from __future__ import annotations

from mlir_analysis.buffers.aliases import Aliases
from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import is_defined_outside, properly_dominates, successors_of
from mlir_analysis.ir.interfaces import as_loop


class Ordering:
    def __init__(self, aliases: Aliases) -> None:
        self._aliases = aliases
        self._reached: dict[Block, set[Block]] = {}

    def leads_to(self, a: Block, b: Block) -> bool:
        """Whether one or more branches lead from `a` to `b`."""
        if a not in self._reached:
            seen = self._reached[a] = set()
            pending = [a]
            while pending:
                fresh = set(successors_of(pending.pop())) - seen
                seen |= fresh
                pending += fresh
        return b in self._reached[a]

    def repeats(self, op: Op) -> bool:
        """Whether it is in a loop of any kind."""
        for each in (op, *op.ancestors()):
            if each.has(Trait.FUNCTION):
                break
            if (each is not op and each.has(Trait.REPEATS)) or self._is_in_cycle(each):
                return True
        return False

    def _is_in_cycle(self, op: Op) -> bool:
        return op.block is not None and self.leads_to(op.block, op.block)

    def may_precede(self, write: Op, read: Op, root: Value) -> bool:
        """Whether `write` may come between the definition of `root` and the first `read`."""
        if properly_dominates(write, read) or write.contains(read) or read.contains(write):
            return True
        home = root.block.region if root.block else None
        chain = _up_to(read, home)
        if not all(self._is_in_order(holder) for holder in chain[1:]):
            return True
        if properly_dominates(read, write):
            return False
        theirs = {op.block.region: op for op in _up_to(write, home) if op.block}
        ours = next((op for op in chain if op.block and op.block.region in theirs), None)
        if ours is None or ours.block is None:
            return True
        peer = theirs[ours.block.region]
        if peer is ours and not ours.has(Trait.CHOICE):
            return True
        if peer.block is ours.block and peer.order < ours.order:
            return True
        around = chain[chain.index(ours) :]
        if peer.block and self.leads_to(peer.block, ours.block):
            return True
        if any(map(self._is_in_cycle, around[1:])):
            return True
        # The write comes later in the text, so it can only precede the read in a later iteration.
        loops = [op for op in around[1:] if op.has(Trait.REPEATS)]
        return bool(loops) and not runs_in_every_trip(read, loops[-1])

    def _is_in_order(self, holder: Op) -> bool:
        return bool(holder.definition.structured) or self._aliases.edges(holder) is not None


def _up_to(op: Op, region: Region | None) -> list[Op]:
    """The op and those around it, as far as the one in the region."""
    found = [op]
    while op.block is not None and op.block.region is not region and op.parent is not None:
        op = op.parent
        found.append(op)
    return found


def runs_in_every_trip(op: Op, loop: Op) -> bool:
    """Whether the op runs in all iterations of a loop around it, if in any."""
    inner = op
    for holder in op.ancestors():
        if not any(region.blocks[:1] == [inner.block] for region in holder.regions):
            return False
        if holder is loop:
            return inner.block is loop.body
        counted = as_loop(holder)
        deciders = [v for v in holder.operands if not counted or v not in counted.inits]
        if holder.definition.structured:
            deciders = []
        elif not counted and not holder.has(Trait.CHOICE):
            return False
        if not all(_is_invariant(value, loop) for value in deciders):
            return False
        inner = holder
    return False


def _is_invariant(value: Value, loop: Op) -> bool:
    return is_defined_outside(value, loop) or value.made_with(Trait.CONSTANT) is not None
