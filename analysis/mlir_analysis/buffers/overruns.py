"""Finds the accesses and slices that reach outside their buffer or tensor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from mlir_analysis.bounds.estimates import Estimates, summands
from mlir_analysis.bounds.intervals import Refined
from mlir_analysis.buffers.claims import Claim, Claims
from mlir_analysis.buffers.families import Family
from mlir_analysis.buffers.function import Call, FunctionBuffers
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.control import is_uncounted_loop
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.terms import linear, subtract, value_of
from mlir_analysis.ir.types import ShapedType
from mlir_analysis.ir.views import Apply, Term, Variable

_MAX_CALL_DEPTH = 3
_MAX_CALLEE_CLAIMS = 4000


class Overrun(NamedTuple):
    claim: Claim
    calls: Sequence[Call]  # Those that lead to the op, from the function that is looked at.
    reached: int
    size: int
    counters: Sequence[tuple[Variable, int]] = ()
    inputs: Sequence[tuple[Variable, int]] = ()  # An example: others fail too.


def overruns(function: FunctionBuffers) -> Iterator[Overrun]:
    undecided: list[Claim] = []
    claims = Claims(function)
    for op in function.ops:
        checkpoint()
        if own := claims.of(op):
            found = (_overrun(function, claims, function.estimates, claim, ()) for claim in own)
            if first := next(filter(None, found), None):
                yield first
            else:
                undecided += own
    yield from _in_uncounted_loops(function, undecided)
    yield from _Callees(function).overruns(function.ops, ())


def _above(claim: Claim) -> Term:
    """A term that is positive where the greatest index is too great."""
    return linear(((claim.greatest, 1), (claim.size, -1)), 1)


def _overrun(
    function: FunctionBuffers,
    claims: Claims,
    estimates: Estimates,
    claim: Claim,
    calls: Sequence[Call],
) -> Overrun | None:
    sides, low = [(claim.greatest, _above(claim))], claims.ends(claim.least)[0]
    if low is None or low < 0:
        sides.append((claim.least, subtract(0, claim.least)))
    for index, excess in sides:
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
    ceilings = []
    for ceiling in estimates.ceilings(excess):
        if isinstance(ceiling, int) and ceiling <= 0:
            return False
        ceilings.append(ceiling)
    low, high = estimates.values.of(excess)
    if low > 0 or high <= 0:
        return low > 0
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
    for claim in claims if claims and any(map(_has_uncounted_loop, function.ops)) else ():
        if claim.op not in by_op and (outside := _worth_watching(function, claim)):
            by_op[claim.op] = claim
            watched[claim.op] = [outside, claim.least, claim.greatest, claim.size]
    if watched:
        from mlir_analysis.buffers.paths import Paths
        from mlir_analysis.buffers.proofs import prove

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
    outside: Term = Apply("or", [Apply("le", (1, _above(claim))), Apply("le", (claim.least, -1))])
    return reduce(lambda a, b: Apply("and", (a, Apply("le", (1, b)))), claim.only_if, outside)


class _Callees:
    """Judges a callee's claims again with what a call gives it."""

    def __init__(self, function: FunctionBuffers) -> None:
        self._function = function
        self._claims = Claims(function, of_callee=True)
        self._open: dict[Op, list[Claim]] = {}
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
                if found := _overrun(function, self._claims, estimates, claim, chain):
                    yield found
                    break
            if len(chain) < _MAX_CALL_DEPTH and self._left > 0:
                yield from self.overruns(function.inside(call.callee), chain)

    def _open_claims(self, callee: Op) -> list[Claim]:
        """Those that don't fail whatever the callee is given. Its own findings have the rest."""
        function = self._function
        if callee not in self._open:
            claims = (claim for op in function.inside(callee) for claim in self._claims.of(op))
            self._open[callee] = [
                claim
                for claim in claims
                if not _overrun(function, self._claims, function.estimates, claim, ())
            ]
        return self._open[callee]
