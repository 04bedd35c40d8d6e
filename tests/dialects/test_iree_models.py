"""The IREE ops that models are made of, and the gpu ids."""

import pytest

from mlir_analysis.bounds.analysis import Bounds
from tests.dialects.test_iree_ops import iree_generic, named_values
from tests.dialects.test_scalar_dialects import VALIDITY
from tests.support import fixed, opt, reported, run_tool

COMPARE = """{
  ^bb0(%l: f32, %r: f32):
    %before = arith.cmpf olt, %l, %r : f32
    iree_linalg_ext.yield %before : i1
  }"""
SUM = """{
  ^bb0(%l: f32, %r: f32):
    %sum = arith.addf %l, %r : f32
    iree_linalg_ext.yield %sum : f32
  }"""
V, I, Q, M = "tensor<8xf32>", "tensor<8xi32>", "tensor<8xi8>", "tensor<8x8xf32>"  # noqa: E741
EACH, ONE = "affine_map<(d) -> (d)>", "affine_map<(d) -> ()>"
HEADS = ", ".join(
    f"affine_map<(m, k, l, n) -> ({dims})>" for dims in ("m, k", "l, k", "l, n", "", "m, n")
)

EXTENDED = f"""
func.func @all(%v: {V}, %i: {I}, %q: {Q}, %m: {M}, %x: f32, %s: tensor<f32>, %at: tensor<i32>, %n: index) {{
  %sorted = iree_linalg_ext.sort dimension(0) is_stable(true) ins(%v : {V}) outs(%v : {V}) {COMPARE} -> {V}
  %sums:2 = iree_linalg_ext.scan dimension(0) inclusive(true) ins(%v : {V}) outs(%v, %s : {V}, tensor<f32>) {SUM} -> {V}, tensor<f32>
  %top:2 = iree_linalg_ext.topk dimension(0) ins(%v : {V}) outs(%v, %i : {V}, {I}) {COMPARE} -> {V}, {I}
  %best = iree_linalg_ext.topk_v2 dimension(0) is_sorted ins(%v : {V}) outs(%v : {V}) {COMPARE} -> {V}
  %arg:2 = iree_linalg_ext.arg_compare dimension(0) ins(%v : {V}) outs(%s, %at : tensor<f32>, tensor<i32>) index_base(%n : index) {COMPARE} -> tensor<f32>, tensor<i32>
  %put = iree_linalg_ext.scatter dimension_map = [0] unique_indices(false) ins(%v, %i : {V}, {I}) outs(%v : {V}) {SUM} -> {V}
  %got = iree_linalg_ext.gather dimension_map = [0] ins(%v, %i : {V}, {I}) outs(%v : {V}) -> {V}
  %stage:2 = iree_linalg_ext.fft ins(%n : index) outs(%v, %v : {V}, {V}) : {V}, {V}
  %small = iree_linalg_ext.quantize_affine <indexing_maps = [{EACH}, {ONE}, {EACH}], quant_min = -127, quant_max = 127> ins(%v, %x : {V}, f32) outs(%q : {Q}) -> {Q}
  %wide = iree_linalg_ext.dequantize_affine <indexing_maps = [{EACH}, {ONE}, {EACH}], input_unsigned> ins(%q, %x : {Q}, f32) outs(%v : {V}) -> {V}
  %seen = iree_linalg_ext.attention <indexing_maps = [{HEADS}]> ins(%m, %m, %m, %x : {M}, {M}, {M}, f32) outs(%m : {M}) {{
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  }} -> {M}
  return
}}
"""
HOST = """
util.global private mutable @state <inlining_policy = #util.inline.never> = dense<0.5> : tensor<4xf32>
util.global private @seed : i32
util.initializer {
  %one = arith.constant 1 : i32
  util.global.store %one, @seed : i32
  util.return
}
util.func public @step(%view: !hal.buffer_view, %ready: !hal.fence, %done: !hal.fence, %n: index) -> !hal.buffer_view {
  %seed = util.global.load immutable @seed : i32
  %old = util.global.load @state : tensor<4xf32>
  %in = hal.tensor.import wait(%ready) => %view "x" : !hal.buffer_view -> tensor<?xi32> as tensor<?xf32>{%n}
  %out = flow.dispatch.region[%n] -> (tensor<?xf32>{%n}) {
    flow.return %in : tensor<?xf32>
  } count(%size: index) -> (index, index, index) {
    flow.return %size, %size, %size : index, index, index
  }
  %kept = util.optimization_barrier %out : tensor<?xf32>
  %placed = hal.tensor.alias %kept : tensor<?xf32>{%n} to %view : !hal.buffer_view
  %late = hal.tensor.barrier join(%placed : tensor<?xf32>) => %done : !hal.fence
  %result = hal.tensor.export %late : tensor<?xf32>{%n} -> !hal.buffer_view
  util.return %result : !hal.buffer_view
}
"""
IDS = """
func.func @ids() {
  %thread = gpu.thread_id y upper_bound 32
  %width = gpu.block_dim x upper_bound 64
  %lane = gpu.lane_id
  %groups = gpu.num_subgroups upper_bound 4 : index
  return
}
"""


@pytest.mark.parametrize("text", [EXTENDED, HOST, IDS], ids=["linalg_ext", "host", "ids"])
def test_both_forms_are_modelled_and_printed_as_the_same_ir(text):
    generic = iree_generic(text)
    for form in text, generic:
        assert named_values(form)
        assert iree_generic(opt(form)) == generic


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        (EXTENDED, "sort dimension(0)", "sort dimension(1)"),
        (
            EXTENDED,
            f"ins(%v, %i : {V}, {I}) outs(%v : {V}) ->",
            f"ins(%v : {V}, {I}) outs(%v : {V}) ->",
        ),
        (EXTENDED, "yield %before : i1", "yield %l : f32"),
        (EXTENDED, f"outs(%q : {Q}) -> {Q}", f"outs(%q : {Q}) -> {V}"),
        (HOST, "load @state : tensor<4xf32>", "load @state : tensor<5xf32>"),
        (HOST, "load @state", "load immutable @state"),
        (HOST, "%one, @seed", "%one, @state"),
        (HOST, "immutable @seed", "immutable @sead"),
        (HOST, "as tensor<?xf32>{%n}", "as tensor<?xf32>"),
    ],
    ids=lambda text: text if len(text) < 40 else "",
)
def test_a_mistake_that_iree_rejects_is_an_error(text, right, wrong):
    broken = text.replace(right, wrong, 1)
    assert run_tool("iree-opt", text=broken).returncode
    assert len(reported(broken, select=VALIDITY)) == 1


def test_the_forms_of_earlier_releases_are_no_error_and_are_kept():
    text = EXTENDED.replace(f"is_stable(true) ins(%v : {V}) ", "").replace(
        f"<indexing_maps = [{HEADS}]>", f"{{indexing_maps = [{HEADS}]}}"
    )
    text = text.replace("scatter dimension_map = [0] ", "scatter ")
    assert reported(text, select=VALIDITY) == []
    printed = opt(text)
    assert "sort dimension(0) outs(" in printed and "attention {indexing_maps" in printed
    assert "scatter unique_indices(false)" in printed


def test_ids_are_bounded_by_what_they_state():
    values, bounds = named_values(IDS), Bounds()
    assert [bounds.range(value) for value in values.values()] == [
        (0, 31),
        (1, 64),
        (0, None),
        (1, 4),
    ]


SORTED_ROW = f"""
func.func @f(%v: {V}, %all: tensor<64xf32>, %n: index) -> tensor<64xf32> {{
  %empty = tensor.empty() : {V}
  %row = iree_linalg_ext.sort dimension(0) ins(%v : {V}) outs(%empty : {V}) {COMPARE} -> {V}
  %at = arith.muli %n, %n : index
  %new = tensor.insert_slice %row into %all[%at] [8] [1] : {V} into tensor<64xf32>
  return %new : tensor<64xf32>
}}
"""


def test_an_empty_is_followed_through_a_sort():
    assert reported(SORTED_ROW, target="mlir-19") == [(3, "no-dominating-insertion-point")]
    cured = fixed(SORTED_ROW, target="mlir-19")
    assert cured.index("%at =") < cured.index("%row =")


def test_a_sort_is_bufferized_in_its_destination():
    printed = opt(SORTED_ROW, "eliminate-empty-tensors,bufferize", target="iree-3")
    assert "tensor<" not in printed and "memref.alloc" not in printed
    assert run_tool("iree-opt", text=printed).returncode == 0


def test_a_scatter_copies_what_is_still_read():
    text = f"""
    func.func @f(%v: {V}, %i: {I}, %new: {V}) -> ({V}, {V}) {{
      %put = iree_linalg_ext.scatter dimension_map = [0] unique_indices(true) ins(%new, %i : {V}, {I}) outs(%v : {V}) {SUM} -> {V}
      return %put, %v : {V}, {V}
    }}
    """
    assert reported(text) == [(3, "tensor-copy")]


def test_a_loop_of_host_code_may_yield_a_new_buffer():
    text = """
    util.func @f(%t: tensor<4xf32>, %n: index) -> tensor<4xf32> {
      %r = scf.for %i = %n to %n step %n iter_args(%acc = %t) -> tensor<4xf32> {
        %next = flow.dispatch.region -> (tensor<4xf32>) {
          flow.return %acc : tensor<4xf32>
        }
        scf.yield %next : tensor<4xf32>
      }
      util.return %r : tensor<4xf32>
    }
    """
    assert reported(text) == []


def test_the_host_code_is_bufferized_around_its_abi():
    printed = opt(HOST, "bufferize", target="iree-3")
    assert "memref<" in printed
    assert run_tool("iree-opt", text=printed).returncode == 0
