"""Explores the paths of one function's buffers, with a summary of each function that it calls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mlir_analysis.bounds.evaluation import is_flag
from mlir_analysis.buffers.aliases import MAX_CALL_DEPTH, is_buffer, origins
from mlir_analysis.buffers.exploration import Exploration, Outcome
from mlir_analysis.buffers.families import Family, families, joined
from mlir_analysis.buffers.function import FunctionBuffers
from mlir_analysis.buffers.skeleton import Skeleton
from mlir_analysis.ir.control import is_call
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import constant_int, symbol_name
from mlir_analysis.ir.terms import operand_term, value_of
from mlir_analysis.ir.views import DimOf, Term

FEW_TRIPS = 3
# Counted in states, so that a function always gets the same answer.
_WORK_FOR_FUNCTION = 20_000
_WORK_FOR_OP = 20
_WORK_FOR_QUESTION = 6_000
_NEVER_RETURN = frozenset({"abort", "exit", "_exit", "_Exit", "quick_exit", "__assert_fail"})


class Paths:
    def __init__(self, function: FunctionBuffers) -> None:
        self.function = function
        self.aliases = function.aliases
        self.formulas = function.formulas
        self._stops: list[Op] | None = None
        self._left = _WORK_FOR_FUNCTION + _WORK_FOR_OP * len(function.ops)
        self._floor = 0  # The present question may use the work down to here.
        self._skeletons: dict[Op, Skeleton | None] = {}
        self._summaries: dict[tuple[Op, tuple[int | None, ...]], list[Outcome] | None] = {}
        self._crowded: set[Skeleton] = set()
        self._depth = 0

    @property
    def is_exhausted(self) -> bool:
        return self._left <= 0

    def spend(self, work: int) -> bool:
        self._left -= work
        return self._left > self._floor

    def stops(self) -> list[Op]:
        """The ops at which the function may end the program."""
        if self._stops is None:
            self._stops = [op for op in self.function.ops if self._may_stop(op)]
        return self._stops

    def skeleton(
        self,
        family: Family,
        watched: Mapping[Op, Sequence[Term]] | None = None,
        stops: Sequence[Op] = (),
        kept: Sequence[Value] = (),
    ) -> Skeleton:
        made = Skeleton(
            family, self.aliases, self.formulas, self._inputs, watched or {}, stops, kept
        )
        self._left -= len(made.steps)
        return made

    def explore(
        self,
        skeleton: Skeleton,
        trips: int = FEW_TRIPS,
        given: Mapping[Value | DimOf, int] | None = None,
        counts_memory: bool = False,
    ) -> Exploration:
        """If the combinations of unknown flags are too many, it tries again without those."""
        for remembers in skeleton not in self._crowded, False:
            allowed = _WORK_FOR_QUESTION + _WORK_FOR_OP * len(skeleton.steps) // 2
            self._floor = max(self._left - allowed, self._left // 2 if remembers else 0)
            run = Exploration(skeleton, self, trips, given, False, counts_memory, remembers)
            if not (run.unfinished and remembers and trips == FEW_TRIPS):
                break
            self._crowded.add(skeleton)
        return run

    # Calls

    def is_reader(self, call: Op) -> bool:
        """Whether it calls an external function that is known to read its buffers."""
        callee = self.aliases.callee(call)
        return callee is not None and not callee.regions[0].blocks

    def outcomes(self, call: Op, inputs: Sequence[int | None]) -> Sequence[Outcome] | None:
        skeleton = self._callee_skeleton(call)
        if skeleton is None or skeleton.top.op is None or self._depth >= MAX_CALL_DEPTH:
            return None
        key = skeleton.top.op, tuple(inputs)
        if key not in self._summaries:
            self._summaries[key] = None  # All that a recursive call gets.
            pairs = zip(skeleton.inputs, inputs, strict=False)
            given = {variable: number for variable, number in pairs if number is not None}
            self._depth += 1
            run = Exploration(skeleton, self, FEW_TRIPS, given, summarises=True)
            self._depth -= 1
            self._summaries[key] = None if run.unfinished or run.may_vanish else list(run.outcomes)
        return self._summaries[key]

    def _inputs(self, call: Op) -> Sequence[Term]:
        """In the caller's terms, what decides the callee's paths."""
        skeleton, term = self._callee_skeleton(call), self.formulas.definitions.term
        found = []
        for variable in skeleton.inputs if skeleton else ():
            operand = call.operands[value_of(variable).index]
            found.append(
                term(DimOf(operand, variable.dim) if isinstance(variable, DimOf) else operand)
            )
        return found

    def _callee_skeleton(self, call: Op) -> Skeleton | None:
        callee = self.aliases.callee(call)
        if callee is None or not callee.regions[0].blocks:
            return None
        if [arg.type for arg in callee.body.args] != [value.type for value in call.operands]:
            return None
        if callee not in self._skeletons and self._depth < MAX_CALL_DEPTH:
            self._skeletons[callee] = None  # All that a recursive call gets.
            self._depth += 1
            self._skeletons[callee] = self._boundary_skeleton(callee)
            self._depth -= 1
        return self._skeletons.get(callee)

    def _boundary_skeleton(self, function: Op) -> Skeleton | None:
        """For the buffers that the function is given or returns."""
        ops = self.function.inside(function)
        returns = [op for op in ops if op.has(Trait.RETURN) and op.parent is function]
        parameters = list(filter(is_buffer, function.body.args))
        returned = [value for op in returns for value in op.operands if is_buffer(value)]
        births = dict.fromkeys([*parameters, *(o for value in returned for o in origins(value))])
        flags = {op: [operand_term(v) for v in op.operands if is_flag(v)] for op in returns}
        stops = [op for op in ops if self._may_stop(op)]
        if not returns:
            return None
        return self.skeleton(joined(families(births, self.aliases)), flags, stops, parameters)

    def _may_stop(self, op: Op) -> bool:
        return op.has(Trait.ASSERT) or self._never_returns(op, depth=0)

    def _never_returns(self, op: Op, depth: int) -> bool:
        if op.has(Trait.ASSERT):
            return constant_int(op.operands[0]) == 0
        callee = self.aliases.callee(op) if is_call(op) and not op.results else None
        if callee is None or not callee.regions[0].blocks:
            return callee is not None and symbol_name(callee) in _NEVER_RETURN
        return depth < 2 and any(self._never_returns(each, depth + 1) for each in callee.body.ops)
