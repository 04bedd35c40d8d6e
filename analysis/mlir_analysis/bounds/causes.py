"""Why a value has the range that it has, or has none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mlir_analysis.bounds.intervals import Intervals, fits
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.terms import Interval, full_range, value_of, variables, width_of
from mlir_analysis.ir.views import Apply, DimOf, Term, Variable

# A larger bound is stated only if the program states it, rather than the width of `index`.
NOMINAL = 2**32
IREE_INDEX_MAX = 2**53 - 1  # What IREE assumes of a dynamic size that nothing else limits.
_MAX_VISITS = 200


def trail(intervals: Intervals, term: Term, beyond: int = NOMINAL) -> list[Variable]:
    """The variables from the term back to one that nothing keeps within `beyond`.

    It ends early, at a variable that overflows, where that alone makes it large. It is empty
    if every large value on the way is a constant or is capped by one.
    """
    came_from: dict[Variable, Variable | None] = {}
    pending: list[tuple[Term, Variable | None]] = [(term, None)]
    culprit: Variable | None = None
    while pending and culprit is None:
        term, owner = pending.pop()
        if isinstance(term, int) or fits(intervals.of(term), (-beyond, beyond)):
            continue
        if not isinstance(term, Apply):
            if term not in came_from:
                came_from[term] = owner
                pending.append((intervals.definitions[term], term))
                culprit = term if len(came_from) > _MAX_VISITS else None
        elif term.kind in ("any", "carried", "vary") or _only_wraps(intervals, term, beyond):
            culprit = owner
        elif not _is_capped(term, beyond):
            # The upper bound of a loop is the likeliest cause, and so is tried first.
            args = term.args[:2] if term.kind == "induction" else term.args[::-1]
            pending += ((arg, owner) for arg in args)
    chain = []
    while culprit is not None:
        chain.append(culprit)
        culprit = came_from[culprit]
    return chain[::-1]


def _only_wraps(intervals: Intervals, term: Apply, beyond: int) -> bool:
    """It is large although its arguments are small."""
    small = all(fits(intervals.of(arg), (-beyond, beyond)) for arg in term.args)
    return small and term.kind not in ("sum", "mul")


def _is_capped(term: Apply, beyond: int) -> bool:
    """The program itself states a large limit."""
    if term.kind == "min":
        return any(isinstance(arg, int) and beyond < arg < 2**62 for arg in term.args)
    return term.kind == "within" and term.ints[1] < 2**62


class Culprit(NamedTuple):
    op: Op
    words: str  # A clause that names the op.


def explain_large(intervals: Intervals, term: Term, beyond: int) -> Culprit | None:
    """The op that by itself lets the term pass `beyond`, if there is one on the way back."""
    reached = list(dict.fromkeys(variables(term)))
    for variable in reached:
        if intervals.of(variable)[1] <= beyond:
            continue
        value = value_of(variable)
        op = value.op if value is variable else None
        if op is not None and (words := _why_large(intervals, value, op, beyond)):
            return Culprit(op, f"`{op.name}` {words}")
        if len(reached) < _MAX_VISITS:
            earlier = dict.fromkeys(variables(intervals.definitions[variable]))
            reached += (each for each in earlier if each not in reached)
    return None


def _why_large(intervals: Intervals, result: Value, op: Op, beyond: int) -> str | None:
    definition = op.definition
    if definition.operation.endswith("ui"):
        for operand in op.operands[: 2 if definition.operation in ("minui", "maxui") else 1]:
            low, high = intervals.of(operand)
            if low < 0 and high <= beyond:
                least = f"as low as {low:,}" if low > -beyond else "negative"
                return f"reads {name_of(operand)} as unsigned, though it may be {least}"
    if definition.assumes and (greatest := definition.assumes(result).greatest):
        if greatest == IREE_INDEX_MAX:
            return f"gives {name_of(result)} only IREE's default index range, up to 2^53 - 1"
        if intervals.of(result)[1] == greatest:
            return f"lets {name_of(result)} be as large as {greatest:,}"
    if op.has(Trait.GRID):
        stated = op.int_attr("upper_bound")
        return f"has an `upper_bound` of {stated:,}" if stated else "has no `upper_bound`"
    if len(op.operands) == 1 and definition.operation:
        (given,) = op.operands
        if width_of(given.type) < width_of(result.type) and intervals.of(given) == full_range(
            given
        ):
            return f"widens {name_of(given)}, which only the width of `{given.type}` limits"
    return None


def name_of(variable: Variable) -> str:
    value = value_of(variable)
    name = f"`{value.name}`" if value.name else "an unnamed value"
    if value.op is not None and (value.op.made_by or not value.name):
        name = f"the result of `{value.op.name}`"
    return f"dimension {variable.dim} of {name}" if isinstance(variable, DimOf) else name


def origin_of(variable: Variable) -> str:
    """Where an unconstrained value comes from, to follow its name."""
    value = value_of(variable)
    if value.op is not None:
        return f"comes from `{value.op.name}`"
    owner = value.owner
    if owner is None:
        return "is defined elsewhere"
    if owner.has(Trait.FUNCTION) and owner.body is value.owner_block:
        return "comes from the caller"
    return f"is carried by `{owner.name}`" if owner.has(Trait.REPEATS) else "is a block argument"


_PHRASES = {
    "min": "it is a minimum, so no more than its least operand",
    "max": "it is a maximum, so no less than its greatest operand",
    "mod": "it is a remainder, so less than its divisor",
    "truncrem": "it is a remainder, so nearer to zero than its divisor",
    "and": "it is masked",
    "select": "it is one of two values",
    "either": "it is one of several values",
    "induction": "it runs between the bounds of its loop, in whole steps",
    "remaining": "it is what remains of its loop's range",
    "carried": "no iteration of its loop takes it further",
    "within": "the program assumes so",
    "le": "it is the result of a comparison",
    "eq": "it is the result of a comparison",
}


def describe(
    intervals: Intervals,
    value: Value,
    proven: tuple[int | None, int | None],
    plain: Interval,
    guards: Sequence[Op],
) -> str:
    if guards:
        return f"It is limited here by the `{guards[0].name}` that guards this point."
    is_huge = proven[1] is None or proven[1] > NOMINAL
    if is_huge and (culprit := explain_large(intervals, value, NOMINAL)):
        return f"It has no useful upper bound, because {culprit.words}."
    if proven[1] is None:
        chain = trail(intervals, value)
        if not chain:
            return "Nothing that is known limits it from above."
        if len(chain) == 1:
            return f"It {origin_of(value)}, and nothing that is known limits it from above."
        return f"It has no upper bound, because {name_of(chain[-1])} {origin_of(chain[-1])}."
    phrase = _phrase(intervals, value)
    if proven[1] < plain[1]:
        phrase = "the values that it is computed from are related, which limits it"
    return f"{phrase[0].upper()}{phrase[1:]}."


def _phrase(intervals: Intervals, value: Value) -> str:
    term, op = intervals.definitions[value], value.op
    if op is not None and op.has(Trait.DIM):
        return f"it is a dimension of {name_of(op.operands[0])}, whose size is bounded"
    if isinstance(term, int):
        return "it is a constant"
    while isinstance(term, Apply) and term.kind in ("wrap", "overflow"):
        term = term.args[0]
    if isinstance(term, Apply) and term.kind in _PHRASES:
        return _PHRASES[term.kind]
    if isinstance(term, Value) and width_of(term.type) < width_of(value.type):
        return f"it is widened from {name_of(term)}, which has type `{term.type}`"
    if op is not None and op.has(Trait.GRID):
        return "the dispatch states an upper bound"
    if op is None or (isinstance(term, Apply) and term.kind == "any"):
        return f"its type, `{value.type}`, holds no more"
    return f"it follows from the ranges of the operands of `{op.name}`"
