"""Empty-tensor elimination, against the real toolchains and on its own."""

import pytest

from mlir_analysis.passes.eliminate_empty_tensors.search import survives
from mlir_analysis.settings import Target
from tests.support import mlir_opt, opt, parse, run_tool
from tests.transforms.empties import (
    EMPTY,
    LOOP_SWAPS_BUFFER,
    PART,
    PROGRAMS,
    fill,
    function,
    guarded,
    insert,
    late,
)

ELIMINATE = "eliminate-empty-tensors"
SPLIT = "// -----\n"
EVERY_PROGRAM = SPLIT.join(text for text, _ in PROGRAMS.values())


def empties_left(text):
    cleaned = mlir_opt(text, "--split-input-file", "--canonicalize")
    return dict(
        zip(PROGRAMS, (part.count("tensor.empty") for part in cleaned.split(SPLIT)), strict=True)
    )


def real_elimination(target):
    if target != "iree-3":
        return mlir_opt(EVERY_PROGRAM, "--split-input-file", f"--{ELIMINATE}", version=target[5:])
    pipeline = f"--pass-pipeline=builtin.module(func.func(iree-{ELIMINATE}))"
    done = run_tool("iree-opt", "--split-input-file", pipeline, text=EVERY_PROGRAM)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("target", ["mlir-19", "mlir-22", "iree-3"])
def test_leaves_the_empties_that_the_toolchain_leaves(target):
    expected = empties_left(real_elimination(target))
    assert empties_left(opt(EVERY_PROGRAM, ELIMINATE, target=target)) == expected
    for name, (text, blocked) in PROGRAMS.items():
        empty = next(op for op in parse(text)[0].walk() if op.kind == "tensor.empty")
        assert survives(empty, Target(target)) == bool(expected[name]), name
        assert target not in blocked or expected[name], name


def test_a_loop_that_yields_another_buffer_is_not_followed():
    assert "extract_slice" not in mlir_opt(LOOP_SWAPS_BUFFER, f"--{ELIMINATE}")
    assert "extract_slice" not in opt(LOOP_SWAPS_BUFFER, ELIMINATE)


def test_a_guarded_slice_is_built_under_its_guard():
    after = opt(guarded().replace("%at", "%i"), ELIMINATE)
    assert after.index("scf.if") < after.index("tensor.extract_slice") < after.index("linalg.fill")


def test_a_guarded_slice_is_declined_when_the_producer_is_needed_outside():
    text = (
        guarded()
        .replace("%at", "%i")
        .replace("  return", f'  "my.use"(%f) : ({PART}) -> ()\n  return')
    )
    assert "tensor.empty" in opt(text, ELIMINATE)


def test_a_remainder_does_not_move_above_the_assertion_that_protects_it():
    text = late('cf.assert %b, "no period"', "%at = arith.remui %i, %n : index")
    after = opt(text, ELIMINATE)
    assert after.index("cf.assert") < after.index("arith.remui")


def into_buffer(flags, between=""):
    return f"""
        func.func @f(%out: memref<4xf32>, %x: f32, %i: index) {{
          {EMPTY}
          {fill()}
          {between}
          bufferization.materialize_in_destination %f in {flags} %out : ({PART}, memref<4xf32>) -> ()
          return
        }}"""


def test_a_buffer_is_written_directly_only_if_that_cannot_be_seen():
    after = opt(into_buffer("restrict writable"), ELIMINATE)
    assert "tensor.empty" not in after
    assert mlir_opt(after).count("restrict") == 1
    assert "tensor.empty" in opt(into_buffer("writable"), ELIMINATE)
    peek = "%old = memref.load %out[%i] : memref<4xf32>"
    assert "tensor.empty" in opt(into_buffer("restrict writable", peek), ELIMINATE)


def test_an_empty_keeps_its_size_when_another_branch_may_be_inserted():
    text = """
        func.func @f(%t: tensor<?xf32>, %u: tensor<?xf32>, %k: index, %n: index, %b: i1, %x: f32) -> (tensor<?xf32>, tensor<?xf32>) {
          %e = tensor.empty(%k) : tensor<?xf32>
          %f = linalg.fill ins(%x : f32) outs(%e : tensor<?xf32>) -> tensor<?xf32>
          %p = arith.select %b, %f, %u : tensor<?xf32>
          %r = tensor.insert_slice %p into %t[0] [%n] [1] : tensor<?xf32> into tensor<?xf32>
          return %r, %f : tensor<?xf32>, tensor<?xf32>
        }"""
    assert "tensor.empty" in opt(text, ELIMINATE)
    assert "tensor.empty" not in opt(text.replace("empty(%k)", "empty(%n)"), ELIMINATE)


def test_iree_computes_straight_into_the_output_of_a_dispatch():
    output = "!iree_tensor_ext.dispatch.tensor<writeonly:tensor<32xf32>>"
    text = f"""
        func.func @f(%out: {output}, %x: f32, %i: index) {{
          {EMPTY}
          {fill()}
          iree_tensor_ext.dispatch.tensor.store %f, %out, offsets = [%i], sizes = [4], strides = [1] : {PART} -> {output}
          return
        }}"""
    assert not survives(parse(text)[0].body.first, Target.ANY)
    assert "tensor.empty" in opt(text, ELIMINATE, target="mlir-22")
    after = opt(text, ELIMINATE, target="iree-3")
    assert "tensor.empty" not in after
    assert "dispatch.tensor.load" in run_tool("iree-opt", text=after).stdout


def test_an_empty_that_an_unknown_op_may_insert_is_not_said_to_survive():
    text = function(EMPTY, fill(), '%r = "my.put"(%f) : (tensor<4xf32>) -> tensor<32xf32>')
    assert not survives(parse(text)[0].body.first, Target.ANY)


@pytest.mark.parametrize(
    "name", ["late_load", "late_division", "late_strided_loop", "offset_under_guard"]
)
def test_hoist_index_math_makes_the_moves_that_mlir_22_leaves(name):
    moved = opt(PROGRAMS[name][0], "hoist-index-math", target="mlir-22")
    assert "tensor.empty" not in mlir_opt(moved, f"--{ELIMINATE}", "--canonicalize")


def test_hoist_index_math_leaves_unrelated_ops():
    text = function(
        EMPTY, fill(), "%z = arith.muli %i, %i : index", "%at = arith.addi %i, %n : index", insert()
    )
    after = opt(text, "hoist-index-math")
    assert after.index("arith.addi") < after.index("linalg.fill") < after.index("arith.muli")
