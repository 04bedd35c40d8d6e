"""Dominance. Within structured control flow an answer costs one step for each level of nesting."""

from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.definition import Trait


def ancestor_in(block: Block, op: Op) -> Op | None:
    """The op of this block that is or holds `op`."""
    found: Op | None = op
    while found is not None and found.block is not block:
        found = found.parent
    return found


def _ancestor_in_region(region: Region | None, op: Op) -> Op | None:
    found: Op | None = op
    while found is not None and (found.block is None or found.block.region is not region):
        found = found.parent
    return found


def block_dominates(a: Block, b: Block) -> bool:
    """For two blocks of one region: every path from the entry to `b` passes `a`."""
    assert a.region is not None
    entry = a.region.blocks[0]
    if a is b or a is entry:
        return True
    seen, pending = {a, entry}, [entry]
    while pending:
        block = pending.pop()
        if block is b:
            return False
        for successor in block.last.successors if block.last else ():
            if successor not in seen:
                seen.add(successor)
                pending.append(successor)
    return True


def properly_dominates(a: Op, b: Op) -> bool:
    """`a` has finished whenever `b` starts."""
    block = a.block
    if block is None:
        return False
    if b.block is block:
        return a.order < b.order
    peer = _ancestor_in_region(block.region, b)
    if peer is None or peer.block is None:
        return False
    return a.order < peer.order if peer.block is block else block_dominates(block, peer.block)


def dominates(a: Op, b: Op) -> bool:
    """What is placed just before `a` is available to `b`."""
    return a.contains(b) or properly_dominates(a, b)


def is_available(value: Value, at: Op) -> bool:
    """Whether `at`, or an op placed just before it, may use the value."""
    if value.op is not None:
        return properly_dominates(value.op, at)
    block = value.owner_block
    if block is None:
        return True  # Defined above the fragment.
    peer = _ancestor_in_region(block.region, at)
    return peer is not None and peer.block is not None and block_dominates(block, peer.block)


def is_defined_outside(value: Value, op: Op) -> bool:
    block = value.block
    return block is None or not op.contains(block.parent)


def enclosing_loops(op: Op) -> list[Op]:
    """The ops around it that repeat their regions, innermost first."""
    return [parent for parent in op.ancestors() if parent.has(Trait.REPEATS)]
