"""Where ops stand in relation to each other: order, branches, loops and cycles of blocks."""

from __future__ import annotations

from collections.abc import Iterable

from mlir_analysis.ir.core import Block, Op, Region
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import dominator_tree, successors_of


class Scope:
    """A block. Positions count the function's ops in text order."""

    __slots__ = ("block", "depth", "end", "flow", "holder", "loop", "parallel", "region", "start",
                 "unordered")  # fmt: skip

    def __init__(self, block: Block, holder: Place | None, start: int) -> None:
        outer = holder.scope if holder else None
        self.block = block
        self.region = block.region
        self.holder = holder  # None at the top of the function.
        self.start = self.end = start
        self.depth: int = outer.depth + 1 if outer else 0
        # The entry blocks of the nearest regions around it that repeat, and that run in parallel.
        self.loop: Scope | None = outer.loop if outer else None
        self.parallel: Scope | None = outer.parallel if outer else None
        # The outermost op within which text order says nothing about when this block runs.
        self.unordered: Place | None = outer.unordered if outer else None
        self.flow: BlockFlow | None = None  # For a region of several blocks.


class Place:
    """An op, and the positions that it and its regions take up."""

    __slots__ = ("end", "op", "scope", "start")

    def __init__(self, op: Op, scope: Scope, position: int) -> None:
        self.op = op
        self.scope = scope
        self.start = self.end = position

    def holds(self, other: Place) -> bool:
        """Whether `other` is this op or lies inside it."""
        return self.start <= other.start <= self.end


def peers(a: Place, b: Place) -> tuple[Place, Place]:
    """The ops that are or hold these two in the innermost region that has both."""
    while a.scope.region is not b.scope.region:
        if a.scope.depth >= b.scope.depth:
            a = a.scope.holder or a
        else:
            b = b.scope.holder or b
    return a, b


def happens_before(a: Place, b: Place) -> bool:
    a, b = peers(a, b)
    if a.scope is b.scope:
        return a.start < b.start
    assert a.scope.flow is not None
    return a.scope.flow.tree.dominates(a.scope.block, b.scope.block)


def are_exclusive(a: Place, b: Place) -> bool:
    """Whether they lie in different branches of one op."""
    left, right = peers(a, b)
    return left is right and left is not a and left is not b and left.op.has(Trait.CHOICE)


def outermost_loop(inner: Scope, outer: Scope) -> Place | None:
    """The outermost loop that repeats `inner` but not `outer`."""
    found, loop = None, inner.loop
    while loop is not None and loop is not outer.loop and loop.holder is not None:
        found = loop.holder
        loop = found.scope.loop
    return found


class BlockFlow:
    """The branches between the blocks of one region."""

    def __init__(self, region: Region) -> None:
        self._blocks = region.blocks
        self._reached: dict[tuple[Block, Block | None], set[Block]] = {}
        self.tree = dominator_tree(region)
        self._predecessors: dict[Block, list[Block]] = {block: [] for block in self.tree.reachable}
        for block in self.tree.reachable:
            for successor in successors_of(block):
                self._predecessors[successor].append(block)
        number = {block: i for i, block in enumerate(self.tree.reachable)}
        self.has_cycle = any(number[s] <= i for b, i in number.items() for s in successors_of(b))

    def live_in(self, definition: Block, uses: Iterable[Block]) -> set[Block]:
        """The blocks at whose start a value is still needed."""
        pending = [block for block in uses if self.tree.is_reachable(block)]
        found: set[Block] = set()
        while pending:
            block = pending.pop()
            if block is not definition and block not in found:
                found.add(block)
                pending += self._predecessors[block]
        return found

    def reaches(self, a: Block, b: Block, avoiding: Block | None = None) -> bool:
        """Whether one or more branches lead from `a` to `b`."""
        if (a, avoiding) not in self._reached:
            seen = self._reached[a, avoiding] = set()
            pending = [a]
            while pending:
                for block in successors_of(pending.pop()):
                    if block is not avoiding and block not in seen:
                        seen.add(block)
                        pending.append(block)
        return b in self._reached[a, avoiding]

    def straight_blocks(self) -> set[Block]:
        """Those that run once, after all blocks above them and before all below."""
        number = {block: i for i, block in enumerate(self._blocks)}
        bypasses = [0] * (len(number) + 1)
        for block, i in number.items():
            targets = [number[s] for s in successors_of(block) if s in number]
            for j in targets or [len(number)]:
                first, stop = (i + 1, j) if j > i else (j, i + 1)
                bypasses[first] += 1
                bypasses[stop] -= 1
        found, open_edges = set(), 0
        for block, i in number.items():
            open_edges += bypasses[i]
            if not open_edges:
                found.add(block)
        return found

    def in_dominance_order(self) -> list[Block]:
        """Each block after those that dominate it; those that never run come last."""
        return [*self.tree.reachable, *(b for b in self._blocks if not self.tree.is_reachable(b))]
