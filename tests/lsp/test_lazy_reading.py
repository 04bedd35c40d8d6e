"""The first diagnostics come before a file is wholly read, and must be right all the same."""

import time

import pytest

from benchmarks.varied import varied
from mlir_analysis.engine.document import Document
from mlir_analysis.reader.section import Section
from mlir_analyzer.lsp import opening
from tests.lsp.stepping import URI, hovering, sent, typing
from tests.support import mlir_opt

PUBLISH = "textDocument/publishDiagnostics"


def faulty(is_split):
    text = varied(600, is_split=is_split, findings=1000).replace(
        "  return", "  // mlir-analyzer: ignore[unbounded-alloca]\n  toy.use %gone\n  return", 9
    )
    return text + "// mlir-analyzer: nonsense\n"


SPLIT, WHOLE = faulty(is_split=True), faulty(is_split=False)
TWICE = "func.func private @twice()\n"  # A fault that only the module around it shows.
# Only the callee's body shows that the empty tensor reaches the insert.
CALLER = """\
func.func @caller(%all: tensor<6xf32>, %i: index) -> tensor<6xf32> {
  %e = tensor.empty() : tensor<2xf32>
  %two = call @callee(%e) : (tensor<2xf32>) -> tensor<2xf32>
  %at = arith.addi %i, %i : index
  %r = tensor.insert_slice %two into %all[%at] [2] [1] : tensor<2xf32> into tensor<6xf32>
  return %r : tensor<6xf32>
}
"""
CALLEE = """\
func.func @callee(%t: tensor<2xf32>) -> tensor<2xf32> {
  %one = arith.constant 1.0 : f32
  %r = linalg.fill ins(%one : f32) outs(%t : tensor<2xf32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}
"""
SHAPES = {
    "caller first": CALLER + WHOLE + CALLEE,
    "callee first": CALLEE + WHOLE + CALLER,
    "split": SPLIT,
    "one module": f"module {{\n{TWICE * 2}{WHOLE.partition(chr(10))[2]}{TWICE}}}\n",
    "large sections": f"{WHOLE}// -----\n{TWICE * 2}// -----\n{WHOLE}",
}
any_shape = pytest.mark.parametrize("text", SHAPES.values(), ids=SHAPES)


@pytest.fixture
def slow_server(monkeypatch):
    """Its helper reads most of the file, however few cores there are."""
    look = Document.look
    server = opening.os.getpid()
    monkeypatch.setattr(opening, "MIN_CHARACTERS", 0)
    monkeypatch.setattr(opening.os, "sched_getaffinity", lambda _: {0, 1}, raising=False)

    def slow_look(document):
        time.sleep(0.1 if opening.os.getpid() == server and document.source.unread else 0)
        look(document)

    monkeypatch.setattr(Document, "look", slow_look)


def test_the_benchmarks_varied_ir_is_valid():
    mlir_opt(varied(1500, findings=5))


@pytest.mark.skipif(opening.sys.platform != "linux", reason="only Linux forks a helper")
@any_shape
def test_two_processes_find_what_one_does(slow_server, text):
    document = Document(text, lazily=True)
    found = [each.finding() for each in opening.first_findings(document)]
    assert document.source.unread
    assert found == Document(text).quick_findings()
    assert document.findings() == Document(text).findings()


@any_shape
def test_a_helper_that_dies_costs_no_finding(monkeypatch, text):
    monkeypatch.setattr(opening, "MIN_CHARACTERS", 0)
    monkeypatch.setattr(opening, "_read_from_the_end", lambda *_: 1 // 0)
    found = [each.finding() for each in opening.first_findings(Document(text, lazily=True))]
    assert found == Document(text).quick_findings()


@pytest.mark.parametrize("text", [SPLIT, WHOLE], ids=["split", "whole"])
def test_a_request_or_an_edit_may_come_before_the_rest_is_read(start, slow_server, text):
    last = text.count("\n") - 4
    stepped = start(text)
    stepped.queue(hovering(1, last, 3), typing(1, last, "toy.use %new\n"))
    said = stepped.finish()
    assert "memref" in next(m for m in said if m.get("id") == 1)["result"]["contents"]["value"]
    cold = start(stepped.server.documents[URI].text).finish()
    assert sent(said, PUBLISH)[-1]["diagnostics"] == sent(cold, PUBLISH)[-1]["diagnostics"]


def test_a_rule_sees_a_callee_that_comes_later():
    document = Document(SHAPES["caller first"], lazily=True)
    for _ in "the headers", "the caller":
        document.read_on(1)
    assert document.quick_findings()[0].code == "no-dominating-insertion-point"


def test_an_expected_error_hides_nothing_above_its_function():
    broken = "memref.global @g : memref<2xf3>\n"
    announced = CALLEE.replace("  return", "  // expected-error @+1 {{any}}\n  return")
    document = Document(broken + announced + WHOLE, lazily=True)
    document.read_on(1)
    assert document.quick_findings()[0].code == "syntax-error"


def test_a_fault_in_a_body_that_was_put_off_loses_no_finding(start, monkeypatch):
    cold = sent(start(WHOLE).finish(), PUBLISH)[-1]["diagnostics"]
    monkeypatch.setattr(Section, "read_body", lambda *_: 1 // 0)
    assert sent(start(WHOLE).finish(), PUBLISH)[-1]["diagnostics"] == cold


def test_every_user_of_a_broken_alias_is_reported_before_any_pipeline(start):
    text = varied(1500).replace("#each =", "#other =", 1)
    stepped = start("#each = affine_map<(i, j) -> (i, j)>\n" + text)
    stepped.finish()
    stepped.queue(typing(1, 0, "// "))
    first, whole, *_ = (len(p["diagnostics"]) for p in sent(stepped.finish(), PUBLISH))
    errors = sum(d.code == "undefined-value" for d in stepped.analysis.findings())
    assert errors == text.count("func.func")
    assert first < whole


def test_typing_encodes_only_the_diagnostics_on_the_edited_line(start, monkeypatch):
    stepped = start(varied(900, findings=40))
    stepped.finish()
    cache, encoded = stepped.server.documents[URI].diagnostics, []
    encode = cache._encode
    monkeypatch.setattr(cache, "_encode", lambda *args: encoded.append(args) or encode(*args))
    stepped.queue(typing(1, 2, "  // A note.\n"))
    said = stepped.finish()
    assert len(encoded) <= 2
    cold = start(stepped.server.documents[URI].text).finish()
    assert sent(said, PUBLISH)[-1]["diagnostics"] == sent(cold, PUBLISH)[-1]["diagnostics"]
