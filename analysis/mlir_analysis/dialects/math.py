"""The math dialect."""

from mlir_analysis.assembly.declaration import old_spelling
from mlir_analysis.dialects.elementwise import (
    BOOLS,
    FASTMATH,
    FLOATS,
    INTS,
    ROUNDING,
    bools_like,
    check_same_shape,
    elementwise,
    uniform,
)

for _name, _summary in {
    "absf": "A float without its sign.",
    "acos": "The angle, in radians, that has this cosine.",
    "acosh": "The number that has this hyperbolic cosine.",
    "asin": "The angle, in radians, that has this sine.",
    "asinh": "The number that has this hyperbolic sine.",
    "atan": "The angle, in radians, that has this tangent.",
    "atanh": "The number that has this hyperbolic tangent.",
    "cbrt": "The number whose cube is the operand.",
    "ceil": "Rounds a float up to a whole number.",
    "cos": "The cosine of an angle in radians.",
    "cosh": "The hyperbolic cosine of a float.",
    "erf": "Gauss's error function of a float.",
    "erfc": "One minus Gauss's error function, kept accurate for large operands.",
    "exp": "Raises e to the operand.",
    "exp2": "Raises 2 to the operand.",
    "expm1": "Raises e to the operand and subtracts one, kept accurate near zero.",
    "floor": "Rounds a float down to a whole number.",
    "log": "The logarithm to base e.",
    "log10": "The logarithm to base 10.",
    "log1p": "The natural logarithm of one more than the operand, kept accurate near zero.",
    "log2": "The logarithm to base 2.",
    "round": "Rounds a float to the nearest whole number, with halves going away from zero.",
    "roundeven": "Rounds a float to the nearest whole number, with halves going to the even one.",
    "rsqrt": "One divided by the square root.",
    "sin": "The sine of an angle in radians.",
    "sinh": "The hyperbolic sine of a float.",
    "sqrt": "The non-negative number whose square is the operand.",
    "tan": "The tangent of an angle in radians.",
    "tanh": "The hyperbolic tangent of a float.",
    "trunc": "Rounds a float towards zero, to a whole number.",
}.items():
    uniform(f"math.{_name}", _summary, "operand", FLOATS, FASTMATH)

for _name, _summary in {
    "atan2": "The angle of the point whose y and x are the operands, in radians.",
    "copysign": "The first operand's magnitude with the second's sign.",
    "powf": "Raises a float to a float power.",
}.items():
    uniform(f"math.{_name}", _summary, "lhs rhs", FLOATS, FASTMATH)

for _name, _summary in {
    "absi": "The magnitude of a signed integer.",
    "ctlz": "How many zero bits come above the highest set bit.",
    "ctpop": "How many bits are set.",
    "cttz": "How many zero bits come below the lowest set bit.",
}.items():
    uniform(f"math.{_name}", _summary, "operand", INTS)

for _name, _summary in {
    "isfinite": "Whether a float is neither infinite nor NaN.",
    "isinf": "Whether a float is an infinity of either sign.",
    "isnan": "Whether a float is NaN.",
    "isnormal": "Whether a float is none of zero, subnormal, infinite and NaN.",
}.items():
    elementwise(
        f"math.{_name}",
        _summary,
        f"operand:{FLOATS}",
        f"result:{BOOLS}",
        "$operand",
        (),
        "type($operand)",
        attrs={"fastmath": FASTMATH.kind},
        types={"result": bools_like("operand")},
    )

uniform("math.ipowi", "Raises a signed integer to a signed integer power.", "lhs rhs", INTS,
        speculatable=lambda op: False)  # fmt: skip
uniform("math.fma", "Computes a * b + c with one rounding.", "a b c", FLOATS, ROUNDING, FASTMATH)
uniform("math.clampf", "Moves a float into a range.", "value min max", FLOATS, FASTMATH,
        before="$value to [ $min , $max ]")  # fmt: skip
elementwise(
    "math.fpowi",
    "Raises a float to a signed integer power.",
    f"lhs:{FLOATS} rhs:{INTS}",
    f"result:{FLOATS}",
    "$lhs , $rhs",
    [FASTMATH],
    "type($lhs) , type($rhs)",
    types={"result": "lhs"},
    verify=lambda op: check_same_shape(op.operands[0].type, op.operands[1].type),
)
elementwise(
    "math.sincos",
    "Both the sine and the cosine of an angle in radians.",
    f"operand:{FLOATS}",
    f"sin:{FLOATS} cos:{FLOATS}",
    "$operand",
    [FASTMATH],
    "type($operand)",
    types={"sin": "operand", "cos": "operand"},
)

old_spelling("math.abs", "math.absf", 16)
