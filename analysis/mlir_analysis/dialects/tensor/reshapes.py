"""Ops that give a tensor's data another type."""

from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.dialects.shaped import checks
from mlir_analysis.dialects.shaped.reshapes import define_reshapes, verify_reshape_by_shape
from mlir_analysis.ir.bufferization import OUR_READS, SAME_BUFFER, Bufferization, same_buffer
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import INDEX, bit_width
from mlir_analysis.ir.views import Size

_CAST = "$source @attrs : type($source) to type($dest)"

define(
    "tensor.cast",
    "The same tensor, with more or less of its shape stated in the type.",
    "source:any_tensor",
    "dest:any_tensor",
    format=_CAST,
    traits=Trait.PURE | Trait.CAST,
    verify=lambda op: checks.require_alike(op.operands[0].shaped, op.result.shaped),
    view_of="source",
    bufferization=SAME_BUFFER,
)


def _verify_bitcast(op: Op) -> None:
    source, result = op.operands[0].shaped, op.result.shaped
    require(
        bit_width(source.element) == bit_width(result.element),
        f"{source.element} and {result.element} must have the same width",
        "type-mismatch",
    )
    checks.require_same_shape(source, result)


define(
    "tensor.bitcast",
    "Reads the bits of each element as another type of the same width.",
    "source:any_tensor(any_int|float)",
    "dest:any_tensor(any_int|float)",
    format=_CAST,
    traits=Trait.PURE,
    verify=_verify_bitcast,
    result_sizes=checks.sized_like("source"),
    bufferization=OUR_READS,
    operation="bitcast",
)


def _verify_reshape(op: Op) -> None:
    verify_reshape_by_shape(op)
    source, result = op.operand("source").shaped, op.result.shaped
    require(
        source.num_elements == result.num_elements or not (source.is_static and result.is_static),
        f"{source} and {result} must have the same number of elements",
        "type-mismatch",
    )


def _listed_sizes(op: Op, _: int) -> list[Size]:
    listing = op.operand("shape").defined_by("tensor.from_elements")
    return list(listing.operands) if listing and listing.result.type.element is INDEX else []


define(
    "tensor.reshape",
    "The same elements in row-major order, with the shape that a second tensor holds.",
    "source:any_tensor shape:tensor(int|index)",
    "result:any_tensor",
    format="$source ~( $shape ) @attrs : @signature($source,$shape,$result)",
    traits=Trait.PURE | Trait.RESHAPE,
    verify=_verify_reshape,
    view_of="source",
    result_sizes=_listed_sizes,
    bufferization=Bufferization(role=same_buffer, may_copy=True),
)
define_reshapes("tensor")
