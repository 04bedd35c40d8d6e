"""The ops of IREE's test programs: constants that are not folded, and expectations."""

from dataclasses import replace

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import Signature
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.dialects.iree.syntax import define_host_op
from mlir_analysis.errors import Unmodelled
from mlir_analysis.ir.attributes import type_of
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.bufferization import READS, Bufferization, ignores
from mlir_analysis.ir.types import F32, Type


def _parse_value(p: Parser) -> Attribute:
    if p.word.startswith("@"):  # A symbol, whose type follows it.
        raise Unmodelled
    return p.attribute()


def _type_of_value(signature: Signature) -> Type:
    type_ = type_of(signature.attrs["value"])
    if type_ is None:  # A symbol, or a dialect's attribute.
        raise Unmodelled
    return type_


for _name, _summary, _is_typed in (
    ("util.unfoldable_constant", "A constant that the compiler must not fold.", False),
    ("flow.tensor.constant", "A constant tensor.", False),
    ("flow.tensor.dynamic_constant", "A constant whose sizes the compiler must not see.", True),
):
    define_host_op(
        _name,
        _summary,
        results="result",
        attrs={"value": replace(kinds.ANY, parse=_parse_value)},
        types={} if _is_typed else {"result": _type_of_value},
        bufferization=Bufferization(role=ignores, external=True),
        format="@attrs $value" + " -> type($result)" * _is_typed,
    )

for _word in ("true", "false"):
    define_host_op(
        f"check.expect_{_word}",
        f"Fails the test unless an integer is {_word}.",
        "operand",
        format="~( $operand ) @attrs : type($operand)",
    )

_TOLERANCE = replace(
    kinds.optional(kinds.ANY),
    parse=lambda p: p.attribute(F32),
    show=lambda attribute: attribute.text.partition(" ")[0],
)
_TOLERANCES = "[| , atol $atol |] [| , rtol $rtol |]"
for _is_exact in (True, False):
    for _is_constant in (False, True):
        _name = f"check.expect_{'eq' if _is_exact else 'almost_eq'}{'_const' * _is_constant}"
        define_host_op(
            _name,
            f"Fails the test unless a tensor {'equals' if _is_exact else 'is close to'} "
            f"{'a constant' if _is_constant else 'another'}.",
            "lhs" if _is_constant else "lhs rhs",
            attrs=({"value": kinds.ANY} if _is_constant else {})
            | ({} if _is_exact else {"atol": _TOLERANCE, "rtol": _TOLERANCE}),
            types={} if _is_constant else {"rhs": "lhs"},
            bufferization=READS,
            format=f"~( $lhs , ${'value' if _is_constant else 'rhs'} "
            f"{'' if _is_exact else _TOLERANCES} ) @attrs : type($lhs)",
        )
