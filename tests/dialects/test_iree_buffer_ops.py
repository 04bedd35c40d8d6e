"""Dispatches as IREE 3 has them while it tiles and bufferizes."""

import pytest

from tests.dialects.test_iree_ops import iree_generic
from tests.support import lint, opt, reported, run_tool

DISPATCH = """\
#layout = #hal.pipeline.layout<constants = 1, bindings = [#hal.pipeline.binding<storage_buffer>, #hal.pipeline.binding<storage_buffer>]>
func.func @f() {
  %k = hal.interface.constant.load layout(#layout) ordinal(0) : index
  %size = util.assume.int %k<umax = 9007199254740991> : index
  %n = iree_tensor_ext.dispatch.workload.ordinal %size, 0 : index
  %in = hal.interface.binding.subspan layout(#layout) binding(0) flags(ReadOnly) : memref<?xf32>{%n}
  %view = memref.cast %in : memref<?xf32> to memref<?xf32, strided<[?]>>
  %t = iree_codegen.load_from_buffer %view : memref<?xf32, strided<[?]>> -> tensor<?xf32>
  %e = tensor.empty(%n) : tensor<?xf32>
  %r = linalg.map { math.exp } ins(%t : tensor<?xf32>) outs(%e : tensor<?xf32>)
  %out = hal.interface.binding.subspan layout(#layout) binding(1) : memref<?xf32>{%n}
  iree_codegen.store_to_buffer %r, %out : tensor<?xf32> into memref<?xf32>
  return
}
"""


def iree_pass(text, name):
    return run_tool("iree-opt", f"--pass-pipeline=builtin.module(func.func({name}))", text=text)


def test_both_forms_are_printed_as_the_same_ir():
    generic = iree_generic(DISPATCH)
    for form in DISPATCH, generic:
        assert reported(form) == []
        assert iree_generic(opt(form)) == generic


def test_the_result_is_computed_in_the_output_buffer():
    after = opt(DISPATCH, "eliminate-empty-tensors,bufferize", target="iree-3")
    assert "tensor.empty" not in after and "memref.alloc" not in after
    assert "linalg.map" in iree_generic(after)


@pytest.mark.parametrize("flags", ["flags(ReadOnly)", ""])
def test_a_write_to_an_input_costs_a_buffer_if_the_binding_is_read_only(flags):
    text = DISPATCH.replace("outs(%e", "outs(%t").replace("flags(ReadOnly)", flags)
    messages = [finding.message for finding in lint(text, select="tensor-copy")]
    real = iree_pass(text, "iree-codegen-iree-comprehensive-bufferize").stdout
    assert bool(messages) == bool(flags) == ("memref.alloc" in real)
    assert all("no useful bound" in message for message in messages)


@pytest.mark.parametrize(("limit", "expected"), [(8, []), (80_000, [(1, "stack-limit")])])
def test_a_bound_is_seen_through_a_workload_ordinal(limit, expected):
    text = f"""func.func @f(%k: index) {{
      %m = affine.min affine_map<(i) -> (i, {limit})>(%k)
      %n = iree_tensor_ext.dispatch.workload.ordinal %m, 0 : index
      %a = memref.alloca(%n) : memref<?xf32>
      return
    }}"""
    assert reported(text) == expected
    real = iree_pass(text, "iree-llvmcpu-check-ir-before-llvm-conversion")
    assert bool(real.returncode) == bool(expected)


def test_a_workload_that_is_yet_to_be_divided_is_not_on_the_stack():
    text = DISPATCH.replace("ordinal %size", "ordinal %k").replace(
        "  %out =",
        "  %f = tensor.empty(%n) : tensor<?xf32>\n"
        "  %s = linalg.map { math.exp } ins(%r : tensor<?xf32>) outs(%f : tensor<?xf32>)\n  %out =",
    )
    assert reported(text.replace("store_to_buffer %r", "store_to_buffer %s")) == []


def test_a_buffer_that_is_also_an_input_is_not_written_early():
    text = DISPATCH.replace("flags(ReadOnly)", "").replace("%r, %out", "%r, %in")
    assert "tensor.empty" in opt(text, "eliminate-empty-tensors", target="iree-3")


def test_a_buffer_that_is_not_a_binding_is_not_overwritten():
    text = """func.func @f(%b: memref<4xf32>, %out: memref<4xf32>, %x: f32) {
      %t = iree_codegen.load_from_buffer %b : memref<4xf32> -> tensor<4xf32>
      %r = linalg.fill ins(%x : f32) outs(%t : tensor<4xf32>) -> tensor<4xf32>
      iree_codegen.store_to_buffer %r, %out : tensor<4xf32> into memref<4xf32>
      return
    }"""
    assert "memref.alloc" in opt(text, "bufferize")
    assert "memref.alloc" in iree_pass(text, "iree-codegen-iree-comprehensive-bufferize").stdout
