"""What a reduction leaves, judged by whether some words remain in valid IR."""

import random
import re
import textwrap

import pytest

from mlir_analysis.reduction.cutting import Repair, flattened, mended
from mlir_analysis.reduction.program import Program
from mlir_analysis.reduction.search import Reduction, Verdict
from mlir_analysis.settings import Settings
from tests.support import mlir_opt, run_tool
from tests.transforms import control_programs


def reduced(text, *needed, width=1, tried=None, place=None):
    def judge(texts):
        if tried is not None:
            tried.extend(texts)
        return [Verdict(all(re.search(each, text) for each in needed)) for text in texts]

    return Reduction(textwrap.dedent(text), Settings(), Verdict(True, place), judge, width).run()


def words(text):
    return " ".join(text.split())


NEST = """
    #unused = affine_map<(i) -> (i)>
    #inner = affine_map<(i) -> (i + 1)>
    !cell = memref<4xi32>
    func.func private @helper(%a: i32) -> i32 { return %a : i32 }
    func.func @main(%m: !cell, %go: i1, %n: index, %x: i32) -> i32 attributes {mark, other = 1} {
      // A comment.
      %c1 = arith.constant 1 : index loc("model.py":3:1)
      %y = call @helper(%x) : (i32) -> i32
      %sum = scf.for %i = %c1 to %n step %c1 iter_args(%acc = %y) -> i32 {
        %next = scf.if %go -> i32 {
          %at = affine.apply #inner(%i)
          %v = memref.load %m[%at] : !cell
          %w = arith.divui %v, %acc : i32
          scf.yield %w : i32
        } else {
          %v = arith.addi %acc, %acc : i32
          scf.yield %v : i32
        }
        scf.yield %next : i32
      }
      %w = arith.muli %sum, %sum : i32
      return %w : i32
    }
"""


def test_one_op_is_left_with_its_operands_as_arguments():
    assert words(reduced(NEST, "divui")) == words("""
        func.func @main(%v1: i32, %acc: i32) {
          %w = arith.divui %v1, %acc : i32
          return
        }""")


@pytest.mark.parametrize("form", [(), ("--mlir-print-op-generic", "--mlir-print-debuginfo")])
def test_flattening_keeps_what_a_region_yields(form):
    text = mlir_opt(NEST, *form) if form else NEST
    for name in "scf.if", "scf.for":
        program = Program(text, Settings())
        holder = next(op for op in program.ops if op.name == name)
        text = mended(program, flattened(holder.regions[0]), Repair.ARGUMENT)
    assert re.search(r"(%\w+) = arith.divui.*\n.*arith.muli \1, \1", mlir_opt(text))
    assert "scf" not in text and "addi" not in text


def test_a_function_that_is_still_called_keeps_its_signature():
    small = reduced(NEST, "call @helper", "affine.apply #inner", "mark")
    assert "@helper(%a: i32) -> i32" in small and "attributes {mark} {" in small
    assert ("#inner =" in small, "#unused" in small, "!cell" in small) == (True, False, False)
    mlir_opt(small)


def test_a_value_that_loses_its_last_use_is_returned():
    text = """
        func.func @f(%a: f32) -> i32 {
          %e = math.exp %a : f32
          %i = arith.fptosi %e : f32 to i32
          return %i : i32
        }"""
    assert "-> f32 {\n  %e = math.exp %a : f32\n  return %e" in reduced(text, "exp", "return %[ei]")


def test_branches_and_blocks_go():
    text = """
        func.func @f(%go: i1, %a: i8) -> i8 {
          cf.cond_br %go, ^left(%a : i8), ^right
        ^right:
          %r = arith.subi %a, %a : i8
          cf.br ^end(%r : i8)
        ^left(%b: i8):
          %l = arith.xori %b, %a : i8
          cf.br ^end(%l : i8)
        ^end(%c: i8):
          return %c : i8
        }"""
    assert "^" not in reduced(text, "xori")
    small = reduced(text, r"br .*\^left", "xori")
    assert "^right" not in small and "cf.br ^bb1" in mlir_opt(small)


def test_data_becomes_a_splat_and_its_resource_goes():
    text = """
        memref.global @g : memref<4xf16> = dense<"0x003C003C003C0040">
        func.func @f() {
          %a = arith.constant dense<[[7, 8], [9, 10]]> : tensor<2x2xi8>
          %b = arith.constant dense_resource<first> : tensor<2xf32>
          %c = arith.constant dense_resource<second> : tensor<2xi8>
          return
        }
        {-# dialect_resources: { builtin: {
          second: "0x010000000102",
          first: "0x040000000000803F00000040"
        } } #-}"""
    small = reduced(text, "@g", "%a", "%b", "dense_resource<second>")
    assert re.findall(r"dense<(.*?)>", small) == ["1.0", "7", "1.0"]
    assert "first" not in small and "0x010000000102" in mlir_opt(small)
    assert "{-#" not in reduced(text, "%b")


def test_a_large_resource_goes_early():
    text = f"""%a = my.constant dense_resource<w> : tensor<500000xi8> loc("model.py":1:1)
        {{-# dialect_resources: {{ builtin: {{ w: "0x01000000{"AB" * 500_000}" }} }} #-}}"""
    tried = []
    assert reduced(text, "my.constant", tried=tried).count("\n") == 1
    assert sum(len(each) > 1000 for each in tried) == 0


def test_an_unknown_dialect_is_reduced_too():
    text = """
        chip.block @Other(in %p: i4) { chip.output %p : i4 }
        chip.block @Top(in %a: i4, in %unused: i1) {
          %s = gates.add %a, %a : i4
          chip.always %s {
            %t = gates.mul %s, %a : i4
            chip.print %t : i4
          }
          chip.output
        }"""
    assert words(reduced(text, "gates.mul", "@Top")) == words(
        "chip.block @Top(in %a: i4, in %s: i4) { %t = gates.mul %s, %a : i4 }"
    )


def test_only_the_part_that_fails_is_kept():
    parts = (f"func.func private @f{number}()\n" for number in range(9))
    assert reduced("// -----\n".join(parts), "@f6") == "func.func private @f6()\n"


def test_the_error_s_place_saves_calls_and_the_width_changes_nothing():
    chain = "".join(
        f"  %x{n + 1} = math.{'sin' if n == 77 else 'exp'} %x{n} : f32\n" for n in range(300)
    )
    text = f"func.func @f(%x0: f32) -> f32 {{\n{chain}  return %x300 : f32\n}}\n"
    blind, guided = [], []
    small = reduced(text, "sin", tried=blind)
    assert (
        small == reduced(text, "sin", width=3) == reduced(text, "sin", tried=guided, place=(78, 9))
    )
    assert len(guided) <= 8 < len(blind) <= 30 and small.count("\n") == 4


def test_every_candidate_of_a_random_nest_is_valid():
    tried = []
    for seed in range(6):
        text = control_programs.Function(seed).text
        needed = random.Random(seed).choice(re.findall(r"= (\w+\.\w+)", text))
        assert reduced(text, re.escape(needed), tried=tried).count("\n") < 12
    done = run_tool("mlir-opt-22", "--split-input-file", text="\n// -----\n".join(tried))
    assert len(tried) > 50 and done.returncode == 0, done.stderr
