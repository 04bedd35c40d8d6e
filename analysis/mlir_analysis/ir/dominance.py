"""Dominance. Within structured control flow an answer costs one step for each level of nesting."""

from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.definition import Trait


def ancestor_in(block: Block, op: Op) -> Op | None:
    """The op of this block that is or holds `op`."""
    found: Op | None = op
    while found is not None and found.block is not block:
        found = found.parent
    return found


def ancestor_in_region(region: Region | None, op: Op) -> Op | None:
    found: Op | None = op
    while found is not None and (found.block is None or found.block.region is not region):
        found = found.parent
    return found


def successors_of(block: Block) -> tuple[Block, ...]:
    return block.last.successors if block.last else ()


def _postorder(entry: Block) -> list[Block]:
    order, seen, stack = [], {entry}, [(entry, iter(successors_of(entry)))]
    while stack:
        block, remaining = stack[-1]
        following = next((each for each in remaining if each not in seen), None)
        if following is None:
            order.append(block)
            stack.pop()
        else:
            seen.add(following)
            stack.append((following, iter(successors_of(following))))
    return order


def _immediate_dominators(blocks: list[Block]) -> list[int]:
    """By Cooper, Harvey and Kennedy's iteration, over blocks in reverse postorder."""
    number = {block: index for index, block in enumerate(blocks)}
    predecessors: list[list[int]] = [[] for _ in blocks]
    for index, block in enumerate(blocks):
        for successor in successors_of(block):
            predecessors[number[successor]].append(index)
    parents, changed = [0] + [-1] * (len(blocks) - 1), True
    while changed:
        changed = False
        for index in range(1, len(blocks)):
            common, *others = (p for p in reversed(predecessors[index]) if parents[p] >= 0)
            for other in others:
                while common != other:
                    common, other = min(common, other), parents[max(common, other)]
            changed |= parents[index] != common
            parents[index] = common
    return parents


class DominatorTree:
    """Which blocks of a region dominate which, answered in constant time."""

    def __init__(self, region: Region) -> None:
        self.shape = _shape(region)
        # The blocks that can run, each after those that dominate it.
        self.reachable = blocks = _postorder(region.blocks[0])[::-1]
        parents = _immediate_dominators(blocks)
        sizes = [1] * len(blocks)
        for index in range(len(blocks) - 1, 0, -1):
            sizes[parents[index]] += sizes[index]
        # Each subtree gets a range of numbers, inside its parent's.
        starts, used = [0] * len(blocks), [1] * len(blocks)
        for index in range(1, len(blocks)):
            parent = parents[index]
            starts[index] = starts[parent] + used[parent]
            used[parent] += sizes[index]
        self._ranges = {b: range(starts[i], starts[i] + sizes[i]) for i, b in enumerate(blocks)}

    def is_reachable(self, block: Block) -> bool:
        return block in self._ranges

    def dominates(self, a: Block, b: Block) -> bool:
        """Every block dominates one that nothing reaches."""
        return b not in self._ranges or self._ranges[b].start in self._ranges.get(a, ())


def _shape(region: Region) -> list[tuple[Block, tuple[Block, ...]]]:
    return [(block, successors_of(block)) for block in region.blocks]


def dominator_tree(region: Region) -> DominatorTree:
    """The region's tree, which is built again only if its branches have changed."""
    tree = region.dominators
    if not isinstance(tree, DominatorTree) or tree.shape != _shape(region):
        tree = region.dominators = DominatorTree(region)
    return tree


def block_dominates(a: Block, b: Block) -> bool:
    """For two blocks of one region: every path from the entry to `b` passes `a`."""
    assert a.region is not None
    return a is b or a is a.region.blocks[0] or dominator_tree(a.region).dominates(a, b)


def properly_dominates(a: Op, b: Op) -> bool:
    """`a` has finished whenever `b` starts."""
    block = a.block
    if block is None:
        return False
    if b.block is block:
        return a.order < b.order
    peer = ancestor_in_region(block.region, b)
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
    peer = ancestor_in_region(block.region, at)
    return peer is not None and peer.block is not None and block_dominates(block, peer.block)


def is_defined_outside(value: Value, op: Op) -> bool:
    block = value.block
    return block is None or not op.contains(block.parent)


def enclosing_loops(op: Op) -> list[Op]:
    """The ops around it that repeat their regions, innermost first."""
    return [parent for parent in op.ancestors() if parent.has(Trait.REPEATS)]
