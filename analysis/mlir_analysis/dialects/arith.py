"""The arith dialect."""

from collections.abc import Callable

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, old_spelling, require, unmodelled
from mlir_analysis.assembly.format import print_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects.elementwise import (
    BOOLS,
    CAST_FASTMATH,
    ELEMENTWISE,
    EXACT,
    FASTMATH,
    FLOATS,
    INTS,
    NON_NEGATIVE,
    OVERFLOW,
    ROUNDING,
    Modifier,
    bools_like,
    check_same_shape,
    elementwise,
    safe_divisor,
    uniform,
)
from mlir_analysis.dialects.flow_checks import differ
from mlir_analysis.errors import Invalid
from mlir_analysis.ir import types as ty
from mlir_analysis.ir.attributes import DenseElementsAttr, type_of
from mlir_analysis.ir.base import DialectAttr
from mlir_analysis.ir.bufferization import (
    READ,
    Alias,
    Bufferization,
    Role,
    ignores,
    is_tensor,
    same_buffer,
)
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait

INTEGER_PREDICATES = "eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"
FLOAT_PREDICATES = (
    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord",
    "ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true",
)  # fmt: skip


def _parse_constant(p: Parser) -> None:
    p.attr_dict()
    first = p.position
    value = p.attrs["value"] = p.attribute()
    type_ = type_of(value)
    if isinstance(value, DialectAttr) and not value.text.endswith((value.name, f"{value.body}>")):
        written = value.text.removeprefix(DialectAttr(value.name, value.body).text)
        found = p.read(written.lstrip(" :"), first)
        type_ = found if isinstance(found, ty.Type) else None
    p.types["result"] = [type_ or ty.UNKNOWN]


def _verify_constant(op: Op) -> None:
    value, type_ = op.attrs["value"], op.result.type
    if isinstance(value, DialectAttr):
        return
    stated = type_of(value)
    if stated is None:
        raise Invalid("the value must be an integer, a float or elements, and have a type")
    if differ(stated, type_):
        message = f"the value has type {stated}, but the result has type {type_}"
        raise Invalid(message, "type-mismatch")
    if isinstance(type_, ty.IntegerType) and type_.sign:
        raise Invalid(f"an integer constant must be signless, not {type_}")
    if isinstance(type_, ty.VectorType) and any(type_.scalable):
        is_splat = isinstance(value, DenseElementsAttr) and len(set(map(repr, value.values()))) < 2
        require(is_splat, "all elements of a scalable vector constant must be equal")


define(
    "arith.constant",
    "A number, vector or tensor whose value is known at compile time.",
    results="result",
    attrs={"value": kinds.ANY},
    format="@attrs $value",
    parse=_parse_constant,
    verify=_verify_constant,
    traits=Trait.PURE | Trait.CONSTANT,
    bufferization=Bufferization(role=ignores, writable=lambda op: False),
)

# Arithmetic

_COMMUTATIVE = {
    "addi", "muli", "andi", "ori", "xori", "maxsi", "maxui", "minsi", "minui",
    "addf", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf",
}  # fmt: skip


def _binary(name: str, summary: str, like: str, *modifiers: Modifier) -> None:
    traits = Trait.COMMUTATIVE if name in _COMMUTATIVE else 0
    uniform(f"arith.{name}", summary, "lhs rhs", like, *modifiers, traits=traits)


def _division(name: str, summary: str, *modifiers: Modifier) -> None:
    is_safe = safe_divisor(signed=name.endswith("si"))
    uniform(f"arith.{name}", summary, "lhs rhs", INTS, *modifiers, speculatable=is_safe)


_binary("addi", "Adds integers, wrapping on overflow.", INTS, OVERFLOW)
_binary("subi", "Subtracts integers, wrapping on overflow.", INTS, OVERFLOW)
_binary("muli", "Multiplies integers, wrapping on overflow.", INTS, OVERFLOW)
_binary("andi", "The bits that are set in both operands.", INTS)
_binary("ori", "The bits that are set in either operand.", INTS)
_binary("xori", "The bits that are set in just one operand.", INTS)
_binary("shli", "Shifts bits left, filling with zeros.", INTS, OVERFLOW)
_binary("shrsi", "Shifts bits right, filling with the sign bit.", INTS, EXACT)
_binary("shrui", "Shifts bits right, filling with zeros.", INTS, EXACT)
_binary("maxsi", "The greater of two integers, read as signed.", INTS)
_binary("maxui", "The greater of two integers, read as unsigned.", INTS)
_binary("minsi", "The lesser of two integers, read as signed.", INTS)
_binary("minui", "The lesser of two integers, read as unsigned.", INTS)
_division("divsi", "Divides signed integers, rounding towards zero.", EXACT)
_division("divui", "Divides unsigned integers, rounding down.", EXACT)
_division("ceildivsi", "Divides signed integers, rounding up.")
_division("ceildivui", "Divides unsigned integers, rounding up.")
_division("floordivsi", "Divides signed integers, rounding down.")
_division("remsi", "What a signed division leaves over, with the sign of the dividend.")
_division("remui", "What an unsigned division leaves over.")
_binary("addf", "Adds floats.", FLOATS, ROUNDING, FASTMATH)
_binary("subf", "Subtracts floats.", FLOATS, ROUNDING, FASTMATH)
_binary("mulf", "Multiplies floats.", FLOATS, ROUNDING, FASTMATH)
_binary("divf", "Divides floats.", FLOATS, ROUNDING, FASTMATH)
_binary("remf", "What a float division leaves over, with the dividend's sign.", FLOATS, FASTMATH)
_binary("maximumf", "The greater of two floats, or NaN if either is NaN.", FLOATS, FASTMATH)
_binary("minimumf", "The lesser of two floats, or NaN if either is NaN.", FLOATS, FASTMATH)
_binary("maxnumf", "The greater of two floats, passing over a NaN.", FLOATS, FASTMATH)
_binary("minnumf", "The lesser of two floats, passing over a NaN.", FLOATS, FASTMATH)
uniform("arith.negf", "Flips the sign of a float.", "operand", FLOATS, FASTMATH)

define(
    "arith.addui_extended",
    "Adds unsigned integers, giving the wrapped sum and the carry.",
    f"lhs:{INTS} rhs:{INTS}",
    f"sum:{INTS} overflow:{BOOLS}",
    types={"lhs": "sum", "rhs": "sum"},
    format="$lhs , $rhs @attrs : type($sum) , type($overflow)",
    verify=lambda op: check_same_shape(op.results[0].type, op.results[1].type),
    traits=ELEMENTWISE | Trait.COMMUTATIVE,
)
for _sign, _word in ("s", "signed"), ("u", "unsigned"):
    define(
        f"arith.mul{_sign}i_extended",
        f"Multiplies {_word} integers, giving the low and high halves of the full product.",
        f"lhs:{INTS} rhs:{INTS}",
        f"low:{INTS} high:{INTS}",
        types=dict.fromkeys(("rhs", "low", "high"), "lhs"),
        format="$lhs , $rhs @attrs : type($lhs)",
        traits=ELEMENTWISE | Trait.COMMUTATIVE,
    )

# Casts

_Check = Callable[[ty.Type, ty.Type], None]


def _width(type_: ty.Type) -> int:
    return ty.bit_width(type_) or 0


def _widens(a: ty.Type, b: ty.Type) -> None:
    require(_width(a) < _width(b), f"the result, {b}, must be wider than {a}", "type-mismatch")


def _narrows(a: ty.Type, b: ty.Type) -> None:
    require(_width(a) > _width(b), f"the result, {b}, must be narrower than {a}", "type-mismatch")


def _keeps_width(a: ty.Type, b: ty.Type) -> None:
    require(_width(a) == _width(b), f"{a} and {b} must have the same width", "type-mismatch")


def _crosses_index(a: ty.Type, b: ty.Type) -> None:
    message = f"casts between index and an integer, not from {a} to {b}"
    require((a is ty.INDEX) != (b is ty.INDEX), message, "type-mismatch")


def _verify_cast(op: Op, check: _Check | None) -> None:
    source, target = op.operands[0].type, op.result.type
    check_same_shape(source, target, exactly=True)
    for scale in op.operands[1:]:
        if isinstance(scale.type, ty.ShapedType):
            check_same_shape(scale.type, target)
    if isinstance(source, ty.TensorType) and isinstance(target, ty.TensorType):
        message = f"{source} and {target} must have the same encoding"
        same = not differ(source.with_element(target.element), target)
        same &= (source.encoding is None) == (target.encoding is None)
        require(same or not (source.ranked and target.ranked), message, "type-mismatch")
    if check:
        check(source.element, target.element)


# Upstream casts the buffer, which our own rewrite can't, since the widths may differ.
_INDEX_CAST = Bufferization(
    role=lambda op, index, upstream: same_buffer(op, index, upstream) if upstream else READ
)


def _cast(
    name: str, summary: str, source: str, target: str, check: _Check | None, *modifiers: Modifier
) -> None:
    is_scaled = name.startswith("scaling")
    elementwise(
        f"arith.{name}",
        summary,
        f"in:{source}" + f" scale:{FLOATS}" * is_scaled,
        f"out:{target}",
        "$in , $scale" if is_scaled else "$in",
        modifiers,
        f"type($in) {', type($scale)' * is_scaled} to type($out)",
        verify=lambda op: _verify_cast(op, check),
        bufferization=_INDEX_CAST if name == "index_cast" else None,
    )


_FIXED = "like(int)"
_INDICES = f"{INTS}|memref(int|index)"
_BITS = "like(int|float)|memref(int|float)"
_cast("extsi", "Widens an integer, repeating its sign bit.", _FIXED, _FIXED, _widens)
_cast("extui", "Widens an integer with zeros.", _FIXED, _FIXED, _widens, NON_NEGATIVE)
_cast("trunci", "Narrows an integer by dropping its high bits.", _FIXED, _FIXED, _narrows, OVERFLOW)
_cast("extf", "Converts a float to a wider format.", FLOATS, FLOATS, _widens, CAST_FASTMATH)
_cast("truncf", "Rounds a float to a narrower format.",
      FLOATS, FLOATS, _narrows, ROUNDING, CAST_FASTMATH)  # fmt: skip
_cast("scaling_extf", "Widens a float and multiplies it by a block's scale.",
      FLOATS, FLOATS, _widens, CAST_FASTMATH)  # fmt: skip
_cast("scaling_truncf", "Divides a float by a block's scale and narrows it.",
      FLOATS, FLOATS, _narrows, ROUNDING, CAST_FASTMATH)  # fmt: skip
_cast("sitofp", "Converts a signed integer to a float.", _FIXED, FLOATS, None)
_cast("uitofp", "Converts an unsigned integer to a float.", _FIXED, FLOATS, None, NON_NEGATIVE)
_cast("fptosi", "Converts a float to a signed integer, rounding towards 0.", FLOATS, _FIXED, None)
_cast("fptoui", "Converts a float to an unsigned integer, rounding down.", FLOATS, _FIXED, None)
_cast("index_cast", "Converts to or from index, keeping the sign when it widens.",
      _INDICES, _INDICES, _crosses_index)  # fmt: skip
_cast("index_castui", "Converts to or from index, adding zeros when it widens.",
      _INDICES, _INDICES, _crosses_index, NON_NEGATIVE)  # fmt: skip
_cast("bitcast", "Reads the same bits as another type of that width.", _BITS, _BITS, _keeps_width)

# Comparison and choice

for _name, _noun, _like, _predicates, _modifiers in (
    ("cmpi", "integers", INTS, INTEGER_PREDICATES, ()),
    ("cmpf", "floats", FLOATS, FLOAT_PREDICATES, (FASTMATH,)),
):
    elementwise(
        f"arith.{_name}",
        f"Tests whether two {_noun} stand in the named relation.",
        f"lhs:{_like} rhs:{_like}",
        f"result:{BOOLS}",
        "$predicate , $lhs , $rhs",
        _modifiers,
        "type($lhs)",
        attrs={"predicate": kinds.int_enum(*_predicates)},
        types={"rhs": "lhs", "result": bools_like("lhs")},
    )


def _parse_select(p: Parser) -> None:
    p.operands["condition"] = [p.operand()]
    for group in "true_value", "false_value":
        p.expect(",")
        p.operands[group] = [p.operand()]
    p.attr_dict()
    p.expect(":")
    first = p.type()
    condition, result = (first, p.type()) if p.accept(",") else (ty.I1, first)
    p.types["condition"], p.types["result"] = [condition], [result]


def _print_select(out: Printer, op: Op) -> None:
    print_with(out, op, "$condition , $true_value , $false_value @attrs :")
    condition = op.operands[0].type
    out.types([condition] * isinstance(condition, ty.ShapedType) + [op.result.type])


def _verify_select(op: Op) -> None:
    condition, result = op.operands[0].type, op.result.type
    if condition is not ty.I1:
        check_same_shape(condition, result)
        mask = result.with_element(ty.I1)
        message = f"the condition must be i1 or {mask}, not {condition}"
        require(not differ(condition, mask), message, "type-mismatch")


def _select_role(op: Op, index: int, upstream: bool) -> Role:
    if not upstream and is_tensor(op.operands[0]):
        return READ
    return Role(False, False, (Alias(op.result, True, False),))


define(
    "arith.select",
    "Picks the first value where the condition holds, and the second elsewhere.",
    f"condition:{BOOLS} true_value false_value",
    "result",
    types={"true_value": "result", "false_value": "result"},
    parse=_parse_select,
    print=_print_select,
    verify=_verify_select,
    traits=ELEMENTWISE,
    operation="select",
    bufferization=Bufferization(role=_select_role),
)

old_spelling("arith.maxf", "arith.maximumf", 18)
old_spelling("arith.minf", "arith.minimumf", 18)
old_spelling("arith.addui_carry", "arith.addui_extended", 16)
unmodelled("arith", "convertf flush_denormals maximumnumf minimumnumf subui_extended")
