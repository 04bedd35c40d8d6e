"""Splits a loop into whole steps and a remainder."""

from __future__ import annotations

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.ir.affine import AffineMap, Binary, Const, Expr, Sym
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import Truth, constant_int
from mlir_analysis.ir.template import ELIDED
from mlir_analysis.ir.types import INDEX
from mlir_analysis.passes.framework import Option, Pass, PassContext, flag
from mlir_analysis.passes.index_forms import Forms

NAME = "peel"


def _run(ctx: PassContext, function: Op) -> bool:
    changed = False
    bounds = Bounds()  # Peeling only narrows ranges, so what it remembers stays true.
    # Remainders are copied before the loops inside are peeled, so a nest doesn't double per level.
    for loop in function.walk():
        checkpoint()
        if not _has_remainder(loop):
            continue
        if unknown := _uncopyable(loop):
            ctx.skip(unknown, "it can't be copied, so the loop around it isn't peeled")
        else:
            changed |= peel(loop, ctx.options["keep-bounds"], bounds)
    return changed


def can_peel(op: Op) -> bool:
    return _has_remainder(op) and _uncopyable(op) is None


def peel(loop: Op, keep_bounds: bool = False, bounds: Bounds | None = None) -> bool:
    """Peel one loop. With `keep_bounds`, the remainder keeps the mins that state its sizes."""
    if not can_peel(loop):
        return False
    lower, upper, step = loop.operands[:3]
    emit = Emitter.before(loop, NAME)
    splits = [Sym(1) - (Sym(1) - Sym(0)) % Sym(2)]
    if not _is_ordered(lower, upper, loop, bounds or Bounds()):
        splits.append(Sym(0))  # Or a loop of no steps would gain a remainder.
    split = emit.index(emit.affine("max", splits, [lower, upper, step]))
    rest = Emitter.after(loop, NAME).clone(loop)
    rest.set_operand(0, split)
    loop.set_operand(1, split)
    for index, (result, final) in enumerate(zip(loop.results, rest.results, strict=True)):
        result.replace_uses(final)
        rest.set_operand(3 + index, result)
    _simplify_extremes(loop, upper, is_whole=True)
    if not keep_bounds:
        _simplify_extremes(rest, upper, is_whole=False)
    return True


def _has_remainder(loop: Op) -> bool:
    if loop.kind != "scf.for":
        return False
    lower, upper, step = loop.operands[:3]
    if step.type is not INDEX or "unsignedCmp" in loop.attrs:
        return False
    stride = constant_int(step)
    if stride is None:
        # The step becomes an affine symbol, which an affine loop's variable may not be.
        return not any(op.name.startswith("affine.") for op in loop.ancestors())
    if stride <= 1:
        return False
    forms = Forms()
    length = (forms.of(upper) - forms.of(lower)).simplified()
    if isinstance(length, Const):
        return length.value > stride and length.value % stride != 0
    terms, offset = length.terms()
    congruent: Expr = Const(offset)
    for term, factor in terms.items():
        is_remainder = isinstance(term, Binary) and term.kind == "mod" and term.rhs == Const(stride)
        if is_remainder and term == length:
            return False
        congruent += (term.lhs if isinstance(term, Binary) and is_remainder else term) * factor
    return (congruent % stride).simplified() != Const(0)


def _uncopyable(loop: Op) -> Op | None:
    for op in loop.walk():
        is_hidden = op.has(Trait.UNMODELLED) and (op.regions or op.name == ELIDED)
        if is_hidden or "sym_name" in op.attrs:
            return op
    return None


def _is_ordered(lower: Value, upper: Value, at: Op, bounds: Bounds) -> bool:
    if constant_int(lower) == 0 and upper.made_with(Trait.DIM):
        return True
    return bounds.compare(lower, "<=", upper, at) is Truth.YES


def _simplify_extremes(loop: Op, upper: Value, is_whole: bool) -> None:
    """Drop the results of mins and maxes that can't win, given how much of the range is left."""
    for op in [op for op in loop.walk() if op.definition.reduces_map in ("min", "max")]:
        forms = Forms()
        variable = forms.of(loop.body.args[0])
        spare = forms.of(upper) - variable - forms.of(loop.operands[2])
        never_negative = spare if is_whole else -spare - 1
        values = [e if op.definition.reduces_map == "min" else -e for e in forms.results(op)]
        kept = list(range(len(values)))
        for i, value in enumerate(values):
            others = (values[j] for j in kept if j != i)
            if any(_follows(value - other, never_negative, variable) for other in others):
                kept.remove(i)
        if len(kept) < len(values):
            results = op.attr("map", AffineMap).apply([Sym(i) for i in range(len(op.operands))])
            emit, kind = Emitter.before(op, NAME), op.definition.reduces_map
            op.replace_with(
                [emit.index(emit.affine(kind, [results[i] for i in kept], op.operands))]
            )


def _follows(claim: Expr, fact: Expr, variable: Expr) -> bool:
    """Whether `claim >= 0` follows from `fact >= 0`, in which the variable has factor 1 or -1."""
    factor = claim.terms()[0].get(variable, 0) * fact.terms()[0].get(variable, 0)
    left = (claim - fact * factor).simplified()
    return factor > 0 and isinstance(left, Const) and left.value >= 0


PASS = Pass(
    NAME,
    "Split each loop into whole steps and a remainder.",
    _run,
    {"keep-bounds": Option(flag, False)},
)
