"""What the integer ops without regions compute, as terms."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.attributes import ArrayAttr, DenseElementsAttr, IntegerAttr
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import constant_attr, constant_int, mix
from mlir_analysis.ir.terms import (
    INDEX_MAX,
    Apply,
    Term,
    add,
    ceiling_divide,
    extreme,
    from_affine,
    index_result,
    multiply,
    subtract,
    type_range,
    width_of,
    wrap,
)
from mlir_analysis.ir.types import ShapedType

PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_MAX_TABLE_TEXT = 4096
_ASSUMED = re.compile(r"(umin|umax|udiv)\s*=\s*(\d+)")


def operand_term(value: Value | int) -> Term:
    number = constant_int(value)
    return value if number is None else number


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
# The arith and index spellings, how the operands are read, and the exact result.
_BINARY_TABLE: list[tuple[str, str, _Reader, Callable[[Term, Term], Term]]] = [
    ("addi", "add", operand_term, add),
    ("subi", "sub", operand_term, subtract),
    ("muli", "mul", operand_term, multiply),
    ("divsi", "divs", signed, _plain("truncdiv")),
    ("divui", "divu", unsigned, _plain("floordiv")),
    ("floordivsi", "floordivs", signed, _plain("floordiv")),
    ("ceildivsi", "ceildivs", signed, ceiling_divide),
    ("ceildivui", "ceildivu", unsigned, ceiling_divide),
    ("remsi", "rems", signed, _plain("truncrem")),
    ("remui", "remu", unsigned, _plain("mod")),
    ("minsi", "mins", signed, _plain("min")),
    ("minui", "minu", unsigned, _plain("min")),
    ("maxsi", "maxs", signed, _plain("max")),
    ("maxui", "maxu", unsigned, _plain("max")),
    ("andi", "and", operand_term, _plain("and")),
    ("ori", "or", operand_term, _plain("or")),
    ("xori", "xor", operand_term, _plain("xor")),
    ("shli", "shl", operand_term, _shift_left),
    ("shrsi", "shrs", signed, _shift_right),
    ("shrui", "shru", unsigned, _shift_right),
]
_BINARY = {
    name: (read, compute)
    for arith, index, read, compute in _BINARY_TABLE
    for name in (f"arith.{arith}", f"index.{index}")
}
_ARITH_NAMES = {
    name: arith
    for arith, index, _, _ in _BINARY_TABLE
    for name in (f"arith.{arith}", f"index.{index}")
}
_MAY_OVERFLOW = (add, subtract, multiply, _shift_left)
_CASTS: dict[str, _Reader] = {
    "arith.index_cast": signed, "arith.extsi": signed, "arith.trunci": signed,
    "index.casts": signed, "arith.index_castui": unsigned, "arith.extui": unsigned,
    "index.castu": unsigned,
}  # fmt: skip


def arith_name(kind: str) -> str | None:
    """`addi` for both `arith.addi` and `index.add`; None unless it is a binary integer op."""
    return _ARITH_NAMES.get(kind)


def _binary(op: Op, result: Value) -> Term | None:
    read, compute = _BINARY[op.kind]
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
    return wrap(_CASTS[op.kind](op.operands[0]), type_range(result.type))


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


def map_results(affine_map: object, operands: Sequence[Value]) -> list[Term] | None:
    """The exact results, not yet wrapped."""
    if not isinstance(affine_map, AffineMap) or affine_map.num_inputs != len(operands):
        return None
    inputs = [operand_term(value) for value in operands]
    symbols = inputs[affine_map.num_dims :]
    return [from_affine(expr, inputs, symbols, True) for expr in affine_map.results]


def _affine(op: Op, result: Value) -> Term | None:
    results = map_results(op.attrs.get("map"), op.operands)
    return extreme(op.kind[7:], [index_result(term) for term in results]) if results else None


def _basis(op: Op) -> list[Term]:
    return [operand_term(n) for n in mix(op.ints("static_basis"), op.group("dynamic_basis"))]


def _delinearize(op: Op, result: Value) -> Term | None:
    basis, inner_count = _basis(op), len(op.results) - 1 - result.index
    if len(basis) < len(op.results) - 1:
        return None
    term = operand_term(op.operands[0])
    for size in basis[len(basis) - inner_count :]:
        term = Apply("floordiv", (term, size))
    # The lowering does not reduce the first result, so its bound is advice that we can't trust.
    return Apply("mod", (term, basis[-inner_count - 1])) if result.index else term


def _linearize(op: Op, result: Value) -> Term | None:
    indices, basis = op.group("multi_index"), _basis(op)
    if not indices or len(basis) < len(indices) - 1:
        return None
    term = operand_term(indices[0])
    for index, size in zip(indices[1:], basis[len(basis) - len(indices) + 1 :], strict=True):
        term = add(multiply(term, size), operand_term(index))
    return index_result(term)


def assumed_range(result: Value) -> tuple[int, int | None, int]:
    """The unsigned least and greatest value, and a divisor, that `util.assume.int` promises."""
    assert result.op is not None
    rows = result.op.attrs.get("assumptions")
    if not isinstance(rows, ArrayAttr) or result.index >= len(rows.items):
        return 0, None, 1
    row = rows.items[result.index]
    # Each entry describes one call site, and any of them may be the one that holds.
    cases = [
        {key: int(number) for key, number in _ASSUMED.findall(entry.text)}
        for entry in (row.items if isinstance(row, ArrayAttr) else [row])
    ] or [{}]
    greatest = max(case["umax"] for case in cases) if all("umax" in c for c in cases) else None
    divisors = {case.get("udiv") or 1 for case in cases}
    least = min(case.get("umin", 0) for case in cases)
    return least, greatest, divisors.pop() if len(divisors) == 1 else 1


def _assume(op: Op, result: Value) -> Term | None:
    if result.index >= len(op.operands):
        return None
    given = operand_term(op.operands[result.index])
    least, greatest, divisor = assumed_range(result)
    if greatest is None or not least <= greatest <= type_range(result.type)[1]:
        return given
    return Apply("within", (given,), (least, greatest, divisor))


def _workgroup(op: Op, result: Value) -> Term | None:
    limit = op.int_attr("upper_bound")
    limit = limit if limit > 0 else INDEX_MAX
    return Apply("any", (), (0, limit - 1) if op.kind.endswith(".id") else (1, limit))


def _push_constant(op: Op, result: Value) -> Term | None:
    choices = [wrap(n, type_range(result.type)) for n in op.ints("values")]
    return Apply("either", choices) if choices else None


def _element(op: Op, result: Value) -> Term | None:
    """Of a small table."""
    table, into = op.operands[0], type_range(result.type)
    if (listed := table.defined_by("tensor.from_elements")) and listed.operands:
        return Apply("either", [operand_term(value) for value in listed.operands])
    literal = constant_attr(table)
    if not isinstance(literal, DenseElementsAttr) or len(literal.literal) > _MAX_TABLE_TEXT:
        return None
    splat = literal.splat()
    numbers = set(literal.values() if splat is None else [splat])
    return Apply("either", [wrap(int(n), into) for n in sorted(numbers)]) if numbers else None


def _rank(op: Op, result: Value) -> Term | None:
    type_ = op.operands[0].type
    return type_.rank if isinstance(type_, ShapedType) and type_.ranked else None


def _absolute(op: Op, result: Value) -> Term | None:
    term = signed(op.operands[0])
    return wrap(Apply("max", (term, subtract(0, term))), type_range(result.type), "overflow")


def _bit_count(op: Op, result: Value) -> Term | None:
    return wrap(Apply("any", (), (0, width_of(result.type))), type_range(result.type))


WORKLOAD_ORDINALS = ("flow.dispatch.workload.ordinal", "iree_tensor_ext.dispatch.workload.ordinal")
Translate = Callable[[Op, Value], Term | None]
# Each with the number of operands that it needs, or None for any.
SCALAR_OPS: dict[str, tuple[Translate, int | None]] = {
    **dict.fromkeys(_BINARY, (_binary, 2)),
    **dict.fromkeys(_CASTS, (_cast, 1)),
    **dict.fromkeys(("arith.cmpi", "index.cmp"), (_compare, 2)),
    "arith.select": (_select, 3),
    **dict.fromkeys(("affine.apply", "affine.min", "affine.max"), (_affine, None)),
    "affine.delinearize_index": (_delinearize, None),
    "affine.linearize_index": (_linearize, None),
    "util.assume.int": (_assume, None),
    **dict.fromkeys(WORKLOAD_ORDINALS, (lambda op, _: operand_term(op.operands[0]), 1)),
    **{f"hal.interface.workgroup.{n}": (_workgroup, 0) for n in ("id", "count", "size")},
    "hal.interface.constant.load": (_push_constant, None),
    **dict.fromkeys(("tensor.rank", "memref.rank"), (_rank, 1)),
    "tensor.extract": (_element, None),
    "math.absi": (_absolute, 1),
    **dict.fromkeys(("math.ctlz", "math.cttz", "math.ctpop"), (_bit_count, 1)),
}
