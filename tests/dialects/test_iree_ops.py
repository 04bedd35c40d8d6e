"""The IREE ops that we model, and the newer MLIR that IREE ships."""

import pytest

from mlir_analysis.ir.interfaces import effects, size_of
from tests.dialects.test_scalar_dialects import VALIDITY
from tests.support import opt, parse, reported, run_tool

CURRENT = """
#layout = #hal.pipeline.layout<constants = 1, bindings = [#hal.pipeline.binding<storage_buffer>]>
!binding = !iree_tensor_ext.dispatch.tensor<readwrite:tensor<?x4xf32>>
util.func private @twice(%a: i32 {some.note}) -> i32 attributes {inlining_policy = #util.inline.never} {
  %r = util.call @twice(%a) : (i32) -> i32
  util.return %r : i32
}
func.func @dispatch(%x: f32, %v: vector<2xindex>) {
  %raw = hal.interface.constant.load layout(#layout) ordinal(0) alignment(4) values([4 : i32]) : i32
  %wide = arith.index_castui %raw nneg : i32 to index
  %n, %m = util.assume.int %wide<umin = 1, umax = 64>, %raw<udiv = 4> : index, i32
  %k = util.assume.int %n[<umax = 8>, <>] : index
  %id = hal.interface.workgroup.id[1] upper_bound 16 : index
  %all = hal.interface.workgroup.count[0] : index
  %b = hal.interface.binding.subspan layout(#layout) binding(0) alignment(64) offset(%id)
      flags("ReadOnly|Indirect") : !binding{%n}
  %buffer = hal.interface.binding.subspan
      layout(<bindings = [#hal.pipeline.binding<storage_buffer>]>) binding(0) flags(Indirect)
      : memref<?xf32>{%k}
  %t = iree_tensor_ext.dispatch.tensor.load %b, offsets = [%id, 0], sizes = [%k, 1], strides = [1, 1]
      : !binding{%n} -> tensor<?xf32>
  iree_tensor_ext.dispatch.tensor.store %t, %b, offsets = [0, 1], sizes = [%k, 1], strides = [1, 1]
      : tensor<?xf32> -> !binding{%n}
  scf.parallel unsigned (%p) = (%id) to (%all) step (%n) {
  }
  %sum = arith.addf %x, %x upward fastmath<nsz> : f32
  %rows:2 = affine.delinearize_index %v into (2, 2) : vector<2xindex>, vector<2xindex>
  return
}
"""
TIED = """
util.func private @declared(%a: i32, %b: tensor<4xf32>) -> %b
util.func private @same(%a: tensor<4xf32>) -> %a {
  %r = util.call @same(%a) : (tensor<4xf32>) -> %a
  util.return %r : tensor<4xf32>
}
"""
OF_2022 = """\
func.func @dispatch(%at: index) {
  %n = hal.interface.constant.load[2] alignment(4) : index
  %b = hal.interface.binding.subspan set(0) binding(1) type(storage_buffer) offset(%at) alignment(32) : !flow.dispatch.tensor<readwrite:?xi8>{%n}
  %t = flow.dispatch.tensor.load %b, offsets = [], sizes = [], strides = [] : !flow.dispatch.tensor<readwrite:?xi8>{%n} -> tensor<?xi8>
  flow.dispatch.tensor.store %t, %b, offsets = [0], sizes = [%n], strides = [1] : tensor<?xi8> -> !flow.dispatch.tensor<readwrite:?xi8>{%n}
  return
}
"""


def iree_generic(text):
    done = run_tool("iree-opt", "--mlir-print-op-generic", text=text)
    assert done.returncode == 0, f"{done.stderr}\n{text}"
    return done.stdout


def named_values(text):
    ops = [op for top in parse(text) for op in top.walk()]
    assert all(op.kind or op.name == "#alias" for op in ops)
    return {value.name: value for op in ops for value in op.results}


@pytest.mark.parametrize("text", [CURRENT, TIED], ids=["current", "tied"])
def test_both_forms_are_read_and_printed_as_the_same_ir(text):
    generic = iree_generic(text)
    for form in text, generic:
        assert reported(form, select=f"{VALIDITY},outdated-syntax") == []
        assert iree_generic(opt(form)) == generic


def test_the_spellings_of_2022_are_current_and_are_kept():
    assert reported(OF_2022) == []
    assert opt(OF_2022) == OF_2022


def test_sizes_come_from_the_slice_or_the_binding():
    new, old = named_values(CURRENT), named_values(OF_2022)
    assert size_of(new["%t"], 0) is new["%k"]
    assert size_of(new["%buffer"], 0) is new["%k"]
    assert size_of(old["%t"], 0) is old["%n"]


def test_loads_and_stores_touch_their_binding():
    values = named_values(CURRENT)
    load = values["%t"].op
    assert effects(load).reads == effects(load.next).writes == (values["%b"],)


def test_the_parameters_of_an_import_are_not_uses():
    text = "vm.module @m {\n  vm.import private @read(%at : i64) -> i32\n}\n"
    assert reported(text) == []
    assert opt(text) == text


def test_a_missing_dynamic_size_is_an_error():
    text = CURRENT.replace("memref<?xf32>{%k}", "memref<?xf32>")
    assert run_tool("iree-opt", text=text).returncode
    assert [code for _, code in reported(text, select=VALIDITY)] == ["invalid-op"]
