"""Compile and explain: when a command may run, and where its findings and cures land."""

import pytest

from mlir_analysis.findings import apply_edits
from mlir_analysis.history.blame import Cure
from mlir_analysis.history.printed import Position
from mlir_analysis.settings import Settings, Severity
from mlir_analyzer.lsp.compiling import launch
from mlir_analyzer.lsp.compiling.compilation import Compilation
from mlir_analyzer.lsp.compiling.job import Explained, Job, Report
from tests.lsp.programs import SQUARE
from tests.lsp.stepping import commanding, sent
from tests.support import ROOT, real_tool

TRUSTED = {"allowRun": True, "clientShowsResults": True}
CAPABILITIES = {
    "textDocument": {
        "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}}},
        "publishDiagnostics": {"relatedInformation": True},
    }
}
IREE = (
    "iree-compile %s --iree-hal-target-device=local \\\n// RUN:   "
    "--iree-hal-local-target-device-backends=llvm-cpu --iree-llvmcpu-target-cpu=x86-64-v3 -o %t"
)


@pytest.fixture
def open_file(start, tmp_path):
    def open_(text, **options):
        path = tmp_path / "a b.mlir"
        path.write_text(text)
        stepped = start(
            text, uri=path.as_uri(), capabilities=CAPABILITIES, initializationOptions=options
        )
        stepped.path, stepped.id = path, {"textDocument": {"uri": stepped.uri}}
        stepped.finish()
        return stepped

    return open_


@pytest.fixture
def jobs(monkeypatch):
    """The compiles that the server would have started."""
    started = []

    async def record(server, prepared, token):
        started.append(prepared.job)

    monkeypatch.setattr(launch, "_compile", record)
    return started


def save(stepped):
    stepped.queue({"method": "textDocument/didSave", "params": stepped.id})
    return stepped.finish()


def change(stepped, version, *edits):
    changes = [{"range": edit["range"], "text": edit["newText"]} for edit in reversed(edits)]
    target = {"uri": stepped.uri, "version": version}
    params = {"textDocument": target, "contentChanges": changes}
    stepped.queue({"method": "textDocument/didChange", "params": params})
    return compilers_findings(stepped.finish())


def inserting(line, text):
    at = {"line": line, "character": 0}
    return {"range": {"start": at, "end": at}, "newText": text}


def compilers_findings(said):
    found = sent(said, "textDocument/publishDiagnostics")[-1]["diagnostics"]
    return [each for each in found if each["message"].startswith(("iree-compile:", "mlir-opt"))]


def compile_(stepped, **argument):
    stepped.queue(commanding("compile", stepped.uri, **argument))
    said = stepped.until(lambda message: message.get("id") == "compile")
    return said[-1], said


def lenses(stepped):
    found = stepped.ask("textDocument/codeLens", stepped.id)["result"]
    return [(each["range"]["start"]["line"], each["command"]["title"]) for each in found]


def test_opening_runs_nothing_and_saving_runs_only_the_setting(open_file, jobs, tmp_path):
    text = f"// RUN: my-opt %s | FileCheck %s\n// RUN: echo hello\n{SQUARE}"
    stepped = open_file(text, **TRUSTED, compiler="my-compile '-o=x y'")
    assert [lens for lens in lenses(stepped) if "Compile" in lens[1]] == [
        (0, "Compile and explain"),
        (0, "Compile and explain with my-compile"),
    ]
    assert jobs == []
    save(stepped)
    assert [(job.run_line, job.words, job.cwd) for job in jobs] == [
        (None, ("my-compile", "-o=x y", str(stepped.path)), tmp_path)
    ]
    save(open_file(text, **TRUSTED))
    assert len(jobs) == 1


def test_an_untrusted_workspace_runs_nothing(open_file, jobs, tmp_path):
    (tmp_path / "mlir-analyzer.toml").write_text('compiler = "my-compile"')
    stepped = open_file(f"// RUN: my-opt %s\n{SQUARE}", allowRun=False, compiler="my-compile")
    save(stepped)
    assert "not trusted" in compile_(stepped, line=0)[0]["error"]["message"]
    assert not any("Compile" in title for _, title in lenses(stepped))
    assert jobs == []


@pytest.mark.parametrize(("answer", "runs"), [(None, 0), ({"title": "Run It on Each Save"}, 2)])
def test_a_settings_files_compiler_needs_trust_or_one_yes(open_file, jobs, tmp_path, answer, runs):
    (tmp_path / "mlir-analyzer.toml").write_text('compiler = ["my-compile", "--in=%s"]')
    stepped = open_file(SQUARE)
    stepped.queue({"method": "textDocument/didSave", "params": stepped.id})
    asked = stepped.answer("window/showMessageRequest", result=answer)
    assert asked["message"].endswith("my-compile --in=%s")
    assert sent(save(stepped), "window/showMessageRequest") == []
    assert len(jobs) == runs


def test_text_that_is_not_saved_is_not_compiled(open_file, jobs):
    stepped = open_file(f"// RUN: my-opt %s\n{SQUARE}", **TRUSTED)
    change(stepped, 1, inserting(1, "// more\n"))
    assert "save it first" in compile_(stepped, line=0)[0]["error"]["message"]
    assert jobs == []


@pytest.mark.parametrize("value", ["a | b", "a 'b", 7])
def test_a_bad_compiler_setting_is_named(start, value):
    said = start(SQUARE, initializationOptions={"compiler": value}).finish()
    assert "mlir-analyzer.compiler is ignored" in sent(said, "window/showMessage")[0]["message"]


@pytest.mark.parametrize(
    ("run_line", "cured"),
    [
        ("iree-compile %s | FileCheck %s", "iree-compile --limit=9 %s | FileCheck %s"),
        ("iree-compile %s \\\n// RUN: -limit=1", "iree-compile %s \\\n// RUN: --limit=9"),
        ("iree-compile %s --limit 1", None),
    ],
)
def test_a_cure_by_flag_edits_the_run_line_or_else_is_spelt_out(tmp_path, run_line, cured):
    path, body = tmp_path / "a.mlir", '\n"é😀" here\n'
    source, cure = Position(str(path), run_line.count("\n") + 2, 10), Cure("raise", ("--limit=9",))
    found = Explained("stack-limit", Severity.ERROR, "too big", source, None, [], {}, [cure])
    text, job = f"// RUN: {run_line}{body}", Job(path, Settings(), 0, (), None, False)
    (finding,) = Compilation(
        job, Report("iree-compile", False, "", [found]), text
    ).findings.values()
    assert text[slice(*finding.span)] == "here"
    if cured:
        assert apply_edits(text, finding.fixes[0].edits) == f"// RUN: {cured}{body}"
    else:
        assert not finding.fixes and "It compiles with --limit=9" in finding.message


@pytest.mark.slow
def test_a_missing_compiler_is_reported_on_saving(open_file):
    stepped = open_file(SQUARE, **TRUSTED, compiler="no-such-opt")
    stepped.queue({"method": "textDocument/didSave", "params": stepped.id})
    said = stepped.until(lambda message: message.get("method") == "window/showMessage")
    assert "no-such-opt: not found on PATH" in said[-1]["params"]["message"]


def test_a_run_lines_real_passes_are_listed_with_their_diffs(open_file):
    opt = real_tool("mlir-opt-22")
    stepped = open_file(
        f"\n// RUN: {opt} %s --cse --convert-elementwise-to-linalg --one-shot-bufferize | FileCheck %s\n{SQUARE}",
        **TRUSTED,
    )
    reply, said = compile_(stepped, line=1)
    assert reply["result"]["verdict"] == "mlir-opt-22 succeeded"
    assert sent(said, "mlir-analyzer/compiled") == [{"uri": stepped.uri}]
    assert (1, "mlir-opt-22 succeeded") in lenses(stepped)
    steps = stepped.command("showPipeline", compiled=True)["result"]["steps"]
    assert [step["changed"] for step in steps] == [False, False, True]
    assert (steps[2]["before"]["allocations"], steps[2]["allocations"]) == (0, 1)
    sides = stepped.command("showIR", compiled=True, step=steps[2]["name"])["result"]
    assert ["memref.alloc" in sides[side] for side in ("before", "after")] == [False, True]


def test_a_failing_compile_lands_on_its_op_and_a_quick_fix_cures_it(open_file):
    real_tool("iree-compile")
    text = f"// RUN: {IREE}\n" + (ROOT / "examples/oversized_tile.mlir").read_text()
    stepped, line = open_file(text, **TRUSTED), text[: text.index("linalg.matmul")].count("\n")
    reply, said = compile_(stepped, line=1)
    assert reply["result"]["verdict"] == "iree-compile failed"
    (found,) = compilers_findings(said)
    assert (found["code"], found["severity"]) == ("stack-limit", 1)
    assert abs(found["range"]["start"]["line"] - line) <= 1
    steps = stepped.command("showPipeline", compiled=True)["result"]["steps"]
    (blamed,) = (step for step in steps if step["findings"])
    assert "Tile" in blamed["name"] and blamed["culprit"] == blamed["name"]

    (moved,) = change(stepped, 1, inserting(2, "\n"))
    assert moved["range"]["start"]["line"] == found["range"]["start"]["line"] + 1
    where = {"range": moved["range"], "context": {"diagnostics": [], "only": ["quickfix"]}}
    tile, flag = stepped.ask("textDocument/codeAction", stepped.id | where)["result"][:2]
    assert "stack-allocation-limit" in flag["edit"]["changes"][stepped.uri][0]["newText"]
    assert change(stepped, 2, *tile["edit"]["changes"][stepped.uri]) == []
    stepped.path.write_text(stepped.analysis.text)
    assert compile_(stepped, line=0, steps=False)[0]["result"]["succeeded"]
