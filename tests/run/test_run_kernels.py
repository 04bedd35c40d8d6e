"""Tiled kernels give the very bits of the plain loops, on any machine's register file."""

import random

import numpy as np
import pytest

from mlir_analysis.codegen.kernels import nest
from mlir_analysis.codegen.ops import linalg
from mlir_analysis.codegen.program import Machine
from tests.run.harness import compiled, memref, named

MACHINES = [Machine(16, 16), Machine(32, 16), Machine(64, 32)]


def data(shapes, seed=0):
    generator = np.random.default_rng(seed)
    return [generator.uniform(-9, 9, shape).astype(np.float32) for shape in shapes]


@pytest.fixture
def plans(monkeypatch):
    """The tilings chosen so far."""
    chosen, plan = [], nest.plan_tilings
    monkeypatch.setattr(nest, "plan_tilings", lambda *a: (chosen.extend(t := plan(*a)), t)[1])
    return chosen


def without_tiling(monkeypatch, text):
    with monkeypatch.context() as patch:
        patch.setattr(nest, "plan_tilings", lambda *_: [])
        return compiled(text)


def sequential_matmul(a, b, c):
    for k in range(a.shape[1]):
        c = c + a[:, k, None] * b[None, k]
    return c


@pytest.mark.parametrize("machine", MACHINES, ids=str)
def test_matmul_sums_in_order_at_any_size(machine, plans):
    matmul = compiled(named("linalg.matmul", [(1, 1)] * 3, dynamic=True), machine=machine)
    assert plans[0].packed
    sizes = [
        (1, 1, 1),
        (0, 5, 9),
        (5, 70, 0),
        (7, 3, 11),
        (13, 9, 5),
        (37, 67, 131),
        (250, 70, 1100),
    ]
    for m, n, k in sizes:
        a, b, c = data([(m, k), (k, n), (m, n)])
        assert matmul(a, b, c)[2].tobytes() == sequential_matmul(a, b, c).tobytes()


def random_generic(generator):
    """A contraction, convolution, reduction or permutation with random maps and sizes."""
    loops = range(generator.randint(2, 4))
    extents = [generator.choice([1, 2, 3, 5, 8, 17, 33]) for _ in loops]
    extents[generator.choice(loops)] = generator.choice([16, 37, 70])
    element = generator.choice(["f32", "f32", "f64", "i32", "i8", "bf16", "f16"])
    operands = []  # For each, a list of dimensions, each a list of (loop, factor).
    for is_output in (False, False, True):
        count = len(loops) if not operands else generator.randint(0, len(loops))
        dims = [[(loop, 1)] for loop in generator.sample(loops, count)]
        if operands and dims and not is_output and generator.random() < 0.4:
            generator.choice(dims).append((generator.choice(loops), generator.randint(1, 2)))
        operands.append(dims)
    shapes = [[1 + sum((extents[i] - 1) * f for i, f in dim) for dim in dims] for dims in operands]
    inputs = ", ".join(f"d{loop}" for loop in loops)
    maps = ", ".join(
        f"affine_map<({inputs}) -> ({', '.join(' + '.join(f'd{i} * {f}' for i, f in dim) for dim in dims)})>"
        for dims in operands
    )
    kinds = ", ".join('"parallel"' if [(i, 1)] in operands[-1] else '"reduction"' for i in loops)
    letter, cast = ("i", "arith.trunci") if element[0] == "i" else ("f", "arith.sitofp")
    index = f"""%i = linalg.index {generator.choice(loops)} : index
        %wide = arith.index_cast %i : index to i64
        %n = {cast} %wide : i64 to {element}"""
    uses_index = generator.random() < 0.3
    # Subtracting the accumulator makes even an integer result depend on the order.
    body = f"""{{
      ^bb0(%x: {element}, %y: {element}, %sum: {element}):
        {index if uses_index else ""}
        %p = arith.mul{letter} %x, %y : {element}
        %q = arith.add{letter} %p, {"%n" if uses_index else "%x"} : {element}
        %r = arith.sub{letter} %q, %sum : {element}
        linalg.yield %r : {element}
      }}"""
    op = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
    return named(op, shapes, element, generator.random() < 0.4, body), shapes


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_random_generics_match_their_plain_loops(seed, plans, monkeypatch):
    generator = random.Random(seed)
    for _ in range(8):
        text, shapes = random_generic(generator)
        arrays = [a.astype(int) if "xi" in text else a for a in data(shapes, seed)]
        tiled = compiled(text, machine=generator.choice(MACHINES))(*arrays)[2]
        np.testing.assert_array_equal(tiled, without_tiling(monkeypatch, text)(*arrays)[2], text)
    assert plans


@pytest.mark.parametrize("dynamic", [False, True])
def test_strided_and_dilated_convolution(dynamic, plans):
    op = "linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}"
    shapes = [(2, 15, 23, 3), (3, 2, 3, 21), (2, 7, 11, 21)]
    image, window, expected = arrays = data(shapes)
    for y, x, c in np.ndindex(window.shape[:3]):
        expected = (
            expected + image[:, y : y + 13 : 2, 2 * x : 2 * x + 21 : 2, c, None] * window[y, x, c]
        )
    assert compiled(named(op, shapes, dynamic=dynamic))(*arrays)[2].tobytes() == expected.tobytes()
    assert plans


@pytest.mark.parametrize("machine", MACHINES, ids=str)
def test_transposed_operands_and_ragged_edges(machine, plans):
    a, x, y, turned = data([(83, 301), (301,), (83,), (301, 83)])
    matvec = compiled(named("linalg.matvec", [a.shape, x.shape, y.shape]), machine=machine)
    expected = sequential_matmul(a, x[:, None], y[:, None])
    assert matvec(a, x, y)[2].tobytes() == expected.tobytes()
    text = named("linalg.transpose", [a.shape, turned.shape], suffix="permutation = [1, 0]")
    np.testing.assert_array_equal(compiled(text, machine=machine)(a, turned)[1], a.T)
    assert [plan.packed for plan in plans] == [(0,), (0,)]


def test_a_reduction_that_keeps_its_dimension_is_tiled(plans):
    maps = "affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, 0)>"
    op = f'linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "reduction"]}}'
    body = "{\n^bb0(%x: f32, %s: f32):\n%t = arith.addf %x, %s : f32\nlinalg.yield %t : f32\n}"
    x, start = data([(37, 50), (37, 1)])
    sums = compiled(named(op, [x.shape, start.shape], suffix=body))(x, start)[1]
    assert sums.tobytes() == sequential_matmul(x, np.ones((50, 1), np.float32), start).tobytes()
    assert plans[0].lanes > 1


def test_a_sum_starts_from_the_fill_before_it(plans):
    type_ = "memref<?x?xf32>"
    matmul = compiled(f"""
    func.func @f(%a: {type_}, %b: {type_}, %m: index, %n: index, %x: f32) -> {type_} {{
      %c = memref.alloc(%m, %n) : {type_}
      linalg.fill ins(%x : f32) outs(%c : {type_})
      linalg.matmul ins(%a, %b : {type_}, {type_}) outs(%c : {type_})
      return %c : {type_}
    }}""")
    assert any(plan.depth and plan.depth < 700 for plan in plans)
    for m, n, k in [(9, 85, 700), (9, 85, 0), (9, 5, 3), (3, 2, 4)]:
        a, b = data([(m, k), (k, n)])
        expected = sequential_matmul(a, b, np.full((m, n), 2.5, np.float32))
        assert matmul(a, b, m, n, 2.5)[0].tobytes() == expected.tobytes()


def test_an_output_that_is_also_an_input_sees_its_own_writes():
    square = "memref<24x24xf32>"
    matmul = compiled(f"""
    func.func @f(%a: {square}, %b: {square}) {{
      linalg.matmul ins(%a, %b : {square}, {square}) outs(%b : {square})
      return
    }}""")
    a, b = (array / 200 for array in data([(24, 24)] * 2))
    expected = b.copy()
    for i, j, k in np.ndindex(24, 24, 24):
        expected[i, j] += a[i, k] * expected[k, j]
    assert matmul(a, b)[1].tobytes() == expected.tobytes()


def test_a_stride_that_turns_out_not_to_be_one():
    open_ = memref((1, 1), "f32", dynamic=True)
    matmul = compiled(f"""
    func.func @f(%a: memref<20x30xf32>, %b: memref<30x80xf32>, %c: memref<20x40xf32>, %step: index) {{
      %view = memref.subview %b[0, 0] [30, 40] [1, %step] : memref<30x80xf32> to memref<30x40xf32, strided<[80, ?]>>
      %open = memref.cast %view : memref<30x40xf32, strided<[80, ?]>> to {open_}
      linalg.matmul ins(%a, %open : memref<20x30xf32>, {open_}) outs(%c : memref<20x40xf32>)
      return
    }}""")
    a, b, c = data([(20, 30), (30, 80), (20, 40)])
    for step in (1, 2):
        expected = sequential_matmul(a, b[:, : 40 * step : step], c)
        assert matmul(a, b, c, step)[2].tobytes() == expected.tobytes()


@pytest.mark.parametrize("dimension", [0, 1])
def test_softmax(dimension):
    x, out = data([(37, 45)] * 2)
    softmax = compiled(named(f"linalg.softmax dimension({dimension})", [x.shape] * 2))
    powers = np.exp(x.astype(float) - x.max(dimension, keepdims=True))
    expected = powers / powers.sum(dimension, keepdims=True)
    np.testing.assert_allclose(softmax(x, out)[1], expected, rtol=2e-6)


def test_pack_then_unpack_is_the_identity():
    plain, packed = "memref<5x7xf32>", "memref<3x3x3x2xf32>"
    layout = "outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [3, 2]"
    round_trip = compiled(f"""
    func.func @f(%a: {plain}, %tiles: {packed}, %b: {plain}, %pad: f32) {{
      linalg.pack %a padding_value(%pad : f32) {layout} into %tiles : {plain} -> {packed}
      linalg.unpack %tiles {layout} into %b : {packed} -> {plain}
      return
    }}""")
    a, tiles, b = data([(5, 7), (3, 3, 3, 2), (5, 7)])
    _, tiles, b, _ = round_trip(a, tiles, b, -1.0)
    padded = np.pad(a, [(0, 1), (0, 2)], constant_values=-1)
    np.testing.assert_array_equal(tiles, padded.reshape(3, 2, 3, 3).transpose(2, 0, 3, 1))
    np.testing.assert_array_equal(b, a)


@pytest.mark.parametrize("seed", range(3))
def test_fused_elementwise_ops_match_separate_ones(seed, monkeypatch):
    """The buffers are read transposed and through an overlapping view, which must stop fusion."""
    generator, type_ = random.Random(seed), "memref<24x24xi32>"
    buffers = ["%a", "%b", "%x", "%y", "%z", "%view"]
    lines = [f"%{name} = memref.alloc() : {type_}" for name in "xyz"]
    lines.append(f"%view = memref.cast %x : {type_} to {type_}")
    for _ in range(16):
        lhs, rhs, out = (
            generator.choice(buffers),
            generator.choice(buffers),
            generator.choice(buffers[2:]),
        )
        order = generator.choice(["i, j", "i, j", "j, i"])
        maps = ", ".join(f"affine_map<(i, j) -> ({dims})>" for dims in ("i, j", order, "i, j"))
        lines.append(f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel"]}}
            ins({lhs}, {rhs} : {type_}, {type_}) outs({out} : {type_}) {{
            ^bb0(%p: i32, %q: i32, %r: i32):
              %s = arith.subi %p, {generator.choice(["%q", "%r"])} : i32
              %t = arith.addi %s, %q : i32
              linalg.yield {generator.choice(["%s", "%t"])} : i32
            }}""")
    body, results = "\n".join(lines), ", ".join([type_] * 3)
    text = f"func.func @f(%a: {type_}, %b: {type_}) -> ({results}) {{\n{body}\nreturn %x, %y, %z : {results}\n}}"
    arrays, lengths, find = [a.astype(int) for a in data([(24, 24)] * 2)], [], linalg.fusable_run
    monkeypatch.setattr(
        linalg, "fusable_run", lambda op: (lengths.append(len(run := find(op))), run)[1]
    )
    fused = compiled(text)(*arrays)
    monkeypatch.setattr(linalg, "fusable_run", lambda op: [op])
    np.testing.assert_array_equal(fused, compiled(text)(*arrays))
    assert max(lengths) > 1
