"""`memory --peak -- iree-compile`, against IREE's own statistics."""

import re
import subprocess

from tests.blame.helpers import analyzer, iree_compile, line_of

CHAIN = """func.func @chain(%x: tensor<ROWSx64xf32>, %w: tensor<64x64xf32>) -> tensor<ROWSx64xf32> {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<ROWSx64xf32>
  %blank = tensor.empty(SIZE) : tensor<ROWSx64xf32>
  %start = linalg.fill ins(%zero : f32) outs(%blank : tensor<ROWSx64xf32>) -> tensor<ROWSx64xf32>
  %wide = tensor.pad %x low[0, 3] high[0, 5] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<ROWSx64xf32> to tensor<ROWSx72xf32>
  %v = arith.constant dense<0.5> : tensor<72x64xf32>
  %a = linalg.matmul ins(%wide, %v : tensor<ROWSx72xf32>, tensor<72x64xf32>) outs(%start : tensor<ROWSx64xf32>) -> tensor<ROWSx64xf32>
  %b = linalg.matmul ins(%a, %w : tensor<ROWSx64xf32>, tensor<64x64xf32>) outs(%start : tensor<ROWSx64xf32>) -> tensor<ROWSx64xf32>
  return %b : tensor<ROWSx64xf32>
}
"""


def test_the_peak_is_irees_own_and_its_buffers_have_source_lines(tmp_path):
    (source := tmp_path / "a.mlir").write_text(CHAIN.replace("ROWS", "10").replace("SIZE", ""))
    command = iree_compile(source)
    done = analyzer("memory", "--plot", tmp_path / "a.svg", "--format=json", "--", *command)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.mlir", "a.svg"]
    flags = "--compile-to=stream", "--iree-scheduling-dump-statistics-format=json"
    statistics = subprocess.run([*command, *flags], capture_output=True, text=True).stderr
    (peak,) = done.json
    assert peak["peak_bytes"] == int(re.search(r'"transient-memory-size": (\d+)', statistics)[1])
    pad = line_of(CHAIN, "tensor.pad")
    assert {(b["line"], b["bytes"]) for b in peak["live"]} == {
        (line_of(CHAIN, "%a ="), 2560),
        (pad, 2880),
        (line_of(CHAIN, "%b ="), 2560),
    }
    assert [(m["line"], m["kind"], m["bytes"]) for m in peak["moves"]] == [(pad, "copy", 2880)]


def test_a_dynamic_peak_is_a_formula_in_the_arguments_dimensions(tmp_path):
    (source := tmp_path / "a.mlir").write_text(CHAIN.replace("ROWS", "?").replace("SIZE", "%rows"))
    done = analyzer("memory", "--peak", "--", *iree_compile(source))
    assert f"@chain: peak of {(64 + 72 + 64) * 4} * dim(%arg0, 0) bytes" in done.out
    assert "1 dispatch only moves data" in done.out


def test_other_tools_and_bad_sources_are_refused(tmp_path):
    assert "only iree-compile" in analyzer("memory", "--peak", "--", "mlir-opt", "a.mlir").err
    (source := tmp_path / "a.mlir").write_text("\nnonsense")
    done = analyzer("memory", "--peak", "--", *iree_compile(source))
    assert (done.status, "a.mlir:2:1" in done.err) == (2, True)
