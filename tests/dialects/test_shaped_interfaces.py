"""What passes learn from the tensor, memref and bufferization declarations."""

import random

import pytest

from mlir_analysis.assembly.attribute_reader import parse_type
from mlir_analysis.dialects.memref import layouts
from mlir_analysis.ir.affine import Const
from mlir_analysis.ir.core import Value
from mlir_analysis.ir.interfaces import effects, has_no_effects, is_speculatable, size_of
from mlir_analysis.ir.types import DYNAMIC, F32, INDEX, MemRefType, StridedLayout
from mlir_analysis.ir.views import DimOf, Slice
from tests.dialects.shaped_snippets import wrap
from tests.support import mlir_opt, parse


def last_op(snippet):
    return parse(wrap(snippet))[0].body.ops[-2]


def evaluate(size):
    """With %i = 5, %j = 7, and 12 for each dynamic dimension of an argument."""
    if isinstance(size, int):
        return size
    if isinstance(size, Value):
        return {"%i": 5, "%j": 7}[size.name]
    if isinstance(size, DimOf):
        static = size.value.shaped.shape[size.dim]
        return 12 if static == DYNAMIC else static
    return size.expr.substitute((), [Const(evaluate(s)) for s in size.symbols]).value


@pytest.mark.parametrize(
    ("snippet", "shape"),
    [
        ("%r = tensor.empty(%i, %j) : tensor<?x3x?xf32>", [5, 3, 7]),
        ("%r = tensor.extract_slice %a[0, 0, 0] [1, %j, %i] [1, 1, 1] : tensor<?x?x?xf32> to tensor<?x?xf32>", [7, 5]),
        ("%r = tensor.pad %a low[%i, 0] high[2, 0] { ^bb0(%x: index, %y: index): tensor.yield %f : f32 } : tensor<?x?xf32> to tensor<?x?xf32>", [19, 12]),
        ("%r = tensor.concat dim(1) %a, %b : (tensor<?x?xf32>, tensor<?x3xf32>) -> tensor<?x?xf32>", [12, 15]),
        ("%r = tensor.collapse_shape %a [[0, 1], [2]] : tensor<?x3x?xf32> into tensor<?x?xf32>", [36, 12]),
        ("%r = tensor.expand_shape %a [[0, 1]] output_shape [%i, %j] : tensor<?xf32> into tensor<?x?xf32>", [5, 7]),
        ("%r = tensor.expand_shape %a [[0, 1]] : tensor<?xf32> into tensor<4x?xf32>", [4, 3]),
        ("%s = tensor.from_elements %j, %i : tensor<2xindex> %r = tensor.reshape %b(%s) : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x?xf32>", [7, 5]),
        ("%r = tensor.gather %a[%b] gather_dims([0]) : (tensor<5x?xf32>, tensor<?x1xi32>) -> tensor<?x1x?xf32>", [12, 1, 12]),
        ("%r = memref.transpose %a (x, y) -> (y, x) : memref<2x?xf32> to memref<?x2xf32, strided<[1, ?]>>", [12, 2]),
        ("%r = memref.view %a[%i][%j] : memref<?xi8> to memref<?xf32>", [7]),
        ("%r = bufferization.alloc_tensor() copy(%a) : tensor<?xf32>", [12]),
    ],
)  # fmt: skip
def test_result_sizes(snippet, shape):
    result = last_op(snippet).result
    assert [evaluate(size_of(result, dim)) for dim in range(len(shape))] == shape


def test_copy_reads_one_buffer_and_writes_the_other():
    op = last_op("memref.copy %a, %b : memref<2xf32> to memref<2xf32>")
    assert effects(op)[:2] == ((op.operands[0],), (op.operands[1],))


@pytest.mark.parametrize(
    "snippet",
    [
        "bufferization.dealloc_tensor %a : tensor<2xf32>",
        "bufferization.materialize_in_destination %a in writable %b : (tensor<2xf32>, memref<2xf32>) -> ()",
        "memref.prefetch %a[], read, locality<1>, data : memref<f32>",
        "memref.dealloc %a : memref<f32>",
    ],
)
def test_ops_without_results_are_not_dead(snippet):
    assert not has_no_effects(last_op(snippet))


@pytest.mark.parametrize(("index", "safe"), [(1, True), (2, False)])
def test_dim_may_run_early_only_when_in_range(index, safe):
    snippet = f"%d = arith.constant {index} : index %r = tensor.dim %a, %d : tensor<?x?xf32>"
    assert is_speculatable(last_op(snippet)) == safe


@pytest.mark.parametrize(
    ("source", "result", "always"),
    [
        ("memref<2x3xf32>", "memref<?x3xf32, strided<[?, 1], offset: ?>>", True),
        ("memref<2x3xf32, strided<[3, 1]>>", "memref<2x3xf32>", True),
        ("memref<2x3xf32>", "memref<?x?xf32>", True),
        ("memref<2xf32, strided<[1], offset: ?>>", "memref<2xf32>", False),
        ("memref<2x?xf32, strided<[?, 1]>>", "memref<2x?xf32>", False),
    ],
)
def test_a_cast_that_verifies_may_still_claim_too_much(source, result, always):
    types = parse_type(source), parse_type(result)
    assert layouts.can_cast(*types)
    assert layouts.always_casts(*types) == always


def shown(sizes):
    return f"[{', '.join(str(n) if isinstance(n, int) and n != DYNAMIC else '%i' for n in sizes)}]"


def random_views(rng):
    def buffer(shape):
        strides = [rng.choice([1, 2, 6, DYNAMIC]) for _ in shape]
        layout = rng.choice([None, StridedLayout(strides, rng.choice([0, 3, DYNAMIC]))])
        return MemRefType(shape, F32, layout)

    source = buffer([rng.choice([1, 2, 3, DYNAMIC]) for _ in range(3)])
    box = Slice(*([rng.choice([n, Value(INDEX)]) for _ in range(3)] for n in (0, 1, 1)))
    reduced = [DYNAMIC for size in box.sizes if size != 1]
    for shape in (None, reduced):
        view = layouts.subview_type(source, box, shape)
        yield f"%r = memref.subview %a{' '.join(map(shown, box))} : {source} to {view}"
    groups = rng.choice([[[0, 1], [2]], [[0], [1, 2]], [[0, 1, 2]]])
    flat = layouts.collapsed_type(source, groups)
    if flat is not None:
        yield f"%r = memref.collapse_shape %a {groups} : {source} into {flat}"
        wide = layouts.expanded_type(flat, source.shape, groups)
        yield f"%r = memref.expand_shape %a {groups} output_shape {shown(wide.shape)} : {flat} into {wide}"
    turned = layouts.transposed_type(source, [2, 0, 1])
    yield f"%r = memref.transpose %a (x, y, z) -> (z, x, y) : {source} to {turned}"


def test_mlir_opt_accepts_the_inferred_types_of_views():
    rng = random.Random(7)
    views = [wrap(view) for _ in range(100) for view in random_views(rng)]
    printed = mlir_opt("// -----\n".join(views), "-split-input-file")
    assert printed.count("func.func") == len(views)
