"""Inline, branch-free forms of the functions that models use, for floats narrower than `f64`.

Most compute in doubles and round once. `tanh` and `erf` are the activations that run on every
element of a layer, so they compute in `f32`, at twice the speed. Each polynomial is a minimax fit
over the stated range, listed from its constant term up.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mlir_analysis.codegen import numeric
from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.values import Val, constant_like
from mlir_analysis.ir.types import F32, F64

LARGEST_ANGLE = 2.0**20  # Beyond it, `sin` and `cos` would need more digits of pi.

_INVALID = -math.nan  # The NaN that x86 and its libm give.
_PI_HIGH, _PI_LOW = float.fromhex("0x1.921fb544p+1"), 1.2154201013012384e-10
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068e-06
# (2^r - 1) / r, for |r| <= 1/2.
_EXP2 = (
    0.6931471805568766, 0.24022650696489226, 0.05550410906006449, 0.009618128942475814,
    0.0013333478815078462, 0.00015403629637415932, 1.5303609547390873e-05, 1.3215463833127432e-06,
)  # fmt: skip
# log2((1 + s) / (1 - s)) / s, in s^2, for |s| <= 0.1716.
_LOG2 = (
    2.8853900817778535, 0.9617966941132469, 0.5770779424168107, 0.4122092460262329,
    0.31990598817683635, 0.2828956013338349,
)  # fmt: skip
# sin(r) / r, in r^2, for |r| <= pi / 2.
_SIN = (
    0.9999999999788168, -0.16666666608753966, 0.008333330717968348, -0.00019840832500297136,
    2.7523954751967335e-06, -2.38680596487929e-08,
)  # fmt: skip
# (e^r - 1 - r) / r^2, for |r| <= ln(2) / 2.
_EXPM1 = (0.49999997, 0.16666546, 0.041667435, 0.008366277, 0.0013870724)
# erf(x) / x - 1, in x^2, for |x| <= 1.
_ERF = (
    0.12837917, -0.37612626, 0.11283579, -0.026853347, 0.005187162, -0.0007997853, 7.806903e-05,
)  # fmt: skip
# ln(erfc(1 + t)), for 0 <= t <= 3.
_LOG_ERFC = (
    -1.8496056, -2.638963, -0.8431687, -0.041279294, 0.0094845295, -0.0015061275, 9.6969874e-05,
)  # fmt: skip


def _operand(number: Val | float, like: Val) -> Val:
    if isinstance(number, Val):
        return number
    return constant_like(float(np.float32(number)) if like.element is F32 else number, like)


def _multiply_add(code: Code, a: Val, b: Val | float, c: Val | float) -> Val:
    factor, addend = _operand(b, a), _operand(c, a)
    if code.module.machine.has_fma:
        return code.intrinsic("fma", a, factor, addend)
    return code.binary("fadd", code.binary("fmul", a, factor), addend)


def _polynomial(code: Code, x: Val, coefficients: Sequence[float]) -> Val:
    """Estrin's scheme for all but the constant term, which keeps the chain of operations short."""
    first, *terms = (_operand(coefficient, x) for coefficient in coefficients)
    power = x
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        unpaired = terms[-1:] if len(terms) % 2 else []
        terms = [*(_multiply_add(code, power, high, low) for low, high in pairs), *unpaired]
        power = code.binary("fmul", power, power)
    return _multiply_add(code, x, terms[0], first)


def _at_most(code: Code, x: Val, limit: float) -> Val:
    """A NaN stays."""
    return code.select(code.test("ogt", x, limit), limit, x)


def _nearest_integer(code: Code, x: Val, factor: float) -> tuple[Val, Val]:
    """The integer nearest to `x * factor`: as a float, and in the low bits of an integer."""
    shift = 1.5 * 2.0 ** _fraction_bits(x)
    shifted = _multiply_add(code, x, factor, shift)
    return code.binary("fsub", shifted, shift), numeric.bits_of(code, shifted)


def _fraction_bits(x: Val) -> int:
    return 23 if x.element is F32 else 52


def _two_to_the(code: Code, exponent: Val, like: Val) -> Val:
    one = numeric.bits_of(code, constant_like(1.0, like))
    bits = code.binary("add", code.binary("shl", exponent, _fraction_bits(like)), one)
    return numeric.reinterpret(code, bits, like.element)


def _exponential(code: Code, x: Val, log2_base: float = 1.0, less: float = 0.0) -> Val:
    """`base^x - less`, for a double. The clamp lies outside the range of `f32`."""
    x = _at_most(code, code.select(code.test("olt", x, -200.0), -200.0, x), 200.0)
    whole, exponent = _nearest_integer(code, x, log2_base)
    rest = _multiply_add(code, x, log2_base, code.binary("fsub", -0.0, whole))
    scale = _two_to_the(code, exponent, x)
    growth = code.binary("fmul", rest, _polynomial(code, rest, _EXP2))
    return _multiply_add(code, scale, growth, code.binary("fsub", scale, less))


def _expm1(code: Code, x: Val) -> Val:
    return code.intrinsic("copysign", _exponential(code, x, math.log2(math.e), 1.0), x)


def _logarithm(code: Code, x: Val, log_of_two: float = 1.0) -> Val:
    """It splits a double into a power of two and a factor between sqrt(1/2) and sqrt(2)."""
    root, one, whole_numbers = (
        int.from_bytes(struct.pack(">d", n)) for n in (math.sqrt(0.5), 1.0, 2.0**52)
    )
    bits = code.binary("add", numeric.bits_of(code, x), one - root)
    biased = code.binary("or", code.binary("lshr", bits, 52), whole_numbers)
    exponent = code.binary("fsub", numeric.reinterpret(code, biased, F64), 2.0**52 + 1023)
    fraction = code.binary("add", code.binary("and", bits, 2**52 - 1), root)
    factor = numeric.reinterpret(code, fraction, F64)
    s = code.binary("fdiv", code.binary("fsub", factor, 1.0), code.binary("fadd", factor, 1.0))
    series = _polynomial(code, code.binary("fmul", s, s), _LOG2)
    result = code.binary("fmul", _multiply_add(code, s, series, exponent), log_of_two)
    result = code.select(code.test("ueq", x, math.inf), x, result)
    result = code.select(code.test("oeq", x, 0.0), -math.inf, result)
    return code.select(code.test("olt", x, 0.0), _INVALID, result)


def _log1p(code: Code, x: Val) -> Val:
    """Adding 1 is exact unless `x` is so small that it is its own result."""
    is_tiny = code.test("olt", code.intrinsic("fabs", x), 2.0**-26)
    return code.select(is_tiny, x, _logarithm(code, code.binary("fadd", x, 1.0), math.log(2)))


def _power(code: Code, x: Val, y: Val) -> Val:
    """With the special cases of C's `pow`."""

    def has_fraction(number: Val) -> Val:
        return code.test("one", code.intrinsic("trunc", number), number)

    size = code.intrinsic("fabs", x)
    result = _exponential(code, code.binary("fmul", y, _logarithm(code, size)))
    is_unit = code.all([code.test("oeq", x, -1.0), code.test("ord", y, y)])
    is_one = code.any([is_unit, code.test("oeq", x, 1.0), code.test("oeq", y, 0.0)])
    result = code.select(is_one, 1.0, result)
    is_odd = code.all([has_fraction(code.binary("fmul", y, 0.5)), code.negate(has_fraction(y))])
    result = code.select(is_odd, code.intrinsic("copysign", result, x), result)
    is_complex = [has_fraction(y), code.test("olt", x, 0.0), code.test("ogt", x, -math.inf)]
    return code.select(code.all(is_complex), _INVALID, result)


def _sine(code: Code, x: Val, phase: float = 0.0) -> Val:
    """`sin(x + phase * pi)`, for `|x|` up to `LARGEST_ANGLE`."""
    whole, parity = _nearest_integer(code, _multiply_add(code, x, 1 / math.pi, phase), 1.0)
    turns = code.binary("fsub", whole, phase)
    rest = _multiply_add(code, turns, -_PI_LOW, _multiply_add(code, turns, -_PI_HIGH, x))
    result = code.binary("fmul", rest, _polynomial(code, code.binary("fmul", rest, rest), _SIN))
    signed = code.binary("xor", numeric.bits_of(code, result), code.binary("shl", parity, 63))
    return numeric.reinterpret(code, signed, F64)


def _single_exponential(code: Code, x: Val, less: float) -> Val:
    """`e^x - less`, in `f32`, for `|x|` up to 80."""
    whole, exponent = _nearest_integer(code, x, math.log2(math.e))
    rest = _multiply_add(code, whole, -_LN2_LOW, _multiply_add(code, whole, -_LN2_HIGH, x))
    square = code.binary("fmul", rest, rest)
    growth = _multiply_add(code, square, _polynomial(code, rest, _EXPM1), rest)
    scale = _two_to_the(code, exponent, x)
    return _multiply_add(code, scale, growth, code.binary("fsub", scale, less))


def _tanh(code: Code, x: Val) -> Val:
    size = _at_most(code, code.intrinsic("fabs", x), 10.0)
    grown = _single_exponential(code, code.binary("fadd", size, size), 1.0)
    result = code.binary("fdiv", grown, code.binary("fadd", grown, 2.0))
    return code.intrinsic("copysign", result, x)


def _erf(code: Code, x: Val) -> Val:
    size = _at_most(code, code.intrinsic("fabs", x), 4.0)
    series = _polynomial(code, code.binary("fmul", size, size), _ERF)
    near = _multiply_add(code, size, series, size)
    exponent = _polynomial(code, code.binary("fsub", size, 1.0), _LOG_ERFC)
    far = code.binary("fsub", 1.0, _single_exponential(code, exponent, 0.0))
    return code.intrinsic("copysign", code.select(code.test("ogt", size, 1.0), far, near), x)


def _in_doubles(compute: Callable[..., Val], code: Code, *operands: Val) -> Val:
    wide = (numeric.convert_float(code, operand, F64) for operand in operands)
    return numeric.convert_float(code, compute(code, *wide), operands[0].element)


def _in_singles(compute: Callable[..., Val], code: Code, x: Val) -> Val:
    return numeric.on_floats(code, partial(compute, code), x)


# By their names in libm. Each takes the code and its operands.
FUNCTIONS: dict[str, Callable[..., Val]] = {
    "exp": partial(_in_doubles, partial(_exponential, log2_base=math.log2(math.e))),
    "exp2": partial(_in_doubles, _exponential),
    "expm1": partial(_in_doubles, _expm1),
    "log": partial(_in_doubles, partial(_logarithm, log_of_two=math.log(2))),
    "log2": partial(_in_doubles, _logarithm),
    "log10": partial(_in_doubles, partial(_logarithm, log_of_two=math.log10(2))),
    "log1p": partial(_in_doubles, _log1p),
    "pow": partial(_in_doubles, _power),
    "sin": partial(_in_doubles, _sine),
    "cos": partial(_in_doubles, partial(_sine, phase=0.5)),
    "tanh": partial(_in_singles, _tanh),
    "erf": partial(_in_singles, _erf),
}
