"""`linalg.pack` and `linalg.unpack`, which move data into and out of tiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.dialects.linalg import structure
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.bufferization import Bufferization
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import constant_int, mixed
from mlir_analysis.ir.types import DYNAMIC, show_size
from mlir_analysis.ir.views import Index


class Packing(NamedTuple):
    """`packed` has one outer dimension for each of `plain`'s, then one for each tile."""

    plain: Value
    packed: Value
    outer_order: Sequence[int]  # The dimension of `plain` that each outer dimension steps over.
    tiles: dict[int, Index]  # By dimension of `plain`, in the order of the inner dimensions.
    padding: Value | None


def packing_of(op: Op) -> Packing:
    packs = op.name == "linalg.pack"
    plain, packed = op.operands[:2] if packs else op.operands[1::-1]
    order = op.ints("outer_dims_perm") or range(plain.shaped.rank)
    tiles = dict(zip(op.ints("inner_dims_pos"), mixed(op, "inner_tiles"), strict=True))
    return Packing(plain, packed, order, tiles, op.optional("padding_value") if packs else None)


def _verify_lists(op: Op, rank: int) -> None:
    sizes, tiled = op.ints("static_inner_tiles"), op.ints("inner_dims_pos")
    dynamic = len(op.group("inner_tiles"))
    require(sizes.count(DYNAMIC) == dynamic, "needs one value for each dynamic tile size")
    require(0 not in sizes, "a tile size can't be zero")
    are_dims = len(set(tiled)) == len(tiled) and all(0 <= dim < rank for dim in tiled)
    require(are_dims, f"'inner_dims_pos' must list distinct dimensions below {rank}")
    order = sorted(op.ints("outer_dims_perm") or range(rank))
    require(order == list(range(rank)), f"'outer_dims_perm' must permute {rank} dimensions")
    require(len(sizes) == len(tiled), f"tiles {len(tiled)} dimensions with {len(sizes)} sizes")


def _verify(op: Op) -> None:
    _verify_lists(op, op.operands[op.name == "linalg.unpack"].shaped.rank)
    structure.verify_destinations(op, op.operands[1:2])
    packing = packing_of(op)
    plain, packed = packing.plain.shaped, packing.packed.shaped
    rank = plain.rank + len(packing.tiles)
    require(packed.rank == rank, f"the packed type must have rank {rank}, but is {packed}")
    require(type(plain) is type(packed), "can't mix tensors with memrefs")
    if packing.padding and structure.differ(plain.element, packing.padding.type):
        raise Invalid(f"can't pad {plain} with {packing.padding.type}", "type-mismatch")
    inner = dict(zip(packing.tiles, packed.shape[plain.rank :], strict=True))
    for dim, tile in packing.tiles.items():
        if isinstance(tile, int) and inner[dim] not in (tile, DYNAMIC):
            raise Invalid(f"a tile of {tile} doesn't match {packed}", "type-mismatch")
    for dim, outer in zip(packing.outer_order, packed.shape, strict=False):
        size, tile = plain.shape[dim], packing.tiles.get(dim, 1)
        if size == DYNAMIC or not isinstance(tile, int) or tile < 0:
            continue
        if outer != DYNAMIC and outer * tile < size:
            found = f"{show_size(outer)} tiles of {tile} in {packed}"
            raise Invalid(f"{found} can't hold dimension {dim} of {plain}", "type-mismatch")
        if size % tile and op.name == "linalg.pack" and packing.padding is None:
            raise Invalid(f"a tile of {tile} doesn't divide {size}, so it needs a 'padding_value'")


def _verify_exact_fit(op: Op) -> None:
    """`tensor.pack` and `tensor.unpack` allowed a larger or vaguer packed type."""
    if op.template.outdated:
        return
    plain, packed, order, tiles, _ = packing_of(op)
    for dim, outer in zip(order, packed.shaped.shape, strict=False):
        size, tile = plain.shaped.shape[dim], tiles.get(dim, 1)
        if isinstance(tile, int) and DYNAMIC not in (size, outer) and outer != -(-size // tile):
            found = f"dimension {dim} of {plain.type} fills {-(-size // tile)} tiles"
            raise Invalid(f"{found}, but {packed.type} has {outer}", "type-mismatch")
    for tile, inner in zip(tiles.values(), packed.shaped.shape[len(order) :], strict=True):
        known = constant_int(tile)
        if known not in (None, inner) and (inner != DYNAMIC or isinstance(tile, int)):
            raise Invalid(f"a tile of {known} doesn't match {packed.type}", "type-mismatch")


def _speculatable(op: Op) -> bool:
    """Sizes that don't fit are undefined behaviour, so all must be known, or padded."""
    packing = packing_of(op)
    known = packing.plain.shaped.is_static and packing.packed.shaped.is_static
    sizes = map(constant_int, packing.tiles.values())
    return packing.padding is not None or (known and None not in sizes)


def _define(name: str, summary: str, operands: str, padding: str) -> None:
    define(
        name,
        summary,
        # Releases after 22 take memrefs too.
        f"source:tensor|memref dest:tensor|memref {operands} inner_tiles:index*",
        "result:tensor?",
        attrs={
            "outer_dims_perm": kinds.optional(kinds.DENSE_I64S),
            "inner_dims_pos": kinds.DENSE_I64S,
            "static_inner_tiles": kinds.DENSE_I64S,
        },
        types={"result": lambda types: structure.tensors_among([types("dest")])},
        format=f"""$source {padding} [| outer_dims_perm = $outer_dims_perm |]
            inner_dims_pos = $inner_dims_pos inner_tiles = @mixed($inner_tiles,$static_inner_tiles)
            into $dest @attrs : type($source) -> type($dest)""",
        verify=_verify,
        verify_context=_verify_exact_fit,
        reads=("source",),
        writes=("dest",),
        destinations="dest",
        bufferization=Bufferization(
            upstream=False,
            lowering=f"apply `transform.structured.lower_{name.rpartition('.')[2]}` first",
        ),
        speculatable=_speculatable,
    )


_define(
    "linalg.pack",
    "Copies a tensor into a tiled layout, padding the tiles that overhang its end.",
    "padding_value?",
    "[| padding_value ~( $padding_value : type($padding_value) ) |]",
)
_define("linalg.unpack", "Copies a tiled tensor back to a plain layout, less its padding.", "", "")
