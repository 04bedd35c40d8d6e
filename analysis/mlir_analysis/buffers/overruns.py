"""Finds the accesses and slices that reach outside their buffer or tensor."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from mlir_analysis.bounds.definitions import Definitions
from mlir_analysis.bounds.estimates import Estimates, summands
from mlir_analysis.bounds.intervals import Refined
from mlir_analysis.buffers.aliases import is_allocation
from mlir_analysis.buffers.families import Family
from mlir_analysis.buffers.footprints import Run, runs_of
from mlir_analysis.buffers.function import Call, FunctionBuffers
from mlir_analysis.buffers.paths import Paths
from mlir_analysis.buffers.proofs import prove
from mlir_analysis.ir.affine import Dim
from mlir_analysis.ir.control import is_masked, is_uncounted_loop
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import as_structured, slice_of, underlying_buffer
from mlir_analysis.ir.terms import add, from_affine, product, subtract, value_of
from mlir_analysis.ir.types import MemRefType, ShapedType, TensorType
from mlir_analysis.ir.views import Apply, DimOf, Structured, Term, Variable

_MAX_CALL_DEPTH = 3
_MAX_CALLEE_CLAIMS = 4000


class Claim(NamedTuple):
    """An op needs an index to lie from 0 to just short of a size."""

    op: Op
    base: Value
    dim: int | None  # None counts the elements of the whole storage.
    least: Term
    greatest: Term
    size: Term
    only_if: Sequence[Term] = ()  # It holds only where each of these is positive.


class Overrun(NamedTuple):
    claim: Claim
    calls: Sequence[Call]  # Those that lead to the op, from the function that is looked at.
    reached: int
    size: int
    counters: Sequence[tuple[Variable, int]] = ()
    inputs: Sequence[tuple[Variable, int]] = ()  # An example: others fail too.


def overruns(function: FunctionBuffers) -> Iterator[Overrun]:
    undecided: list[Claim] = []
    for op in function.ops:
        claims = claims_of(op, function)
        found = (_overrun(function, function.estimates, claim, ()) for claim in claims)
        if claims and (first := next(filter(None, found), None)):
            yield first
        else:
            undecided += claims
    yield from _in_uncounted_loops(function, undecided)
    yield from _Callees(function).overruns(function.ops, ())


# What ops claim


def claims_of(op: Op, function: FunctionBuffers) -> list[Claim]:
    definition = op.definition
    if definition.accessed:
        return _access_claims(op, function.formulas.definitions)
    sliced = definition.extracts_from or (definition.inserts and definition.inserts[1])
    if sliced and (window := slice_of(op)):
        runs = runs_of(window)
        counts = [run.length for run in runs]
        return _claims(
            op, op.operand(sliced), dict(enumerate(runs)), counts, function.formulas.definitions
        )
    if definition.view_span:
        return _view_claims(op, function.formulas.definitions)
    if not definition.structured and not definition.traits & Trait.COPIES:
        return []
    # With static shapes, the verifier has compared the sizes.
    if not any(_is_ranked(v) and v.shaped.dynamic_dims for v in op.operands) or is_masked(op):
        return []
    definitions = function.formulas.definitions
    if nest := as_structured(op):
        return _structured_claims(op, nest, definitions)
    source, target = op.operands[:2]
    dims = range(source.shaped.rank if _is_ranked(source) else 0)
    whole = {dim: Run(0, definitions.term(DimOf(source, dim))) for dim in dims}
    return _claims(op, target, whole, [run.length for run in whole.values()], definitions)


def _is_ranked(value: Value) -> bool:
    return isinstance(value.type, MemRefType | TensorType) and value.type.ranked


def _claims(
    op: Op, base: Value, runs: Mapping[int, Run], only_if: Sequence[Term], definitions: Definitions
) -> list[Claim]:
    found = []
    only_if = [term for term in only_if if not (isinstance(term, int) and term > 0)]
    for dim, run in runs.items() if _is_ranked(base) else ():
        is_backwards = isinstance(run.stride, int) and run.stride < 0
        least, greatest = (run.last, run.start) if is_backwards else (run.start, run.last)
        for size in _sizes(base, dim, definitions):
            is_whole = least == 0 and run.stride == 1 and run.length == size
            if not is_whole:
                found.append(Claim(op, base, dim, least, greatest, size, only_if))
    return found


def _sizes(base: Value, dim: int, definitions: Definitions) -> list[Term]:
    """The size, and the true one if a cast only asserts that."""
    first = base
    while (cast := first.made_with(Trait.CAST)) and isinstance(cast.operands[0].type, ShapedType):
        first = cast.operands[0]
    rank = base.shaped.rank
    both = [base] if first is base or first.shaped.rank != rank else [base, first]
    return list(dict.fromkeys(definitions.term(DimOf(each, dim)) for each in both if dim < rank))


def _access_claims(op: Op, definitions: Definitions) -> list[Claim]:
    access = op.definition.accessed(op) if op.definition.accessed else None
    if access is None or is_masked(op):
        return []
    pairs = enumerate(zip(access.starts, access.counts, strict=True))
    runs = {d: Run(definitions.term(s), n) for d, (s, n) in pairs if d not in access.clipped}
    last = len(access.starts) - 1
    if not (access.runs_on and last > 0 and access.counts[last] > 1):
        return _claims(op, access.operand, runs, (), definitions)
    # Running into the next row is allowed, so the last row alone can be overrun.
    base, row = access.operand, runs[last]
    sizes = (definitions.term(DimOf(base, dim)) for dim in range(last))
    in_last_row = [add(subtract(runs[dim].last, size), 2) for dim, size in enumerate(sizes)]
    plain = _claims(op, base, runs | {last: Run(row.start, 1)}, (), definitions)
    return plain + _claims(op, base, {last: row}, in_last_row, definitions)


def _structured_claims(op: Op, nest: Structured, definitions: Definitions) -> list[Claim]:
    """Each loop runs over the first dimension that it indexes, and so may overrun the others."""
    operands = list(zip(op.operands, nest.maps, strict=False))
    trips: dict[int, Term] = {}
    for operand, map_ in operands:
        for dim, expr in enumerate(map_.results):
            if isinstance(expr, Dim) and expr.position not in trips:
                trips[expr.position] = definitions.term(DimOf(operand, dim))
    if len(trips) != len(nest.iterators):
        return []
    counts, found = [trips[loop] for loop in sorted(trips)], []
    for index, (operand, map_) in enumerate(operands):
        if index >= len(nest.inputs) or nest.reads(index):
            runs = {
                dim: Run(0, counts[expr.position])
                if isinstance(expr, Dim)
                else Run(from_affine(expr, [add(count, -1) for count in counts], (), False), 1)
                for dim, expr in enumerate(map_.results)
            }
            found += _claims(op, operand, runs, counts, definitions)
    return found


def _view_claims(op: Op, definitions: Definitions) -> list[Claim]:
    """Only an allocation is known to have no more storage than its type shows."""
    root = underlying_buffer(op.result)
    span = op.definition.view_span(op) if op.definition.view_span else None
    if span is None or root.op is None or not is_allocation(root.op) or not _is_ranked(root):
        return []
    assert isinstance(root.type, MemRefType)
    if root.type.layout is not None or root.type.element is not op.operands[0].type.element:
        return []
    held, viewed = (
        [definitions.term(DimOf(value, dim)) for dim in range(value.shaped.rank)]
        for value in (root, op.result)
    )
    return [Claim(op, root, None, 0, add(span, -1), product(held), viewed)]


# Whether they hold


def _sides(claim: Claim) -> Iterator[tuple[Term, Term]]:
    """Each index, with a term that is positive where that index is outside."""
    yield claim.greatest, add(subtract(claim.greatest, claim.size), 1)
    yield claim.least, subtract(0, claim.least)


def _overrun(
    function: FunctionBuffers, estimates: Estimates, claim: Claim, calls: Sequence[Call]
) -> Overrun | None:
    for index, excess in _sides(claim):
        if _is_suspect(function, estimates, claim.op, excess) and function.may_ask():
            with function.ask(given=estimates.given) as question:
                places = [*(call.op for call in calls), claim.op]
                at, size, beyond = map(question.of, (index, claim.size, excess))
                zero = question.of(0)
                reached = question.runs(places[0]) & question.defined(at, size)
                for count in map(question.of, claim.only_if):
                    reached &= count.gt_set(zero)
                # The caller's op is taken to run. What it calls must be shown to.
                bad, known = beyond.gt_set(zero), len(question.obscure)
                for place in places[1:]:
                    bad &= question.runs(place)
                if len(question.obscure) == known and (witness := question.proof(reached, bad)):
                    counters = [(variable, number) for variable, _, number in witness.picked]
                    numbers = witness.number(at), witness.number(size)
                    return Overrun(claim, calls, *numbers, counters, witness.inputs)
    return None


def _is_suspect(function: FunctionBuffers, estimates: Estimates, op: Op, excess: Term) -> bool:
    low, high = estimates.values.of(excess)
    if low > 0 or high <= 0:
        return low > 0
    ceilings = estimates.ceilings(excess)
    if not any(map(estimates.can_stay_down, ceilings)):
        return True
    if any(estimates.values.of(ceiling)[1] <= 0 for ceiling in ceilings):
        return False
    # A test around the op may leave only the inputs that fail.
    tests = [guard.condition for guard in function.guards.at(op) if guard.variable is None]
    tested = {variable for test in tests for variable in function.formulas.reached(test)}
    return bool(tested) and not tested.isdisjoint(function.formulas.reached(excess))


def _in_uncounted_loops(function: FunctionBuffers, claims: Sequence[Claim]) -> Iterator[Overrun]:
    """isl is not told how such a loop goes round, so it is run instead, for so many trips."""
    watched: dict[Op, list[Term]] = {}
    by_op: dict[Op, Claim] = {}
    for claim in claims if any(_has_uncounted_loop(op) for op in function.ops) else ():
        if claim.op not in by_op and (outside := _worth_watching(function, claim)):
            by_op[claim.op] = claim
            watched[claim.op] = [outside, claim.least, claim.greatest, claim.size]
    if watched:
        paths = Paths(function)
        for proof in prove(paths, Family(), lambda fault: True, watched):
            least, greatest, size = proof.fault.numbers
            index = least if least is not None and least < 0 else greatest
            if index is not None and size is not None:
                yield Overrun(by_op[proof.fault.op], (), index, size)


def _has_uncounted_loop(op: Op) -> bool:
    return bool(op.successors) or (
        op.has(Trait.CARRIES) and (is_uncounted_loop(op) or _carries_index(op))
    )


def _carries_index(loop: Op) -> bool:
    return any(not isinstance(result.type, ShapedType) for result in loop.results)


def _worth_watching(function: FunctionBuffers, claim: Claim) -> Term | None:
    """A term that is 1 where the claim fails, if running a loop may show that."""
    formulas, estimates = function.formulas, function.estimates
    leaves = [v for v in formulas.reached(claim.greatest) if formulas[v] is None]
    size = formulas.intervals.of(claim.size)
    if size[0] != size[1] or all(map(estimates.is_counted, leaves)):
        return None
    owners = (value_of(leaf).owner for leaf in leaves)
    if not all(owner and owner.regions for owner in owners):
        return None
    facts = [(guard.condition, guard.truth) for guard in reversed(function.guards.at(claim.op))]
    guarded = Refined(formulas.intervals, facts, steps=100)
    low, high = guarded.of(claim.least)[0], guarded.of(claim.greatest)[1]
    may_be_negative = -(2**31) < low < 0 or summands(estimates.flat(claim.least))[1] < 0
    if high < size[0] and not may_be_negative:
        return None
    outside: Term = Apply("or", [Apply("le", (1, excess)) for _, excess in _sides(claim)])
    return reduce(lambda a, b: Apply("and", (a, Apply("le", (1, b)))), claim.only_if, outside)


class _Callees:
    """Judges a callee's claims again with what a call gives it."""

    def __init__(self, function: FunctionBuffers) -> None:
        self._function = function
        self._claims: dict[Op, list[Claim]] = {}
        self._left = _MAX_CALLEE_CLAIMS

    def overruns(self, ops: Sequence[Op], outer: Sequence[Call]) -> Iterator[Overrun]:
        function = self._function
        for call in function.calls_among(ops):
            chain = [*outer, call]
            given = {variable: term for each in chain for variable, term in each.given.items()}
            if not call.given or any(each.callee is call.callee for each in outer):
                continue
            estimates = Estimates(function.formulas, given)
            self._left -= 1
            for claim in self._open_claims(call.callee) if self._left > 0 else ():
                self._left -= 1
                if found := _overrun(function, estimates, claim, chain):
                    yield found
                    break
            if len(chain) < _MAX_CALL_DEPTH and self._left > 0:
                yield from self.overruns(function.inside(call.callee), chain)

    def _open_claims(self, callee: Op) -> list[Claim]:
        """Those that don't fail whatever the callee is given. Its own findings have the rest."""
        function = self._function
        if callee not in self._claims:
            claims = (claim for op in function.inside(callee) for claim in claims_of(op, function))
            self._claims[callee] = [
                claim for claim in claims if not _overrun(function, function.estimates, claim, ())
            ]
        return self._claims[callee]
