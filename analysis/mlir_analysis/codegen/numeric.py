"""Arithmetic that takes more than one instruction. It applies to scalars and vectors alike.

Every float operation rounds to its own type, so that no result depends on how loops are tiled.
"""

from __future__ import annotations

from collections.abc import Callable

from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.values import Val, constant, constant_like, width_of
from mlir_analysis.ir.types import BF16, F16, F32, F64, I1, I32, IntegerType, Type

_I16 = IntegerType(16)
_F32_DIGITS = 24
_FLOAT_INTRINSICS = {
    "minimumf": "minimum", "maximumf": "maximum", "minnumf": "minnum", "maxnumf": "maxnum",
    "minf": "minnum", "maxf": "maxnum",
}  # fmt: skip
INTEGER_INTRINSICS = {"minsi": "smin", "maxsi": "smax", "minui": "umin", "maxui": "umax"}


def reinterpret(code: Code, value: Val, element: Type) -> Val:
    return value if value.element is element else code.cast("bitcast", value, element)


def bits_of(code: Code, value: Val) -> Val:
    return reinterpret(code, value, IntegerType(value.width))


def convert_float(code: Code, value: Val, element: Type) -> Val:
    """Rounds once, to the nearest even."""
    if value.element is element:
        return value
    if value.element is BF16:
        bits = code.binary("shl", code.cast("zext", value, I32), 16)
        return convert_float(code, reinterpret(code, bits, F32), element)
    if value.element is F64 and element is not F32:
        value = _to_f32_rounding_to_odd(code, value)
    if element is BF16:
        return _to_bf16(code, convert_float(code, value, F32))
    return code.cast("fpext" if value.width < width_of(element) else "fptrunc", value, element)


def _to_bf16(code: Code, value: Val) -> Val:
    bits = bits_of(code, value)
    odd = code.binary("and", code.binary("lshr", bits, 16), 1)
    rounded = code.binary("add", code.binary("add", bits, 0x7FFF), odd)
    quiet_nan = code.binary("or", bits, 0x400000)
    chosen = code.select(code.test("uno", value, value), quiet_nan, rounded)
    return reinterpret(code, code.cast("trunc", code.binary("lshr", chosen, 16), _I16), BF16)


def _to_f32_rounding_to_odd(code: Code, value: Val) -> Val:
    nearest = code.cast("fptrunc", value, F32)
    back = code.cast("fpext", nearest, F64)
    grew = code.test("ogt", code.intrinsic("fabs", back), code.intrinsic("fabs", value))
    return _rounded_to_odd(code, nearest, grew, code.test("one", back, value))


def _rounded_to_odd(code: Code, nearest: Val, grew: Val, is_inexact: Val) -> Val:
    """Round towards zero instead, and set the last bit if that loses anything.

    Rounding the result to a narrower type gives what one rounding of the exact number would.
    """
    bits = bits_of(code, nearest)
    truncated = code.binary("sub", bits, code.cast("zext", grew, bits.element))
    odd = code.binary("or", truncated, code.cast("zext", is_inexact, bits.element))
    return reinterpret(code, odd, nearest.element)


def widen(code: Code, value: Val) -> Val:
    """Half-precision floats are computed on as `f32`."""
    return convert_float(code, value, F32) if value.element in (F16, BF16) else value


def on_floats(code: Code, compute: Callable[..., Val], *operands: Val) -> Val:
    result = compute(*(widen(code, operand) for operand in operands))
    return convert_float(code, result, operands[0].element)


def float_binary(code: Code, opcode: str, a: Val, b: Val) -> Val:
    return on_floats(code, lambda x, y: code.binary(opcode, x, y), a, b)


def float_intrinsic(code: Code, name: str, *operands: Val) -> Val:
    return on_floats(code, lambda *wide: code.intrinsic(name, *wide), *operands)


def fused_multiply_add(code: Code, a: Val, b: Val, c: Val) -> Val:
    """Rounds once, in half precision too."""
    if a.width >= 32:
        return code.intrinsic("fma", a, b, c)
    x, y, addend = (convert_float(code, operand, F64) for operand in (a, b, c))
    product = code.binary("fmul", x, y)  # Exact.
    total = code.binary("fadd", product, addend)
    # Knuth's two-sum recovers exactly what the addition lost.
    share = code.binary("fsub", total, product)
    of_product = code.binary("fsub", product, code.binary("fsub", total, share))
    lost = code.binary("fadd", of_product, code.binary("fsub", addend, share))
    grew = code.test("olt", code.binary("fmul", lost, total), 0.0)
    odd = _rounded_to_odd(code, total, grew, code.test("one", lost, 0.0))
    return convert_float(code, odd, a.element)


def vector_fma(code: Code, a: Val, b: Val, c: Val) -> Val:
    """As upstream's code for the CPU does, it fuses all but half-precision floats."""
    if a.width < 32:
        return float_binary(code, "fadd", float_binary(code, "fmul", a, b), c)
    return code.intrinsic("fma", a, b, c)


def integer_to_float(code: Code, value: Val, element: Type, is_signed: bool) -> Val:
    """Rounds once. Any integer that `f32` can't hold exactly overflows `f16` anyway."""
    if element is BF16 and value.width > _F32_DIGITS:
        value = _with_sticky_bit(code, value, is_signed)
    wide = code.cast("sitofp" if is_signed else "uitofp", value, F64 if element is F64 else F32)
    return convert_float(code, wide, element)


def _with_sticky_bit(code: Code, value: Val, is_signed: bool) -> Val:
    """An integer rounded to odd, to as many significant bits as `f32` holds."""
    size = code.intrinsic("abs", value, constant(0, I1)) if is_signed else value
    dropped = code.binary("lshr", size, _F32_DIGITS)
    zeros = code.intrinsic("ctlz", dropped, constant(0, I1))
    low_bits = code.binary("sub", code.binary("shl", 1, code.binary("sub", value.width, zeros)), 1)
    carry = code.binary("add", code.binary("and", value, low_bits), low_bits)
    return code.binary("and", code.binary("or", value, carry), code.binary("xor", low_bits, -1))


def convert(code: Code, value: Val, element: Type) -> Val:
    """Promote an operand to its accumulator's type."""
    if value.is_float:
        return convert_float(code, value, element)
    if isinstance(element, IntegerType):
        return code.resize(value, element)
    return integer_to_float(code, value, element, is_signed=True)


def freeze(code: Code, value: Val) -> Val:
    """Poison becomes some number, so that it can't take the checks after it away."""
    return code.emit(value.element, value.lanes, f"freeze {value}")


def combine(code: Code, kind: str, a: Val, b: Val) -> Val:
    """One step of a reduction, by the name that `#vector.kind` gives it."""
    if kind in _FLOAT_INTRINSICS:
        return float_intrinsic(code, _FLOAT_INTRINSICS[kind], a, b)
    if kind in INTEGER_INTRINSICS:
        return code.intrinsic(INTEGER_INTRINSICS[kind], a, b)
    return float_binary(code, f"f{kind}", a, b) if a.is_float else code.binary(kind, a, b)


def neutral(kind: str, like: Val) -> Val:
    """What a reduction of this kind starts from."""
    top = 1 << (like.width - 1)
    infinity, nan = float("inf"), float("nan")
    starts = {
        "mul": 1, "and": -1, "minui": -1, "minsi": top - 1, "maxsi": -top,
        "minimumf": infinity, "maximumf": -infinity, "minnumf": nan, "maxnumf": nan,
    }  # fmt: skip
    return constant_like(starts.get(kind, 0), like)


def divide(code: Code, opcode: str, a: Val, b: Val) -> Val:
    """`sdiv`, `udiv`, `srem` or `urem`, with the checks that they need."""
    if b.known in (None, 0):
        code.check(code.test("ne", b, 0), "division by zero")
    if opcode[0] == "s" and b.known in (None, -1):
        if opcode == "srem":  # The remainder is 0, yet the instruction may trap.
            b = code.select(code.test("eq", b, -1), 1, b)
        else:
            fits = code.any([code.test("ne", a, 1 << (a.width - 1)), code.test("ne", b, -1)])
            code.check(fits, f"signed division overflows: the least i{a.width} divided by -1")
    return code.binary(opcode, a, b)


def divide_rounding(code: Code, a: Val, b: Val, up: bool) -> Val:
    """Signed division towards an infinity."""
    quotient = divide(code, "sdiv", a, b)
    inexact = code.test("ne", code.binary("mul", quotient, b), a)
    cut_short = code.test("sge" if up else "slt", code.binary("xor", a, b), 0)
    step = code.resize(code.binary("and", inexact, cut_short), a.element, is_signed=False)
    return code.binary("add" if up else "sub", quotient, step)


def modulo(code: Code, a: Val, b: Val) -> Val:
    """The remainder of a division by a positive number, which is never negative."""
    remainder = divide(code, "srem", a, b)
    return code.select(code.test("slt", remainder, 0), code.binary("add", remainder, b), remainder)
