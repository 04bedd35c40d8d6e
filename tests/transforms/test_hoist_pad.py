"""hoist-pad, and the rule that shares its analysis."""

import pytest

from mlir_analysis.passes.hoist_pad import can_hoist_pad
from tests.support import fixed, lint, mlir_opt, opt, parse, run_tool

RULE = "pad-not-hoistable"
SLICE = "%s = tensor.extract_slice %data[%at] [3] [1] : tensor<40xf32> to tensor<3xf32>"


def program(
    index="%at = arith.addi %i, %c3 : index", source=SLICE, value="%zero", above="", end="%c30"
):
    return f"""\
func.func private @next() -> index
func.func @f(%data: tensor<40xf32>, %out: tensor<4xf32>, %m: memref<4xindex>, %w: i16, %x: f32, %n: index) -> tensor<4xf32> {{
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c30 = arith.constant 30 : index
  %zero = arith.constant 0.0 : f32
  {above}
  %r:2 = scf.for %i = %c0 to {end} step %c3 iter_args(%acc = %out, %last = %c0) -> (tensor<4xf32>, index) {{
    {index}
    {source}
    %p = tensor.pad %s low[1] high[0] {{
    ^bb0(%j: index):
      tensor.yield {value} : f32
    }} : tensor<3xf32> to tensor<4xf32>
    %sum = linalg.add ins(%acc, %p : tensor<4xf32>, tensor<4xf32>) outs(%acc : tensor<4xf32>) -> tensor<4xf32>
    scf.yield %sum, %i : tensor<4xf32>, index
  }}
  return %r#0 : tensor<4xf32>
}}
"""


LOAD = "%at = memref.load %m[%c0] : memref<4xindex>"
CAST = "%k = arith.index_cast %w : i16 to index\n%at = arith.addi %k, %i : index"
REFUSED = [
    ("memory-effect", program(LOAD)),
    ("memory-effect", program("%at = func.call @next() : () -> index")),
    ("region", program("%at = scf.execute_region -> index { scf.yield %i : index }")),
    ("non-index-operand", program(CAST)),
    ("loop-carried-index", program("%at = arith.addi %last, %c3 : index")),
    ("non-constant-value", program(value="%x")),
    ("not-a-slice", program(source="%s = tensor.splat %x : tensor<3xf32>")),
    ("source-in-loop", program(source="%s = tensor.extract_slice %acc[0] [3] [1] : tensor<4xf32> to tensor<3xf32>")),
    ("empty-backward-slice", program(source="", above=SLICE.replace("%at", "%n"))),
]  # fmt: skip


@pytest.mark.parametrize(("reason", "text"), REFUSED, ids=[reason for reason, _ in REFUSED])
def test_a_refused_pad_has_a_reason_and_nothing_changes(reason, text):
    assert [f.data["reason"] for f in lint(text, select=RULE)] == [reason]
    assert opt(text, "hoist-pad") == opt(text)
    assert not any(map(can_hoist_pad, parse(text)[1].walk()))


def test_tiles_are_packed_ahead_of_the_loop():
    assert lint(program(), select=RULE) == []
    assert any(map(can_hoist_pad, parse(program())[1].walk()))
    after = mlir_opt(opt(program(), "hoist-pad"))
    assert "tensor.empty() : tensor<10x4xf32>" in after
    assert after.rindex("tensor.pad") < after.rindex("scf.for")


def test_a_loop_that_may_not_run_guards_its_hoisted_pad():
    after = mlir_opt(opt(program("%at = arith.divui %c30, %n : index", end="%n"), "hoist-pad"))
    assert after.index("scf.if") < after.index("arith.divui") < after.index("scf.for")


def test_an_unknown_op_blocks_the_pass_but_causes_no_finding():
    text = program('%at = "my.index"(%i) : (index) -> index')
    assert lint(text, select=RULE) == []
    assert opt(text, "hoist-pad") == opt(text)


SCRIPT = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%top: !transform.any_op {transform.readonly}) {
    %pads = transform.structured.match ops{["tensor.pad"]} in %top : (!transform.any_op) -> !transform.any_op
    %done = transform.structured.hoist_pad %pads by 1 loops : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
"""


@pytest.mark.parametrize("index", [CAST, LOAD])
def test_the_fix_lets_mlir_hoist_the_pad(index):
    def is_hoisted(text):
        return not run_tool(
            "mlir-opt-22", "--transform-interpreter", text=SCRIPT.replace("{\n", "{\n" + text, 1)
        ).returncode

    assert not is_hoisted(program(index))
    assert is_hoisted(fixed(program(index), select=RULE))


def test_a_part_that_is_put_back_is_not_reported_because_mlir_hoists_it():
    part = "%acc[0] [3] [1]"
    text = program(source=f"%s = tensor.extract_slice {part} : tensor<4xf32> to tensor<3xf32>")
    put_back = f"%new = tensor.insert_slice %s into {part} : tensor<3xf32> into tensor<4xf32>"
    assert lint(text.replace("scf.yield %sum", f"{put_back}\nscf.yield %new"), select=RULE) == []


def test_a_load_stays_if_the_loop_writes_it_or_may_not_run():
    store = "\nmemref.store %i, %m[%c0] : memref<4xindex>"
    for text in program(LOAD + store), program(LOAD, end="%n"):
        assert [f.fixes for f in lint(text, select=RULE)] == [()]
