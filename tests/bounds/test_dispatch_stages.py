"""IREE's stack check is for CPU code whose tiling is done."""

import pytest

from tests.bounds.iree_check import iree_errors
from tests.bounds.test_stack_rules import HIDDEN, LIMIT, LOOP, STACK, alloca, codes, function
from tests.support import lint

HEADER = "// -----// IR Dump After SomePass (some-pass) //----- //\n"
BINDING = "%p = hal.interface.constant.load layout(#hal.pipeline.layout<constants = 1, bindings = [#hal.pipeline.binding<storage_buffer>]>) ordinal(0) : index;"


def scratch(attributes="", sizes="", shape="16384"):
    type_ = f"tensor<{shape}xf32>"
    return (
        f"%e = tensor.empty({sizes}) : {type_};"
        f"%g = linalg.fill {attributes} ins(%f : f32) outs(%e : {type_}) -> {type_};"
        f"%v = tensor.extract %g[%m] : {type_};memref.store %v, %out[%c0] : memref<?xf32>;"
    )


def tiled_by(size):
    return f"{{lowering_config = #iree_cpu.lowering_config<vector_common_parallel = [{size}]>}}"


@pytest.mark.parametrize("body", [scratch(), scratch(sizes="%n", shape="?")])
def test_a_whole_dispatch_is_not_judged_midway_through_a_compilation(body):
    text = function(BINDING + body)
    assert codes(text, target="iree-3")
    assert codes(HEADER + text + HEADER + text, target="iree-3") == []
    assert codes(f"hal.executable @e {{\nbuiltin.module {{\n{text}}}\n}}", target="iree-3") == []


@pytest.mark.parametrize(
    ("tile", "expected"), [(8, []), ("[8]", []), (16384, [LIMIT]), (0, [LIMIT])]
)
def test_tensors_count_once_no_smaller_tile_is_asked_for(tile, expected):
    text = function(LOOP + scratch(tiled_by(tile)))
    assert codes(text) == codes(HEADER + text, target="iree-3") == expected
    assert codes(text, target="iree-3") == [LIMIT]


def test_a_gpu_function_has_no_cpu_stack_limit():
    body = LOOP + scratch() + alloca("", "9000")
    info = "#info = #iree_codegen.translation_info<pipeline = #iree_gpu.pipeline<TileAndFuse>>\n"
    configured = info + function(body).replace(
        ") {", ") attributes {translation_info = #info} {", 1
    )
    assert codes(function(body)) == [LIMIT]
    assert codes(configured) == codes(function("gpu.barrier;" + body)) == []


def test_vscale_is_never_taken_for_a_bound():
    scaled = "%s = vector.vscale;%k = arith.constant 9000 : index;%x = arith.muli %s, %k : index;"
    (finding,) = lint(function(scaled + alloca()), select=STACK)
    assert "taking `vector.vscale` as 1" in finding.message and "up to" not in finding.message
    assert "36000 bytes" in iree_errors([function(scaled + alloca())])[0]
    tile = "%y = affine.min affine_map<(d0)[s0] -> (40000 - d0, s0)>(%i)[%x];"
    assert codes(function(scaled + LOOP + tile + alloca("%y"))) == []


def test_an_ignored_guard_is_named():
    text = function("%ok = arith.cmpi ult, %n, %c15 : index;scf.if %ok {" + alloca("%n"))
    (finding,) = lint(text, select=HIDDEN, target="iree-3")
    assert finding.message.endswith("IREE takes no bound from the `scf.if` that ensures it")
