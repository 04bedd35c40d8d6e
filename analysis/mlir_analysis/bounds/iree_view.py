"""The bounds that IREE 3 finds, which are not always true ones: it ignores wrap-around.

It gathers linear constraints breadth first from the size, with no case splits and no guards, and
stops at the first bound. The rules below were found by comparing with `iree-opt`.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Sequence
from itertools import count, pairwise
from typing import NamedTuple

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.bounds.elimination import ZERO, Linear, TooLarge, greatest
from mlir_analysis.bounds.scalar_ops import predicate_of
from mlir_analysis.bounds.stated import written_upper
from mlir_analysis.ir.affine import AffineMap, Expr
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import constant_int, kept_dims, mix, same_index, size_of, slice_of
from mlir_analysis.ir.terms import INDEX_MAX, value_of
from mlir_analysis.ir.types import DYNAMIC, I1, INDEX, ShapedType, bit_width
from mlir_analysis.ir.views import Computed, DimOf, Loop, Size, Variable
from mlir_analysis.toolchains import IREE_3

_NEAR_VALUES = 10
_MAX_VALUES = 40
_MAX_STEPS = 160  # For one size, with all the comparisons that it leads to.
_MAX_DEPTH = 4
_DIVISIONS = ("divsi", "divui", "floordivsi", "ceildivsi")


class Sight(NamedTuple):
    upper: int | None
    certain: bool = True  # False if it met something whose rules we don't know.
    blind_at: Op | None = None  # The first op that told it no upper bound, though it has operands.
    late_at: Op | None = None  # An op that it sees through only after bufferizing and folding.


class IreeView:
    def __init__(self, bounds: Bounds) -> None:
        self.bounds = bounds
        self.steps_left = 0
        self._sights: dict[tuple[Variable, bool], Sight] = {}

    def upper(self, size: Variable, folded: bool = False) -> Sight:
        """`folded` is for tensors, whose sizes are canonicalized before the check."""
        if (size, folded) not in self._sights:
            written = written_upper(size) if isinstance(size, Value) else None
            # An arm that is a remainder has a bound of its own, which may be the lesser.
            if written is None or _has_remainder(value_of(size).op):
                system, self.steps_left = _System(self, folded, 0), _MAX_STEPS
                found = system.greatest(system.read(size))
                found = written if found is None else found
                self._sights[size, folded] = Sight(
                    found, system.certain, system.blind_at, system.late_at
                )
            else:
                self._sights[size, folded] = Sight(written)
        return self._sights[size, folded]


def _has_remainder(op: Op | None) -> bool:
    return op is not None and "map" in op.attrs and " mod " in op.attrs["map"].text


def _static_size(size: DimOf) -> int | None:
    shape = size.value.type.shape if isinstance(size.value.type, ShapedType) else ()
    return shape[size.dim] if 0 <= size.dim < len(shape) and shape[size.dim] != DYNAMIC else None


def _arms(choice: Op, position: int) -> list[Value]:
    ends = [block.last for region in choice.regions for block in region.blocks]
    values = [end.operands[position] for end in ends if end and position < len(end.operands)]
    return values or choice.operands[1:]


def _is_two_way(op: Op) -> bool:
    """Whether a truth value chooses between two values or regions."""
    is_branch = op.has(Trait.CHOICE) and [value.type for value in op.operands] == [I1]
    return is_branch or op.definition.operation == "select"


def _as_minimum(value: Value) -> tuple[str, Value, Value] | None:
    """Canonicalization turns a choice of the lesser of two compared values into a min."""
    op = value.op if value.op and _is_two_way(value.op) else None
    test = op.operands[0].defined_by("arith.cmpi") if op else None
    predicate = predicate_of(test) if test else None
    if op is None or test is None or predicate is None or predicate in ("eq", "ne"):
        return None
    lesser, greater = test.operands if predicate[1] == "l" else test.operands[::-1]
    arms = _arms(op, value.index)
    is_minimum = len(arms) == 2 and same_index(arms[0], lesser) and same_index(arms[1], greater)
    return (f"min{predicate[0]}i", lesser, greater) if is_minimum else None


def _before_round_trip(value: Value) -> Value | None:
    """Canonicalization drops a cast to 64 bits and back."""
    outer = value.defined_by("arith.index_cast", "arith.index_castui")
    inner = outer.operands[0].defined_by(outer.kind) if outer and outer.operands else None
    if inner is None or not inner.operands or bit_width(inner.result.type) != 64:
        return None
    return inner.operands[0] if value.type is INDEX else None


class _System:
    def __init__(self, view: IreeView, folded: bool, depth: int) -> None:
        self.certain = True
        self.blind_at: Op | None = None
        self.late_at: Op | None = None
        self._view = view
        self._folded = folded
        self._depth = depth
        self._dimensions = view.bounds.definitions.dimensions
        self._rows: list[Linear] = []
        self._seen: set[Variable] = set()
        self._pending: deque[Variable] = deque()
        self._quotients: dict[Hashable, Linear] = {}

    def greatest(self, goal: Linear, enough: int | None = None) -> int | None:
        """The first bound found, or with `enough`, the first that is no greater."""
        if goal.constant is not None:
            return goal.constant
        self._equal(Linear({"goal": 1}), goal)
        try:
            for step in count(1):
                if not self._pending:
                    break
                self._view.steps_left -= 1
                if step > _MAX_VALUES or self._view.steps_left < 0:
                    raise TooLarge
                self._define(self._pending.popleft())
                # Far from the size it hardly matters which bound comes first, so we look seldom.
                if self._pending and (step <= _NEAR_VALUES or step % _NEAR_VALUES == 0):
                    found = greatest(self._rows, "goal")
                    if found is not None and (enough is None or found <= enough):
                        return found
            return greatest(self._rows, "goal")
        except TooLarge:
            self.certain = False
            return None

    def read(self, size: Size) -> Linear:
        if isinstance(size, Computed):
            inputs = [self.read(symbol) for symbol in size.symbols]
            return self._flatten(size.expr, inputs, inputs) or Linear({object(): 1})
        if isinstance(size, int):
            return ZERO.plus(size)
        number = _static_size(size) if isinstance(size, DimOf) else self._number(size)
        if number is not None:
            return ZERO.plus(number)
        if size not in self._seen:
            self._seen.add(size)
            self._pending.append(size)
            if isinstance(size, DimOf):
                self._rows.append(Linear({size: 1}))
        return Linear({size: 1})

    def _number(self, index: int | Value) -> int | None:
        number = constant_int(index)
        op = index.op if isinstance(index, Value) else None
        if number is None and self._folded and op is not None and not op.regions:
            intervals = self._view.bounds.intervals
            low, high = intervals.of(index)
            inputs = (intervals.of(v) for v in op.operands if not isinstance(v.type, ShapedType))
            return low if low == high and all(a == b for a, b in inputs) else None
        return number

    def _at_most(self, a: Size, b: Size, slack: int = 0) -> bool:
        """Whether it proves `a <= b + slack`."""
        if self._depth >= _MAX_DEPTH:
            self.certain = False
            return False
        system = _System(self._view, self._folded, self._depth + 1)
        gap = system.greatest(system.read(a).minus(system.read(b)), slack)
        holds = gap is not None and gap <= slack
        self.certain &= holds or system.certain
        return holds

    def _order(self, *ascending: Linear | None) -> None:
        for low, high in pairwise(ascending):
            if low is not None and high is not None:
                self._rows.append(high.minus(low))

    def _equal(self, a: Linear, b: Linear | None) -> None:
        self._order(a, b, a)

    def _floor(self, dividend: Linear, divisor: int) -> Linear:
        if dividend.constant is not None:
            return ZERO.plus(dividend.constant // divisor)
        key = frozenset(dividend.factors.items()), dividend.offset, divisor
        if key not in self._quotients:
            multiple = (quotient := Linear({key: 1})).times(divisor)
            self._order(multiple, dividend, multiple.plus(divisor - 1))
            self._quotients[key] = quotient
        return self._quotients[key]

    def _combine(self, kind: str, a: Linear | None, b: Linear | None) -> Linear | None:
        """None for what is not affine."""
        if a is None or b is None:
            return None
        if kind == "+":
            return a.plus(b)
        if kind == "*":
            a, b = (a, b) if a.constant is None else (b, a)
            return None if b.constant is None else a.times(b.constant)
        if b.constant is None or b.constant <= 0:
            return None
        if kind == "ceildiv":
            return self._floor(a.plus(b.constant - 1), b.constant)
        quotient = self._floor(a, b.constant)
        return quotient if kind == "floordiv" else a.plus(quotient, -b.constant)

    def _flatten(
        self, e: Expr, dims: Sequence[Linear | None], symbols: Sequence[Linear | None]
    ) -> Linear | None:

        return e.fold(dims, symbols, ZERO.plus, self._combine)

    def _define(self, variable: Variable) -> None:
        value = value_of(variable)
        op = value.owner
        me, before = Linear({variable: 1}), len(self._rows)
        if op is None or op.has(Trait.UNMODELLED):
            self.certain = False
        elif (carrier := self._dimensions.carrier(value)) is not None:
            self._carried(variable, *carrier)
            self.late_at = op if isinstance(variable, DimOf) else self.late_at
        elif value.op is None:
            self._induction(me, value, op)
        elif self._folded and isinstance(variable, Value) and (least := _as_minimum(variable)):
            self._arithmetic(me, *least)
            self.late_at = op
        elif self._folded and (given := _before_round_trip(value)):
            self._equal(me, self.read(given))
        elif _is_two_way(op):
            self._choice(variable, op, value.index)
        elif isinstance(variable, DimOf):
            self._dimension(variable, op)
            self.late_at = op if op.kind in IREE_3.sizes_seen_late else self.late_at
        elif value.type is INDEX:
            self._integer(me, value, op)
        capped = any(row.factors.get(variable, 0) < 0 for row in self._rows[before:])
        if self.blind_at is None and not capped and op and not op.has(Trait.FUNCTION):
            self.blind_at = op

    def _integer(self, me: Linear, value: Value, op: Op) -> None:
        definition = op.definition
        if definition.operation and len(op.operands) == 2:
            self._arithmetic(me, definition.operation, *op.operands)
        elif definition.reduces_map:
            self._affine(me, op)
        elif "dynamic_basis" in definition.group_index:
            self._mixed_radix(me, value, op)
        elif op.has(Trait.DIM):
            self._order(ZERO, me)
            if (dim := self._number(op.operands[1])) is not None:
                self._equal(me, self.read(DimOf(op.operands[0], dim)))
        elif op.has(Trait.MARKER):
            self._equal(me, self.read(op.operands[0]))
        elif definition.assumes:
            least, most, divisor = definition.assumes(value)
            if "udiv" in op.attrs["assumptions"].text:  # Nothing else ties it to its operand.
                given = self.read(op.operands[value.index])
                self._equal(me, self._floor(given, divisor).times(divisor))
            capped = most is not None and most <= INDEX_MAX
            self._order(ZERO.plus(least), me, ZERO.plus(most or 0) if capped else None)
        elif op.has(Trait.GRID | Trait.SHAPE_ONLY):
            low, high = self._view.bounds.range(value)
            self._order(ZERO.plus(low or 0), me, None if high is None else ZERO.plus(high))
        elif definition.is_vscale:
            self._equal(me, ZERO.plus(1))  # Where no target says otherwise.

    def _arithmetic(self, me: Linear, name: str, lhs: Value, rhs: Value) -> None:
        if name in ("addi", "subi", "muli"):
            a, b = self.read(lhs), self.read(rhs).times(-1 if name == "subi" else 1)
            self._equal(me, self._combine("*" if name == "muli" else "+", a, b))
        elif name in ("minsi", "maxsi"):
            for side in map(self.read, (lhs, rhs)):
                self._order(*((me, side) if name == "minsi" else (side, me)))
        elif name in ("minui", "maxui"):
            natural = [side for side in (lhs, rhs) if self._at_most(0, side)]
            if natural if name == "minui" else len(natural) == 2:
                for side in map(self.read, natural):
                    self._order(*((ZERO, me, side) if name == "minui" else (side, me)))
        elif name in _DIVISIONS:
            self._quotient(me, name, lhs, rhs)
        elif name == "remui":
            if self._at_most(1, rhs):
                self._order(ZERO, me, self.read(rhs).minus(1))
        elif name == "remsi":
            sign = 1 if self._at_most(1, rhs) else -1 if self._at_most(rhs, -1) else 0
            largest = self.read(rhs).times(sign).minus(1) if sign else None
            if self._at_most(0, lhs):
                self._order(ZERO, me, largest)
            elif self._at_most(lhs, 0):
                self._order(largest and largest.times(-1), me, ZERO)

    def _quotient(self, me: Linear, name: str, lhs: Value, rhs: Value) -> None:
        if lhs is rhs and name != "divui":
            self._equal(me, ZERO.plus(1))
        natural = name in ("divui", "divsi") and self._at_most(0, lhs)
        if name == "divui" and not (natural and self._at_most(1, rhs)):
            return
        a, b = self.read(lhs), self.read(rhs)
        if name == "divsi" and not natural:
            self._order(self._combine("floordiv", a, b), me, self._combine("ceildiv", a, b))
        else:
            self._equal(me, self._combine("ceildiv" if name == "ceildivsi" else "floordiv", a, b))
        if name == "divui":
            self._order(ZERO, me)

    def _affine(self, me: Linear, op: Op) -> None:
        affine_map = op.attrs.get("map")
        if not isinstance(affine_map, AffineMap) or affine_map.num_inputs != len(op.operands):
            self.certain = False
            return
        inputs = [self.read(value) for value in op.operands]
        for expr in affine_map.results:
            result = self._flatten(expr, inputs, inputs[affine_map.num_dims :])
            if op.definition.reduces_map != "max":
                self._order(me, result)
            if op.definition.reduces_map != "min":
                self._order(result, me)

    def _mixed_radix(self, me: Linear, value: Value, op: Op) -> None:
        basis = [self.read(n) for n in mix(op.ints("static_basis"), op.group("dynamic_basis"))]
        if "multi_index" in op.definition.group_index:
            indices = [self.read(index) for index in op.group("multi_index")]
            total: Linear | None = indices[0] if indices else None
            for index, size in zip(
                indices[1:], basis[len(basis) - len(indices) + 1 :], strict=False
            ):
                total = self._combine("+", self._combine("*", total, size), index)
            self._equal(me, total)
            if "disjoint" in op.attrs and len(basis) == len(indices):
                self._order(me.plus(1), self._product(basis))
            return
        inner_count = len(op.results) - 1 - value.index
        inner = self._product(basis[len(basis) - inner_count :])
        quotient = self._combine("floordiv", self.read(op.operands[0]), inner)
        own = basis[-inner_count - 1] if len(basis) > inner_count else None
        self._equal(me, self._combine("mod", quotient, own) if value.index else quotient)
        if not value.index:
            self._order(me.plus(1), own)

    def _product(self, factors: Sequence[Linear]) -> Linear | None:
        total: Linear | None = ZERO.plus(1)
        for factor in factors:
            total = self._combine("*", total, factor)
        return total

    def _induction(self, me: Linear, value: Value, op: Op) -> None:
        loop = self._dimensions.loop(op)
        is_modelled = op.has(Trait.CARRIES)  # Upstream gives `parallel` loops no bounds.
        if loop is None or value not in loop.variables or not is_modelled:
            return
        position = loop.variables.index(value)
        lower = [self.read(size) for size in loop.lower[position]]
        upper = [self.read(size) for size in loop.upper[position]]
        self._rows += [me.minus(low) for low in lower] + [high.minus(me).minus(1) for high in upper]
        step = self.read(loop.steps[position])
        if len(lower) == len(upper) == 1 and step.constant is not None:
            trips = self._combine("ceildiv", upper[0].minus(lower[0]), step)
            self._order(me, trips and lower[0].plus(trips.minus(1), step.constant))

    def _like(self, variable: Variable, value: Value) -> Size:
        return value if isinstance(variable, Value) else DimOf(value, variable.dim)

    def _carried(self, variable: Variable, op: Op, loop: Loop, position: int) -> None:
        me, first = Linear({variable: 1}), self._like(variable, loop.inits[position])
        if isinstance(variable, DimOf) and self._dimensions.root(variable) != variable:
            self._equal(me, self.read(first))
        elif op.kind in IREE_3.sums_steps_of and position < len(loop.yielded):
            previous = self._like(variable, loop.iter_args[position])
            following = self._like(variable, loop.yielded[position])
            if previous == following:
                self._equal(me, self.read(first))
            elif variable != previous:
                span = self.read(loop.upper[0][0]).minus(self.read(loop.lower[0][0]))
                trips = self._combine("ceildiv", span, self.read(loop.steps[0]))
                gain = self._combine("*", self.read(following).minus(self.read(previous)), trips)
                self._equal(me, self._combine("+", self.read(first), gain))

    def _choice(self, variable: Variable, op: Op, position: int) -> None:
        """It bounds a choice only by an arm that it can prove to be the greater."""
        arms = [self._like(variable, value) for value in _arms(op, position)]
        for low, high in (arms, arms[::-1]) if len(arms) == 2 else ():
            if self._at_most(low, high):
                self._order(self.read(low), Linear({variable: 1}), self.read(high))

    def _dimension(self, size: DimOf, op: Op) -> None:
        me, step = Linear({size: 1}), size_of(*size)
        needs_folding = op.kind in IREE_3.folds_sizes or op.has(Trait.ELEMENTWISE)
        if (
            step is not None
            and op.kind not in IREE_3.hides_sizes
            and (self._folded or not needs_folding)
        ):
            self._equal(me, self.read(step))
        window = (
            slice_of(op)
            if op.definition.extracts_from and is_tensor(size.value) and not self._folded
            else None
        )
        kept = window and kept_dims(window.sizes, size.value.shaped.shape)
        if kept and size.dim < len(kept):
            self._order(me, self.read(DimOf(op.operands[0], kept[size.dim])))
