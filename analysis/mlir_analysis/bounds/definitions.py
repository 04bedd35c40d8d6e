"""The term that defines each variable, made when it is first asked for.

A definition mentions only variables that are computed whenever its own variable is. What a
branch or a loop body computes is copied in, so that its promises can't leak out of it.
"""

from __future__ import annotations

from mlir_analysis.bounds.control_flow import ControlFlow
from mlir_analysis.bounds.dimensions import Dimensions
from mlir_analysis.bounds.scalar_ops import declared_term, unsigned
from mlir_analysis.ir.control import entered_if, running_regions
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import is_defined_outside
from mlir_analysis.ir.interfaces import as_structured, constant_int, size_of
from mlir_analysis.ir.terms import (
    INDEX_MAX,
    PREVIOUS,
    SIZE_RANGE,
    add,
    ceiling_divide,
    extreme,
    from_affine,
    full_range,
    index_result,
    multiply,
    operand_term,
    subterms,
    subtract,
    type_range,
    value_of,
    wrap,
)
from mlir_analysis.ir.types import ShapedType
from mlir_analysis.ir.views import Apply, Computed, DimOf, Loop, Size, Term, Variable

_INLINED_VALUES = 32
_INLINED_NODES = 120
_MAX_NESTING = 12


class Definitions:
    def __init__(self) -> None:
        self.dimensions = Dimensions()
        self.control_flow = ControlFlow()
        self._terms: dict[Variable, Term] = {}
        self._nesting = 0
        # The variables that we did not see through, as opposed to those that nothing limits.
        self.approximate: set[Variable] = set()

    def __getitem__(self, variable: Variable) -> Term:
        term = self._terms.get(variable)
        if term is None:
            term = self._integer(variable) if isinstance(variable, Value) else self._dim(variable)
            if term is None:
                term = Apply("any", (), full_range(variable))
            self._terms[variable] = term
        return term

    def term(self, size: Size, wraps: bool = False) -> Term:
        if isinstance(size, DimOf):
            root = self.dimensions.root(size)
            static = size_of(*root)
            return static if isinstance(static, int) else root
        if isinstance(size, Computed):
            symbols = [self.term(symbol, wraps) for symbol in size.symbols]
            exact = from_affine(size.expr, (), symbols, wraps)
            return index_result(exact) if wraps else exact
        return operand_term(size)

    def loop_bounds(self, loop: Loop, position: int) -> tuple[Term, Term, Term] | None:
        lower, upper, step = loop.lower[position], loop.upper[position], loop.steps[position]
        if not lower or not upper:
            return None

        def read(size: Size) -> Term:
            is_unsigned = loop.unsigned and isinstance(size, Value)
            return (
                unsigned(size) if is_unsigned and isinstance(size, Value) else self.term(size, True)
            )

        return extreme("max", [*map(read, lower)]), extreme("min", [*map(read, upper)]), read(step)

    def _integer(self, value: Value) -> Term | None:
        op = value.op
        if op is None:
            return self._induction(value) or self._carried(value) or self._forwarded(value)
        if op.definition.traits & Trait.CONSTANT:
            return constant_int(value)
        if (term := declared_term(op, value)) is not None:
            return self._mark_remaining(term)
        if op.has(Trait.DIM):
            return self._dim_op(*op.operands)
        if op.definition.region_edges:
            return self._forwarded(value)
        if op.has(Trait.LOOP_INDEX):
            return self._loop_index(op)
        return self._branch(value, op) if op.has(Trait.CHOICE) else self._carried(value)

    def _dim(self, size: DimOf) -> Term | None:
        op, step = size.value.op, size_of(*size)
        term: Term | None
        if step is not None and not self.dimensions.carrier(size.value):
            term = self.term(step, True)
        elif op is not None and op.definition.operation == "select":
            term = Apply("either", [self.term(DimOf(v, size.dim)) for v in op.operands[1:]])
        elif op is not None and op.has(Trait.CHOICE):
            term = self._branch(size, op)
        else:
            term = self._carried(size) or self._forwarded(size)
        return None if term is None else Apply("within", (term,), (*SIZE_RANGE, 1))

    def _dim_op(self, source: Value, index: Value) -> Term:
        dim, type_ = constant_int(index), source.type
        if dim is not None:
            return self.term(DimOf(source, dim))
        if isinstance(type_, ShapedType) and type_.rank:
            return Apply("either", [self.term(DimOf(source, d)) for d in range(type_.rank)])
        return Apply("any", (), SIZE_RANGE)

    def _loop_index(self, op: Op) -> Term:
        owner = op.parent
        nest = as_structured(owner) if owner is not None else None
        if nest is not None:
            for operand, affine_map in zip(nest.inputs + nest.outputs, nest.maps, strict=False):
                positions = affine_map.dim_positions() or []
                if op.int_attr("dim") in positions:
                    size = DimOf(operand, positions.index(op.int_attr("dim")))
                    return Apply("induction", (0, self.term(size), 1))
        return Apply("any", (), (0, INDEX_MAX))

    def _induction(self, value: Value) -> Term | None:
        owner = value.owner
        loop = self.dimensions.loop(owner) if owner and owner.definition.loop else None
        if loop is None or value not in loop.variables:
            return None
        bounds = self.loop_bounds(loop, loop.variables.index(value))
        if bounds is None:
            return None
        term = Apply("induction", bounds)
        return wrap(term, type_range(value.type)) if loop.unsigned else term

    def _mark_remaining(self, term: Term) -> Term:
        """Spot `upper - variable`, by far the commonest relation, so that intervals have it."""
        for node in subterms(term):
            if node.kind == "sum" and sorted(node.ints) == [-1, 0, 1] and not node.ints[-1]:
                upper, variable = node.args if node.ints[0] == 1 else reversed(node.args)
                if isinstance(variable, Value) and variable.op is None:
                    loop = self._terms.get(variable) or self._induction(variable)
                    if isinstance(loop, Apply) and loop.kind == "induction":
                        self._terms[variable] = loop
                        if loop.args[1] is upper:
                            node.kind, node.args, node.ints = "remaining", (upper, variable), ()
        return term

    def _branch(self, variable: Variable, op: Op) -> Term | None:
        arms, position = [], value_of(variable).index
        for region in running_regions(op):
            last = region.blocks[0].last if len(region.blocks) == 1 else None
            if last is None or not last.has(Trait.TERMINATOR) or position >= len(last.operands):
                return None
            arms.append(self._inline(self._like(variable, last.operands[position]), op, variable))
        if test := entered_if(op, 0) if len(arms) == 2 else None:
            return Apply("select", (test.condition, *(arms if test.truth else arms[::-1])))
        return Apply("either", arms) if arms else None

    def _forwarded(self, variable: Variable) -> Term | None:
        """What branches, or the test of an uncounted loop, hand on to it."""
        arrivals = self.control_flow.arrivals(value_of(variable))
        if not arrivals:
            return None
        self.approximate.add(variable)
        arms: list[Term] = []
        for value, test in arrivals:
            arm = self._like(variable, value)
            arms.append(Apply("given", (test.condition, arm), (test.truth,)) if test else arm)
        return Apply("vary", (Apply("either", arms),))

    def _like(self, variable: Variable, value: Value) -> Term:
        return self.term(value if isinstance(variable, Value) else DimOf(value, variable.dim))

    def _carried(self, variable: Variable) -> Term | None:
        carrier = self.dimensions.carrier(value_of(variable))
        if carrier is None or carrier[2] >= len(carrier[1].yielded):
            return None
        op, loop, position = carrier
        first = self._like(variable, loop.inits[position])
        previous = self._like(variable, loop.iter_args[position])
        yielded = self._like(variable, loop.yielded[position])
        following = self._inline(yielded, op, variable, previous)
        increment, bounds = _increment(following), self.loop_bounds(loop, 0)
        if bounds is None or loop.unsigned:
            return None
        lower, upper, step = bounds
        trips: Term = Apply("floordiv", (subtract(loop.variables[0], lower), step))
        if value_of(variable).op is not None:
            trips = Apply("max", (ceiling_divide(subtract(upper, lower), step), 0))
        if increment is None:
            self.approximate.add(variable)
            return Apply("carried", (first, following, trips), full_range(variable))
        amount = increment if isinstance(increment, int) else Apply("vary", (increment,))
        assert isinstance(following, Apply)
        return Apply(following.kind, (add(first, multiply(trips, amount)),), following.ints)

    def _inline(
        self, term: Term, holder: Op, asker: Variable, previous: Term | None = None
    ) -> Term:
        """The term, with the variables from inside `holder` replaced by their definitions."""
        values, nodes = _INLINED_VALUES, _INLINED_NODES

        def expand(term: Term) -> Term:
            nonlocal values, nodes
            if isinstance(term, int) or term is PREVIOUS:
                return term
            if isinstance(term, Apply):
                nodes -= 1
                return Apply(term.kind, [expand(arg) for arg in term.args], term.ints)
            if term == previous:
                return PREVIOUS
            value = value_of(term)
            if is_defined_outside(value, holder):
                return term
            values -= 1
            is_iter_arg = value.op is None and self.dimensions.carrier(value)
            if min(values, nodes) >= 0 and self._nesting < _MAX_NESTING and not is_iter_arg:
                inner = self[term]
                parts = subterms(inner)
                if len(parts) <= nodes and not any(part.kind == "carried" for part in parts):
                    if isinstance(inner, Apply) and inner.kind == "any":
                        self.approximate.add(asker)
                    return expand(inner)
            self.approximate.add(asker)
            return Apply("any", (), full_range(term))

        self._nesting += 1
        try:
            return expand(term)
        finally:
            self._nesting -= 1


def _increment(following: Term) -> Term | None:
    """What each iteration adds, if that is all it does."""
    if not isinstance(following, Apply) or following.kind not in ("wrap", "overflow"):
        return None
    increment = subtract(following.args[0], PREVIOUS)
    return None if PREVIOUS in subterms(increment) else increment
