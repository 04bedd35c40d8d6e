"""What `iree-compile --compile-to=input` prints runs, and gives what IREE gives."""

import numpy as np
import pytest

from mlir_analyzer.runner.job import FailureKind
from tests.dialects.test_iree_ops import iree_generic
from tests.run.harness import run
from tests.support import opt, run_tool

M, V, N, Q = "tensor<2x20x24xf32>", "tensor<3x37xf32>", "tensor<3x37xi32>", "tensor<3x37xi8>"
ROWS, MASK = "tensor<2x20xf32>", "tensor<2x20x20xi1>"
LOOPS = "affine_map<(b, m, k, l, n) -> ({})>"
HEADS = ", ".join(map(LOOPS.format, ["b, m, k", "b, l, k", "b, l, n", "", "b, m, l", "b, m, n"]))
EACH, ROW = "affine_map<(i, j) -> (i, j)>", "affine_map<(i, j) -> (i)>"
GREATER = """{
  ^bb0(%l: f32, %r: f32MORE):
    %wins = arith.cmpf ogt, %l, %r : f32
    iree_linalg_ext.yield %wins : i1
  }"""
COMPARE, COMPARE_PAIRS = GREATER.replace("MORE", ""), GREATER.replace("MORE", ", %i: i32, %j: i32")
SUBTRACT = """{
  ^bb0(%l: f32, %r: f32):
    %d = arith.subf %l, %r : f32
    iree_linalg_ext.yield %d : f32
  }"""
CAPPED = """{
  ^bb0(%score: f32):
    %capped = math.tanh %score : f32
    iree_linalg_ext.yield %capped : f32
  }"""
TWIDDLES = "ins(%stage, %cos, %sin : index, tensor<2xf32>, tensor<2xf32>)"
RESULTS = {
    "%attended": M, "%online#0": M, "%online#1": ROWS, "%online#2": ROWS, "%small": Q, "%wide": V,
    "%sorted#0": V, "%sorted#1": N, "%scanned#0": V,
    "%best#0": "tensor<3x4xf32>", "%best#1": "tensor<3x4xi32>", "%top#1": "tensor<3xi32>", "%top#0": "tensor<3xf32>",
    "%put": V, "%got": V, "%turned#0": "tensor<3x8xf32>", "%turned#1": "tensor<3x8xf32>",
}  # fmt: skip
EXTENDED = f"""
func.func @main(%q: {M}, %k: {M}, %bias: tensor<2x20x20xf32>, %v: {V}, %n: {N}, %real: tensor<3x8xf32>, %imag: tensor<3x8xf32>) -> ({", ".join(RESULTS.values())}) {{
  %scale = arith.constant 0.3 : f32
  %low = arith.constant dense<-0.7> : tensor<2x20x20xf32>
  %mask = arith.cmpf ogt, %bias, %low : tensor<2x20x20xf32>
  %empty = tensor.empty() : {M}
  %attended = iree_linalg_ext.attention <indexing_maps = [{HEADS}]>
      ins(%q, %k, %q, %scale, %mask : {M}, {M}, {M}, f32, {MASK}) outs(%empty : {M}) {CAPPED} -> {M}
  %halves = arith.constant dense<0.5> : {ROWS}
  %online:3 = iree_linalg_ext.online_attention
      <indexing_maps = [{HEADS}, {LOOPS.format("b, m")}, {LOOPS.format("b, m")}]>
      ins(%q, %k, %k, %scale, %bias : {M}, {M}, {M}, f32, tensor<2x20x20xf32>)
      outs(%q, %halves, %halves : {M}, {ROWS}, {ROWS}) {CAPPED} -> {M}, {ROWS}, {ROWS}
  %steps = arith.constant dense<[0.0625, 0.001, 0.5]> : tensor<3xf32>
  %zeros = arith.constant dense<[3, 128, 200]> : tensor<3xi32>
  %bytes = tensor.empty() : {Q}
  %small = iree_linalg_ext.quantize_affine
      <indexing_maps = [{EACH}, {ROW}, {ROW}, {EACH}], quant_min = 0, quant_max = 255, storage_unsigned>
      ins(%v, %steps, %zeros : {V}, tensor<3xf32>, tensor<3xi32>) outs(%bytes : {Q}) -> {Q}
  %blank = tensor.empty() : {V}
  %wide = iree_linalg_ext.dequantize_affine <indexing_maps = [{EACH}, {ROW}, {ROW}, {EACH}], input_unsigned>
      ins(%small, %steps, %zeros : {Q}, tensor<3xf32>, tensor<3xi32>) outs(%blank : {V}) -> {V}
  %places = tensor.empty() : {N}
  %sorted:2 = iree_linalg_ext.sort dimension(1) is_stable(true) ins(%wide, %n : {V}, {N})
      outs(%blank, %places : {V}, {N}) {COMPARE_PAIRS} -> {V}, {N}
  %scanned:2 = iree_linalg_ext.scan dimension(1) inclusive(false) ins(%v : {V})
      outs(%blank, %steps : {V}, tensor<3xf32>) {SUBTRACT} -> {V}, tensor<3xf32>
  %least = arith.constant dense<-9.0> : tensor<3x4xf32>
  %none = arith.constant dense<99> : tensor<3x4xi32>
  %best:2 = iree_linalg_ext.topk dimension(1) ins(%v : {V})
      outs(%least, %none : tensor<3x4xf32>, tensor<3x4xi32>) {COMPARE} -> tensor<3x4xf32>, tensor<3x4xi32>
  %lowest = arith.constant dense<-9.0> : tensor<3xf32>
  %first = arith.constant dense<0> : tensor<3xi32>
  %top:2 = iree_linalg_ext.arg_compare dimension(1) ins(%v : {V})
      outs(%lowest, %first : tensor<3xf32>, tensor<3xi32>) {COMPARE} -> tensor<3xf32>, tensor<3xi32>
  %rows = arith.constant dense<[2, 0, 2]> : tensor<3xi32>
  %put = iree_linalg_ext.scatter dimension_map = [0] unique_indices(false)
      ins(%v, %rows : {V}, tensor<3xi32>) outs(%wide : {V}) {SUBTRACT} -> {V}
  %got = iree_linalg_ext.gather dimension_map = [0] ins(%v, %rows : {V}, tensor<3xi32>) outs(%blank : {V}) -> {V}
  %cos = arith.constant dense<[1.0, 0.0]> : tensor<2xf32>
  %sin = arith.constant dense<[0.0, -1.0]> : tensor<2xf32>
  %stage = arith.constant 2 : index
  %turned:2 = iree_linalg_ext.fft {TWIDDLES} outs(%real, %imag : tensor<3x8xf32>, tensor<3x8xf32>) : tensor<3x8xf32>, tensor<3x8xf32>
  return {", ".join(RESULTS)} : {", ".join(RESULTS.values())}
}}
"""
CPU = "--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"


def succeeding(*command, text=""):
    done = run_tool(*command, text=text)
    assert done.returncode == 0, done.stderr[:600]
    return done.stdout


def test_linalg_ext_matches_iree(tmp_path):
    generator, inputs = np.random.default_rng(0), []
    for number, shape in enumerate(
        [(2, 20, 24), (2, 20, 24), (2, 20, 20), (3, 37), (3, 37), (3, 8), (3, 8)]
    ):
        array = generator.uniform(-1, 1, shape).astype(np.float32)
        np.save(tmp_path / f"{number}.npy", (array * 99).astype(np.int32) if number == 4 else array)
        inputs.append(f"@{tmp_path}/{number}.npy")
    ours, theirs = ([f"@{tmp_path}/{who}{n}.npy" for n in range(len(RESULTS))] for who in "ab")
    # IREE compiles an online attention only as part of a whole one.
    pipeline = "--pass-pipeline=builtin.module(func.func(iree-linalg-ext-decompose-attention))"
    source = succeeding("iree-opt", pipeline, text=EXTENDED)
    module = str(tmp_path / "module.vmfb")
    succeeding(
        "iree-compile", "-", *CPU, "--iree-llvmcpu-target-cpu=generic", "-o", module, text=source
    )
    flags = [*(f"--input={spec}" for spec in inputs), *(f"--output={spec}" for spec in theirs)]
    succeeding(
        "iree-run-module", f"--module={module}", "--device=local-sync", "--function=main", *flags
    )
    imported = succeeding("iree-compile", "-", "--compile-to=input", text=EXTENDED)
    implied = EXTENDED.replace(TWIDDLES, "ins(%stage : index)")
    for text, sanitize in ((imported, False), (implied, True)):
        outcome = run(text, inputs=tuple(inputs), outputs=tuple(ours), sanitize=sanitize)
        assert outcome.failure is None
        for name, a, b in zip(RESULTS, ours, theirs, strict=True):
            np.testing.assert_allclose(np.load(a[1:]), np.load(b[1:]), 1e-4, 1e-5, err_msg=name)


WRAPPED = """
util.global private @weights = dense<[1.0, 2.0]> : tensor<2xf32>
util.global private @doubled : tensor<2xf32>
util.global private mutable @calls = 40 : i32
util.global private mutable @total : tensor<2xf32>
util.initializer {
  %w = util.global.load immutable @weights : tensor<2xf32>
  %d = arith.addf %w, %w : tensor<2xf32>
  util.global.store %d, @doubled : tensor<2xf32>
  util.return
}
util.func public @step$async(%view: !hal.buffer_view, %ready: !hal.fence, %done: !hal.fence) -> (!hal.buffer_view, i32) {
  %n = hal.buffer_view.dim<%view : !hal.buffer_view>[0] : index
  %in = hal.tensor.import wait(%ready) => %view : !hal.buffer_view -> tensor<?xf32>{%n}
  %x = flow.tensor.reshape %in : tensor<?xf32>{%n} -> tensor<2xf32>
  %old = util.global.load @total : tensor<2xf32>
  %at = util.global.address @doubled : !util.ptr<tensor<2xf32>>
  %d = util.global.load.indirect %at : !util.ptr<tensor<2xf32>> -> tensor<2xf32>
  %new = flow.dispatch.region -> (tensor<2xf32>) {
    %product = arith.mulf %x, %d : tensor<2xf32>
    flow.return %product : tensor<2xf32>
  }
  util.global.store %new, @total : tensor<2xf32>
  %calls = util.global.load @calls : i32
  %one = util.unfoldable_constant 1 : i32
  %more = arith.addi %calls, %one : i32
  util.global.store %more, @calls : i32
  %loose = tensor.cast %new : tensor<2xf32> to tensor<?xf32>
  %tied = flow.tensor.tie_shape %loose : tensor<?xf32>{%n}
  %stored = hal.tensor.alias wait(%ready) => %tied : tensor<?xf32>{%n} to %view : !hal.buffer_view
  %late:2 = hal.tensor.barrier join(%old, %stored : tensor<2xf32>, tensor<?xf32>) => %done : !hal.fence
  %result = hal.tensor.export %late#0 : tensor<2xf32> -> !hal.buffer_view
  hal.fence.signal<%done : !hal.fence>
  util.return %result, %more : !hal.buffer_view, i32
}
util.func public @step(%view: !hal.buffer_view) -> (!hal.buffer_view, i32) {
  %none = util.null : !hal.fence
  %forever = arith.constant -1 : i32
  %c0 = arith.constant 0 : index
  %device = hal.devices.get %c0 : !hal.device
  %fence = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  %first:2 = util.call @step$async(%view, %none, %fence) : (!hal.buffer_view, !hal.fence, !hal.fence) -> (!hal.buffer_view, i32)
  %second:2 = util.call @step$async(%view, %none, %fence) : (!hal.buffer_view, !hal.fence, !hal.fence) -> (!hal.buffer_view, i32)
  %status = hal.fence.await until([%fence]) timeout_millis(%forever) flags("None") : i32
  util.return %second#0, %second#1 : !hal.buffer_view, i32
}
"""
CHECKED = """
util.func public @test() {
  %a = flow.tensor.dynamic_constant dense<[1.0, 2.0]> : tensor<2xf32> -> tensor<?xf32>
  %b = flow.tensor.constant dense<[1.0, 2.5]> : tensor<2xf32>
  %kept = util.optimization_barrier %a : tensor<?xf32>
  %c = tensor.cast %kept : tensor<?xf32> to tensor<2xf32>
  %one = arith.constant 1 : i32
  check.expect_true(%one) : i32
  check.expect_eq_const(%c, dense<[1.0, 2.0]> : tensor<2xf32>) : tensor<2xf32>
  check.expect_almost_eq(%c, %b, atol 0.125, rtol 0.25) : tensor<2xf32>
  check.expect_almost_eq_const(%b, dense<2.0> : tensor<2xf32>, atol 1.0) : tensor<2xf32>
  util.return
}
"""


@pytest.mark.parametrize("sanitize", [False, True])
def test_the_wrapper_globals_and_a_mutated_argument(sanitize):
    outcome = run(WRAPPED, inputs=("2xf32=3 5",), sanitize=sanitize)
    assert (outcome.failure, outcome.entry) == (None, "step")
    assert outcome.results == [
        "result 0: tensor<2xf32>\n[ 6. 20.]",
        "result 1: i32\n42",
        "argument 0 afterwards: memref<?xf32>\n[12. 80.]",
    ]


@pytest.mark.parametrize("text", [WRAPPED, CHECKED], ids=["wrapper", "checks"])
def test_the_ops_print_as_iree_reads_them(text):
    generic = iree_generic(text)
    assert iree_generic(opt(text)) == iree_generic(opt(generic)) == generic
    assert run(generic, dynamic_size=2).failure is None


@pytest.mark.parametrize(
    ("right", "wrong", "line"),
    [
        ("constant 1 :", "constant 0 :", 7),
        ("%c, dense<[1.0, 2.0]>", "%c, dense<1.0>", 8),
        (", rtol 0.25", "", 9),
    ],
)
def test_a_failed_expectation_traps_at_its_line(right, wrong, line):
    failure = run(CHECKED.replace(right, wrong)).failure
    assert (failure.kind, failure.line) == (FailureKind.TRAP, line)


def test_a_parameter_that_is_not_in_the_file_is_named():
    parameter = '#flow.parameter.named<"model"::"w"> : tensor<2xf32>'
    failure = run(WRAPPED.replace("dense<[1.0, 2.0]> : tensor<2xf32>", parameter)).failure
    assert (failure.kind, failure.line) == (FailureKind.REFUSED, 6)
    assert '"model"::"w"' in failure.message


OUT_OF_REACH = {
    "an undefined value": "func.func @other() -> i32 {\n  return %nothing : i32\n}",
    "a broken statement": "func.func @other() {\n  %x = arith.addi ,\n  return\n}",
    "a broken header": "func.func @other(: -> {\n  return\n}",
    "a foreign function": "func.func private @other()",
    "a broken global": 'memref.global "private" @other : memref<2xi32> = dense<[1, 2, 3]>',
    "an initializer": """util.global private @other : !util.list<?>
        util.initializer {
          %list = util.list.create : !util.list<?>
          util.global.store %list, @other : !util.list<?>
          util.return
        }""",
}


@pytest.mark.parametrize("name", OUT_OF_REACH)
def test_a_fault_out_of_reach_does_not_stop_the_entry(name):
    main = "func.func @main(%x: i32) -> i32 {\n  CALL\n  return %x : i32\n}"
    text = f"{OUT_OF_REACH[name]}\n{main}"
    assert run(text.replace("CALL", ""), inputs=("7",)).results == ["result 0: i32\n7"]
    if "func.func @other() " in text:
        failure = run(text.replace("CALL", "%f = func.constant @other : () -> ()")).failure
        assert (failure.kind, failure.line) == (FailureKind.REFUSED, 1)
