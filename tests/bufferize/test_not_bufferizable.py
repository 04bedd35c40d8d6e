"""The ops that one-shot bufferization refuses, judged by each mlir-opt."""

import re

import pytest

from tests.support import fixed, lint, mlir_opt, reported, run_tool

RULE = "not-bufferizable"
BUFFERIZE = "-one-shot-bufferize=bufferize-function-boundaries"


def function(body, result="!t"):
    arguments = (
        "%t: !t, %i: index, %k: tensor<4xi32>, %b: memref<4xf32>, %c: i1, %m: tensor<4xi1>, %x: f32"
    )
    text = f"func.func @f({arguments}) -> {result} {{;{body};return %r : {result};}};"
    return text.replace(";", "\n").replace("!t", "tensor<4xf32>")


ADD = function("%r = arith.addf %t, %t : !t")
CONCAT = function("%r = tensor.concat dim(0) %t, %t : (!t, !t) -> tensor<8xf32>", "tensor<8xf32>")
TO_TENSOR = function("%r = bufferization.to_tensor %b writable : memref<4xf32> to !t")
CASES = [
    ADD,
    CONCAT,
    TO_TENSOR,
    function("%r = math.exp %t : !t"),
    function("%unused = math.exp %t : !t;%r = tensor.insert %x into %t[%i] : !t"),
    function("%r = arith.select %c, %t, %t : !t"),
    function("%r = arith.select %m, %t, %t : tensor<4xi1>, !t"),
    function("%r = arith.index_cast %k : tensor<4xi32> to tensor<4xindex>", "tensor<4xindex>"),
    function("%r = arith.index_castui %k : tensor<4xi32> to tensor<4xindex>", "tensor<4xindex>"),
    function("%r = tensor.bitcast %k : tensor<4xi32> to !t"),
    function("%r = linalg.softmax dimension(0) ins(%t : !t) outs(%t : !t) -> !t"),
    function("%r = affine.for %j = 0 to 4 iter_args(%a = %t) -> !t {;affine.yield %a : !t;}"),
    function("%r = bufferization.to_tensor %b restrict : memref<4xf32> to !t"),
    function(
        "%unused = bufferization.to_tensor %b : memref<4xf32> to !t;%r = tensor.cast %t : !t to !t"
    ),
]


@pytest.mark.parametrize("version", [19, 22])
def test_findings_are_the_errors_of_mlir_opt(version):
    text = "// -----\n".join(CASES)
    if version == 19:
        text = text.replace("memref<4xf32> to tensor<4xf32>", "memref<4xf32>")
    done = run_tool(f"mlir-opt-{version}", "--split-input-file", BUFFERIZE, text=text)
    # Some releases count lines from the start of each part.
    places = re.findall(r"<stdin>:(?:(\d+) offset :)?(\d+):\d+: error", done.stderr)
    lines = sorted({int(start or 1) + int(line) - 1 for start, line in places})
    assert len(lines) == (8 if version == 19 else 7)
    assert reported(text, target=f"mlir-{version}", select=RULE) == [(n, RULE) for n in lines]


def level(text, **options):
    return [str(finding.severity) for finding in lint(text, select=RULE, **options)]


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (f"mlir-opt %s -split-input-file {BUFFERIZE}", ["warning"]),
        ("mlir-opt %s --pass-pipeline='builtin.module(func.func(eliminate-empty-tensors),one-shot-bufferize)'", ["warning"]),
        (f"mlir-opt %s -convert-elementwise-to-linalg {BUFFERIZE}", []),
        ("mlir-opt %s -one-shot-bufferize=allow-unknown-ops", []),
        (f"mlir-opt %s -transform-interpreter {BUFFERIZE}", ["info"]),
        (f"mlir-opt %s -inline | mlir-opt {BUFFERIZE}", ["info"]),
        ("mlir-opt-19 %s -cse", ["info"]),
        ("iree-compile %s", []),
    ],
)  # fmt: skip
def test_the_run_lines_set_the_level(run, expected):
    assert level(f"// RUN: {run}\n{ADD}") == expected


def test_the_settings_set_the_level():
    assert level(ADD) == ["info"]
    assert level(ADD, target="mlir-22") == level(ADD, pipeline="bufferize") == ["warning"]
    assert level(CONCAT, pipeline="bufferize") == ["info"]
    assert (level(ADD, target="iree-3"), level(TO_TENSOR, target="iree-3")) == ([], ["warning"])


def test_the_cures_work():
    (finding,) = lint(ADD, select=RULE)
    mlir_opt(ADD, "-" + re.search(r"run `(.*)` first", finding.message)[1], BUFFERIZE)
    assert fixed(TO_TENSOR, select=RULE) == TO_TENSOR
    mlir_opt(fixed(TO_TENSOR, select=RULE, unsafe=True), BUFFERIZE)


def test_restrict_is_not_offered_where_it_would_be_false():
    view = "bufferization.to_tensor %b : memref<4xf32> to !t"
    text = function(f"%a = {view};%e = {view};%r = linalg.copy ins(%a : !t) outs(%e : !t) -> !t")
    assert [finding.fixes for finding in lint(text, select=RULE)] == [(), ()]
