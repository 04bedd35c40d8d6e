"""Which blocks of a region dominate which, answered in constant time however many there are."""

from mlir_analysis.ir.core import Block, Region


def _successors(block: Block) -> tuple[Block, ...]:
    return block.last.successors if block.last else ()


def _postorder(entry: Block) -> list[Block]:
    order, seen, stack = [], {entry}, [(entry, iter(_successors(entry)))]
    while stack:
        block, remaining = stack[-1]
        following = next((each for each in remaining if each not in seen), None)
        if following is None:
            order.append(block)
            stack.pop()
        else:
            seen.add(following)
            stack.append((following, iter(_successors(following))))
    return order


def _immediate_dominators(blocks: list[Block]) -> list[int]:
    """By Cooper, Harvey and Kennedy's iteration, over blocks in reverse postorder."""
    number = {block: index for index, block in enumerate(blocks)}
    predecessors: list[list[int]] = [[] for _ in blocks]
    for index, block in enumerate(blocks):
        for successor in _successors(block):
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
    def __init__(self, region: Region) -> None:
        blocks = _postorder(region.blocks[0])[::-1]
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
