"""`vector.transfer_read` and `vector.transfer_write`."""

from __future__ import annotations

from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.dialects.vector.common import (
    Extent,
    extents,
    lane_type,
    require_indices,
    require_type,
    vector_of,
    vector_type,
)
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.affine import AffineMap, Const, Dim
from mlir_analysis.ir.attributes import FALSE, TRUE, ArrayAttr
from mlir_analysis.ir.bufferization import READS, Bufferization, Role, update
from mlir_analysis.ir.control import is_masked
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.interfaces import constant_int
from mlir_analysis.ir.types import DYNAMIC, I1, ShapedType, TensorType, Type, VectorType, bit_width
from mlir_analysis.ir.views import Access, Slice

if TYPE_CHECKING:
    from mlir_analysis.assembly.printer import Printer

_ATTRS = {
    "permutation_map": kinds.MAP,
    "in_bounds": kinds.Kind(
        "an array of true and false",
        lambda a: isinstance(a, ArrayAttr) and set(a.items) <= {TRUE, FALSE},
    ),
}


def transferred_type(op: Op) -> VectorType:
    return vector_type(op.operands[0] if op.definition.writes else op.result)


def permutation_map(op: Op) -> AffineMap:
    """The base dimension that each vector dimension runs along; `Const(0)` broadcasts."""
    given = op.attrs.get("permutation_map")
    if isinstance(given, AffineMap):
        return given
    return _default_map(op.operand("base").shaped, transferred_type(op))


def in_bounds(op: Op) -> list[bool]:
    """For each result of the permutation map, whether it is promised not to run off the base."""
    return list(map(bool, op.ints("in_bounds"))) or [False] * len(permutation_map(op).results)


def transfer_mask(vector: Type, affine_map: AffineMap) -> VectorType:
    """A mask follows the order of the base's dimensions, and has none for a broadcast."""
    pairs = zip(affine_map.results, extents(vector), strict=False)
    dims = {expr.position: extent for expr, extent in pairs if isinstance(expr, Dim)}
    return vector_of([dims[position] for position in sorted(dims)] or [Extent(1)], I1)


@lru_cache(maxsize=256)
def _minor_identity(rank: int, kept: int) -> AffineMap:
    return AffineMap.of_dims(rank, range(rank - kept, rank))


def _default_map(base: ShapedType, vector: VectorType) -> AffineMap:
    if not base.rank and vector.shape == (1,):
        return AffineMap(0, 0, [Const(0)])
    kept = vector.rank - len(extents(base.element))
    require(kept >= 0, f"{vector} has fewer dimensions than an element of {base}", "type-mismatch")
    require(kept <= base.rank, f"needs a 'permutation_map' to move {vector} with {base}")
    return _minor_identity(base.rank, kept)


def _fill_defaults(parser: Parser) -> None:
    base = parser.types["base"][0] if parser.types["base"] else None
    vector = next(iter(parser.types.get("valueToStore") or parser.types.get("vector", [])), None)
    is_ranked = isinstance(base, ShapedType) and base.ranked and not isinstance(base, VectorType)
    require(is_ranked, f"moves to or from a ranked tensor or memref, not {base}", "type-mismatch")
    require(isinstance(vector, VectorType), f"moves a vector, not {vector}", "type-mismatch")
    assert isinstance(base, ShapedType) and isinstance(vector, VectorType)
    if "permutation_map" not in parser.attrs:
        parser.attrs["permutation_map"] = _default_map(base, vector)
    affine_map = parser.attrs["permutation_map"]
    if isinstance(affine_map, AffineMap):
        parser.attrs.setdefault("in_bounds", ArrayAttr([FALSE] * len(affine_map.results)))


def _parse_address(parser: Parser) -> None:
    parser.operands["base"] = [parser.operand()]
    parser.operands["indices"] = parser.enclosed("[", parser.operand)


def _parse_rest(parser: Parser, first: str, second: str, vector: str) -> None:
    if parser.accept(","):
        parser.operands["mask"] = [parser.operand()]
    parser.attr_dict()
    parser.expect(":")
    parser.types[first] = [parser.type()]
    parser.expect(",")
    parser.types[second] = [parser.type()]
    _fill_defaults(parser)
    affine_map = parser.attrs["permutation_map"]
    if "mask" in parser.operands and isinstance(affine_map, AffineMap):
        parser.types["mask"] = [transfer_mask(parser.types[vector][0], affine_map)]


def _parse_read(parser: Parser) -> None:
    _parse_address(parser)
    parser.expect(",")
    parser.operands["padding"] = [parser.operand()]
    _parse_rest(parser, "base", "vector", "vector")


def _parse_write(parser: Parser) -> None:
    parser.operands["valueToStore"] = [parser.operand()]
    parser.expect(",")
    _parse_address(parser)
    _parse_rest(parser, "valueToStore", "base", "valueToStore")


def _print(out: Printer, op: Op) -> None:
    base, vector, is_write = op.operand("base"), transferred_type(op), bool(op.definition.writes)
    indices = op.group_range("indices")
    out.values(op.operands[: indices.start])
    out.glue()
    out.word(f"[{out.names(op.group('indices'))}]")
    for value in op.operands[indices.stop :]:
        out.word(f", {out.name(value)}")
    affine_map = permutation_map(op)
    rank, kept = affine_map.num_dims, len(affine_map.results)
    implied = ["permutation_map"] * (kept <= rank and affine_map == _minor_identity(rank, kept))
    out.attr_dict(op, implied + ["in_bounds"] * (not any(in_bounds(op))))
    out.word(":")
    out.types((vector, base.type) if is_write else (base.type, vector))


def _verify_map(op: Op, base: ShapedType, rank: int) -> None:
    affine_map = permutation_map(op)
    results = affine_map.results
    require(len(results) == rank, f"the permutation map needs {rank} results, not {len(results)}")
    require(not affine_map.num_symbols, "the permutation map can't have symbols")
    require(affine_map.num_dims == base.rank, f"the permutation map needs the rank of {base}")
    moving = [expr for expr in results if expr != Const(0)]
    require(len(moving) == rank or not op.definition.writes, "a write can't broadcast")
    are_dims = all(isinstance(expr, Dim) for expr in moving) and len(set(moving)) == len(moving)
    require(are_dims, "each result of the permutation map must be 0, or a dim of its own")
    flags = op.attr("in_bounds", ArrayAttr).items
    require(len(flags) == rank, f"'in_bounds' needs {rank} entries, not {len(flags)}")


def _row_bits(type_: Type) -> int:
    return (bit_width(lane_type(type_)) or 0) * prod(dim.size for dim in extents(type_)[-1:])


def _verify(op: Op) -> None:
    base, vector, mask = op.operand("base").shaped, transferred_type(op), op.optional("mask")
    require("masked" not in op.attrs, "'masked' has given way to its opposite, 'in_bounds'")
    require_indices(op)
    if (unit := _row_bits(base.element)) and _row_bits(vector) % unit:
        message = f"a row of {vector} is not a whole number of the elements of {base}"
        raise Invalid(message, "type-mismatch")
    inner = len(extents(base.element))
    require(inner <= vector.rank, f"an element of {base} has more dimensions than {vector}")
    _verify_map(op, base, vector.rank - inner)
    if mask is not None:
        require(not isinstance(base.element, VectorType), "can't mask elements that are vectors")
        require_type(mask.type, transfer_mask(vector, permutation_map(op)), "the mask")
    if op.definition.writes:
        count = int(isinstance(base, TensorType))
        require(len(op.results) == count, "has a result exactly when it writes to a tensor")


def _accessed(op: Op) -> Access | None:
    vector, indices = transferred_type(op), op.group("indices")
    if op.group("mask") or is_masked(op) or any(vector.scalable):
        return None
    counts, clipped = [1] * len(indices), []
    lanes = zip(permutation_map(op).results, vector.shape, in_bounds(op), strict=False)
    for expr, count, is_inside in lanes:
        if isinstance(expr, Dim):
            counts[expr.position] = count
            clipped += [] if is_inside else [expr.position]
    return Access(op.operand("base"), indices, counts, clipped)


define(
    "vector.transfer_read",
    "Reads a vector from a tensor or buffer along any of its dimensions, padding past the end.",
    "base:tensor|memref indices:index* padding mask:vector(i1)?",
    "vector:vector",
    attrs=_ATTRS,
    types={"padding": lambda types: types("base").element},
    parse=_parse_read,
    print=_print,
    normalize=_fill_defaults,
    verify=_verify,
    accessed=_accessed,
    reads=("base",),
    bufferization=READS,
)


def _write_role(op: Op, index: int, upstream: bool) -> Role:
    vector, tensor = op.operands[0].type, op.operands[index].shaped
    whole = (
        isinstance(vector, VectorType)
        and not is_masked(op)
        and DYNAMIC not in tensor.shape
        and all(constant_int(offset) == 0 for offset in op.group("indices"))
        and all(size <= lanes for size, lanes in zip(tensor.shape, vector.shape, strict=False))
    )
    if whole and not upstream:
        # Upstream overlooks a mask operand, and a write of only some dimensions.
        order = op.attrs.get("permutation_map")
        whole = isinstance(order, AffineMap) and order.is_identity() and not op.group("mask")
    return update(op, is_read=not whole)


def _written_slice(op: Op) -> Slice:
    order = permutation_map(op)
    sizes = [1] * order.num_dims
    for expr, lanes in zip(order.results, transferred_type(op).shape, strict=False):
        if isinstance(expr, Dim):
            sizes[expr.position] = lanes
    return Slice([*op.group("indices")], [*sizes], [1] * len(sizes))


define(
    "vector.transfer_write",
    "Writes a vector to a tensor or buffer along any of its dimensions, dropping what overhangs.",
    "valueToStore:vector base:tensor|memref indices:index* mask:vector(i1)?",
    "result:tensor?",
    attrs=_ATTRS,
    types={"result": lambda types: [t for t in [types("base")] if isinstance(t, TensorType)]},
    parse=_parse_write,
    print=_print,
    normalize=_fill_defaults,
    verify=_verify,
    accessed=_accessed,
    writes=("base",),
    destinations="base",
    bufferization=Bufferization(role=_write_role, written_slice=_written_slice),
)
