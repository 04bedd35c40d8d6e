"""Imported ops in the editor."""

import shutil

import pytest

from mlir_analysis.ide.completion import complete
from mlir_analysis.ide.hover import hover
from tests.lsp.stepping import Stepped, sent
from tests.ods.loom import LOOM, in_function
from tests.support import document

TEXT = in_function("%r = loom.ply %f, %f : f32")
WATCHING = {"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}}


@pytest.fixture
def server(tmp_path):
    (tmp_path / "mlir-analyzer.toml").write_text('dialects = ["ops.json"]\ntarget = "mlir-22"')
    started = []

    def start():
        started.append(Stepped(TEXT, (tmp_path / "a.mlir").as_uri(), capabilities=WATCHING))
        return started[0]

    yield start
    started[0].close()
    started[0].server.scratch.remove()


def test_hover_shows_the_summary_signature_and_traits(loom):
    shown = hover(document(TEXT, registry=loom), TEXT.index("ply")).markdown
    assert "Twists two threads into one" in shown
    assert r"The \*second\* thread wraps \<the first\>." in shown
    assert "paragraph above" not in shown
    assert "**Operands:** `a` (signless-integer); `b`" in shown
    assert "`twist` (optional, a twist)" in shown
    assert "**Traits:** `Commutative`, `Pure`, `SameOperandsAndResultType`" in shown


def test_an_op_with_a_cpp_parser_still_has_its_docs(loom):
    text = in_function("%r = loom.tangle %i ~ %j")
    shown = hover(document(text, registry=loom), text.index("tangle")).markdown
    assert "Has a parser in C++" in shown
    assert "`Pure`" in shown


def test_completion_offers_the_required_parts_of_the_format(loom):
    text = in_function("%r = loom.pl")
    item = complete(document(text, registry=loom), text.index("loom.pl") + 7).items[0]
    assert (item.label, item.detail) == ("loom.ply", "Twists two threads into one")
    assert item.snippet == "loom.ply %${1:a}, %${2:b} : ${3:thread type}"


def test_go_to_definition_opens_the_td_line(server, loom_file, tmp_path):
    (tmp_path / "mlir-analyzer.toml").write_text(f"dialects = ['{loom_file}']")
    stepped = server()
    at = {"textDocument": {"uri": stepped.uri}, "position": {"line": 1, "character": 11}}
    (found,) = stepped.ask("textDocument/definition", at)["result"]
    source = LOOM / "loom/LoomOps.td"
    assert found["uri"] == source.as_uri()
    assert "def Loom_PlyOp" in source.read_text().split("\n")[found["range"]["start"]["line"]]


def test_the_dialect_file_is_watched_and_read_again(server, loom_file, tmp_path):
    stepped = server()
    said = stepped.until(lambda message: message.get("method") == "window/showMessage")
    assert "no such dialect file" in sent(said, "window/showMessage")[0]["message"]
    assert "**/ops.json" in str(sent(said, "client/registerCapability"))
    assert stepped.analysis.settings.target == "mlir-22"
    assert stepped.analysis.findings() == []
    shutil.copy(loom_file, tmp_path / "ops.json")
    stepped.queue({"method": "workspace/didChangeWatchedFiles", "params": {"changes": []}})
    stepped.until(lambda message: "signless-integer" in str(message))


@pytest.mark.parametrize("typed", ['%r = "loom.pl', '%r = "loom.pl"'])
def test_completion_offers_the_name_alone_in_generic_form(loom, typed):
    text = in_function(typed)
    item = complete(document(text, registry=loom), text.index("loom.pl") + 7).items[0]
    assert (item.label, item.snippet) == ("loom.ply", None)


@pytest.mark.parametrize("typed", ['toy.say "loom.pl"', '// {"loom.pl', 'toy.x {"loom.pl" = 1}'])
def test_completion_offers_no_op_in_other_strings(loom, typed):
    text = in_function(typed)
    assert complete(document(text, registry=loom), text.index("loom.pl") + 7).items == []
