"""Scalar arithmetic on constants, exactly as the machine does it. Where in doubt, no answer."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import TypeAlias

from mlir_analysis.ir.attributes import FloatAttr, IntegerAttr
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import constant_attr, constant_int
from mlir_analysis.ir.types import BF16, F16, F32, F64, I1, INDEX, IntegerType, Type, bit_width

Number: TypeAlias = int | float
_FORMATS = {F16: "e", F32: "f", F64: "d"}
FLOATS = (F16, BF16, F32, F64)


def is_integer(type_: Type) -> bool:
    return type_ is INDEX or (isinstance(type_, IntegerType) and not type_.sign and type_.width > 0)


def signed(value: int, type_: Type) -> int:
    half = 1 << ((bit_width(type_) or 64) - 1)
    return (value + half) % (2 * half) - half


def unsigned(value: int, type_: Type) -> int:
    return value % (1 << (bit_width(type_) or 64))


def rounded(value: float, type_: Type) -> float | None:
    """None for NaN, whose payload we don't track, and where we can't round to the type."""
    if math.isnan(value) or type_ not in FLOATS:
        return None
    code = _FORMATS.get(type_, "f")  # type: ignore[call-overload]
    try:
        raw = struct.pack(f"<{code}", value)
    except OverflowError:
        return None
    result = float(struct.unpack(f"<{code}", raw)[0])
    return None if type_ is BF16 and (result != value or raw[:2] != b"\0\0") else result


def number_of(value: Value) -> Number | None:
    """A scalar constant. Integers are signed, so `true` is -1."""
    if is_integer(value.type):
        found = constant_int(value)
        return None if found is None else signed(found, value.type)
    attribute = constant_attr(value)
    return rounded(attribute.value, value.type) if isinstance(attribute, FloatAttr) else None


def as_attribute(number: Number, type_: Type) -> IntegerAttr | FloatAttr:
    if is_integer(type_):
        return IntegerAttr(int(number) & 1 if type_ is I1 else int(number), type_)
    return FloatAttr(float(number), type_)


def same_bits(a: Number | None, b: Number | None) -> bool:
    return a is not None and b is not None and a == b and (a != 0 or str(a) == str(b))


def _truncated(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _ceiling(a: int, b: int) -> int:
    return -(-a // b)


def _extreme(choose: Callable[..., float]) -> Callable[[float, float], float]:
    return lambda a, b: choose(a, b, key=lambda x: (x, math.copysign(1, x)))


_SIGNED: dict[str, Callable[[int, int], int]] = {
    "addi": operator.add, "subi": operator.sub, "muli": operator.mul, "andi": operator.and_,
    "ori": operator.or_, "xori": operator.xor, "maxsi": max, "minsi": min, "divsi": _truncated,
    "remsi": lambda a, b: a - b * _truncated(a, b), "floordivsi": operator.floordiv,
    "ceildivsi": _ceiling, "shli": operator.lshift, "shrsi": operator.rshift,
}  # fmt: skip
_UNSIGNED: dict[str, Callable[[int, int], int]] = {
    "maxui": max, "minui": min, "divui": operator.floordiv, "remui": operator.mod,
    "ceildivui": _ceiling, "shrui": operator.rshift,
}  # fmt: skip
# Doubles are wide enough that rounding twice gives the narrower types' own results.
_FLOAT: dict[str, Callable[..., float]] = {
    "addf": operator.add, "subf": operator.sub, "mulf": operator.mul, "divf": operator.truediv,
    "negf": operator.neg, "maximumf": _extreme(max), "minimumf": _extreme(min),
    "extf": float, "truncf": float,
}  # fmt: skip
_ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
_INTEGER_TESTS = (operator.eq, operator.ne, *_ORDERS, *_ORDERS)
_FLOAT_TESTS = (operator.eq, operator.gt, operator.ge, operator.lt, operator.le, operator.ne)


def evaluate(op: Op, numbers: Sequence[Number]) -> Number | None:
    """The result for these operands. None where it traps, is poison or isn't known exactly."""
    if len(op.results) != 1 or not numbers or "roundingmode" in op.attrs:
        return None
    name, source, result = op.definition.operation, op.operands[0].type, op.result.type
    if is_integer(source):
        found = _of_integers(op, name, [int(n) for n in numbers], source)
    else:
        found = _of_floats(op, name, numbers)
    if found is None:
        return None
    return signed(int(found), result) if is_integer(result) else rounded(found, result)


def _of_integers(op: Op, name: str, numbers: list[int], type_: Type) -> Number | None:
    naturals = [unsigned(n, type_) for n in numbers]
    if name in _SIGNED or name in _UNSIGNED:
        a, b = numbers
        if name.startswith("sh") and naturals[1] >= (bit_width(type_) or 64):
            return None
        if "div" in name or "rem" in name:
            overflows = name in _SIGNED and b == -1 and signed(-a, type_) != -a
            if b == 0 or overflows:
                return None
        return _SIGNED[name](a, b) if name in _SIGNED else _UNSIGNED[name](*naturals)
    if name == "cmpi":
        predicate = op.int_attr("predicate", -1)
        if not 0 <= predicate < len(_INTEGER_TESTS):
            return None
        return int(_INTEGER_TESTS[predicate](*(naturals if predicate > 5 else numbers)))
    number = naturals[0] if name in ("extui", "index_castui", "uitofp") else numbers[0]
    if name in ("sitofp", "uitofp"):
        return float(number) if abs(number) <= 2**53 else None
    return number if name in ("extsi", "extui", "trunci", "index_cast", "index_castui") else None


def _of_floats(op: Op, name: str, numbers: Sequence[Number]) -> Number | None:
    if name in _FLOAT:
        return None if name == "divf" and numbers[1] == 0 else _FLOAT[name](*numbers)
    if name == "cmpf":
        # Without NaNs, the ordered predicates 1 to 6 agree with the unordered 8 to 13.
        predicate = op.int_attr("predicate", 0)
        slot = predicate - (8 if predicate > 7 else 1)
        return int(_FLOAT_TESTS[slot](*numbers)) if 0 <= slot < len(_FLOAT_TESTS) else None
    if name in ("fptosi", "fptoui") and math.isfinite(numbers[0]):
        whole = int(numbers[0])
        read_back = signed if name == "fptosi" else unsigned
        return whole if read_back(whole, op.result.type) == whole else None
    return None


_IDENTITIES: dict[str, Number] = {
    "addi": 0, "ori": 0, "xori": 0, "maxui": 0, "muli": 1, "andi": -1, "minui": -1,
    "addf": -0.0, "mulf": 1.0, "maximumf": -math.inf, "minimumf": math.inf,
}  # fmt: skip
_RIGHT_IDENTITIES: dict[str, Number] = {
    "subi": 0, "shli": 0, "shrsi": 0, "shrui": 0, "divsi": 1, "divui": 1, "floordivsi": 1,
    "ceildivsi": 1, "ceildivui": 1, "subf": 0.0, "divf": 1.0,
}  # fmt: skip


def identity(op: Op, position: int) -> Number | None:
    """The constant at this operand of a binary op that makes it return the other, bit for bit."""
    name = op.definition.operation
    if name in ("maxsi", "minsi") and is_integer(op.result.type):
        half = 1 << ((bit_width(op.result.type) or 64) - 1)
        return -half if name == "maxsi" else half - 1
    found = _IDENTITIES.get(name, _RIGHT_IDENTITIES.get(name) if position == 1 else None)
    return signed(found, op.result.type) if isinstance(found, int) else found
