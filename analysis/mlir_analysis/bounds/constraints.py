"""Writes terms as Presburger constraints. What can't be written keeps only its interval."""

from __future__ import annotations

from collections import deque

from mlir_analysis.bounds.intervals import Intervals, fits
from mlir_analysis.ir.terms import Interval, subterms
from mlir_analysis.ir.views import Apply, Term, Variable

MAX_UNKNOWNS = 36
MAX_CHOICES = 6  # Each may double the pieces in the set. A wrap counts as one.
MAX_WRAPS = 5  # Their huge coefficients make every step of the solver dear.
_FLAG = (0, 1)


class Constraints:
    """Every run of the program gives a solution, and so a bound on solutions bounds the program."""

    def __init__(self, intervals: Intervals) -> None:
        self.unknowns: list[str] = []
        self.clauses: list[str] = []
        self.products: list[tuple[str, str, str]] = []  # A result and its two factors.
        self.complete = True  # False once a cap has dropped something.
        self.wraps: dict[tuple[str, int, int], str] = {}  # What may wrap around, and the result.
        self._intervals = intervals
        self._names: dict[Variable, str] = {}
        self._undefined: deque[Variable] = deque()
        self._choices: list[tuple[str, ...]] = []

    def name(self, term: Term) -> str:
        """A new unknown that equals the term."""
        name = self._fresh(None)
        self.clauses.append(f"{name} = {self._write(term)}")
        return name

    def require(self, condition: Term, truth: bool, depth: int = 0) -> None:
        if depth < 8 and not isinstance(condition, Apply | int):
            defined = self._intervals.definitions[condition]
            if isinstance(defined, Apply) and defined.kind in ("le", "eq", "and", "or", "xor"):
                condition = defined
        kind = condition.kind if isinstance(condition, Apply) else ""
        args = condition.args if isinstance(condition, Apply) else ()
        if kind == "le" or (kind == "eq" and truth):
            relation = "=" if kind == "eq" else "<=" if truth else ">"
            self.clauses.append(f"{self._write(args[0])} {relation} {self._write(args[1])}")
        elif kind == ("and" if truth else "or"):
            for arg in args:
                self.require(arg, truth, depth + 1)
        elif kind == "xor" and args[1] == 1:
            self.require(args[0], not truth, depth + 1)
        else:
            self.clauses.append(f"{self._write(condition)} = {int(truth)}")

    def text(self) -> str:
        """The set in isl's notation. The definitions nearest to the question come first."""
        while self._undefined and len(self.unknowns) < MAX_UNKNOWNS:
            self._define(self._undefined.popleft())
        self.complete &= not self._undefined
        clauses, allowed = list(self.clauses), MAX_CHOICES - len(self.wraps)
        for cases in self._choices:
            allowed -= len(cases) - 1
            if allowed < 0:
                self.complete = False
                break
            clauses.append("(" + " or ".join(f"({case})" for case in cases) + ")")
        return f"{{ [{', '.join(self.unknowns)}] : {' and '.join(clauses)} }}"

    def _fresh(self, interval: Interval | None) -> str:
        name = f"x{len(self.unknowns)}"
        self.unknowns.append(name)
        if interval is not None:
            self.clauses.append(f"{interval[0]} <= {name} <= {interval[1]}")
        return name

    def _define(self, variable: Variable) -> None:
        """Only here may a promise be stated, since only a variable is sure to be computed."""
        name, term = self._names[variable], self._intervals.definitions[variable]
        if isinstance(term, Apply) and term.kind == "induction":
            lower, upper = self._write(term.args[0]), self._write(term.args[1])
            self.clauses.append(f"{lower} <= {name} < {upper}")
            if (step := self._constant(term.args[2]) or 0) > 1:
                self.clauses.append(f"{name} = {lower} + {step}*{self._fresh(None)}")
        elif isinstance(term, Apply) and term.kind == "within":
            self.clauses.append(f"{name} = {self._write(term.args[0])}")
            if term.ints[2] > 1:
                self.clauses.append(f"{name} = {term.ints[2]}*{self._fresh(None)}")
        elif not isinstance(term, Apply) or term.kind not in ("any", "carried"):
            self.clauses.append(f"{name} = {self._write(term)}")

    def _constant(self, term: Term) -> int | None:
        low, high = self._intervals.of(term)
        return low if low == high else None

    def _choose(self, *cases: str) -> None:
        self._choices.append(cases)

    def _write(self, term: Term) -> str:
        """A linear expression. The clauses that it adds can always be met."""
        interval = self._intervals.of(term)
        if isinstance(term, int) or (isinstance(term, Apply) and interval[0] == interval[1]):
            return f"({interval[0]})"
        if not isinstance(term, Apply):
            if term not in self._names:
                self._names[term] = self._fresh(interval)
                self._undefined.append(term)
            return self._names[term]
        if term.kind == "sum":
            parts = [f"{n}*{self._write(a)}" for a, n in zip(term.args, term.ints, strict=False)]
            return f"({' + '.join(parts)} + {term.ints[-1]})".replace("+ -", "- ")
        if term.kind == "remaining":
            if any(node.kind == "induction" for node in subterms(term)):
                return self._fresh(interval)
            return f"({self._write(term.args[0])} - {self._write(term.args[1])})"
        if len(self.unknowns) >= 2 * MAX_UNKNOWNS:
            self.complete = False
            return self._fresh(interval)
        if term.kind in ("wrap", "overflow"):
            return self._wrapped(term, interval)
        if term.kind in ("floordiv", "mod", "truncdiv", "truncrem"):
            return self._divided(term, interval)
        if term.kind in ("and", "or", "xor"):
            return self._bitwise(term, interval)
        if term.kind == "mul":
            return self._product(term, interval)
        result = self._fresh(interval)
        if term.kind in ("min", "max", "either", "select", "le", "eq"):
            self._cases(term.kind, result, [self._write(arg) for arg in term.args])
        return result

    def _cases(self, kind: str, result: str, args: list[str]) -> None:
        if kind == "select":
            self._choose(*(f"{args[0]} = {n} and {result} = {args[2 - n]}" for n in (0, 1)))
        elif kind == "le":
            a, b = args
            self._choose(f"{result} = 1 and {a} <= {b}", f"{result} = 0 and {a} > {b}")
        elif kind == "eq":
            cases = ((1, "="), (0, "<"), (0, ">"))
            self._choose(*(f"{result} = {n} and {args[0]} {sign} {args[1]}" for n, sign in cases))
        else:
            if kind != "either":
                self.clauses += (f"{result} {'<=' if kind == 'min' else '>='} {a}" for a in args)
            self._choose(*(f"{result} = {arg}" for arg in args))

    def _wrapped(self, term: Apply, interval: Interval) -> str:
        exact, inner = self._write(term.args[0]), self._intervals.of(term.args[0])
        if fits(inner, term.ints) or (term.kind == "overflow" and not self._intervals.wraps):
            return exact
        low, size = term.ints[0], term.ints[1] - term.ints[0] + 1
        if (exact, low, size) in self.wraps:
            return self.wraps[exact, low, size]
        if len(self.wraps) >= MAX_WRAPS:
            self.complete = False
            return self._fresh(interval)
        turns = self._fresh(((inner[0] - low) // size, (inner[1] - low) // size))
        self.wraps[exact, low, size] = result = f"({exact} - {size}*{turns})"
        self.clauses.append(f"{interval[0]} <= {result} <= {interval[1]}")
        return result

    def _divided(self, term: Apply, interval: Interval) -> str:
        a, b = map(self._intervals.of, term.args)
        dividend, is_quotient = self._write(term.args[0]), term.kind.endswith("div")
        if b[0] != b[1] or b[0] <= 0:
            result = self._fresh(interval)
            if a[0] >= 0 and b[0] >= 0:
                self.clauses.append(f"{result} <= {dividend}")
            if not is_quotient and b[0] > 0:
                self.clauses.append(f"{result} < {self._write(term.args[1])}")
            return result
        quotient = self._fresh(None)
        rest = f"({dividend} - {b[0]}*{quotient})"
        if term.kind.startswith("trunc") and a[0] < 0:
            self.clauses.append(f"{-b[0]} < {rest} < {b[0]}")
            self._choose(f"{dividend} >= 0 and {rest} >= 0", f"{dividend} < 0 and {rest} <= 0")
        else:
            self.clauses.append(f"0 <= {rest} < {b[0]}")
        return quotient if is_quotient else rest

    def _bitwise(self, term: Apply, interval: Interval) -> str:
        a, b = term.args if self._constant(term.args[0]) is None else reversed(term.args)
        mask = self._constant(b)
        if mask is not None and (kept := self._masked(x := self._write(a), mask)):
            forms = {"and": kept, "or": f"({x} + ({mask}) - {kept})"}
            return forms.get(term.kind, f"({x} + ({mask}) - 2*{kept})")
        result, sides = self._fresh(interval), [self._intervals.of(a), self._intervals.of(b)]
        if term.kind != "xor" and all(fits(side, _FLAG) for side in sides):
            x, y = self._write(a), self._write(b)
            both = result if term.kind == "and" else f"({x} + {y} - {result})"
            self.clauses.append(f"{x} + {y} - 1 <= {both} <= {x} and 0 <= {both} <= {y}")
        elif term.kind == "and":
            natural = [arg for arg, side in zip((a, b), sides, strict=True) if side[0] >= 0]
            self.clauses += [f"{result} <= {self._write(arg)}" for arg in natural]
        return result

    def _masked(self, operand: str, mask: int) -> str | None:
        """`operand & mask`, for a mask that is one run of bits."""
        lowest = mask & -mask
        beyond = mask + lowest
        if not mask or beyond & (beyond - 1):
            return None

        def rounded_down(size: int) -> str:
            if size <= 1:
                return operand if size else "0"
            multiple = f"{size}*{self._fresh(None)}"
            self.clauses.append(f"0 <= {operand} - {multiple} < {size}")
            return multiple

        return f"({rounded_down(lowest)} - {rounded_down(beyond)})"

    def _product(self, term: Apply, interval: Interval) -> str:
        for a, b in (term.args, reversed(term.args)):
            if (factor := self._constant(a)) is not None:
                return f"({factor}*{self._write(b)})"
        result = self._fresh(interval)
        self.products.append((result, self.name(term.args[0]), self.name(term.args[1])))
        return result
