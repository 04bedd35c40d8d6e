"""The `iree_linalg_ext` ops that move elements to or from computed positions, and IREE's checks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mlir_analysis.codegen import numeric
from mlir_analysis.codegen.buffers import (
    Buffer,
    address,
    checked_address,
    dense_strides,
    load_item,
    require_same_sizes,
    store_item,
)
from mlir_analysis.codegen.lowering import Lowering, Results, lowers
from mlir_analysis.codegen.program import CannotLower
from mlir_analysis.codegen.values import Int, Val, element_of
from mlir_analysis.ir.attributes import FloatAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import F64, I1, I64

_DEFAULT_TOLERANCES = {"atol": 1e-4, "rtol": 0.0}


def _load(code: Lowering, buffer: Buffer, indices: Sequence[Int]) -> Val:
    return code.load(checked_address(code, buffer, indices), element_of(buffer.element))


@contextmanager
def _each_pair(code: Lowering, op: Op, slices: Buffer, whole: Buffer) -> Iterator[tuple[Val, Val]]:
    """Loop over the address of each element of the slices, and that of its place in the whole."""
    table, dims = code.buffer(op.operand("indices")), op.ints("dimension_map")
    batch_rank = slices.rank - (whole.rank - len(dims))
    if (
        batch_rank < 0
        or table.rank - batch_rank not in (0, 1)
        or max(dims, default=0) >= whole.rank
    ):
        raise CannotLower("the ranks of its operands don't fit its dimension_map")
    with code.loops(slices.sizes[:batch_rank]) as batch:
        masks = [code.resize(_load(code, code.buffer(m), batch), I1) for m in op.group("mask")]
        with code.when(code.all(masks)):
            starts: list[Int] = [0] * whole.rank
            for number, dim in enumerate(dims):
                starts[dim] = code.resize(_load(code, table, [*batch, number][: table.rank]), I64)
            with code.loops(slices.sizes[batch_rank:]) as inner:
                place = list(map(code.add, starts, [*[0] * len(dims), *inner]))
                yield address(code, slices, [*batch, *inner]), checked_address(code, whole, place)


@lowers("iree_linalg_ext.scatter")
def _scatter(code: Lowering, op: Op) -> Results:
    updates, original = code.buffer(op.operand("updates")), code.buffer(op.operand("original"))
    with _each_pair(code, op, updates, original) as pointers:
        [new] = code.inline_block(op.body, [load_item(code, p, original.element) for p in pointers])
        store_item(code, pointers[1], new)
    return None


@lowers("iree_linalg_ext.gather")
def _gather(code: Lowering, op: Op) -> Results:
    source, output = code.buffer(op.operand("source")), code.buffer(op.operand("output"))
    with _each_pair(code, op, output, source) as (target, place):
        store_item(code, target, load_item(code, place, source.element))
    return None


@lowers("iree_linalg_ext.map_load", "iree_linalg_ext.map_store")
def _map(code: Lowering, op: Op) -> Results:
    """The region gives a position, and then a padding to load or whether to store."""
    source, output = map(code.buffer, op.operands)
    is_load = op.kind.endswith("load")
    with code.loops((output if is_load else source).sizes) as point:
        code.inline_block(op.body, point)
        *place, last = map(code.val, op.body.terminator.operands)
        if is_load:
            code.store(address(code, output, point), last)
        inside = (code.compare("ult", i, n) for i, n in zip(place, source.sizes, strict=True))
        with code.when(code.all(inside) if is_load else last):
            target = checked_address(code, output, point if is_load else place)
            code.store(target, _load(code, source, place if is_load else point))
    return None


@lowers("check.expect_true", "check.expect_false")
def _expect(code: Lowering, op: Op) -> Results:
    holds = code.test("ne" if op.kind.endswith("true") else "eq", code.val(op.operands[0]), 0)
    code.check(holds, f"assertion failed: {op.name}")
    return None


@lowers("check.expect_eq", "check.expect_almost_eq")
def _expect_equal(code: Lowering, op: Op) -> Results:
    actual, expected = map(code.buffer, op.operands)
    require_same_sizes(code, actual, expected)
    with code.loops(actual.sizes) as point:
        a, b = (_load(code, buffer, point) for buffer in (actual, expected))
        holds: Int = code.test("eq", numeric.bits_of(code, a), numeric.bits_of(code, b))
        if op.kind == "check.expect_almost_eq":
            holds = _is_close(code, op, *(numeric.convert(code, x, F64) for x in (a, b)))
        number = code.dot(point, dense_strides(code, actual.sizes))
        code.check(holds, "assertion failed: element {} is not as expected", number)
    return None


def _is_close(code: Lowering, op: Op, a: Val, b: Val) -> Int:
    """As NumPy's `isclose`, with NaNs equal."""
    absolute, relative = (
        op.attr(name, FloatAttr).value if name in op.attrs else default
        for name, default in _DEFAULT_TOLERANCES.items()
    )
    size = code.intrinsic("fabs", b)
    limit = code.binary("fadd", code.binary("fmul", size, relative), absolute)
    is_near = code.test("ole", code.intrinsic("fabs", code.binary("fsub", a, b)), limit)
    both_nan = code.all([code.test("uno", a, a), code.test("uno", b, b)])
    is_finite = code.test("one", size, float("inf"))
    return code.any([code.test("oeq", a, b), both_nan, code.all([is_finite, is_near])])
