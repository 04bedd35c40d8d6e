"""Ops that make masks, and `vector.mask`, which applies one to another op."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import Signature, define, require
from mlir_analysis.assembly.format import print_with
from mlir_analysis.dialects.vector.common import (
    Extent,
    densify,
    extents,
    mask_for,
    require_dims,
    require_type,
    vector_of,
)
from mlir_analysis.dialects.vector.reductions import contraction_extents
from mlir_analysis.dialects.vector.transfers import permutation_map, transfer_mask, transferred_type
from mlir_analysis.ir.bufferization import YIELDS
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import I1, Type

if TYPE_CHECKING:
    from mlir_analysis.assembly.printer import Printer


def _sized_dims(op: Op, count: int) -> list[Extent]:
    """A mask of rank 0 takes one size, as if it had one lane."""
    dims = extents(op.result.type) or [Extent(1)]
    require(count == len(dims), f"{op.result.type} takes {len(dims)} sizes, not {count}")
    return dims


def _verify_constant_mask(op: Op) -> None:
    sizes = op.ints("mask_dim_sizes")
    for size, dim in zip(sizes, _sized_dims(op, len(sizes)), strict=True):
        require(0 <= size <= dim.size, f"can't set {size} lanes of a dimension of {dim.size}")
        is_whole = not dim.scalable or size in (0, dim.size)
        require(is_whole, "sets all of a scalable dimension, or none")
    require(all(sizes) or not any(sizes), "if one size is 0, all must be")


def _verify_create_mask(op: Op) -> None:
    _sized_dims(op, len(op.operands))


define(
    "vector.constant_mask",
    "A mask that is true in a leading block of constant sizes.",
    results="result:vector(i1)",
    attrs={"mask_dim_sizes": kinds.DENSE_I64S},
    format="$mask_dim_sizes @attrs : type($result)",
    normalize=densify("mask_dim_sizes"),
    verify=_verify_constant_mask,
    traits=Trait.PURE,
)
define(
    "vector.create_mask",
    "A mask that is true in a leading block whose sizes are values.",
    "operands:index*",
    "result:vector(i1)",
    format="$operands @attrs : type($result)",
    verify=_verify_create_mask,
    traits=Trait.PURE,
)


def _mask_of_transfer(op: Op) -> Type:
    return transfer_mask(transferred_type(op), permutation_map(op))


# The ops that can be masked, and the mask that each takes.
_MASK_TYPES: dict[str, Callable[[Op], Type]] = {
    "vector.transfer_read": _mask_of_transfer,
    "vector.transfer_write": _mask_of_transfer,
    "vector.contract": lambda op: vector_of(contraction_extents(op), I1),
    "vector.reduction": lambda op: mask_for(op.operands[0].type),
    "vector.multi_reduction": lambda op: mask_for(op.operands[0].type),
    "vector.outerproduct": lambda op: mask_for(op.result.type),
    "vector.gather": lambda op: mask_for(op.operand("indices").type),
}


def masked_op(mask: Op) -> Op | None:
    """The op inside a `vector.mask`; None if it only yields."""
    blocks = mask.regions[0].blocks
    first = blocks[0].first if blocks else None
    return None if first is None or first.name == "vector.yield" else first


def _yield_masked_results(op: Op) -> None:
    inner = masked_op(op)
    last = inner and inner.next
    if inner and last and not last.length:
        last.set_group("operands", inner.results)
        last.template.operand_types = tuple(value.type for value in inner.results)


def _verify_mask(op: Op) -> None:
    inside = op.body.ops if op.regions[0].blocks else []
    if not inside or any(inner.has(Trait.UNMODELLED) for inner in inside):
        return
    require(not op.body.args, "its region takes no arguments")
    require(len(inside) <= 2, "masks one op, not several")
    inner, yielded = masked_op(op), inside[-1].operands
    for values in (yielded, inner.results if inner else yielded):
        require(len(values) == len(op.results), f"has {len(op.results)} results for {len(values)}")
    if inner is None or inner.name not in _MASK_TYPES:  # MLIR 19 accepts any op here.
        return
    for result, value in zip(op.results, inner.results, strict=True):
        require_type(result.type, value.type, "the result")
    # Only the types that its statement gives have been verified.
    if tuple(value.type for value in inner.operands) == inner.template.operand_types:
        require_type(op.operands[0].type, _MASK_TYPES[inner.name](inner), "the mask")
    if op.optional("passthru") is not None:
        takes_one = inner.name == "vector.transfer_read"
        require(takes_one, f"`{inner.name}` takes no pass-through value")


def _passthru_type(types: Signature) -> Type:
    has_result = types.groups["results"] or not types.groups.get("passthru", True)
    require(has_result, "a pass-through value needs a result")
    return types("results")


def _print_mask(out: Printer, op: Op) -> None:
    out.values(op.operands)
    inner = masked_op(op)
    last = inner and inner.next
    if inner and inner.kind and last and last.next is None and last.operands == inner.results:
        out.word("{")
        out.op(inner, named=False)
        out.word("}")
    else:
        out.region(op.regions[0])
    print_with(out, op, _MASK_TYPES_FORMAT)


_MASK_TYPES_FORMAT = "@attrs : type($mask) @results($results)"
define(
    "vector.mask",
    "Runs the one op inside it on only the lanes that a mask selects.",
    "mask:vector(i1) passthru?",
    "results*",
    types={"passthru": _passthru_type},
    regions=("maskRegion",),
    format=f"$mask [| , $passthru |] $maskRegion {_MASK_TYPES_FORMAT}",
    print=_print_mask,
    verify=lambda op: require_dims(op.operands[0]),
    complete=_yield_masked_results,
    verify_context=_verify_mask,
    terminator="vector.yield",
    traits=Trait.RECURSIVE | Trait.SINGLE_BLOCK | Trait.CHOICE | Trait.WRAPS | Trait.MASKS,
)
define(
    "vector.yield",
    "Ends the region of a vector op, giving that op's results.",
    "operands*",
    format="@attrs [| $operands : type($operands) |]",
    traits=Trait.PURE | Trait.TERMINATOR,
    bufferization=YIELDS,
)
