"""The first diagnostics come before a file is wholly read, and must be right all the same."""

import time

import pytest

from benchmarks.varied import varied
from mlir_analysis.engine.document import Document
from mlir_analyzer.lsp import opening
from tests.lsp.stepping import URI, hovering, sent, typing
from tests.support import mlir_opt

PUBLISH = "textDocument/publishDiagnostics"
TEXT = (
    varied(600, is_split=True, findings=1000).replace(
        "  return", "  // mlir-analyzer: ignore[unbounded-alloca]\n  toy.use %gone\n  return", 9
    )
    + "// mlir-analyzer: nonsense\n"
)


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
def test_two_processes_find_what_one_does(slow_server):
    document = Document(TEXT, lazily=True)
    found = [each.finding() for each in opening.first_findings(document)]
    assert document.source.unread
    assert found == Document(TEXT).quick_findings()
    assert document.findings() == Document(TEXT).findings()


def test_a_helper_that_dies_costs_no_finding(monkeypatch):
    monkeypatch.setattr(opening, "MIN_CHARACTERS", 0)
    monkeypatch.setattr(opening, "_read_from_the_end", lambda *_: 1 // 0)
    found = [each.finding() for each in opening.first_findings(Document(TEXT, lazily=True))]
    assert found == Document(TEXT).quick_findings()


def test_a_request_or_an_edit_may_come_before_the_rest_is_read(start, slow_server):
    last = TEXT.count("\n") - 4
    stepped = start(TEXT)
    stepped.queue(hovering(1, last, 3), typing(1, last, "toy.use %new\n"))
    said = stepped.finish()
    assert "memref" in next(m for m in said if m.get("id") == 1)["result"]["contents"]["value"]
    cold = start(stepped.server.documents[URI].text).finish()
    assert sent(said, PUBLISH)[-1]["diagnostics"] == sent(cold, PUBLISH)[-1]["diagnostics"]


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
