"""What the analyses of one function's memory share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.bounds.estimates import Estimates
from mlir_analysis.bounds.evaluation import Formulas
from mlir_analysis.bounds.guards import Guards
from mlir_analysis.buffers.aliases import Aliases, FindSymbol
from mlir_analysis.buffers.families import Family, births_in, families
from mlir_analysis.ir.control import is_call, surely_runs
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import INDEX, ShapedType
from mlir_analysis.ir.views import DimOf, Term, Variable

if TYPE_CHECKING:
    from mlir_analysis.bounds.executions import Question

_MAX_QUESTIONS = 200
_MAX_CALLEE_TEXT = 20_000  # Characters. Each caller reads its callees again.


class Call(NamedTuple):
    op: Op
    callee: Op
    given: Mapping[Variable, Term]  # The caller's term for each parameter, and for its sizes.


class FunctionBuffers:
    def __init__(self, function: Op, find_symbol: FindSymbol) -> None:
        self.function = function
        self.ops = function.walk(skip=Trait.FUNCTION)
        self.aliases = Aliases(find_symbol)
        self._questions = 0
        self._insides: dict[Op, list[Op]] = {}

    @cached_property
    def bounds(self) -> Bounds:
        return Bounds(wraps=False)

    @cached_property
    def formulas(self) -> Formulas:
        return Formulas(self.bounds.intervals)

    @cached_property
    def estimates(self) -> Estimates:
        return Estimates(self.formulas)

    @cached_property
    def guards(self) -> Guards:
        return Guards(self.formulas.definitions)

    @cached_property
    def families(self) -> list[Family]:
        return families(births_in(self.ops, self.aliases), self.aliases)

    def may_ask(self) -> bool:
        return self._questions < _MAX_QUESTIONS

    def ask(self, **options: Any) -> AbstractContextManager[Question]:
        """A question for isl. See `executions.question`."""
        from mlir_analysis.bounds.executions import question

        self._questions += 1
        return question(self.formulas, **options)

    def may_run(self, op: Op) -> bool:
        """False if the tests and loops around the op rule each other out, or we can't tell."""
        if all(surely_runs(guard.op) for guard in self.guards.at(op)):
            return True
        if self.may_ask():
            with self.ask() as question:
                return question.is_possible(question.runs(op))
        return False

    def calls_among(self, ops: Sequence[Op]) -> Iterator[Call]:
        """Those to small functions of the module that are given a buffer, a tensor or an index."""
        term = self.formulas.definitions.term
        for op in ops:
            if not is_call(op) or not any(map(_may_bear_on_bounds, op.operands)):
                continue
            callee = self.aliases.callee(op)
            if callee is None or callee is self.function.source or callee.length > _MAX_CALLEE_TEXT:
                continue
            parameters = callee.body.args if callee.regions[0].blocks else None
            if parameters is None or [v.type for v in parameters] != [v.type for v in op.operands]:
                continue
            given: dict[Variable, Term] = {}
            for parameter, operand in zip(parameters, op.operands, strict=True):
                if isinstance(parameter.type, ShapedType):
                    dims = parameter.type.dynamic_dims
                    given.update({DimOf(parameter, d): term(DimOf(operand, d)) for d in dims})
                else:
                    given[parameter] = term(operand)
            yield Call(op, callee, given)

    def inside(self, callee: Op) -> list[Op]:
        if callee not in self._insides:
            self._insides[callee] = callee.walk(skip=Trait.FUNCTION)
        return self._insides[callee]


def _may_bear_on_bounds(argument: Value) -> bool:
    return argument.type is INDEX or isinstance(argument.type, ShapedType)
