"""Interval arithmetic over terms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from mlir_analysis.bounds.definitions import Definitions
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.terms import ANYTHING, PREVIOUS, Interval, add, full_range, variables
from mlir_analysis.ir.views import Apply, Term, Variable

_REFINED_DEPTH = 10
_REFINED_STEPS = 16
_LOOP_ROUNDS = 3
_UNROLLED_TRIPS = 32


def hull(parts: Iterable[Interval]) -> Interval:
    lows, highs = zip(*parts, strict=True)
    return min(lows), max(highs)


def meet(a: Interval, b: Interval) -> Interval:
    """Where they are disjoint the code can't run, and any answer is true."""
    low, high = max(a[0], b[0]), min(a[1], b[1])
    return (low, high) if low <= high else b


def fits(a: Interval, into: Sequence[int]) -> bool:
    return into[0] <= a[0] and a[1] <= into[1]


def _wrap(a: Interval, into: Sequence[int]) -> Interval:
    low, high = into
    shift = (a[0] - low) // (high - low + 1) * (high - low + 1)
    return (a[0] - shift, a[1] - shift) if a[1] - shift <= high else (low, high)


def _multiply(a: Interval, b: Interval) -> Interval:
    corners = [x * y for x in a for y in b]
    return min(corners), max(corners)


def _truncate(x: int, y: int) -> int:
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def _divide(divide: Callable[[int, int], int], a: Interval, b: Interval) -> Interval:
    """Dividing by zero has no result to bound."""
    divisors = [y for y in (*b, -1, 1) if y and b[0] <= y <= b[1]]
    corners = [divide(x, y) for x in a for y in divisors]
    return (min(corners), max(corners)) if corners else ANYTHING


def _modulo(a: Interval, b: Interval) -> Interval:
    if b[0] < 0 or b[1] == 0:
        return ANYTHING
    if b[0] == b[1]:
        return _wrap(a, (0, b[0] - 1))
    if a[0] >= 0 and a[1] < b[0]:
        return a
    return 0, min(a[1], b[1] - 1) if a[0] >= 0 else b[1] - 1


def _remainder(a: Interval, b: Interval) -> Interval:
    largest = max(-b[0], b[1]) - 1
    if a[0] >= 0 and b[0] >= 0:
        return _modulo(a, b)
    return meet((min(a[0], 0), max(a[1], 0)), (-largest, largest)) if largest >= 0 else ANYTHING


def _bit_span(a: Interval, b: Interval) -> Interval:
    """All numbers with no more bits than these have."""
    top = 1 << max(n.bit_length() for n in (*a, *b))
    return (-top if min(a[0], b[0]) < 0 else 0), top - 1


def _and(a: Interval, b: Interval) -> Interval:
    if a[0] == a[1] and b[0] == b[1]:
        return a[0] & b[0], a[0] & b[0]
    caps = [side[1] for side in (a, b) if side[0] >= 0]
    return (0, min(caps)) if caps else (_bit_span(a, b)[0], max(a[1], b[1]))


def _or(a: Interval, b: Interval) -> Interval:
    low, high = _and((~a[1], ~a[0]), (~b[1], ~b[0]))
    if min(a[0], b[0]) >= 0:
        return max(~high, a[0], b[0]), min(~low, _bit_span(a, b)[1], a[1] + b[1])
    return ~high, ~low


def _xor(a: Interval, b: Interval) -> Interval:
    if a[0] == a[1] and b[0] == b[1]:
        return a[0] ^ b[0], a[0] ^ b[0]
    low, high = _bit_span(a, b)
    return low, high if low else min(high, a[1] + b[1])


def _equal(a: Interval, b: Interval) -> Interval:
    return int(a == b and a[0] == a[1]), int(a[0] <= b[1] and b[0] <= a[1])


def _induction(lower: Interval, upper: Interval, step: Interval) -> Interval:
    last = upper[1] - 1
    if lower[0] == lower[1] and step[0] == step[1] > 0:
        last -= (last - lower[0]) % step[0]
    return lower[0], max(lower[0], last)


_OF_TWO: dict[str, Callable[[Interval, Interval], Interval]] = {
    "mul": _multiply,
    "floordiv": lambda a, b: _divide(int.__floordiv__, a, b),
    "truncdiv": lambda a, b: _divide(_truncate, a, b),
    "mod": _modulo,
    "truncrem": _remainder,
    "and": _and,
    "or": _or,
    "xor": _xor,
    "le": lambda a, b: (int(a[1] <= b[0]), int(a[0] <= b[1])),
    "eq": _equal,
    "remaining": lambda a, b: (max(a[0] - b[1], 1), max(a[1] - b[0], 1)),
}
_OF_SEVERAL: dict[str, Callable[[list[Interval]], Interval]] = {
    "min": lambda parts: (min(p[0] for p in parts), min(p[1] for p in parts)),
    "max": lambda parts: (max(p[0] for p in parts), max(p[1] for p in parts)),
    "either": hull,
    "induction": lambda parts: _induction(*parts),
    "power": lambda p: (1 << p[0][0], 1 << p[0][1]) if fits(p[0], (0, 256)) else ANYTHING,
}


class Intervals:
    """The interval of each variable wherever it is defined."""

    def __init__(self, definitions: Definitions, wraps: bool) -> None:
        self.definitions = definitions
        self.wraps = wraps
        self._known: dict[Variable, Interval] = {}
        self._previous = ANYTHING

    def variable(self, variable: Variable) -> Interval:
        known = self._known
        if variable in known:
            return known[variable]
        # Chains may be thousands long, so the operands are done first, without recursion.
        pending, opened = [variable], set[Variable]()
        while pending:
            current = pending[-1]
            if current in opened:
                pending.pop()
                full = full_range(current)
                known[current] = meet(self.of(self.definitions[current]), full)
                opened.remove(current)
            elif current in known:
                pending.pop()
            else:
                checkpoint()
                known[current] = full_range(current)  # All that a cycle in broken IR gets.
                opened.add(current)
                pending += {v: None for v in variables(self.definitions[current]) if v not in known}
        return known[variable]

    def of(self, term: Term) -> Interval:
        if isinstance(term, int):
            return term, term
        if not isinstance(term, Apply):
            return self.variable(term)
        kind, args, ints = term.kind, term.args, term.ints
        if kind == "sum":
            low = high = ints[-1]
            for arg, factor in zip(args, ints, strict=False):
                a, b = self.of(arg)
                low += factor * (a if factor > 0 else b)
                high += factor * (b if factor > 0 else a)
            return low, high
        if kind == "wrap" or (kind == "overflow" and self.wraps):
            return _wrap(self.of(args[0]), ints)
        if kind in ("within", "overflow"):
            return meet(self.of(args[0]), (ints[0], ints[1]))
        if kind == "any":
            return ints[0], ints[1]
        if kind == "select":
            low, high = self.of(args[0])
            arms = [(args[1], True)] * (high != 0) + [(args[2], False)] * (low != 1)
            return hull(Refined(self, [(args[0], truth)]).of(arm) for arm, truth in arms)
        if kind == "given":
            return Refined(self, [(args[0], bool(ints[0]))]).of(args[1])
        if kind == "vary":
            return self._at_any_time(args[0])
        if kind == "carried":
            return self._carried(term)
        if term is PREVIOUS:
            return self._previous
        if kind == "mul" and args[0] is args[1]:
            a, b = self.of(args[0])
            return 0 if a <= 0 <= b else min(a * a, b * b), max(a * a, b * b)
        parts = [self.of(arg) for arg in args]
        return _OF_TWO[kind](*parts) if kind in _OF_TWO else _OF_SEVERAL[kind](parts)

    def _at_any_time(self, term: Term) -> Interval:
        return self.of(term)

    def _carried(self, term: Apply) -> Interval:
        first, full, outer = self.of(term.args[0]), (term.ints[0], term.ints[1]), self._previous

        def advance(previous: Interval) -> Interval:
            self._previous = previous
            following = meet(self.of(term.args[1]), full)
            self._previous = outer
            return hull((first, following))

        # Widen each end that keeps moving, until the interval holds its own successors.
        guess, rounds, trips = first, 0, self.of(term.args[2])[1]
        while not fits(following := advance(guess), guess):
            if rounds >= trips:
                return guess
            rounds += 1
            low, high = hull((guess, following))
            if rounds > _LOOP_ROUNDS and trips > _UNROLLED_TRIPS:
                low = low if low == guess[0] else min(low, 0 if low >= 0 else full[0])
                high = high if high == guess[1] else max(high, full[1])
            guess = low, high
        return following


class Refined(Intervals):
    """Intervals where some conditions are known. It looks only a few definitions deep."""

    def __init__(
        self, base: Intervals, facts: Iterable[tuple[Term, bool]], steps: int | None = None
    ) -> None:
        super().__init__(base.definitions, base.wraps)
        self._base = base
        self._root: Intervals = base._root if isinstance(base, Refined) else base
        self._previous = base._previous
        self._limits: dict[Variable, Interval] = (
            dict(base._limits) if isinstance(base, Refined) else {}
        )
        # One allowance for all the nested selects of a query, which would multiply otherwise.
        shared = base._steps if isinstance(base, Refined) else [_REFINED_STEPS]
        self._steps: list[int] = shared if steps is None else [steps]
        self._depth: int = base._depth if isinstance(base, Refined) else 0
        for condition, truth in facts:
            self._narrow(condition, (int(truth), int(truth)), 0)

    def variable(self, variable: Variable) -> Interval:
        found = self._known.get(variable)
        if found is None:
            found = self._root.variable(variable)
            deeper = self._depth < _REFINED_DEPTH and self._steps[0] > 0
            if self._limits and deeper and found[0] != found[1]:
                self._steps[0] -= 1
                self._depth += 1
                found = meet(self.of(self.definitions[variable]), found)
                self._depth -= 1
            self._known[variable] = found = meet(self._limits.get(variable, found), found)
        return found

    def _at_any_time(self, term: Term) -> Interval:
        """What is known now says nothing of the values that variables had before."""
        unconditional = Refined(self._root, ())
        unconditional._previous = self._previous
        # The allowance is shared, or a loop that feeds its own argument would be followed forever.
        unconditional._steps, unconditional._depth = self._steps, self._depth
        return unconditional.of(term)

    def _current(self, term: Term) -> Interval:
        if isinstance(term, Apply) and term.kind == "wrap":
            return _wrap(self._current(term.args[0]), term.ints)
        if isinstance(term, Apply | int):
            return self._base.of(term)
        return self._limits.get(term) or self._root.variable(term)

    def _narrow(self, term: Term, to: Interval, depth: int) -> None:
        """Pass a limit on a term down to its variables."""
        if isinstance(term, int) or depth > _REFINED_DEPTH or to[0] > to[1]:
            return
        if not isinstance(term, Apply):
            current = self._current(term)
            if (to := meet(to, current)) != current:
                self._limits[term] = to
                self._narrow(self.definitions[term], to, depth + 1)
            return
        for arg, limit in self._implied(term, to):
            self._narrow(arg, limit, depth + (len(term.args) > 1))

    def _implied(self, term: Apply, to: Interval) -> list[tuple[Term, Interval]]:
        kind, args, ints = term.kind, term.args, term.ints
        if kind == "sum" and len(args) == 1 and abs(ints[0]) == 1:
            low, high = sorted((end - ints[1]) * ints[0] for end in to)
            return [(args[0], (low, high))]
        if kind in ("wrap", "overflow"):
            inner, size = self._current(args[0]), ints[1] - ints[0] + 1
            low, high = meet(to, (ints[0], ints[1]))
            alone = high - size < inner[0] and inner[1] < low + size
            return [(args[0], (low, high))] if alone else []
        if to not in ((0, 0), (1, 1)) or len(args) != 2:
            return []
        a, b = args
        if kind == "le":
            a, b = (a, b) if to[0] else (add(b, 1), a)
            low, high = self._current(a)[0], self._current(b)[1]
            return [(a, (low, high)), (b, (low, high))]
        if kind == "eq" and to[0]:
            return [(a, self._current(b)), (b, self._current(a))]
        if kind in ("and", "or", "xor") and all(fits(self._current(x), (0, 1)) for x in args):
            if kind == "xor":
                return [(a, (1 - to[0], 1 - to[0]))] if b == 1 else []
            return [(a, to), (b, to)] if to[0] == (kind == "and") else []
        return []
