"""Where branches come from, and the values that they hand on."""

from __future__ import annotations

from typing import NamedTuple

from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.terms import owner_of


class Edge(NamedTuple):
    value: Value
    condition: Value | None  # It is taken only when this has the given truth.
    truth: bool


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

    def edges_to(self, value: Value) -> list[Edge]:
        """Every way in which it gets its value, or none if we don't know them all."""
        owner, block = owner_of(value), value.owner_block
        if owner is not None and owner.kind == "scf.while":
            test = owner.body.last
            if block is owner.body or test is None or test.kind != "scf.condition":
                return []
            handed_on = test.operands[1:][value.index :][:1]
            return [Edge(given, test.operands[0], block is not None) for given in handed_on]
        edges = []
        for branch, position in self.branches_to(block) if block else ():
            given, condition = branch.operands if branch.kind == "cf.br" else [], None
            if branch.kind == "cf.cond_br":
                given = branch.group("falseDestOperands" if position else "trueDestOperands")
                condition = branch.operands[0]
            if value.index >= len(given):
                return []
            edges.append(Edge(given[value.index], condition, position == 0))
        return edges
