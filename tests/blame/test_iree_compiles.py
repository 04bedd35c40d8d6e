"""`blame` with the real `iree-compile`, on a program of three dispatches of which two fail."""

import re
import subprocess

import pytest

from mlir_analysis.findings import TextEdit, apply_edits
from mlir_analyzer.compiler import driver
from mlir_analyzer.compiler.driver import Options, explain_command, explain_log
from mlir_analyzer.compiler.invocation import Invocation
from mlir_analyzer.compiler.logs import open_log
from tests.blame.helpers import analyzer, iree_compile, line_of
from tests.support import ROOT

TILES = (ROOT / "examples/oversized_tile.mlir").read_text()
HISTOGRAM = """func.func @popular(%keys: tensor<64xi32>) -> tensor<8xi32> {
  %top = flow.dispatch.region -> (tensor<8xi32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %one = arith.constant 1 : i32
    %bins = tensor.empty() : tensor<12000xi32>
    %seen = scf.for %i = %c0 to %c64 step %c1 iter_args(%marks = %bins) -> tensor<12000xi32> {
      %key = tensor.extract %keys[%i] : tensor<64xi32>
      %bin = arith.index_cast %key : i32 to index
      %next = tensor.insert %one into %marks[%bin] : tensor<12000xi32>
      scf.yield %next : tensor<12000xi32>
    }
    %out = tensor.empty() : tensor<8xi32>
    %some = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%out : tensor<8xi32>) {
    ^bb0(%old: i32):
      %at = linalg.index 0 : index
      %twice = arith.muli %at, %at : index
      %mark = tensor.extract %seen[%twice] : tensor<12000xi32>
      linalg.yield %mark : i32
    } -> tensor<8xi32>
    flow.return %some : tensor<8xi32>
  }
  return %top : tensor<8xi32>
}
"""
HEALTHY = """func.func @negate(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = arith.negf %x : tensor<3xf32>
  return %y : tensor<3xf32>
}
"""
SORT = """func.func @median(%x: tensor<9000xi32>) -> tensor<1xi32> {
  %r = flow.dispatch.region -> (tensor<1xi32>) {
    %room = tensor.empty() : tensor<9000xi32>
    %sorted = iree_linalg_ext.sort dimension(0) ins(%x : tensor<9000xi32>) outs(%room : tensor<9000xi32>) {
    ^bb0(%left: i32, %right: i32):
      %less = arith.cmpi slt, %left, %right : i32
      iree_linalg_ext.yield %less : i1
    } -> tensor<9000xi32>
    %middle = tensor.extract_slice %sorted[4500] [1] [1] : tensor<9000xi32> to tensor<1xi32>
    flow.return %middle : tensor<1xi32>
  }
  return %r : tensor<1xi32>
}
"""
PROGRAM = TILES + HEALTHY + HISTOGRAM
TILING = "TileAndDistributeToWorkgroupsUsingForallOpPass"
EXPECTED = {
    ("stack-limit", 128 * 192 * 4, TILING, line_of(PROGRAM, "linalg.fill")),
    ("stack-limit", 48_000, None, line_of(PROGRAM, "%bins =")),
}


def gist(blames):
    return {(b.code, b.data["bytes"], b.cause, b.source.line) for b in blames}


def invocation(source, *flags, **options):
    return Invocation(tuple(map(str, iree_compile(source, *flags, **options))))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("iree") / "model.mlir"
    path.write_text(PROGRAM)
    return path


@pytest.fixture(scope="module")
def saved_log(source):
    """As a user saves it: with threads, aliases, and no locations."""
    flags = "--mlir-print-ir-after-all", "--mlir-print-ir-after-change"
    with open(source.with_suffix(".log"), "w") as log:
        assert subprocess.run(iree_compile(source, *flags), stderr=log).returncode == 1
    return explain_log(open_log(log.name), Options())


def test_each_error_has_its_buffer_line_and_pass(source):
    before = set(source.parent.iterdir())
    outcome = explain_command(invocation(source), Options())
    assert (outcome.succeeded, gist(outcome.blames), outcome.notes) == (False, EXPECTED, [])
    assert set(source.parent.iterdir()) == before


def test_a_large_input_has_only_its_failing_dispatches_dumped(source, monkeypatch):
    monkeypatch.setattr(driver, "LARGE_INPUT", 0)
    outcome = explain_command(invocation(source), Options())
    assert gist(outcome.blames) == EXPECTED
    tiled = [step.scope for step in outcome.steps() if step.name == TILING]
    assert tiled and not any("negate" in scope for scope in tiled)


def test_a_saved_log_names_the_same_passes(saved_log):
    assert {(b.code, b.data["bytes"], b.cause) for b in saved_log.blames} == {
        each[:3] for each in EXPECTED
    }


def test_each_step_is_compared_with_its_own_dispatch(saved_log):
    def functions(text):
        return set(re.findall(r"func\.func @(\w+?_dispatch_\d+)", text))

    steps = saved_log.steps()
    start = next(n for n, step in enumerate(steps) if step.name == "MaterializeInterfacesPass")
    nested = [s for s in steps[start + 1 :] if len(functions(s.after())) == 1]
    assert len({frozenset(functions(step.after())) for step in nested}) == 3
    assert {"module", "hal.executable.variant @embedded_elf_x86_64"} < {s.scope for s in nested}
    assert all(functions(step.before()) == functions(step.after()) for step in nested)
    assert not any(step.changed for step in nested if step.name.endswith("OpPipelineAdaptorPass"))
    (tiling,) = (step for step in steps if step.blames and step.name == TILING)
    assert "tensor<128x192xf32>" in tiling.after() and "128x192" not in tiling.before()
    assert "scf.forall" not in tiling.before()


def cured(source, cure, *flags):
    """Whether the compiler accepts a cure, applied as an editor would apply its JSON."""
    text = source.read_text()
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    edits = [
        TextEdit(
            starts[e["line"] - 1] + e["column"] - 1,
            starts[e["end_line"] - 1] + e["end_column"] - 1,
            e["text"],
        )
        for e in cure["edits"]
    ]
    copy = source.with_name("cured.mlir")
    copy.write_text(apply_edits(text, edits))
    return (
        subprocess.run(iree_compile(copy, *flags, *cure["flags"]), capture_output=True).returncode
        == 0
    )


def test_a_cure_for_two_errors_has_a_part_for_each(source):
    done = analyzer("blame", "--cures", "--format", "json", "--", *iree_compile(source))
    edit, flag = done.json[0]["cures"]
    assert (done.status, done.json[1]["cures"]) == (1, [edit, flag])
    assert "from [128, 192, 0] to [64, 128, 0]" in edit["title"]
    assert "Take the `scf.for`" in edit["title"] and not edit["flags"]
    assert flag["flags"] == ["--iree-llvmcpu-stack-allocation-limit=131072"]
    assert cured(source, edit) and source.read_text() == PROGRAM


def test_a_bound_is_offered_within_the_limit_on_compiles(tmp_path):
    text = HISTOGRAM.replace("12000", "?").replace(
        "%bins = tensor.empty()", "%bins = tensor.empty(%n)"
    )
    (source := tmp_path / "a.mlir").write_text(text.replace("<64xi32>)", "<64xi32>, %n: index)", 1))
    done = analyzer(
        "blame", "--cures", "--max-compiles=1", "--format=json", "--", *iree_compile(source)
    )
    (found,) = done.json
    assert (found["appears_after"], found["source"]["line"]) == (None, line_of(text, "%bins"))
    assert [cure["title"] for cure in found["cures"]] == ["Promise that `%n` is at most 8,192"]
    assert "stopped at its limit of 1 compile" in done.err and cured(source, found["cures"][0])


def test_shared_memory(tmp_path):
    (source := tmp_path / "a.mlir").write_text(SORT)
    command = invocation(source, device=["--iree-hal-target-device=vulkan"])
    (blame,) = explain_command(command, Options()).blames
    assert (blame.code, blame.data["bytes"], blame.cause) == ("shared-memory-limit", 36_032, None)
    assert (blame.data["limit"], str(blame.shares[0].type)[:15]) == (16_384, "memref<9000xi32")


def test_a_good_compile_gets_no_warning_and_keeps_its_output(tmp_path):
    (source := tmp_path / "a.mlir").write_text(HEALTHY)
    done = analyzer("blame", "--", *iree_compile(source))
    assert done == (0, "iree-compile succeeded; no warning lasts.\n", "")
    assert source.with_suffix(".vmfb").stat().st_size > 1000


def test_a_buffer_is_followed_out_of_the_function_that_it_was_inlined_into(tmp_path):
    call = "func.func @main(%x: tensor<9000xi32>) -> tensor<1xi32> {\n  %r = call @median(%x) : (tensor<9000xi32>) -> tensor<1xi32>\n  return %r : tensor<1xi32>\n}\n"
    text = call + SORT.replace("func.func", "func.func private")
    (source := tmp_path / "a.mlir").write_text(
        text.replace("i32", "bf16").replace("cmpi slt", "cmpf olt").replace("9000", "19000")
    )
    (blame,) = explain_command(invocation(source), Options()).blames
    assert (blame.code, blame.cause) == ("stack-limit", None)
    assert blame.source.line in (line_of(text, "%room ="), line_of(text, "%sorted ="))


def test_a_large_vector_is_put_down_to_the_inner_tiling(tmp_path):
    inner = "[128, 192, 0], vector_common_parallel = [16, 32, 0], vector_reduction = [0, 0, 16]>"
    text = TILES.replace("[128, 192, 0]>", inner).replace("<Default>", "<DoubleTilingExpert>")
    (source := tmp_path / "a.mlir").write_text(text)
    (blame,) = explain_command(invocation(source), Options()).blames
    assert (blame.code, blame.data["bytes"], blame.data["limit"]) == (
        "large-vector",
        32_768,
        16_384,
    )
    assert (blame.cause, blame.source.line) == (
        "LLVMCPUTileAndFuseProducerConsumerPass",
        line_of(text, "%sums ="),
    )
