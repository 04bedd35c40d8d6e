"""Index values as affine expressions over the values that they are computed from."""

from __future__ import annotations

from collections.abc import Hashable

from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.ir.affine import AffineMap, Const, Expr, Sym
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import constant_int, same_index, size_of, slice_of
from mlir_analysis.ir.views import Computed, DimOf, Index

MAX_DEPTH = 4  # Of `affine.apply` ops looked through.
MAX_SIZE_STEPS = 32


class Forms:
    """Numbers the values that it meets, so that expressions made by one instance compare."""

    def __init__(self) -> None:
        self.values: list[Value] = []  # What each `Sym` stands for.
        self._positions: dict[Hashable, int] = {}

    def atom(self, index: Index) -> Expr:
        number = constant_int(index)
        if number is not None:
            return Const(number)
        assert isinstance(index, Value)
        position = self._positions.setdefault(_identity(index), len(self.values))
        if position == len(self.values):
            self.values.append(index)
        return Sym(position)

    def of(self, index: Index, depth: int = MAX_DEPTH) -> Expr:
        op = index.defined_by("affine.apply") if depth and isinstance(index, Value) else None
        return self.results(op, depth - 1)[0] if op else self.atom(index)

    def results(self, op: Op, depth: int = MAX_DEPTH) -> list[Expr]:
        """Those of the map of an `affine.apply`, `min` or `max`."""
        return op.attr("map", AffineMap).apply([self.of(value, depth) for value in op.operands])


def _identity(value: Value) -> Hashable:
    """Two `tensor.dim` ops of one dimension are one value."""
    op = value.defined_by("tensor.dim", "memref.dim")
    dim = op and constant_int(op.operands[1])
    return value if op is None or dim is None else (op.operands[0], dim)


def same_slice(a: Op, b: Op) -> bool:
    first, second = slice_of(a), slice_of(b)
    assert first is not None and second is not None
    return all(all(map(same_index, x, y)) for x, y in zip(first, second, strict=True))


def known_size(value: Value, dim: int) -> Index | DimOf:
    """A dimension's size in terms of what exists already, as far back as is cheap to look."""
    found = DimOf(value, dim)
    for _ in range(MAX_SIZE_STEPS):
        size = size_of(*found)
        if size is None or isinstance(size, Computed):
            break
        if not isinstance(size, DimOf):
            return size
        found = size
    return found


def emit_size(emit: Emitter, value: Value, dim: int) -> Index:
    """A number exactly where the type has one, so that it can size a slice of that type."""
    size = emit.size(known_size(value, dim))
    return emit.index(size) if dim in value.shaped.dynamic_dims else size
