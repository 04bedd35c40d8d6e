"""Ops that take offsets, sizes and strides."""

from collections.abc import Sequence

from mlir_analysis.assembly import kinds
from mlir_analysis.dialects.shaped.checks import require_filled, require_same_element
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.interfaces import kept_dims, mixed
from mlir_analysis.ir.types import DYNAMIC, ShapedType, show_size
from mlir_analysis.ir.views import Index
from mlir_analysis.wording import counted

GROUPS = ("offsets", "sizes", "strides")
OPERANDS = "offsets:index* sizes:index* strides:index*"
ATTRS = {f"static_{group}": kinds.DENSE_I64S for group in GROUPS}
FORMAT = (
    "~@mixed($offsets,$static_offsets) @mixed($sizes,$static_sizes) "
    "@mixed($strides,$static_strides)"
)


def show_sizes(sizes: Sequence[int]) -> str:
    return f"[{', '.join(map(show_size, sizes))}]"


def verify_lists(op: Op, type_: ShapedType, offsets: int | None = None) -> None:
    """Each list has an entry for each dimension of the type, unless `offsets` says otherwise."""
    for group in GROUPS:
        static = op.ints(f"static_{group}")
        wanted = offsets if group == "offsets" and offsets is not None else type_.rank
        if len(static) != wanted:
            raise Invalid(f"{type_} takes {counted(wanted, group[:-1])}, not {len(static)}")
        require_filled(op, group)
        if group != "strides" and any(DYNAMIC < n < 0 for n in static):
            raise Invalid(f"{group} can't be negative, as in {show_sizes(static)}")


def verify_slice(op: Op, whole: ShapedType, part: ShapedType) -> None:
    verify_lists(op, whole)
    sizes = op.ints("static_sizes")
    if sizes != part.shape and kept_dims(sizes, part.shape) is None:
        raise Invalid(
            f"a slice of sizes {show_sizes(sizes)} can't have type {part}: "
            "the shape must repeat the sizes, and may leave out only those that are 1",
            "type-mismatch",
        )
    require_same_element(whole, part)


def slice_sizes(op: Op, _: int) -> list[Index]:
    sizes = mixed(op, "sizes")
    return [sizes[dim] for dim in kept_dims(sizes, op.result.shaped.shape) or ()]
