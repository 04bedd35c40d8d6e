"""What an imported op's traits let the rules and passes do, and what they must leave alone."""

import pytest

from tests.ods.loom import errors, in_function
from tests.support import fixed, opt, reported

LATE = """\
func.func @stripe(%cloth: tensor<2x8xf32>, %bolt: tensor<16x8xf32>, %pick: index) -> tensor<16x8xf32> {
  %vat = tensor.empty() : tensor<2x8xf32>
  %dyed = loom.dye 3 dips %cloth into %vat : tensor<2x8xf32>, tensor<2x8xf32>
  %row = loom.row %pick
  %all = tensor.insert_slice %dyed into %bolt[%row, 0] [2, 8] [1, 1] : tensor<2x8xf32> into tensor<16x8xf32>
  return %all : tensor<16x8xf32>
}
"""


def after(pipeline, body, registry):
    printed = opt(in_function(body), pipeline, registry=registry)
    assert errors(printed, registry) == []
    return printed


def test_a_destination_style_op_takes_part_in_the_rules(loom):
    assert reported(LATE, target="mlir-19") == []
    assert reported(LATE, target="mlir-19", registry=loom) == [(2, "no-dominating-insertion-point")]
    moved = fixed(LATE, target="mlir-19", registry=loom)
    assert moved.index("loom.row") < moved.index("loom.dye")
    assert reported(moved, target="mlir-19", registry=loom) == []


def test_a_bufferized_function_still_verifies(loom):
    printed = opt(LATE, "bufferize", registry=loom)
    assert "memref" in printed
    assert errors(printed, loom) == []


@pytest.mark.parametrize(
    ("first", "second", "left"),
    [
        ("loom.ply %i, %j : i32", "loom.ply %j, %i : i32", 1),
        ("loom.ply %i, %j : i32", "loom.ply %i, %j twist right : i32", 2),
        ("loom.knot %i over 1 -> f32", "loom.knot %i over 1 -> f32", 1),
        ("loom.knot %i over 1 -> f32", "loom.knot %i over 2 -> f32", 2),
        ("loom.tangle %i ~ %j", "loom.tangle %i ~ %j", 1),
        ("loom.tangle %i ~ %j", "loom.tangle %i + %j", 2),
        ("loom.constant 1 : i8", "loom.constant 2 : i8", 2),
        ("loom.unwind %p : <i32>", "loom.unwind %p : <i32>", 2),
    ],
)
def test_cse_merges_only_pure_ops_whose_whole_text_agrees(loom, first, second, left):
    printed = after("cse", f"%a = {first}\n%b = {second}\nother.use %a, %b", loom)
    assert printed.count("= loom.") == left


def test_only_pure_ops_are_dead(loom):
    body = "%a = loom.row %n\n%b = loom.unwind %p : <i32>\nloom.shift {\n  loom.rest\n}"
    printed = after("canonicalize", body, loom)
    assert [name in printed for name in ("row", "unwind", "shift", "rest")] == [False, *[True] * 3]


def test_licm_moves_only_what_may_run_early(loom):
    body = """
      scf.for %k = %n to %n step %n {
        %a = loom.row %n
        %b = loom.divide %n, %n
        %c = loom.pick %m : memref<4xf32>
        loom.shift {
          %d = loom.ply %i, %j : i32
        }
      }"""
    before, inside = after("licm", body, loom).split("scf.for")
    assert "loom.row" in before
    assert all(f"loom.{name}" in inside for name in ("divide", "pick", "shift", "ply"))


def test_no_copy_is_charged_to_the_stack_on_a_guess_about_an_imported_ops_buffer(loom):
    text = """
      func.func @k(%x: f32, %i: index) -> tensor<16384xf32> attributes {
          hal.executable.target = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64">} {
        %t = loom.constant dense<1.0> : tensor<16384xf32>
        %u = tensor.insert %x into %t[%i] : tensor<16384xf32>
        return %u : tensor<16384xf32>
      }"""
    options = {"target": "iree-3", "select": "stack-limit", "registry": loom}
    assert reported(text.replace("loom.", "arith."), **options) == [(2, "stack-limit")]
    assert reported(text, **options) == []
