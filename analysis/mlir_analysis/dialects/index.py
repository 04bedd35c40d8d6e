"""The index dialect."""

from dataclasses import replace

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.dialects.elementwise import safe_divisor
from mlir_analysis.ir.base import DialectAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import I1, INDEX

_COMMUTATIVE = "add", "mul", "maxs", "maxu", "mins", "minu", "and", "or", "xor"

for _name, _summary in {
    "add": "Adds indices, wrapping on overflow.",
    "sub": "Subtracts indices, wrapping on overflow.",
    "mul": "Multiplies indices, wrapping on overflow.",
    "divs": "Divides indices as signed, rounding towards zero.",
    "divu": "Divides indices as unsigned, rounding down.",
    "ceildivs": "Divides indices as signed, rounding up.",
    "ceildivu": "Divides indices as unsigned, rounding up.",
    "floordivs": "Divides indices as signed, rounding down.",
    "rems": "What a signed division of indices leaves over.",
    "remu": "What an unsigned division of indices leaves over.",
    "maxs": "The greater of two indices, read as signed.",
    "maxu": "The greater of two indices, read as unsigned.",
    "mins": "The lesser of two indices, read as signed.",
    "minu": "The lesser of two indices, read as unsigned.",
    "shl": "Shifts an index's bits left, filling with zeros.",
    "shrs": "Shifts an index's bits right, filling with the sign bit.",
    "shru": "Shifts an index's bits right, filling with zeros.",
    "and": "The bits that are set in both indices.",
    "or": "The bits that are set in either index.",
    "xor": "The bits that are set in just one of two indices.",
}.items():
    _divides = "div" in _name or "rem" in _name
    define(
        f"index.{_name}",
        _summary,
        "lhs:index rhs:index",
        "result:index",
        format="$lhs , $rhs @attrs",
        operation=f"{_name}i",
        speculatable=safe_divisor(signed=_name.endswith("s")) if _divides else None,
        traits=Trait.PURE | (Trait.COMMUTATIVE if _name in _COMMUTATIVE else 0),
    )


def _verify_cast(op: Op) -> None:
    source, target = op.operands[0].type, op.result.type
    message = f"casts between index and an integer, not from {source} to {target}"
    require((source is INDEX) != (target is INDEX), message, "type-mismatch")


for _name, _widening in ("casts", "keeping the sign"), ("castu", "adding zeros"):
    define(
        f"index.{_name}",
        f"Converts between index and an integer, {_widening} when it widens.",
        "input:any_int|index",
        "output:any_int|index",
        format="$input @attrs : type($input) to type($output)",
        verify=_verify_cast,
        operation="index_cast" if _name == "casts" else "index_castui",
        traits=Trait.PURE,
    )

# The attribute is spelt `#index<cmp_predicate eq>`.
_PREDICATES = {
    name: DialectAttr("#index", f"cmp_predicate {name}")
    for name in ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
}
define(
    "index.cmp",
    "Tests whether two indices stand in the named relation.",
    "lhs:index rhs:index",
    "result:i1",
    attrs={
        "pred": kinds.Kind(
            "a comparison, such as #index<cmp_predicate eq>",
            lambda a: a in _PREDICATES.values(),
            lambda p: _PREDICATES[p.keyword(*_PREDICATES)],
            lambda a: next(name for name, known in _PREDICATES.items() if known == a),
        )
    },
    format="$pred ~( $lhs , $rhs ) @attrs",
    traits=Trait.PURE,
    operation="cmpi",
)
define(
    "index.sizeof",
    "How many bits an index has on the target.",
    results="result:index",
    traits=Trait.PURE,
)
define(
    "index.constant",
    "An index that is known at compile time.",
    results="result:index",
    attrs={"value": kinds.INDEX},
    format="@attrs $value",
    traits=Trait.PURE | Trait.CONSTANT,
)
define(
    "index.bool.constant",
    "A truth value that is known at compile time, as a folded comparison gives.",
    results="result:i1",
    attrs={"value": replace(kinds.BOOL, parse=lambda p: p.attribute(I1))},
    format="@attrs $value",
    traits=Trait.PURE | Trait.CONSTANT,
)
