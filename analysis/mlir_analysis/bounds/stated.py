"""Bounds that are written where a size is computed, which every toolchain can read."""

from mlir_analysis.bounds.dimensions import Dimensions
from mlir_analysis.bounds.scalar_ops import WORKLOAD_ORDINALS, assumed_range
from mlir_analysis.ir.affine import AffineMap, Const
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import constant_int, size_of
from mlir_analysis.ir.terms import INDEX_MAX
from mlir_analysis.ir.views import DimOf, Size

_SIGNED_MINS = ("arith.minsi", "index.mins")
_UNSIGNED_MINS = ("arith.minui", "index.minu")
_MAX_STEPS = 64


def written_upper(value: Value) -> int | None:
    """The bound of a constant, a min with a constant, or an assumed range."""
    op = value.op
    if op is None:
        return None
    if op.kind == "affine.min":
        return _constant_arm(op)
    if op.kind in _SIGNED_MINS or op.kind in _UNSIGNED_MINS:
        caps = [n for n in map(constant_int, op.operands) if n is not None]
        return min((n for n in caps if n >= 0 or op.kind in _SIGNED_MINS), default=None)
    if op.kind == "util.assume.int":
        greatest = assumed_range(value)[1]
        return greatest if greatest is not None and greatest <= INDEX_MAX else None
    return constant_int(value)


def _constant_arm(op: Op) -> int | None:
    affine_map = op.attrs.get("map")
    if not isinstance(affine_map, AffineMap) or affine_map.num_inputs != len(op.operands):
        return None
    literals = [e.value for e in affine_map.results if isinstance(e, Const)]
    numbers = [constant_int(value) for value in op.operands]
    if numbers.count(None) == len(numbers):
        return min(literals, default=None)
    identity = AffineMap.identity(len(numbers)).results
    inputs = [dim if n is None else Const(n) for dim, n in zip(identity, numbers, strict=True)]
    return min((e.value for e in affine_map.apply(inputs) if isinstance(e, Const)), default=None)


def stated_upper(size: Size | None, dimensions: Dimensions) -> int | None:
    """A written bound, perhaps seen through `dim` ops."""
    for _ in range(_MAX_STEPS):
        if isinstance(size, DimOf):
            size = size_of(*dimensions.root(size))
        elif isinstance(size, Value) and (marker := size.defined_by(*WORKLOAD_ORDINALS)):
            size = marker.operands[0]
        elif isinstance(size, Value):
            op = size.defined_by("tensor.dim", "memref.dim")
            if op is None or len(op.operands) != 2:
                return written_upper(size)
            dim = constant_int(op.operands[1])
            size = None if dim is None else DimOf(op.operands[0], dim)
        else:
            break
    return size if isinstance(size, int) else None
