"""Ops that give a vector another shape or type, or make one from nothing."""

from math import prod

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.dialects.vector.common import (
    densify,
    extents,
    lane_type,
    require_same_lanes,
    vector_of,
    vector_type,
)
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import MemRefType, bit_width, row_major_strides


def _verify_broadcast(op: Op) -> None:
    source, result = op.operands[0].type, vector_type(op.result)
    require_same_lanes(source, result)
    sizes = [dim.size for dim in extents(source)]
    pairs = zip(reversed(sizes), reversed(result.shape), strict=False)
    if len(sizes) > result.rank or any(size not in (1, wanted) for size, wanted in pairs):
        reason = "each of its sizes must be 1, or that of the matching trailing dimension"
        raise Invalid(f"can't broadcast {source} to {result}: {reason}", "type-mismatch")


def _verify_shape_cast(op: Op) -> None:
    source, result = vector_type(op.operands[0]), vector_type(op.result)
    require_same_lanes(source, result)
    a, b = prod(source.shape), prod(result.shape)
    require(a == b, f"{source} has {a} elements, but {result} has {b}", "type-mismatch")


def _verify_bitcast(op: Op) -> None:
    source, result = vector_type(op.operands[0]), vector_type(op.result)
    alike = source.rank == result.rank and source.shape[:-1] == result.shape[:-1]
    require(alike, f"{source} and {result} may differ only in the last size", "type-mismatch")
    a, b = ((bit_width(t.element) or 0) * prod(t.shape[-1:]) for t in (source, result))
    message = f"the last dimension holds {a} bits in {source}, but {b} in {result}"
    require(a == b or not (a and b), message, "type-mismatch")


def _verify_transpose(op: Op) -> None:
    source, result = vector_type(op.operands[0]), vector_type(op.result)
    order = list(op.ints("permutation"))
    require_same_lanes(source, result)
    is_permutation = sorted(order) == list(range(source.rank))
    require(is_permutation, f"{order} is not a permutation of the dimensions of {source}")
    wanted = vector_of((extents(source)[dim] for dim in order), source.element)
    require(wanted.shape == result.shape, f"gives {wanted}, not {result}", "type-mismatch")


def _is_contiguous(type_: MemRefType) -> bool:
    layout = type_.strided()
    if layout is None or not type_.exact:
        return not type_.exact
    strides = zip(layout.strides, row_major_strides(type_.shape), type_.shape, strict=False)
    return layout.offset == 0 and all(a == b or size == 1 for a, b, size in strides)


def _verify_type_cast(op: Op) -> None:
    source, result = op.operands[0].type, op.result.type
    assert isinstance(source, MemRefType) and isinstance(result, MemRefType)
    require(source.is_static, f"needs a static shape, not {source}", "type-mismatch")
    require(_is_contiguous(source), f"{source} must have the identity layout", "type-mismatch")
    require(result.layout is None, f"{result} must have the identity layout", "type-mismatch")
    require(source.space == result.space, "can't change the memory space", "type-mismatch")
    a, b = (
        (*t.shape, *(dim.size for dim in extents(t.element)), lane_type(t.element))
        for t in (source, result)
    )
    require(a == b, f"{source} and {result} must hold the same array of scalars", "type-mismatch")


define(
    "vector.broadcast",
    "A scalar or vector repeated along new leading dimensions and those of size 1.",
    "source",
    "vector:vector",
    format="$source @attrs : type($source) to type($vector)",
    verify=_verify_broadcast,
    traits=Trait.PURE,
)
define(
    "vector.shape_cast",
    "The same elements, in the same row-major order, with another shape.",
    "source:vector",
    "result:vector",
    format="$source @attrs : type($source) to type($result)",
    verify=_verify_shape_cast,
    traits=Trait.PURE,
)
define(
    "vector.bitcast",
    "The same bits, with the last dimension cut into elements of another type.",
    "source:vector",
    "result:vector",
    format="$source @attrs : type($source) to type($result)",
    verify=_verify_bitcast,
    traits=Trait.PURE,
)
define(
    "vector.transpose",
    "A vector with its dimensions reordered: result dimension i is `permutation[i]`.",
    "vector:vector",
    "result:vector",
    attrs={"permutation": kinds.DENSE_I64S},
    format="$vector , $permutation @attrs : type($vector) to type($result)",
    normalize=densify("permutation", "transp"),
    verify=_verify_transpose,
    traits=Trait.PURE,
)
define(
    "vector.type_cast",
    "A view of a buffer in which its trailing dimensions belong to a vector element.",
    "memref:memref",
    "result:memref",
    format="$memref @attrs : type($memref) to type($result)",
    verify=_verify_type_cast,
    view_of="memref",
    traits=Trait.PURE,
)
define(
    "vector.step",
    "The vector 0, 1, 2 and so on.",
    results="result:vector(index|int)",  # Integers are for releases after 22.
    format="@attrs : type($result)",
    verify=lambda op: require(op.result.shaped.rank == 1, "must have rank 1", "type-mismatch"),
    traits=Trait.PURE,
)
define(
    "vector.vscale",
    "The factor by which this machine multiplies each scalable dimension.",
    results="res:index",
    traits=Trait.PURE,
    is_vscale=True,
)
