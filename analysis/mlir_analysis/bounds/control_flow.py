"""Where branches come from, and the values that they hand on."""

from __future__ import annotations

from mlir_analysis.ir.control import edges
from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.views import Edge, Test


class ControlFlow:
    def __init__(self) -> None:
        self._branches: dict[Region, dict[Block, list[tuple[Op, int]]]] = {}

    def branches_to(self, block: Block) -> list[tuple[Op, int]]:
        """Each terminator that leads here, with which of its successors this is."""
        region = block.region
        if region is None or block is region.blocks[0]:
            return []
        if region not in self._branches:
            table = self._branches[region] = {}
            for last in filter(None, (source.last for source in region.blocks)):
                for position, successor in enumerate(last.successors):
                    table.setdefault(successor, []).append((last, position))
        return self._branches[region].get(block, [])

    def arrivals(self, value: Value) -> list[tuple[Value, Test | None]]:
        """Each value that it may be given, and what then holds. Empty if we don't know them all."""
        owner, block = value.owner, value.owner_block
        found: list[Edge] = []
        if owner is not None and owner.definition.region_edges:
            if block is owner.body:
                return []  # What comes round again depends on the value itself.
            found = [edge for edge in edges(owner) or () if edge.target is block]
        for branch, position in self.branches_to(block) if block else ():
            known = edges(branch) or []
            if position >= len(known):
                return []
            found.append(known[position])
        if any(value.index >= len(edge.operands) for edge in found):
            return []
        return [(edge.op.operands[edge.operands[value.index]], edge.test) for edge in found]
