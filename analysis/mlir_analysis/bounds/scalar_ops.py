"""What an integer op computes, as a term: its own, or that of the operation that it declares."""

from __future__ import annotations

import re
from collections.abc import Callable

from mlir_analysis.ir.attributes import IntegerAttr
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.terms import (
    add,
    ceiling_divide,
    multiply,
    operand_term,
    subtract,
    type_range,
    width_of,
    wrap,
)
from mlir_analysis.ir.views import Apply, Assumption, Term

PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


def signed(value: Value) -> Term:
    term = operand_term(value)
    return subtract(0, term) if width_of(value.type) == 1 else term


def unsigned(value: Value) -> Term:
    return wrap(operand_term(value), (0, (1 << width_of(value.type)) - 1))


def _plain(kind: str) -> Callable[[Term, Term], Term]:
    return lambda a, b: Apply(kind, (a, b))


def _shift_left(a: Term, b: Term) -> Term:
    return multiply(a, _power(b))


def _shift_right(a: Term, b: Term) -> Term:
    return Apply("floordiv", (a, _power(b)))


def _power(exponent: Term) -> Term:
    small = isinstance(exponent, int) and 0 <= exponent < 128
    return 1 << exponent if small and isinstance(exponent, int) else Apply("power", (exponent,))


_Reader = Callable[[Value], Term]
# How the operands are read, and the exact result.
_BINARY: dict[str, tuple[_Reader, Callable[[Term, Term], Term]]] = {
    "addi": (operand_term, add),
    "subi": (operand_term, subtract),
    "muli": (operand_term, multiply),
    "divsi": (signed, _plain("truncdiv")),
    "divui": (unsigned, _plain("floordiv")),
    "floordivsi": (signed, _plain("floordiv")),
    "ceildivsi": (signed, ceiling_divide),
    "ceildivui": (unsigned, ceiling_divide),
    "remsi": (signed, _plain("truncrem")),
    "remui": (unsigned, _plain("mod")),
    "minsi": (signed, _plain("min")),
    "minui": (unsigned, _plain("min")),
    "maxsi": (signed, _plain("max")),
    "maxui": (unsigned, _plain("max")),
    "andi": (operand_term, _plain("and")),
    "ori": (operand_term, _plain("or")),
    "xori": (operand_term, _plain("xor")),
    "shli": (operand_term, _shift_left),
    "shrsi": (signed, _shift_right),
    "shrui": (unsigned, _shift_right),
}
_CASTS: dict[str, _Reader] = {
    **dict.fromkeys(("index_cast", "extsi", "trunci"), signed),
    **dict.fromkeys(("index_castui", "extui"), unsigned),
}
_MAY_OVERFLOW = (add, subtract, multiply, _shift_left)


def _binary(op: Op, result: Value) -> Term | None:
    read, compute = _BINARY[op.definition.operation]
    a, b = map(read, op.operands)
    width, into = width_of(result.type), type_range(result.type)
    kind = "overflow" if compute in _MAY_OVERFLOW and width >= 32 else "wrap"
    exact = compute(a, b)
    if width == 1 and isinstance(exact, Apply) and exact.kind in ("and", "or", "xor"):
        return exact
    if compute in (_shift_left, _shift_right) and not (isinstance(b, int) and 0 <= b < width):
        # Shifting by the width or more gives poison, which may be any number.
        in_range = Apply("le", (unsigned(op.operands[1]), width - 1))
        return Apply("select", (in_range, wrap(exact, into, kind), Apply("any", (), into)))
    return wrap(exact, into, kind)


def _cast(op: Op, result: Value) -> Term | None:
    return wrap(_CASTS[op.definition.operation](op.operands[0]), type_range(result.type))


def predicate_of(op: Op) -> str | None:
    found = op.attrs.get("predicate") or op.attrs.get("pred")
    if isinstance(found, IntegerAttr):
        return PREDICATES[found.value] if 0 <= found.value < len(PREDICATES) else None
    words = re.findall(r"\w+", found.text) if found else []
    return next((word for word in reversed(words) if word in PREDICATES), None)


def _compare(op: Op, result: Value) -> Term | None:
    predicate = predicate_of(op)
    if predicate is None:
        return None
    a, b = map(unsigned if predicate[0] == "u" else signed, op.operands)
    if predicate in ("eq", "ne"):
        equal = Apply("eq", (a, b))
        return equal if predicate == "eq" else subtract(1, equal)
    if predicate[1] == "g":
        a, b = b, a
    return Apply("le", (a if predicate[2] == "e" else add(a, 1), b))


def _select(op: Op, result: Value) -> Term | None:
    return Apply("select", [operand_term(value) for value in op.operands])


def _assume(op: Op, result: Value, promise: Assumption) -> Term | None:
    if result.index >= len(op.operands):
        return None
    given = operand_term(op.operands[result.index])
    least, greatest, divisor = promise
    if greatest is None or not least <= greatest <= type_range(result.type)[1]:
        return given
    return Apply("within", (given,), (least, greatest, divisor))


def _absolute(op: Op, result: Value) -> Term | None:
    term = signed(op.operands[0])
    return wrap(Apply("max", (term, subtract(0, term))), type_range(result.type), "overflow")


def _bit_count(op: Op, result: Value) -> Term | None:
    return wrap(Apply("any", (), (0, width_of(result.type))), type_range(result.type))


_OPERATIONS: dict[str, Callable[[Op, Value], Term | None]] = {
    **dict.fromkeys(_BINARY, _binary),
    **dict.fromkeys(_CASTS, _cast),
    **dict.fromkeys(("ctlz", "cttz", "ctpop"), _bit_count),
    "cmpi": _compare,
    "select": _select,
    "absi": _absolute,
}


def declared_term(op: Op, result: Value) -> Term | None:
    definition = op.definition
    if definition.assumes:
        return _assume(op, result, definition.assumes(result))
    if op.has(Trait.MARKER):
        return operand_term(op.operands[0])
    translate = definition.integer or _OPERATIONS.get(definition.operation)
    return translate(op, result) if translate else None
