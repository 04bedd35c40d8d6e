"""How long a new buffer is in use, for moving it to other storage."""

from __future__ import annotations

from typing import NamedTuple

from mlir_analysis.buffers.aliases import Aliases, known_edges
from mlir_analysis.ir.core import Block, Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import ancestor_in


class Lifetime(NamedTuple):
    allocation: Op
    # In the allocation's block: its last user, or the op that holds that. None if other blocks
    # of the region use it too.
    last: Op | None
    frees: list[Op]  # Each frees this buffer and does nothing else.

    def covers(self, op: Op) -> bool:
        home = self.allocation.block
        assert home is not None and home.region is not None
        if self.last is None:
            return any(ancestor_in(block, op) for block in home.region.blocks)
        peer = ancestor_in(home, op)
        return peer is not None and self.allocation.order <= peer.order <= self.last.order

    def overlaps(self, other: Lifetime) -> bool:
        return self.covers(other.allocation) or other.covers(self.allocation)


def lifetime(allocation: Op, aliases: Aliases | None = None) -> Lifetime | None:
    """None if the buffer may outlive its region or meet the one of the op's next run, if it may
    reach code that we can't follow, or if what frees it may free another."""
    home = allocation.block
    assert home is not None and home.region is not None
    reach = (aliases or Aliases()).reach(allocation.result)
    if reach.escapes:
        return None
    last: Op | None = allocation
    frees = []
    for user, index, use in reach.uses:
        if user.has(Trait.TERMINATOR) and user.block and user.block.region is home.region:
            # An entry block runs once, so only its buffers can safely be handed to other blocks.
            if not user.successors or home is not home.region.blocks[0]:
                return None
            last = None
        peer = ancestor_in(home, user)
        last = None if last is None or peer is None else max(last, peer, key=lambda op: op.order)
        if use.frees:
            is_plain = user.definition.frees and len(user.operands) == 1 and not user.results
            if not (is_plain and reach.values[user.operands[index]]):
                return None
            frees.append(user)
    return Lifetime(allocation, last, frees)


def entry_block(op: Op) -> Block | None:
    """The entry of its function, if only one instance of the op can be running at a time."""
    for parent in op.ancestors():
        if parent.has(Trait.FUNCTION):
            return parent.body
        if parent.has(Trait.PARALLEL | Trait.WRAPS | Trait.HOST) or known_edges(parent) is None:
            break
    return None
