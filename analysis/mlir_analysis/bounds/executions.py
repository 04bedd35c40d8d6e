"""The runs of an op as an exact isl set, to prove that something bad happens in one of them.

Every variable is an isl parameter. We may pick the iteration of a counted loop. Anything that we
can't see through may have any value, so a claim must hold for all of them, and for all iterations
of the loops in which it changes. Import this only when it is needed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from typing import Any, NamedTuple

import islpy

from mlir_analysis.bounds.evaluation import Evaluation, Formulas
from mlir_analysis.bounds.guards import Guards
from mlir_analysis.bounds.intervals import fits
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.control import entered_if, running_regions
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.terms import value_of
from mlir_analysis.ir.views import Apply, Term, Test, Variable

MAX_OPERATIONS = 400_000
_MAX_DEPTH = 40
_HUGE = 2**48  # Limits beyond this only come from a type's width, and slow isl down.
_WITNESS_RANGES = ((0, 2**10), (-(2**31), 2**31))
_ROOMY = 4
_isl: Any = islpy
_PARAMETER = _isl.dim_type.param

Set = Any
Function = Any  # A piecewise affine function of the parameters.


class Inexact(Exception):
    """A term can't be written exactly."""


class Symbol(NamedTuple):
    variable: Variable | None
    copy: int
    is_picked: bool  # We may choose its value, unless `loop` has something unknown in it.
    loop: Op | None = None


class Witness(NamedTuple):
    point: Set
    picked: list[tuple[Variable, int, int]]  # Each loop variable, with its copy and its value.
    inputs: list[tuple[Variable, int]]  # Values on which it happens; it does on all others too.

    def number(self, function: Function) -> int:
        return int(function.intersect_params(self.point).max_val().to_str())


@contextmanager
def question(
    formulas: Formulas,
    given: Mapping[Variable, Term] | None = None,
    is_copied: Callable[[Value], bool] = lambda value: False,
) -> Iterator[Question]:
    """The block is left if a term is not linear, or isl's work reaches its cap."""
    checkpoint()
    with suppress(_isl.Error, Inexact):
        yield Question(formulas, given or {}, is_copied)


class Question:
    """`given` has a caller's terms for a callee's parameters. To compare two runs, each gets its
    own `copy` of the values that `is_copied` selects."""

    def __init__(
        self, formulas: Formulas, given: Mapping[Variable, Term], is_copied: Callable[[Value], bool]
    ) -> None:
        self._context = _isl.Context()
        self._context.set_max_operations(MAX_OPERATIONS)
        self._definitions = formulas.definitions
        self._values = Evaluation(formulas, given)
        self._given = given
        self._is_copied = is_copied
        self._symbols: dict[str, Symbol] = {}
        self._functions: dict[tuple[object, int], Function] = {}
        self._depth = 0
        self.obscure: list[Block] = []  # The blocks that run on conditions that we don't have.
        self.everything: Set = _isl.Set.read_from_str(self._context, "{ : }")

    # Terms

    def of(self, term: Term, copy: int = 0) -> Function:
        number = self._values.number(term)
        if number is not None:
            return _isl.PwAff.read_from_str(self._context, f"{{ [({number})] }}")
        if isinstance(term, Apply):
            return self._applied(term, copy)
        assert not isinstance(term, int)
        if term in self._given:
            return self.of(self._given[term], copy)
        copy = copy if self._is_copied(value_of(term)) else 0
        key = _identity(term), copy
        if key not in self._functions:
            self._functions[key] = self._variable(term, copy)
        return self._functions[key]

    def choice(self, count: Function, copy: int = 0) -> Function:
        """A number that we may pick, from 0 to just short of `count`."""
        picked = self._symbol(Symbol(None, copy, True))
        return picked.intersect_params(picked.ge_set(self.of(0)) & picked.lt_set(count))

    def defined(self, *functions: Function) -> Set:
        """Where the functions have values: their counters are in range, and their promises hold."""
        return reduce(lambda found, each: found & each.domain(), functions, self.everything)

    def holds(self, test: Test, copy: int = 0) -> Set:
        return self.of(test.condition, copy).eq_set(self.of(int(test.truth)))

    def _symbol(self, symbol: Symbol) -> Function:
        name = f"x{len(self._symbols)}"
        self._symbols[name] = symbol
        return _isl.PwAff.read_from_str(self._context, f"[{name}] -> {{ [({name})] }}")

    def _variable(self, variable: Variable, copy: int) -> Function:
        term, value = self._definitions[variable], value_of(variable)
        self._depth += 1
        try:
            if self._depth > _MAX_DEPTH:
                raise Inexact
            if isinstance(term, Apply) and term.kind == "induction":
                loop = value.op.parent if value.op else value.owner
                return self._counter(Symbol(variable, copy, True, loop), *term.args)
            return self.of(term, copy)
        except Inexact:
            unknown = self._symbol(Symbol(variable, copy, False))
            return self._within(unknown, *self._values.of(variable))
        finally:
            self._depth -= 1

    def _counter(self, symbol: Symbol, lower: Term, upper: Term, step: Term) -> Function:
        first, end = self.of(lower, symbol.copy), self.of(upper, symbol.copy)
        stride = self._values.number(step) or 0
        counter = self._symbol(symbol._replace(is_picked=stride > 0))
        inside = counter.ge_set(first) & counter.lt_set(end)
        if stride > 1:
            inside &= self._modulo(counter.sub(first), stride).eq_set(self.of(0))
        return counter.intersect_params(inside)

    def _within(self, function: Function, low: int, high: int) -> Function:
        if low > -_HUGE:
            function = function.intersect_params(function.ge_set(self.of(low)))
        return (
            function if high > _HUGE else function.intersect_params(function.le_set(self.of(high)))
        )

    def _modulo(self, function: Function, divisor: int) -> Function:
        return function.mod_val(_isl.Val.read_from_str(self._context, str(divisor)))

    def _flag(self, yes: Set, no: Set) -> Function:
        return self.of(1).intersect_params(yes).union_add(self.of(0).intersect_params(no))

    def _applied(self, term: Apply, copy: int) -> Function:
        kind, ints = term.kind, term.ints
        if kind in ("any", "either", "vary", "carried", "induction", "given", "power", "previous"):
            raise Inexact
        args = [self.of(arg, copy) for arg in term.args]
        if kind == "sum":
            parts = (arg.mul(self.of(n)) for arg, n in zip(args, ints, strict=False))
            return reduce(lambda a, b: a.add(b), parts, self.of(ints[-1]))
        if kind in ("min", "max"):
            return reduce(lambda a, b: a.min(b) if kind == "min" else a.max(b), args)
        if kind == "select":
            return args[0].cond(args[1], args[2])
        if kind == "overflow":
            return args[0]
        if kind == "wrap":
            return self._wrapped(args[0], self._values.of(term.args[0]), ints[0], ints[1])
        if kind == "within":
            promised = self._within(args[0], ints[0], ints[1])
            return promised.intersect_params(self._modulo(promised, ints[2]).eq_set(self.of(0)))
        return self._binary(term, *args)

    def _wrapped(self, exact: Function, interval: tuple[int, int], low: int, high: int) -> Function:
        size = high - low + 1
        if fits(interval, (low, high)):
            return exact
        if fits(interval, (low - size, high)):
            below, rest = exact.lt_set(self.of(low)), exact.ge_set(self.of(low))
            return self._flag(below, rest).cond(exact.add(self.of(size)), exact)
        return self._modulo(exact.sub(self.of(low)), size).add(self.of(low))

    def _binary(self, term: Apply, a: Function, b: Function) -> Function:
        kind, right = term.kind, self._values.number(term.args[1])
        if kind == "remaining":
            return a.sub(b)
        if kind == "le":
            return self._flag(a.le_set(b), a.gt_set(b))
        if kind == "eq":
            return self._flag(a.eq_set(b), a.ne_set(b))
        if kind == "mul" and (a.is_cst() or b.is_cst()):
            return a.mul(b)
        if kind in ("and", "or", "xor"):
            if all(fits(self._values.of(arg), (0, 1)) for arg in term.args):
                either, both = a.max(b), a.min(b)
                return {"and": both, "or": either, "xor": either.sub(both)}[kind]
            if kind == "and" and right is not None and right > 0 and not right & (right + 1):
                return self._modulo(a, right + 1)
        elif kind != "mul" and right is not None and right > 0:
            if kind.startswith("trunc"):
                return a.tdiv_q(b) if kind == "truncdiv" else a.tdiv_r(b)
            return a.div(b).floor() if kind == "floordiv" else self._modulo(a, right)
        raise Inexact

    # Runs

    def runs(self, op: Op, copy: int = 0) -> Set:
        """The values for which the op runs, or more of them where it is in an `obscure` block."""
        found, inner = self.everything, op
        while inner.block is not None and inner.parent is not None:
            block, inner = inner.block, inner.parent
            assert block.region is not None
            if block is not block.region.blocks[0]:
                self.obscure.append(block)
            if inner.has(Trait.ISOLATED | Trait.FUNCTION):
                break
            try:
                found &= self._entered(inner, block, copy)
            except Inexact:
                self.obscure.append(block)
        for guard in Guards(self._definitions).at(op):
            if guard.op.successors or guard.op.has(Trait.ASSERT):
                with suppress(Inexact):
                    known = self.holds(Test(guard.condition, guard.truth), copy)
                    # An assertion on something that changes is taken to pass.
                    found &= known if guard.op.successors or not self._unsteady(known) else found
        return found

    def _entered(self, holder: Op, block: Block, copy: int) -> Set:
        if loop := self._definitions.dimensions.loop(holder):
            found = self.everything
            for position, variable in enumerate(loop.variables):
                bounds = self._definitions.loop_bounds(loop, position)
                if bounds is None:
                    raise Inexact
                # A counter with only one possible value is a constant, even if the loop is empty.
                found &= self.of(bounds[0], copy).lt_set(self.of(bounds[1], copy))
                found &= self.defined(self.of(variable, copy))
            return found
        if holder.definition.structured or holder.has(Trait.WRAPS) > holder.has(Trait.MASKS):
            return self.everything
        regions = running_regions(holder)
        if not holder.has(Trait.CHOICE) or holder.has(Trait.MASKS) or block.region not in regions:
            raise Inexact
        if test := entered_if(holder, regions.index(block.region)):
            return self.holds(test, copy)
        others = filter(None, (entered_if(holder, position) for position in range(len(regions))))
        refused = (self.holds(Test(test.condition, not test.truth), copy) for test in others)
        return reduce(lambda a, b: a & b, refused, self.everything)

    def _used(self, part: Set) -> dict[str, Symbol]:
        return {name: self._symbols[name] for name in part.get_var_names(_PARAMETER)}

    def _unsteady(self, part: Set, blocks: Iterable[Block] = ()) -> set[Op]:
        """The loops in which an unknown of the set, or the fate of one of the blocks, changes."""
        unknowns = (s.variable for s in self._used(part).values() if not s.is_picked)
        homes = [*blocks, *(value_of(variable).block for variable in unknowns if variable)]
        holders = (home.parent for home in homes if home is not None)
        around = (op for holder in holders if holder for op in (holder, *holder.ancestors()))
        return {op for op in around if op.has(Trait.REPEATS)}

    def is_exact_inside(self, loop: Op, part: Set) -> bool:
        return loop not in self._unsteady(part, self.obscure)

    def is_possible(self, part: Set) -> bool:
        return not self._vouched(part.is_empty())

    def in_any_run(self, part: Set, copy: int) -> Set:
        """What holds for some values of this copy's variables."""
        return _without(part, [n for n, symbol in self._used(part).items() if symbol.copy == copy])

    def proof(self, reached: Set, bad: Set) -> Witness | None:
        """An example, if whenever anything is `reached`, something that is `bad` is too."""
        bad &= reached
        unsteady, used = self._unsteady(bad, self.obscure), self._used(bad)
        picked = [name for name, s in used.items() if s.is_picked and s.loop not in unsteady]
        if not self._vouched(_without(reached, picked).is_subset(_without(bad, picked))):
            return None
        names = sorted(used, key=lambda name: (name in picked, _rank(used[name])))
        for low, high in _WITNESS_RANGES:
            limits = " and ".join(f"{low} <= {name} <= {high}" for name in names)
            box = _isl.Set.read_from_str(self._context, f"[{', '.join(names)}] -> {{ : {limits} }}")
            if self.is_possible(bad & box):
                return self._least(bad & box, names, picked)
        return None

    def _least(self, part: Set, names: Sequence[str], picked: Sequence[str]) -> Witness:
        witness = Witness(part, [], [])
        for name in names:
            symbol = _isl.PwAff.read_from_str(self._context, f"[{name}] -> {{ [({name})] }}")
            # An example reads better with a few elements than with none.
            roomy = part & symbol.ge_set(self.of(_ROOMY))
            part = roomy if name not in picked and self.is_possible(roomy) else part
            least = int(symbol.intersect_params(part).min_val().to_str())
            part &= symbol.eq_set(self.of(least))
            variable, copy, *_ = self._symbols[name]
            if variable is not None and name in picked:
                witness.picked.append((variable, copy, least))
            elif variable is not None:
                witness.inputs.append((variable, least))
        return witness._replace(point=part)

    def _vouched(self, answer: bool) -> bool:
        """One more operation fails if the cap was reached, even if isl hid that in its answer."""
        _isl.Val.read_from_str(self._context, "0")
        return answer


def _without(part: Set, names: Iterable[str]) -> Set:
    for name in names:
        position = part.find_dim_by_name(_PARAMETER, name)
        part = part if position < 0 else part.project_out(_PARAMETER, position, 1)
    return part


def _rank(symbol: Symbol) -> tuple[int, int, int]:
    """Outer loops come first, so that an example is the first iteration that fails."""
    if symbol.variable is None:
        return 2**31, symbol.copy, 0
    depth = sum(1 for _ in symbol.loop.ancestors()) if symbol.loop else 0
    return depth, symbol.copy, value_of(symbol.variable).index


def _identity(variable: Variable) -> object:
    """Two ops that ask for the index of one loop give one variable."""
    op = variable.made_with(Trait.LOOP_INDEX) if isinstance(variable, Value) else None
    return variable if op is None else (op.parent, op.int_attr("dim"))
