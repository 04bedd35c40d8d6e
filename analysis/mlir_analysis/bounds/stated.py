"""Bounds that are written where a size is computed, which every toolchain can read."""

from mlir_analysis.bounds.dimensions import Dimensions
from mlir_analysis.ir.affine import AffineMap, Const
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import constant_int, queried_dim, size_of
from mlir_analysis.ir.terms import INDEX_MAX
from mlir_analysis.ir.views import DimOf, Size

_MAX_STEPS = 64


def written_upper(value: Value) -> int | None:
    """The bound of a constant, a min with a constant, or an assumed range."""
    op = value.op
    if op is None:
        return None
    definition = op.definition
    if definition.reduces_map == "min":
        return _constant_arm(op)
    if definition.operation in ("minsi", "minui"):
        caps = [n for n in map(constant_int, op.operands) if n is not None]
        return min((n for n in caps if n >= 0 or definition.operation == "minsi"), default=None)
    if definition.assumes:
        greatest = definition.assumes(value).greatest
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
        elif isinstance(size, Value) and (marker := size.made_with(Trait.MARKER)):
            size = marker.operands[0]
        elif isinstance(size, Value):
            if not size.made_with(Trait.DIM):
                return written_upper(size)
            size = queried_dim(size)
        else:
            break
    return size if isinstance(size, int) else None
