"""tile, peel and pad."""

import numpy as np
import pytest

from mlir_analysis.passes.peel import can_peel
from mlir_analysis.passes.tile import can_tile
from tests.run.harness import compiled
from tests.support import mlir_opt, mlir_runner, opt, parse


def reduction(body="%y = arith.addf %o, %a : f32", shape="10x7", element="f32"):
    return f"""
        func.func @f(%t: tensor<{shape}x{element}>, %out: tensor<{element}>) -> tensor<{element}> {{
          %r = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ()>], iterator_types = ["reduction", "reduction"]}}
              ins(%t : tensor<{shape}x{element}>) outs(%out : tensor<{element}>) {{
          ^bb0(%a: {element}, %o: {element}):
            {body}
            linalg.yield %y : {element}
          }} -> tensor<{element}>
          return %r : tensor<{element}>
        }}"""


SCRATCH = """
    func.func @f(%t: tensor<?xf32>, %n: index) -> tensor<?xf32> {
      %e = tensor.empty(%n) : tensor<?xf32>
      %r = linalg.add ins(%t, %e : tensor<?xf32>, tensor<?xf32>) outs(%t : tensor<?xf32>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }"""


@pytest.mark.parametrize(("sizes", "loops"), [("4,4", 1), ("1,4", 2), ("0,4", 0), ("16,16", 0)])
def test_a_second_reduction_is_tiled_only_if_the_order_holds(sizes, loops):
    assert opt(reduction(), f"tile{{sizes={sizes}}}").count("scf.for") == loops
    steps = [int(n) for n in sizes.split(",")]
    assert any(can_tile(op, steps) for op in parse(reduction())[0].walk()) == bool(loops)


def test_even_tiles_are_static():
    after = opt(reduction(), "tile{sizes=5}")
    assert "tensor<5x7xf32>" in after
    assert "affine.min" not in after


def test_a_body_with_effects_is_not_tiled():
    text = reduction("%y = arith.addf %o, %a : f32\nvector.print %y : f32")
    assert "scf.for" not in opt(text, "tile{sizes=4}")


def test_a_slice_of_an_empty_becomes_a_small_empty_in_the_loop():
    after = mlir_opt(opt(SCRATCH, "tile{sizes=8}"))
    assert after.count("tensor.empty") == 1
    assert after.index("affine.min") < after.index("tensor.empty")


def test_peeling_drops_the_min_unless_asked_to_keep_bounds():
    plain, kept = (
        opt(SCRATCH, f"tile{{sizes=8}},{peel}") for peel in ("peel", "peel{keep-bounds}")
    )
    assert (plain.count("scf.for"), plain.count("affine.min")) == (2, 0)
    assert (kept.count("scf.for"), kept.count("affine.min")) == (2, 1)
    assert not any(can_peel(op) for top in parse(plain) for op in top.walk())


def test_the_main_loop_becomes_static():
    after = mlir_opt(opt(SCRATCH, "tile{sizes=8},peel,canonicalize"))
    assert "tensor.empty() : tensor<8xf32>" in after
    assert "tensor.cast" not in after


def test_peeling_keeps_the_steps_of_any_range():
    calls = "\n".join(
        f"%l{k} = arith.constant {lower} : index\n%u{k} = arith.constant {upper} : index\n"
        f"call @count(%l{k}, %u{k}, %c3) : (index, index, index) -> ()"
        for k, (lower, upper) in enumerate([(0, 7), (5, 3), (-4, 5), (2, 2), (1, 3), (0, -2)])
    )
    text = f"""
        func.func @count(%lower: index, %upper: index, %step: index) {{
          scf.for %i = %lower to %upper step %step {{
            %left = affine.min affine_map<(i)[u, s] -> (u - i, s)>(%i)[%upper, %step]
            vector.print %i : index
            vector.print %left : index
          }}
          return
        }}
        func.func @main() {{
          %c3 = arith.constant 3 : index
          {calls}
          return
        }}"""
    after = opt(text, "peel")
    assert "affine.min" not in after
    assert mlir_runner(after) == mlir_runner(text)


@pytest.mark.parametrize(
    ("body", "element", "value"),
    [
        ("%y = arith.addf %o, %a : f32", "f32", "-0.000000e+00"),
        ("%y = arith.subf %o, %a : f32", "f32", "0.000000e+00"),
        ("%y = arith.mulf %a, %o : f32", "f32", "1.000000e+00"),
        ("%y = arith.maximumf %o, %a : f32", "f32", "0xFF800000"),
        ("%y = arith.minsi %o, %a : i8", "i8", "127"),
        ("%y = arith.subf %a, %o : f32", "f32", None),
        ("%y = arith.maxnumf %o, %a : f32", "f32", None),
        ("%y = arith.maximumf %o, %a fastmath<ninf> : f32", "f32", None),
        ("%s = arith.mulf %a, %a : f32\n%y = arith.addf %o, %s : f32", "f32", None),
        ("%y = arith.divsi %o, %a : i8", "i8", None),
    ],
)
def test_a_reduction_is_padded_only_with_a_value_that_changes_no_bit(body, element, value):
    after = opt(reduction(body, element=element), "tile{sizes=4},pad")
    assert ("tensor.pad" in after) == (value is not None)
    if value:
        assert f"arith.constant {value} : {element}" in mlir_opt(after)


def test_a_named_op_that_uses_its_indices_is_not_tiled():
    text = """
    func.func @f(%t: tensor<7x6xf32>, %low: f64, %high: f64, %seed: i32) -> tensor<7x6xf32> {
      %r = linalg.fill_rng_2d ins(%low, %high, %seed : f64, f64, i32) outs(%t : tensor<7x6xf32>) -> tensor<7x6xf32>
      return %r : tensor<7x6xf32>
    }"""
    assert opt(text, "tile{sizes=4,4}") == opt(text)


@pytest.mark.parametrize(("length", "taps"), [(0, 0), (1, 0), (9, 3)])
@pytest.mark.slow
def test_a_tiled_convolution_stays_in_bounds_even_with_no_taps(length, taps):
    text = """
    func.func @f(%t: tensor<?xf32>, %w: tensor<?xf32>, %o: tensor<?xf32>) -> tensor<?xf32> {
      %r = linalg.conv_1d ins(%t, %w : tensor<?xf32>, tensor<?xf32>) outs(%o : tensor<?xf32>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    plain, tiled = (
        compiled(text, pipeline)(*(np.arange(n, dtype=np.float32) for n in (length, taps, 7)))[0]
        for pipeline in ("", "tile{sizes=4}")
    )
    assert tiled.tolist() == plain.tolist()
