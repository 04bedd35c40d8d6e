"""The conditions that hold whenever an op runs."""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

from mlir_analysis.bounds.definitions import Definitions
from mlir_analysis.ir.control import entered_if
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.terms import add, operand_term
from mlir_analysis.ir.views import Apply, Term

_MAX_GUARDS = 24


class Guard(NamedTuple):
    condition: Term
    truth: bool
    op: Op
    variable: Value | None = None  # For "this loop runs": the variable that implies as much.


class Guards:
    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._entering: dict[Block, list[Guard]] = {}
        self._asserts: dict[Block, list[Op]] = {}

    def at(self, op: Op | None) -> list[Guard]:
        """The nearest ones, innermost first."""
        found: list[Guard] = []
        while op is not None and op.block is not None and len(found) < _MAX_GUARDS:
            if op.has(Trait.ISOLATED):
                break
            block = op.block
            if block not in self._entering:
                self._entering[block] = self._of_parent(block) + self._of_branches(block)
                self._asserts[block] = [o for o in block.ops if o.has(Trait.ASSERT)]
            if asserts := self._asserts[block]:
                end = bisect_left(asserts, op.order, key=lambda o: o.order)
                passed = asserts[max(end - _MAX_GUARDS // 2, 0) : end]
                found += (Guard(operand_term(o.operands[0]), True, o) for o in reversed(passed))
            found += self._entering[block]
            op = block.parent
        return found

    def _of_parent(self, block: Block) -> list[Guard]:
        parent = block.parent
        if parent is None:
            return []
        position = next(i for i, region in enumerate(parent.regions) if region is block.region)
        if test := entered_if(parent, position):
            return [Guard(*test, parent)]
        loop = self._definitions.dimensions.loop(parent)
        return [
            Guard(Apply("le", (add(bounds[0], 1), bounds[1])), True, parent, variable)
            for i, variable in enumerate(loop.variables if loop else ())
            if loop and (bounds := self._definitions.loop_bounds(loop, i))
        ]

    def _of_branches(self, block: Block) -> list[Guard]:
        """The tests on the only path into a block."""
        found = []
        for _ in range(_MAX_GUARDS):
            branches = self._definitions.control_flow.branches_to(block)
            if len(branches) != 1:
                break
            branch, position = branches[0]
            if test := entered_if(branch, position):
                found.append(Guard(*test, branch))
            assert branch.block is not None
            block = branch.block
        return found
