"""What the arith, math and index dialects share: ops on scalars, vectors and tensors alike."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Unpack

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import Derivation, Fields, define, require
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.attributes import DenseElementsAttr, IntegerAttr
from mlir_analysis.ir.base import DialectAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import constant_attr
from mlir_analysis.ir.types import DYNAMIC, I1, I32, ShapedType, Type, VectorType, bit_width

INTS, FLOATS, BOOLS = "like(int|index)", "like(float)", "like(i1)"
ELEMENTWISE = Trait.PURE | Trait.ELEMENTWISE


class Modifier(NamedTuple):
    """An optional attribute that follows the operands."""

    name: str
    kind: kinds.Kind
    format: str


def _flags(keyword: str, name: str, cases: str, default: bool = True) -> Modifier:
    kind = kinds.dialect_enum(f"#arith.{keyword}", "none", *cases.split(), flags=True)
    none = DialectAttr(f"#arith.{keyword}", "none") if default else None
    return Modifier(name, kinds.optional(kind, none), f"[| {keyword} ~${name} |]")


_FASTMATH_CASES = "reassoc nnan ninf nsz arcp contract afn fast"
_ROUNDINGS = "to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"
FASTMATH = _flags("fastmath", "fastmath", _FASTMATH_CASES)
# On casts, `fastmath<none>` and no flags at all are different IR.
CAST_FASTMATH = _flags("fastmath", "fastmath", _FASTMATH_CASES, default=False)
OVERFLOW = _flags("overflow", "overflowFlags", "nsw nuw")
EXACT = Modifier("isExact", kinds.FLAG, "[| exact $isExact |]")
NON_NEGATIVE = Modifier("nonNeg", kinds.FLAG, "[| nneg $nonNeg |]")
ROUNDING = Modifier(
    "roundingmode", kinds.optional(kinds.int_enum(*_ROUNDINGS, type_=I32)), "[| $roundingmode |]"
)


def elementwise(
    name: str,
    summary: str,
    operands: str,
    results: str,
    before: str,
    modifiers: Sequence[Modifier],
    after: str,
    **more: Unpack[Fields],
) -> None:
    """Its format is `before`, the modifiers, the attributes, a colon and `after`."""
    more["attrs"] = {m.name: m.kind for m in modifiers} | dict(more.get("attrs", {}))
    more["traits"] = ELEMENTWISE | more.get("traits", 0)
    more["operation"] = name.partition(".")[2]
    more["format"] = f"{before} {' '.join(m.format for m in modifiers)} @attrs : {after}"
    define(name, summary, operands, results, **more)


def uniform(
    name: str,
    summary: str,
    operands: str,
    like: str,
    *modifiers: Modifier,
    before: str = "",
    **more: Unpack[Fields],
) -> None:
    """An op whose operands and result have one type."""
    names = operands.split()
    groups = " ".join(f"{operand}:{like}" for operand in names)
    before = before or " , ".join(f"${operand}" for operand in names)
    more["types"] = dict.fromkeys(names, "result")
    elementwise(name, summary, groups, f"result:{like}", before, modifiers, "type($result)", **more)


def bools_like(group: str) -> Derivation:
    return lambda types: types(group).with_element(I1)


def check_same_shape(a: Type, b: Type, exactly: bool = False) -> None:
    """Unless `exactly`, a dynamic size matches any other."""
    if not isinstance(a, ShapedType) and not isinstance(b, ShapedType):
        return
    if not (isinstance(a, ShapedType) and isinstance(b, ShapedType) and type(a) is type(b)):
        message = f"{a} and {b} must both be scalars, or containers of one kind"
        raise Invalid(message, "type-mismatch")
    if not (a.ranked and b.ranked):
        return
    fits = a.rank == b.rank and all(
        m == n or (not exactly and DYNAMIC in (m, n)) for m, n in zip(a.shape, b.shape, strict=True)
    )
    if isinstance(a, VectorType) and isinstance(b, VectorType):
        fits &= any(a.scalable) == any(b.scalable)
    require(fits, f"{a} and {b} must have the same shape", "type-mismatch")


def safe_divisor(signed: bool) -> Callable[[Op], bool]:
    """Whether a division can't trap: by zero, or of the least integer by -1."""

    def is_safe(op: Op) -> bool:
        divisor = op.operands[1]
        constant = constant_attr(divisor)
        if isinstance(constant, DenseElementsAttr):
            number = constant.splat()
        else:
            number = constant.value if isinstance(constant, IntegerAttr) else None
        if not isinstance(number, int):
            return False
        ones = (1 << (bit_width(divisor.type.element) or 64)) - 1
        return number & ones != 0 and not (signed and number & ones == ones)

    return is_safe
