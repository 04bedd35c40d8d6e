"""The `affine` dialect, less its memory accesses, which go with their `memref` counterparts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import islice

from mlir_analysis.codegen import numeric
from mlir_analysis.codegen.buffers import Lowered
from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.index_math import divided, evaluate
from mlir_analysis.codegen.lowering import Lowering, Results, Slots, lowers
from mlir_analysis.codegen.ops.control import conditional, counted_loop, loop_nest
from mlir_analysis.codegen.values import Int, Val, constant, element_of, lanes_of
from mlir_analysis.ir.affine import AffineMap, IntegerSet
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import mix

# The kinds of `memref.atomic_rmw` and `affine.parallel` by number, under the names of `combine`.
ATOMIC_KINDS = (
    "add", "add", "and", "assign", "maximumf", "maxnumf", "maxsi", "maxui",
    "minimumf", "minnumf", "minsi", "minui", "mul", "mul", "or", "xor",
)  # fmt: skip


def apply_map(code: Lowering, affine_map: AffineMap, operands: Sequence[Value]) -> list[Int]:
    inputs = code.indices(operands)
    dims, symbols = inputs[: affine_map.num_dims], inputs[affine_map.num_dims :]
    return [evaluate(code, expr, dims, symbols) for expr in affine_map.results]


@lowers("affine.apply", "affine.min", "affine.max")
def _apply(code: Lowering, op: Op) -> Results:
    results = apply_map(code, op.attr("map", AffineMap), op.operands)
    return reduce(code.greatest if op.kind == "affine.max" else code.least, results)


@lowers("affine.for")
def _for(code: Lowering, op: Op) -> Results:
    lower, upper = (
        apply_map(code, op.attr(f"{side}BoundMap", AffineMap), op.group(f"{side}BoundOperands"))
        for side in ("lower", "upper")
    )
    start, stop = reduce(code.greatest, lower), reduce(code.least, upper)
    return counted_loop(code, op, start, stop, op.int_attr("step", 1))


@lowers("affine.if")
def _if(code: Lowering, op: Op) -> Results:
    condition, inputs = op.attr("condition", IntegerSet), code.indices(op.operands)
    dims, symbols = inputs[: condition.num_dims], inputs[condition.num_dims :]
    holds = code.all(
        code.compare("eq" if is_equality else "sge", evaluate(code, expr, dims, symbols), 0)
        for expr, is_equality in condition.constraints
    )
    return conditional(code, op, holds)


@lowers("affine.parallel")
def _parallel(code: Lowering, op: Op) -> Results:
    split = op.attr("lowerBoundsMap", AffineMap).num_inputs

    def bounds(side: str, operands: Sequence[Value]) -> list[Int]:
        results = iter(apply_map(code, op.attr(f"{side}BoundsMap", AffineMap), operands))
        tightest = code.greatest if side == "lower" else code.least
        return [reduce(tightest, islice(results, n)) for n in op.ints(f"{side}BoundsGroups")]

    kinds = [ATOMIC_KINDS[number] for number in op.ints("reductions")]
    likes = [constant(0, element_of(r.type), lanes_of(r.type)) for r in op.results]
    totals = Slots(code, (result.type for result in op.results))
    totals.set(map(numeric.neutral, kinds, likes))
    lower, upper = bounds("lower", op.operands[:split]), bounds("upper", op.operands[split:])

    def take(terms: list[Lowered]) -> None:
        totals.set(
            update(code, kind, total, term)
            for kind, total, term in zip(kinds, totals.get(), terms, strict=True)
            if isinstance(total, Val) and isinstance(term, Val)
        )

    loop_nest(code, op, zip(lower, upper, op.ints("steps"), strict=True), take)
    return totals.get()


def update(code: Code, kind: str, old: Val, value: Val) -> Val:
    return value if kind == "assign" else numeric.combine(code, kind, old, value)


def _inner_basis(code: Lowering, op: Op, count: int) -> list[Int]:
    """The outermost bound is optional, and no part of the arithmetic."""
    basis = code.indices(mix(op.ints("static_basis"), op.group("dynamic_basis")))
    return basis[len(basis) - count + 1 :]


@lowers("affine.delinearize_index")
def _delinearize(code: Lowering, op: Op) -> Results:
    rest, indices = code.index(op.operands[0]), []
    for size in reversed(_inner_basis(code, op, len(op.results))):
        indices.append(divided(code, "mod", rest, size))
        rest = divided(code, "floordiv", rest, size)
    return [rest, *reversed(indices)]


@lowers("affine.linearize_index")
def _linearize(code: Lowering, op: Op) -> Results:
    total, *others = code.indices(op.group("multi_index"))
    for index, size in zip(others, _inner_basis(code, op, len(others) + 1), strict=True):
        total = code.add(code.mul(total, size), index)
    return total
