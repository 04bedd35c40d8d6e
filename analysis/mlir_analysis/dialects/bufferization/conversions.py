"""Ops that cross between tensors and buffers."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, old_spelling, require
from mlir_analysis.assembly.format import parse_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.dialects.shaped import checks
from mlir_analysis.ir.bufferization import Bufferization, Role, ignores, update
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import MemRefType, ShapedType, TensorType

_TO_TENSOR = "$buffer [| restrict $restrict |] [| writable $writable |] @attrs"
_TO_BUFFER = "$tensor [| read_only $read_only |] @attrs"


def tensor_type_of(buffer: ShapedType) -> TensorType:
    return TensorType(buffer.shape if buffer.ranked else None, buffer.element)


def _verify_conversion(op: Op) -> None:
    source, result = op.operands[0].type, op.result.type
    if isinstance(source, ShapedType) and isinstance(result, ShapedType):
        checks.require_same_element(source, result)
        require(
            (source.ranked, source.shape) == (result.ranked, result.shape),
            f"{source} and {result} must have the same shape",
            "type-mismatch",
        )


define(
    "bufferization.to_tensor",
    "The contents of a buffer, as a tensor.",
    "buffer:any_memref|dialect",
    "result:any_tensor|dialect",
    attrs={"restrict": kinds.FLAG, "writable": kinds.FLAG},
    format=f"{_TO_TENSOR} : type($buffer) to type($result)",
    verify=_verify_conversion,
    reads=("buffer",),
    result_sizes=checks.sized_like("buffer"),
    bufferization=Bufferization(
        role=ignores, writable=lambda op: "writable" in op.attrs, external=True, needs_restrict=True
    ),
)
define(
    "bufferization.to_buffer",
    "The buffer that will hold a tensor after bufferization.",
    "tensor:any_tensor|dialect",
    "buffer:any_memref|dialect",
    attrs={"read_only": kinds.FLAG},
    format=f"{_TO_BUFFER} : type($tensor) to type($buffer)",
    traits=Trait.PURE | Trait.PINNED,
    verify=_verify_conversion,
    result_sizes=checks.sized_like("tensor"),
    bufferization=Bufferization(role=lambda op, *_: Role(True, "read_only" not in op.attrs)),
)


def read_buffer_type(p: Parser) -> tuple[MemRefType, TensorType, tuple[int, int]]:
    """`: memref<...>`, with the tensor type that it implies and the stretch of its text."""
    p.expect(":")
    first, buffer = p.position, p.type()
    if not isinstance(buffer, MemRefType):
        p.position = first
        p.expected("a memref type")
    return buffer, tensor_type_of(buffer), p.stretch(first)


def parse_old_to_tensor(p: Parser) -> None:
    parse_with(p, "bufferization.to_tensor", _TO_TENSOR)
    buffer, tensor, (_, end) = read_buffer_type(p)
    p.types.update(buffer=[buffer], result=[tensor])
    p.rewrite((end, end), f" to {tensor}")


def parse_old_to_buffer(p: Parser) -> None:
    parse_with(p, "bufferization.to_buffer", _TO_BUFFER)
    buffer, tensor, (start, _) = read_buffer_type(p)
    p.types.update(buffer=[buffer], tensor=[tensor])
    p.rewrite((start, start), f"{tensor} to ")


old_spelling(
    "bufferization.to_tensor",
    "bufferization.to_tensor",
    20,
    parse_old_to_tensor,
    "state the result's type too, as `to tensor<...>`",
)
old_spelling("bufferization.to_memref", "bufferization.to_buffer", 21)
old_spelling("bufferization.to_memref", "bufferization.to_buffer", 20, parse_old_to_buffer)


def _verify_materialize(op: Op) -> None:
    source, dest = op.operand("source").shaped, op.operand("dest").shaped
    checks.require_alike(source, dest)
    message = f"{source} and {dest} must both be ranked or both unranked"
    require(source.ranked == dest.ranked, message, "type-mismatch")
    if isinstance(dest, MemRefType):
        require(not op.results, "has no result when the destination is a memref")
        require("writable" in op.attrs, "needs `writable` when the destination is a memref")
        return
    require(op.results, "needs a result when the destination is a tensor")
    message = f"the result must have the destination's type, {dest}, not {op.result.type}"
    require(not checks.differ(op.result.type, dest), message, "type-mismatch")
    for flag in ("restrict", "writable"):
        require(flag not in op.attrs, f"`{flag}` is only for a destination that is a memref")


def _materialize_role(op: Op, index: int, upstream: bool) -> Role:
    if index == 0:
        return Role(True, False, must_be_in_place=True)
    return update(op, is_read=False, must_be_in_place=True)


define(
    "bufferization.materialize_in_destination",
    "Guarantees that a tensor's data ends up in the given tensor's buffer, or the given memref.",
    "source:any_tensor dest:any_tensor|any_memref",
    "result:any_tensor?",
    attrs={"restrict": kinds.FLAG, "writable": kinds.FLAG},
    format="$source in [| restrict $restrict |] [| writable $writable |] $dest @attrs : "
    "@signature($source,$dest,$result)",
    verify=_verify_materialize,
    writes=("dest",),
    destinations="dest",
    inserts=("source", "dest"),
    speculatable=checks.never,
    bufferization=Bufferization(role=_materialize_role),
    traits=Trait.COPIES | Trait.PINNED | Trait.KEPT,
)
