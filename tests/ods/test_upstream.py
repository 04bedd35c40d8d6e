"""With upstream's own .td files imported, our verdicts are mlir-opt's."""

import re

import pytest

from tests.ods.loom import errors, import_dialects, registry_from, upstream_includes
from tests.support import mlir_opt, opt, reported, run_tool

FILES = ["Complex/IR/ComplexOps.td", "GPU/IR/GPUOps.td", "LLVMIR/LLVMOps.td", "Tosa/IR/TosaOps.td"]
PROGRAM = """\
func.func @numbers(%x: f32, %t: tensor<2x3xf32>, %n: index) -> (f32, tensor<2x3xf32>) {
  %z = complex.create %x, %x : complex<f32>
  %w = complex.mul %z, %z fastmath<nnan,ninf> : complex<f32>
  %r = complex.abs %w : complex<f32>
  %s = tosa.sub %t, %t : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %u = tosa.maximum %s, %t {nan_mode = IGNORE} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %k = gpu.wait async
  %m, %l = gpu.alloc async [%k] (%n) : memref<?xf32>
  gpu.wait [%k, %l]
  return %r, %u : f32, tensor<2x3xf32>
}
llvm.func internal @bits(%a: i32, %p: !llvm.ptr) -> i32 {
  %b = llvm.add %a, %a overflow<nsw> : i32
  %c = llvm.icmp "slt" %a, %b : i32
  llvm.store %b, %p : i32, !llvm.ptr
  llvm.cond_br %c, ^done(%a : i32), ^done(%b : i32)
^done(%v: i32):
  %d = llvm.select %c, %v, %b : i1, i32
  llvm.return %d : i32
}
"""


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    paths = [upstream_includes() / "mlir/Dialect" / name for name in FILES]
    return registry_from(import_dialects(tmp_path_factory.mktemp("up") / "up.json", *paths))


@pytest.mark.parametrize("flags", [[], ["--mlir-print-op-generic"]])
def test_what_we_print_is_the_same_program(upstream, flags):
    text = mlir_opt(PROGRAM, *flags)
    assert errors(text, upstream) == []
    assert mlir_opt(opt(text, registry=upstream), *flags) == text
    mlir_opt(opt(text, "canonicalize,cse,licm", registry=upstream))


def test_a_mistake_that_mlir_opt_rejects_is_an_error(upstream):
    rows = PROGRAM.split("\n")
    mistakes = [
        "\n".join([*rows[:number], changed, *rows[number + 1 :]])
        for number, row in enumerate(rows)
        if re.search(r"(complex|tosa)\.|llvm\.(add|select|store)", row)
        for pattern, wrong in [(r"(\.[a-z]+) ", r"\1x "), (r", %\w+", ""), ("[if]32(?!.*32)", "i7")]
        if (changed := re.sub(pattern, wrong, row, count=1)) != row
    ]
    judged = run_tool("mlir-opt-22", "--split-input-file", text="// -----\n".join(mistakes))
    assert judged.stderr.count("error:") == len(mistakes) > 20
    assert [text for text in mistakes if not errors(text, upstream)] == []


def test_our_own_declarations_win_and_an_import_fills_their_dialect_in(upstream):
    assert not hasattr(upstream.lookup("gpu.thread_id"), "model")
    assert "did you mean `gpu.thread_id`?" in errors("%i = gpu.thread_idd x", upstream)[0]


def test_a_later_release_may_move_an_attribute_into_a_clause(upstream):
    assert (
        errors("%c = tosa.const values(dense<1> : tensor<i8>) : () -> tensor<i8>", upstream) == []
    )


@pytest.mark.parametrize("text", ["gpu.barrier in_a_new_way", "gpu.op_of_a_later_release"])
def test_a_dialect_of_another_release_than_the_targets_gives_no_verdict(upstream, text):
    found = {t: len(reported(text, target=t, registry=upstream)) for t in ("mlir-22", "iree-3")}
    assert found == {"mlir-22": 1, "iree-3": 0}


def test_any_allows_a_clause_that_another_release_may_have_added(upstream):
    assert errors("gpu.barrier memfence [#gpu.address_space<workgroup>]", upstream) == []
    assert len(errors("gpu.barrier [#gpu.address_space<workgroup>]", upstream)) == 1
