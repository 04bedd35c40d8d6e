"""The `math` dialect. A scalar and a lane of a vector always get the same bits."""

from __future__ import annotations

import math
from functools import partial

from mlir_analysis.codegen import elementary, numeric
from mlir_analysis.codegen.builder import Code, Variable
from mlir_analysis.codegen.host_calls import call_libm
from mlir_analysis.codegen.lowering import LANE_RULES
from mlir_analysis.codegen.values import Val, constant, constant_like, scalar_bytes
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import BF16, F16, F32, F64, I1, I64, Type

_EXACT = {
    "absf": "fabs", "ceil": "ceil", "copysign": "copysign", "floor": "floor",
    "round": "round", "roundeven": "roundeven", "sqrt": "sqrt", "trunc": "trunc",
}  # fmt: skip
_FUNCTIONS = (
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cosh", "erf", "erfc",
    "exp", "exp2", "expm1", "log", "log10", "log1p", "log2", "sinh", "tan", "tanh",
)  # fmt: skip
_LEAST_NORMAL: dict[Type, float] = {F16: 2.0**-14, BF16: 2.0**-126, F32: 2.0**-126, F64: 2.0**-1022}
_MOST_UNROLLED_CALLS = 16


def apply_function(code: Code, name: str, *operands: Val) -> Val:
    """The function with this name in libm."""
    if operands[0].element is F64 or name not in elementary.FUNCTIONS:
        return _libm(code, name, *operands)
    return elementary.FUNCTIONS[name](code, *operands)


def _function(name: str, code: Code, _: Op, *operands: Val) -> Val:
    return apply_function(code, name, *operands)


def _periodic(name: str, code: Code, _: Op, x: Val) -> Val:
    """libm takes the angles that are too large for the inline form."""
    inline = apply_function(code, name, x)
    if x.element is F64:
        return inline
    size = code.intrinsic("fabs", numeric.widen(code, x))
    is_large, result = code.test("ogt", size, elementary.LARGEST_ANGLE), Variable(code, x)
    result.set(inline)
    with code.when(code.reduce("or", is_large) if x.lanes else is_large):
        exact = _libm(code, name, numeric.convert_float(code, x, F64))
        result.set(code.select(is_large, numeric.convert_float(code, exact, x.element), inline))
    return result.get()


def _libm(code: Code, name: str, *operands: Val) -> Val:
    return numeric.on_floats(code, partial(_call_on_lanes, code, name), *operands)


def _call_on_lanes(code: Code, name: str, *operands: Val) -> Val:
    element, lanes = operands[0].element, operands[0].lanes
    name += "f" if element is F32 else ""
    if not lanes:
        return call_libm(code, name, *operands)
    if lanes <= _MOST_UNROLLED_CALLS:
        columns = ([code.extract(v, lane) for v in operands] for lane in range(lanes))
        return code.from_scalars([call_libm(code, name, *column) for column in columns])
    size = scalar_bytes(element)
    sources, target = [code.spill(v) for v in operands], code.scratch(size * lanes)
    with code.loop(0, lanes) as lane:
        scalars = [code.load(code.advance(source, lane, size), element) for source in sources]
        code.store(code.advance(target, lane, size), call_libm(code, name, *scalars))
    return code.load_at_home(target, element, lanes)


def _exact(name: str, code: Code, _: Op, *operands: Val) -> Val:
    return numeric.float_intrinsic(code, name, *operands)


def _with_defined_edge(name: str, code: Code, _: Op, x: Val) -> Val:
    return code.intrinsic(name, x, constant(0, I1))


def _reciprocal_root(code: Code, _: Op, x: Val) -> Val:
    root = numeric.float_intrinsic(code, "sqrt", x)
    return numeric.float_binary(code, "fdiv", constant_like(1.0, x), root)


def _clamp(code: Code, _: Op, x: Val, low: Val, high: Val) -> Val:
    return numeric.combine(code, "maximumf", numeric.combine(code, "minimumf", x, high), low)


def _classify(predicate: str, code: Code, _: Op, x: Val) -> Val:
    return code.test(predicate, code.intrinsic("fabs", numeric.widen(code, x)), math.inf)


def _is_normal(code: Code, op: Op, x: Val) -> Val:
    size = code.intrinsic("fabs", numeric.widen(code, x))
    is_large = code.test("oge", size, _LEAST_NORMAL[x.element])
    return code.binary("and", is_large, _classify("one", code, op, x))


def _is_nan(code: Code, _: Op, x: Val) -> Val:
    wide = numeric.widen(code, x)
    return code.test("uno", wide, wide)


def _power_by_squaring(code: Code, base: Val, exponent: Val) -> Val:
    """To the exponent's absolute value."""
    total, square, rest = (Variable(code, like) for like in (base, base, exponent))
    total.set(constant_like(1, base))
    square.set(base)
    rest.set(code.intrinsic("abs", exponent, constant(0, I1)))
    head, after = code.label(), code.label()
    code.jump(head)
    code.begin(head)
    product, factor, bits = total.get(), square.get(), rest.get()
    is_odd = code.resize(bits, I1)
    total.set(code.select(is_odd, numeric.combine(code, "mul", product, factor), product))
    square.set(numeric.combine(code, "mul", factor, factor))
    rest.set(code.binary("lshr", bits, 1))
    more = code.test("ugt", bits, 1)
    code.branch(code.reduce("or", more) if more.lanes else more, head, after)
    code.begin(after)
    return total.get()


def _float_power(code: Code, _: Op, base: Val, exponent: Val) -> Val:
    exponent = code.resize(exponent, I64) if exponent.width < 64 else exponent

    def compute(wide: Val) -> Val:
        power = _power_by_squaring(code, wide, exponent)
        return code.select(code.test("slt", exponent, 0), code.binary("fdiv", 1.0, power), power)

    return numeric.on_floats(code, compute, base)


def _integer_power(code: Code, _: Op, base: Val, exponent: Val) -> Val:
    if base.width == 1:
        return code.binary("or", base, code.binary("xor", exponent, 1))
    is_whole = code.test("sge", exponent, 0)
    is_defined = code.any([is_whole, code.test("ne", base, 0)])
    code.check(is_defined, "division by zero: 0 to a negative power")
    is_unit = code.any([code.test("eq", base, 1), code.test("eq", base, -1)])
    return code.select(code.any([is_whole, is_unit]), _power_by_squaring(code, base, exponent), 0)


LANE_RULES.update({f"math.{name}": partial(_exact, llvm) for name, llvm in _EXACT.items()})
LANE_RULES.update({f"math.{name}": partial(_function, name) for name in _FUNCTIONS})
LANE_RULES.update(
    {
        "math.absi": partial(_with_defined_edge, "abs"),
        "math.ctlz": partial(_with_defined_edge, "ctlz"),
        "math.cttz": partial(_with_defined_edge, "cttz"),
        "math.ctpop": lambda code, _, x: code.intrinsic("ctpop", x),
        "math.clampf": _clamp,
        "math.cos": partial(_periodic, "cos"),
        "math.fma": lambda code, _, a, b, c: numeric.fused_multiply_add(code, a, b, c),
        "math.fpowi": _float_power,
        "math.ipowi": _integer_power,
        "math.isfinite": partial(_classify, "one"),
        "math.isinf": partial(_classify, "oeq"),
        "math.isnan": _is_nan,
        "math.isnormal": _is_normal,
        "math.powf": partial(_function, "pow"),
        "math.rsqrt": _reciprocal_root,
        "math.sin": partial(_periodic, "sin"),
        "math.sincos": lambda code, op, x: [
            _periodic(name, code, op, x) for name in ("sin", "cos")
        ],
        "vector.fma": lambda code, _, a, b, c: numeric.vector_fma(code, a, b, c),
    }
)
