"""Simplifies scalar arithmetic and affine index math."""

from __future__ import annotations

from mlir_analysis.ir.affine import AffineMap, Binary, Const, Expr, Sym
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import constant_int
from mlir_analysis.passes import folding
from mlir_analysis.passes.canonicalize.driver import Rewriter
from mlir_analysis.passes.index_forms import Forms

MAX_NODES = 48  # Composition stops before an expression grows past this.
_IDEMPOTENT = ("andi", "ori", "maxsi", "minsi", "maxui", "minui")


def fold(rewriter: Rewriter, op: Op) -> None:
    if len(op.results) != 1 or not op.operands:
        return
    numbers = [folding.number_of(value) for value in op.operands]
    known = [number for number in numbers if number is not None]
    found = folding.evaluate(op, known) if len(known) == len(numbers) else None
    simpler = _simplify(op, numbers) if found is None else found
    if isinstance(simpler, Value):
        rewriter.replace(op, [simpler])
    elif simpler is not None:
        constant = rewriter.before(op).constant(folding.as_attribute(simpler, op.result.type))
        rewriter.replace(op, [constant])


def _simplify(op: Op, numbers: list[folding.Number | None]) -> Value | folding.Number | None:
    name = op.definition.operation
    if name == "select":
        _, first, second = op.operands
        if first is second or numbers[0] is not None:
            return first if numbers[0] else second
    if len(op.operands) != 2:
        return None
    for position in (1, 0):
        if folding.same_bits(numbers[position], folding.identity(op, position)):
            return op.operands[1 - position]
    if not folding.is_integer(op.result.type):
        return None
    if op.operands[0] is op.operands[1]:
        if name in _IDEMPOTENT:
            return op.operands[0]
        if name in ("subi", "xori", "cmpi"):
            return folding.evaluate(op, [0, 0])
    is_zero = name in ("muli", "andi") and 0 in numbers
    return 0 if is_zero or (name in ("remsi", "remui") and numbers[1] == 1) else None


def compose(rewriter: Rewriter, op: Op) -> None:
    """Pull constants and other `affine.apply` ops into the map, and simplify what results."""
    written = op.attr("map", AffineMap).results
    for depth in (1, 0):
        forms = Forms()
        exprs = list(dict.fromkeys(e.simplified() for e in forms.results(op, depth)))
        if all(map(_is_plain, exprs)) and max(map(_size, exprs), default=0) <= MAX_NODES:
            break
    else:
        return
    kind = op.definition.reduces_map
    exprs = _contenders(exprs, kind)
    used = [forms.values[i] for i in sorted({i for e in exprs for i in e.symbols()})]
    is_trivial = len(exprs) == 1 and (isinstance(exprs[0], Const | Sym) or kind != "apply")
    same_inputs = len(used) == len(op.operands) and set(used) == set(op.operands)
    is_smaller = sum(map(_size, exprs)) < sum(map(_size, written))
    if exprs and (is_trivial or is_smaller or not same_inputs):
        rewriter.replace(op, [rewriter.before(op).affine(kind, exprs, forms.values)])


def _contenders(exprs: list[Expr], kind: str) -> list[Expr]:
    """Of results that differ by a constant, only one can be the least or the greatest."""
    best: dict[Expr, int] = {}
    choose = max if kind == "max" else min
    for expr in exprs:
        offset = expr.terms()[1]
        variable = (expr - offset).simplified()
        best[variable] = choose(best.get(variable, offset), offset)
    return [variable + offset for variable, offset in best.items()]


def _size(expr: Expr) -> int:
    return sum(1 for _ in expr.walk())


def _is_plain(expr: Expr) -> bool:
    """Only products with, and divisions by, constants; none of which has overflowed."""
    for part in expr.walk():
        if isinstance(part, Const) and abs(part.value) >= 2**63:
            return False
        if isinstance(part, Binary) and part.kind != "+":
            by = part.rhs
            if not isinstance(by, Const) or (part.kind != "*" and by.value <= 0):
                return False
    return True


def drop_true_assertion(rewriter: Rewriter, op: Op) -> None:
    if constant_int(op.operands[0]) == 1:
        rewriter.erase(op)
