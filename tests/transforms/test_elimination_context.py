"""What lies beyond one empty's own chain: callees, other empties, assertions and bindings."""

import pytest

from tests.support import fixed, lint, mlir_opt, opt, run_tool
from tests.transforms.empties import EMPTY, PART, WHOLE, fill, function, insert, late

NO_POINT = "no-dominating-insertion-point"
SUM = "%at = arith.addi %i, %n : index"


def blocked(text):
    return [finding.data["targets"] for finding in lint(text, select=NO_POINT)]


def left_by(target, text):
    if target != "iree-3":
        flags = "--eliminate-empty-tensors", "--canonicalize"
        return mlir_opt(text, *flags, version=target[5:]).count("tensor.empty")
    pipeline = "builtin.module(func.func(iree-eliminate-empty-tensors,canonicalize))"
    done = run_tool("iree-opt", f"--pass-pipeline={pipeline}", text=text)
    assert done.returncode == 0, done.stderr
    return done.stdout.count("tensor.empty")


def through_call(returned):
    call = f"%f = func.call @g(%e, %u, %x) : ({PART}, {PART}, f32) -> {PART}"
    head = f"func.func private @g(%e: {PART}, %u: {PART}, %x: f32) -> {PART}"
    callee = f"{head} {{\n{fill(into=returned)}\nreturn %f : {PART}\n}}\n"
    return function(EMPTY, call, SUM, insert()) + callee


def test_a_call_that_returns_its_operands_buffer_is_followed():
    text = through_call("%e")
    assert blocked(text) == [["mlir-19"]]
    assert [left_by(target, text) for target in ("mlir-19", "mlir-22")] == [1, 0]
    assert left_by("mlir-19", fixed(text, select=NO_POINT)) == 0
    assert "tensor.empty" not in mlir_opt(opt(text, "eliminate-empty-tensors"))
    assert "tensor.empty" in opt(text, "eliminate-empty-tensors", target="iree-3")


def test_a_call_that_returns_another_buffer_is_not():
    text = through_call("%u")
    assert blocked(text) == []
    assert "tensor.empty" in opt(text, "eliminate-empty-tensors")


@pytest.mark.parametrize("target", ["mlir-22", "iree-3"])
@pytest.mark.parametrize("helper_comes_first", [True, False])
def test_the_moves_for_one_empty_unblock_a_later_one(target, helper_comes_first):
    copy = f"%c = linalg.copy ins(%u : {PART}) outs(%e2 : {PART}) -> {PART}"
    inserts = [insert(name="%p"), insert("%g", name="%q")]
    text = function(
        EMPTY,
        fill(),
        EMPTY.replace("%e", "%e2"),
        f"%g = scf.if %b -> {PART} {{\n{copy}\nscf.yield %c : {PART}\n}} else {{\nscf.yield %u : {PART}\n}}",
        SUM,
        *(inserts if helper_comes_first else inserts[::-1]),
        f"%r = arith.addf %p, %q : {WHOLE}",
    )
    assert len(lint(text, select=NO_POINT, target=target)) == left_by(target, text)
    assert left_by(target, text) == (not helper_comes_first)


def test_iree_moves_a_load_from_a_binding():
    binding = f"!iree_tensor_ext.dispatch.tensor<readonly:{WHOLE}>"
    layout = "#hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>"
    text = function(
        EMPTY,
        fill(),
        f"%s = hal.interface.binding.subspan layout({layout}) binding(0) : {binding}",
        f"%l = iree_tensor_ext.dispatch.tensor.load %s, offsets = [0], sizes = [32], strides = [1] : {binding} -> {WHOLE}",
        insert(at="%i", into="%l"),
    )
    assert left_by("iree-3", text) == 0
    assert lint(text, select=NO_POINT, target="iree-3") == []


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ("%at = memref.load %m[%i] : memref<8xindex>", "`%at` is read from memory"),
        ("%at = tensor.extract %table[%i] : tensor<2xindex>", "`%at` may trap"),
        ("%q, %at = affine.delinearize_index %i into (%n) : index, index", "`%at` may trap"),
    ],
)
def test_nothing_that_may_fail_moves_above_an_assertion(definition, cause):
    table = "%table = arith.constant dense<[0, 4]> : tensor<2xindex>"
    (finding,) = lint(late(table, 'cf.assert %b, "in range"', definition), select=NO_POINT)
    assert finding.message.endswith(f"{cause}, and the `cf.assert` guards it")
    assert not finding.fixes


def test_comments_inside_a_removed_op_stay():
    text = function(
        "%c0 = arith.constant 0 : index",
        "%e = tensor.empty(%n) : tensor<?xf32>",
        "%f = linalg.fill ins(%x : f32) outs(%e : tensor<?xf32>) -> tensor<?xf32>",
        "%d = tensor.dim %f, %c0 // rows\n    : tensor<?xf32> // of the fill",
        f"%r = tensor.insert_slice %f into %t[0] [%d] [1] : tensor<?xf32> into {WHOLE}",
    )
    assert "\n  // rows\n  // of the fill\n  %r = " in fixed(text, select=NO_POINT)


def test_left_out_lines_are_named_as_they_are_written():
    (finding,) = lint(late("...", "%at = memref.load %m[%i] : memref<8xindex>"), select=NO_POINT)
    assert finding.message.endswith("memory that the `...` in between may write")


def test_iree_folds_a_static_size_of_the_inserted_value():
    text = late("%c0 = arith.constant 0 : index", f"%at = tensor.dim %f, %c0 : {PART}")
    kept = [target for target in ("mlir-19", "mlir-22", "iree-3") if left_by(target, text)]
    assert blocked(text) == [kept] == [["mlir-19", "mlir-22"]]
