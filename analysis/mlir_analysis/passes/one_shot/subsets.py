"""Which ops take or put back a part of a tensor, and when two parts are the same."""

from __future__ import annotations

from typing import NamedTuple

from mlir_analysis.ir.affine import AffineMap, Binary, Const, Dim, Expr, Sym
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import constant_int, size_of, slice_of
from mlir_analysis.ir.types import INDEX, VectorType
from mlir_analysis.ir.views import Computed, DimOf, Size, Slice
from mlir_analysis.passes.one_shot.model import MATERIALIZE

_MAX_STEPS = 64  # Per comparison of two indices, which keeps long chains from costing their length.


class Insertion(NamedTuple):
    """The indices of the inserted operand and its destination."""

    source: int
    dest: int


_FIRST_INTO_SECOND = Insertion(0, 1)
WHOLE_INSERTIONS = (MATERIALIZE, "linalg.copy")  # The part that they overwrite is all of it.
_INSERTIONS = frozenset(
    (
        "tensor.insert_slice",
        "tensor.parallel_insert_slice",
        "vector.transfer_write",
        *WHOLE_INSERTIONS,
    )
)


def insertion_of(op: Op) -> Insertion | None:
    return _FIRST_INTO_SECOND if op.kind in _INSERTIONS else None


def is_inserted_part(insert: Op, candidate: Value) -> bool:
    """Whether `candidate` is the very part of its destination that `insert` overwrites."""
    dest, extract = insert.operands[1], candidate.op
    if extract is None:
        return False
    if insert.kind in WHOLE_INSERTIONS:
        return candidate is dest
    if extract.kind != "tensor.extract_slice" or extract.operands[0] is not dest:
        return False
    return same_slice(slice_of(extract), _written_slice(insert))


def same_slice(a: Slice | None, b: Slice | None) -> bool:
    if a is None or b is None or len(a.offsets) != len(b.offsets):
        return False
    return a == b or all(
        provably_equal(x, y)
        for left, right in zip(a, b, strict=True)
        for x, y in zip(left, right, strict=True)
    )


def provably_equal(a: Size, b: Size) -> bool:
    """Whether two indices are the same affine expression of the same values."""
    if a == b:
        return True
    expander = _Expander()
    return (expander.expand(a) - expander.expand(b)).simplified() == Const(0)


def _written_slice(insert: Op) -> Slice | None:
    vector, order = insert.operands[0].type, insert.attrs.get("permutation_map")
    if not isinstance(vector, VectorType) or not isinstance(order, AffineMap):
        return slice_of(insert)
    sizes = [1] * order.num_dims
    for expr, lanes in zip(order.results, vector.shape, strict=False):
        if isinstance(expr, Dim):
            sizes[expr.position] = lanes
    return Slice([*insert.group("indices")], [*sizes], [1] * len(sizes))


def _is_semi_affine(expr: Expr) -> bool:
    """Upstream's solver can't multiply or divide by a symbol."""
    return isinstance(expr, Binary) and expr.kind != "+" and not isinstance(expr.rhs, Const)


class _Expander:
    """Writes indices as expressions whose symbols are the values it can't see through."""

    def __init__(self) -> None:
        self._known: dict[Size, Expr] = {}
        self._steps = 0

    def expand(self, size: Size) -> Expr:
        if isinstance(size, int):
            return Const(size)
        if size not in self._known:
            self._steps += 1
            found = self._definition(size) if self._steps < _MAX_STEPS else None
            self._known[size] = Sym(len(self._known)) if found is None else found.simplified()
        return self._known[size]

    def _definition(self, size: Value | DimOf | Computed) -> Expr | None:
        if isinstance(size, Computed):
            return size.expr.substitute((), [self.expand(s) for s in size.symbols])
        if isinstance(size, DimOf):
            step = size_of(*size)
            return None if step is None else self.expand(step)
        op, number = size.op, constant_int(size)
        if number is not None:
            return Const(number)
        if op is None or size.type is not INDEX:
            return None
        if op.kind == "affine.apply":
            affine_map = op.attr("map", AffineMap)
            if any(map(_is_semi_affine, affine_map.results[0].walk())):
                return None
            return affine_map.apply([self.expand(v) for v in op.operands])[0]
        if op.kind in ("tensor.dim", "memref.dim"):
            dim = constant_int(op.operands[1])
            return None if dim is None else self.expand(DimOf(op.operands[0], dim))
        if op.kind not in ("arith.addi", "arith.subi", "arith.muli"):
            return None
        left, right = map(self.expand, op.operands)
        if op.kind == "arith.muli":
            return left * right if isinstance(left, Const) or isinstance(right, Const) else None
        return left + right if op.kind == "arith.addi" else left - right
