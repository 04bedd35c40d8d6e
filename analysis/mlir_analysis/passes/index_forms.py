"""Index values as affine expressions over the values that they are computed from."""

from __future__ import annotations

from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.ir.affine import AffineMap, Binary, Const, Expr, Sym
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import constant_int, queried_dim, size_of
from mlir_analysis.ir.types import INDEX
from mlir_analysis.ir.views import Computed, DimOf, Index, Size, Slice

MAX_SIZE_STEPS = 32


MAX_DEPTH = 4  # Of `affine.apply` ops looked through.
MAX_STEPS = 64  # For one thorough comparison, so that long chains don't cost their length.


class Forms:
    """Numbers the sizes that it can't see through, so that its expressions can be compared.

    It looks through `affine.apply`. If `thorough`, it also looks through sums, products with
    constants and the sizes of shaped values, as upstream's solver does.
    """

    def __init__(self, thorough: bool = False) -> None:
        self.values: list[Value] = []  # What each `Sym` stands for, unless `thorough`.
        self._thorough = thorough
        self._steps = 0
        self._symbols: dict[Size, Expr] = {}
        self._known: dict[Size, Expr] = {}

    def of(self, size: Size, depth: int = MAX_DEPTH) -> Expr:
        """The expression for a size, from at most `depth` levels of definitions."""
        number = constant_int(size) if isinstance(size, int | Value) else None
        if number is not None:
            return Const(number)
        if size in self._known:
            return self._known[size]
        self._steps += self._thorough
        found = self._definition(size, depth - 1) if depth and self._steps < MAX_STEPS else None
        if found is None:
            found = self._symbol(size)
        if self._thorough:
            found = self._known[size] = found.simplified()
        return found

    def results(self, op: Op, depth: int = MAX_DEPTH) -> list[Expr]:
        """The expressions of the map of an `affine.apply`, `min` or `max`."""
        return op.attr("map", AffineMap).apply([self.of(value, depth) for value in op.operands])

    def _symbol(self, size: Size) -> Expr:
        """Two `dim` ops of one dimension get one symbol."""
        key = (queried_dim(size) if isinstance(size, Value) else None) or size
        if key not in self._symbols and isinstance(size, Value):
            self.values.append(size)
        return self._symbols.setdefault(key, Sym(len(self._symbols)))

    def _definition(self, size: Size, depth: int) -> Expr | None:
        if isinstance(size, Computed):
            return size.expr.substitute((), [self.of(symbol, depth) for symbol in size.symbols])
        if isinstance(size, DimOf):
            step = size_of(*size)
            return None if step is None else self.of(step, depth)
        op = size.op if isinstance(size, Value) and size.type is INDEX else None
        if op is None:
            return None
        if op.definition.reduces_map == "apply":
            is_beyond = self._thorough and _is_semi_affine(op.attr("map", AffineMap).results[0])
            return None if is_beyond else self.results(op, depth)[0]
        return self._arithmetic(op, depth) if self._thorough else None

    def _arithmetic(self, op: Op, depth: int) -> Expr | None:
        if dim := queried_dim(op.result):
            return self.of(dim, depth)
        operation = op.definition.operation
        # Upstream's solver has no model of the index dialect.
        if operation not in ("addi", "subi", "muli") or not op.has(Trait.ELEMENTWISE):
            return None
        left, right = (self.of(value, depth) for value in op.operands)
        if operation == "muli":
            return left * right if isinstance(left, Const) or isinstance(right, Const) else None
        return left + right if operation == "addi" else left - right


def _is_semi_affine(expr: Expr) -> bool:
    """Upstream's solver can't multiply or divide by a symbol."""
    return any(
        isinstance(part, Binary) and part.kind != "+" and not isinstance(part.rhs, Const)
        for part in expr.walk()
    )


def provably_equal(a: Size, b: Size) -> bool:
    """Whether two indices are the same affine expression of the same values."""
    if a == b:
        return True
    forms = Forms(thorough=True)
    return (forms.of(a, MAX_STEPS) - forms.of(b, MAX_STEPS)).simplified() == Const(0)


def same_slice(a: Slice | None, b: Slice | None) -> bool:
    if a is None or b is None or len(a.offsets) != len(b.offsets):
        return False
    return a == b or all(all(map(provably_equal, x, y)) for x, y in zip(a, b, strict=True))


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
