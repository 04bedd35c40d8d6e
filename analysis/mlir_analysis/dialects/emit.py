"""Short ways for passes to make the ops that most of them need."""

from collections.abc import Sequence

from mlir_analysis.ir.affine import AffineMap, Binary, Const, Dim, Expr, Sym
from mlir_analysis.ir.attributes import DenseArrayAttr, IntegerAttr, type_of
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.builder import Builder
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.interfaces import constant_int, unmix
from mlir_analysis.ir.types import DYNAMIC, INDEX, MemRefType, TensorType, Type
from mlir_analysis.ir.views import Computed, DimOf, Index, Size, Slice


class Emitter(Builder):
    def constant(self, value: Attribute) -> Value:
        type_ = type_of(value)
        assert type_ is not None
        result = self.op("arith.constant", [type_], {"value": value}).result
        result.name = f"%c{value.value}" if isinstance(value, IntegerAttr) else "%cst"
        return result

    def index(self, index: Index) -> Value:
        return index if isinstance(index, Value) else self.constant(IntegerAttr(index, INDEX))

    def dim(self, shaped: Value, dim: int) -> Index:
        type_ = shaped.shaped
        if type_.ranked and type_.shape[dim] != DYNAMIC:
            return type_.shape[dim]
        name = "memref.dim" if isinstance(type_, MemRefType) else "tensor.dim"
        return self.op(name, [INDEX], source=shaped, index=self.index(dim)).result

    def size(self, size: Size) -> Index:
        if isinstance(size, DimOf):
            return self.dim(*size)
        if isinstance(size, Computed):
            return self.affine("apply", [size.expr], [self.size(s) for s in size.symbols])
        return size

    def affine(self, kind: str, exprs: Sequence[Expr], symbols: Sequence[Index]) -> Index:
        """`affine.apply`, `min` or `max` of expressions over `Sym`s, folded where it can be.

        The values become dims of the map, which any index may be, unless it is semi-affine.
        """
        values = list(dict.fromkeys(s for s in symbols if constant_int(s) is None))
        inputs = [
            Sym(values.index(s)) if (n := constant_int(s)) is None else Const(n) for s in symbols
        ]
        results = list(dict.fromkeys(e.substitute((), inputs).simplified() for e in exprs))
        numbers = [e.value for e in results if isinstance(e, Const)]
        if len(numbers) == len(results):
            return max(numbers) if kind == "max" else min(numbers)
        if len(results) == 1 and isinstance(results[0], Sym):
            return values[results[0].position]
        affine_map, order = map_over_values(results)
        name = "affine.apply" if len(results) == 1 else f"affine.{kind}"
        operands = [self.index(values[i]) for i in order]
        group = "mapOperands" if len(results) == 1 else "operands"
        return self.op(name, [INDEX], {"map": affine_map}, **{group: operands}).result

    def empty(self, sizes: Sequence[Index], element: Type) -> Value:
        shape, dynamic = unmix(sizes)
        return self.op("tensor.empty", [TensorType(shape, element)], dynamicSizes=dynamic).result

    def sliced(self, name: str, results: Sequence[Type], slice_: Slice, **operands: Value) -> Op:
        """An op that takes offsets, sizes and strides."""
        parts = {group: unmix(indices) for group, indices in slice_._asdict().items()}
        attrs = {f"static_{group}": DenseArrayAttr(static) for group, (static, _) in parts.items()}
        dynamic = {group: values for group, (_, values) in parts.items()}
        return self.op(name, results, attrs, **operands, **dynamic)

    def extract_slice(self, source: Value, slice_: Slice, type_: Type | None = None) -> Value:
        assert isinstance(source.type, TensorType)
        type_ = type_ or source.type.with_shape(unmix(slice_.sizes)[0])
        return self.sliced("tensor.extract_slice", [type_], slice_, source=source).result

    def insert_slice(self, source: Value, dest: Value, slice_: Slice) -> Value:
        name = "tensor.insert_slice"
        return self.sliced(name, [dest.type], slice_, source=source, dest=dest).result

    def cast(self, value: Value, type_: Type) -> Value:
        if value.type is type_:
            return value
        name = "memref.cast" if isinstance(type_, MemRefType) else "tensor.cast"
        return self.op(name, [type_], source=value).result

    def for_loop(self, lower: Index, upper: Index, step: Index, inits: Sequence[Value] = ()) -> Op:
        """The caller fills the body, and ends it with `yield_`."""
        types = [value.type for value in inits]
        lowest, limit, stride = self.index(lower), self.index(upper), self.index(step)
        loop = self.op(
            "scf.for", types, lowerBound=lowest, upperBound=limit, step=stride, initArgs=inits
        )
        loop.add_region().add_block(Block([lowest.type, *types]))
        return loop

    def yield_(self, values: Sequence[Value] = ()) -> Op:
        return self.op("scf.yield", results=values)


def map_over_values(exprs: Sequence[Expr]) -> tuple[AffineMap, list[int]]:
    """A map for expressions over `Sym`s, and the symbol that each of its inputs stands for."""
    factors = {
        position
        for expr in exprs
        for e in expr.walk()
        if isinstance(e, Binary) and e.kind != "+"
        for position in e.rhs.symbols()
    }
    dims = sorted({position for expr in exprs for position in expr.symbols()} - factors)
    symbols = sorted(factors)
    inputs: list[Expr] = [Const(0)] * (max(dims + symbols, default=0) + 1)
    for i, position in enumerate(dims):
        inputs[position] = Dim(i)
    for i, position in enumerate(symbols):
        inputs[position] = Sym(i)
    results = (expr.substitute((), inputs) for expr in exprs)
    return AffineMap(len(dims), len(symbols), results), dims + symbols
