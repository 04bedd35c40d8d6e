"""The `arith` and `index` dialects."""

from __future__ import annotations

from functools import partial

from mlir_analysis.codegen import numeric
from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.constants import materialize
from mlir_analysis.codegen.lowering import (
    LANE_RULES,
    RULES,
    LaneRule,
    Lowering,
    Results,
    Slots,
    keyword,
    lowers,
)
from mlir_analysis.codegen.program import CannotLower
from mlir_analysis.codegen.values import Val, constant, element_of, lanes_of
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import BF16, IntegerType, Type

_INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_PREDICATES = (
    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord",
    "ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true",
)  # fmt: skip
_NEAREST_EVEN, _DOWNWARD, _UPWARD, _TOWARD_ZERO = range(4)


def _target(op: Op) -> Type:
    return element_of(op.result.type)


def _combine(kind: str, code: Code, _: Op, a: Val, b: Val) -> Val:
    return numeric.combine(code, kind, a, b)


def _float(opcode: str, code: Code, op: Op, a: Val, b: Val) -> Val:
    """Of the fast-math flags only `contract` is used, so that sums keep their order."""
    flags = str(op.attrs.get("fastmath", "")).partition("<")[2]
    if ("contract" in flags or "fast" in flags) and a.width >= 32:
        opcode += " contract"
    return numeric.float_binary(code, opcode, a, b)


def _shift(opcode: str, code: Code, _: Op, a: Val, b: Val) -> Val:
    shifted = code.binary(opcode, a, b)
    in_range = b.known is not None and 0 <= b.known < a.width
    return shifted if in_range else numeric.freeze(code, shifted)


def _divide(opcode: str, code: Code, _: Op, a: Val, b: Val) -> Val:
    return numeric.divide(code, opcode, a, b)


def _divide_rounding(up: bool, code: Code, _: Op, a: Val, b: Val) -> Val:
    return numeric.divide_rounding(code, a, b, up)


def _divide_unsigned_up(code: Code, _: Op, a: Val, b: Val) -> Val:
    quotient = numeric.divide(code, "udiv", a, b)
    inexact = code.test("ne", code.binary("mul", quotient, b), a)
    return code.binary("add", quotient, code.resize(inexact, a.element, is_signed=False))


def _add_with_carry(code: Code, _: Op, a: Val, b: Val) -> list[Val]:
    total = code.binary("add", a, b)
    return [total, code.test("ult", total, a)]


def _full_product(is_signed: bool, code: Code, _: Op, a: Val, b: Val) -> list[Val]:
    double = IntegerType(2 * a.width)
    product = code.binary("mul", *(code.resize(v, double, is_signed) for v in (a, b)))
    return [code.resize(v, a.element) for v in (product, code.binary("lshr", product, a.width))]


def _negate(code: Code, _: Op, a: Val) -> Val:
    if a.element is BF16:
        return numeric.reinterpret(code, code.binary("xor", numeric.bits_of(code, a), 0x8000), BF16)
    return code.emit(a.element, a.lanes, f"fneg {a}")


def _resize(is_signed: bool, code: Code, op: Op, a: Val) -> Val:
    return code.resize(a, _target(op), is_signed)


def _to_float(is_signed: bool, code: Code, op: Op, a: Val) -> Val:
    return numeric.integer_to_float(code, a, _target(op), is_signed)


def _to_integer(opcode: str, code: Code, op: Op, a: Val) -> Val:
    return numeric.freeze(code, code.cast(opcode, numeric.widen(code, a), _target(op)))


def _truncate_float(code: Code, op: Op, a: Val) -> Val:
    nearest = numeric.convert_float(code, a, _target(op))
    mode = op.int_attr("roundingmode", _NEAREST_EVEN)
    if mode == _NEAREST_EVEN:
        return nearest
    if mode > _TOWARD_ZERO:
        raise CannotLower("the rounding mode 'to_nearest_away' is not supported")
    exact = numeric.widen(code, a)
    back = numeric.convert_float(code, nearest, exact.element)
    grew = code.test("ogt", code.intrinsic("fabs", back), code.intrinsic("fabs", exact))
    wrong_way = (
        grew
        if mode == _TOWARD_ZERO
        else code.test("ogt" if mode == _DOWNWARD else "olt", back, exact)
    )
    bits = numeric.bits_of(code, nearest)
    neighbour = code.select(grew, code.binary("sub", bits, 1), code.binary("add", bits, 1))
    return numeric.reinterpret(code, code.select(wrong_way, neighbour, bits), nearest.element)


def _compare_floats(code: Code, op: Op, a: Val, b: Val) -> Val:
    predicate = _FLOAT_PREDICATES[op.int_attr("predicate")]
    return code.test(predicate, numeric.widen(code, a), numeric.widen(code, b))


# The `arith` op, the `index` op if there is one, and their rule.
_DIVISIONS: tuple[tuple[str, str, LaneRule], ...] = (
    ("divsi", "divs", partial(_divide, "sdiv")),
    ("divui", "divu", partial(_divide, "udiv")),
    ("remsi", "rems", partial(_divide, "srem")),
    ("remui", "remu", partial(_divide, "urem")),
    ("ceildivsi", "ceildivs", partial(_divide_rounding, True)),
    ("floordivsi", "floordivs", partial(_divide_rounding, False)),
    ("ceildivui", "ceildivu", _divide_unsigned_up),
)
_SHARED: tuple[tuple[str, str, LaneRule], ...] = (
    *_DIVISIONS,
    *((f"{n}i", n, partial(_combine, n)) for n in ("add", "sub", "mul", "and", "or", "xor")),
    *((f"{n}i", n, partial(_combine, f"{n}i")) for n in ("maxs", "maxu", "mins", "minu")),
    ("shli", "shl", partial(_shift, "shl")),
    ("shrsi", "shrs", partial(_shift, "ashr")),
    ("shrui", "shru", partial(_shift, "lshr")),
    ("index_cast", "casts", partial(_resize, True)),
    ("index_castui", "castu", partial(_resize, False)),
)
DIVISIONS = {name for a, i, _ in _DIVISIONS for name in (f"arith.{a}", f"index.{i}")}

for _arith, _index, _rule in _SHARED:
    LANE_RULES[f"arith.{_arith}"] = LANE_RULES[f"index.{_index}"] = _rule
for _name in ("add", "sub", "mul", "div", "rem"):
    LANE_RULES[f"arith.{_name}f"] = partial(_float, f"f{_name}")
for _name in ("maximumf", "minimumf", "maxnumf", "minnumf"):
    LANE_RULES[f"arith.{_name}"] = partial(_combine, _name)
LANE_RULES.update(
    {
        "arith.addui_extended": _add_with_carry,
        "arith.mulsi_extended": partial(_full_product, True),
        "arith.mului_extended": partial(_full_product, False),
        "arith.negf": _negate,
        "arith.extsi": partial(_resize, True),
        "arith.extui": partial(_resize, False),
        "arith.trunci": partial(_resize, False),
        "arith.extf": lambda code, op, a: numeric.convert_float(code, a, _target(op)),
        "arith.truncf": _truncate_float,
        "arith.sitofp": partial(_to_float, True),
        "arith.uitofp": partial(_to_float, False),
        "arith.fptosi": partial(_to_integer, "fptosi"),
        "arith.fptoui": partial(_to_integer, "fptoui"),
        "arith.bitcast": lambda code, op, a: numeric.reinterpret(code, a, _target(op)),
        "arith.cmpf": _compare_floats,
        "arith.cmpi": lambda code, op, a, b: code.test(
            _INTEGER_PREDICATES[op.int_attr("predicate")], a, b
        ),
        "index.cmp": lambda code, op, a, b: code.test(keyword(op, "pred"), a, b),
        "arith.select": lambda code, _, condition, a, b: code.select(condition, a, b),
    }
)
RULES["index.sizeof"] = lambda code, op: 64


@lowers("arith.constant", "index.constant", "index.bool.constant")
def _constant(code: Lowering, op: Op) -> Results:
    return materialize(code, op.attrs["value"], op.result.type)


@lowers("arith.select")
def _select_buffer(code: Lowering, op: Op) -> Results:
    condition, chosen, other = op.operands
    result = Slots(code, [op.result.type])
    result.set([code.get(other)])
    with code.when(code.val(condition)):
        result.set([code.get(chosen)])
    return result.get()


@lowers("builtin.unrealized_conversion_cast")
def _conversion_cast(code: Lowering, op: Op) -> Results:
    """Only between types that look the same at run time, such as `index` and `i64`."""
    sources, targets = [v.type for v in op.operands], [v.type for v in op.results]
    if sources != targets and (
        len(sources) != len(targets) or not all(map(_alike, sources, targets))
    ):
        raise CannotLower("its types have different representations")
    return code.get_all(op.operands)


def _alike(a: Type, b: Type) -> bool:
    return a.with_element(element_of(a)) is b.with_element(element_of(b))


@lowers("ub.poison")
def _poison(code: Lowering, op: Op) -> Results:
    return code.poisoned(constant(0, element_of(op.result.type), lanes_of(op.result.type)))
