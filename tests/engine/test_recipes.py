"""The code on the architecture page works as the page says."""

import re

import pytest

from benchmarks.in_process import InProcess
from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.ir import registry
from mlir_analyzer.lsp import main
from tests.lsp.stepping import DOCUMENT, INITIALIZE, opening
from tests.support import ROOT, opt, parse, reported


def run_recipe(heading):
    page = (ROOT / "docs/architecture.md").read_text().partition(f"### {heading}\n")[2]
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    return names


@pytest.fixture
def demo_dialect(monkeypatch):
    registry.all_definitions()  # So that no dialect first loads into the copy.
    monkeypatch.setattr(registry, "_definitions", dict(registry._definitions))
    run_recipe("An op with regions")


def choosing(type_, first, second, before="", after=""):
    return f"""
    func.func @f(%c: i1, %t: tensor<4xf32>, %x: f32, %i: index) -> {type_} {{
      {before}
      %r = demo.when %c -> {type_} {{
        {first}
        demo.give %a : {type_}
      }} else {{
        demo.give {second} : {type_}
      }}
      {after}
      return %r : {type_}
    }}
    """


def test_bounds_follow_the_new_op(demo_dialect):
    text = choosing("index", "%a = arith.constant 9 : index", "%b", "%b = arith.constant 2 : index")
    assert Bounds().range(parse(text)[0].body.last.operands[0]) == (2, 9)


def test_the_new_op_is_bufferized(demo_dialect):
    update = "%a = tensor.insert %x into %t[%i] : tensor<4xf32>"
    printed = opt(choosing("tensor<4xf32>", update, "%t"), "bufferize")
    assert "demo.when" in printed and "tensor<" not in printed and "memref.alloc" not in printed
    late_read = "%old = tensor.extract %t[%i] : tensor<4xf32>"
    assert reported(choosing("tensor<4xf32>", update, "%t", after=late_read)) == [
        (5, "tensor-copy")
    ]


def test_the_memory_rules_follow_the_new_op(demo_dialect):
    type_ = "memref<4xf32>"
    before = f"%b = memref.alloc() : {type_}"
    frees = f"memref.dealloc %b : {type_} %a = memref.alloc() : {type_}"
    text = choosing(type_, frees, "%b", before, f"memref.store %x, %b[%i] : {type_}")
    assert (10, "use-after-free") in reported(text)


def test_the_new_editor_feature_is_announced_and_answers(monkeypatch):
    features = run_recipe("An editor feature")["features"]
    monkeypatch.setattr(main, "_FEATURES", (*main._FEATURES, features))
    server = InProcess()
    hello = server.ask("initialize", INITIALIZE["params"])
    assert hello["result"]["capabilities"]["declarationProvider"]
    server.queue(opening("func.func @f(%a: i32) -> i32 {\n  return %a : i32\n}\n"))
    at = {"position": {"line": 1, "character": 10}}
    found = server.ask("textDocument/declaration", DOCUMENT | at)["result"]
    server.close()
    assert found["range"]["start"] == {"line": 0, "character": 13}
