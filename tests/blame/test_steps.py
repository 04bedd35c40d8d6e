from benchmarks.in_process import InProcess
from mlir_analysis.history.log import Log
from mlir_analyzer.cli import blame
from mlir_analyzer.lsp import large_logs
from tests.blame.helpers import STATED, TAIL, analyzer, log, steps_of
from tests.lsp.stepping import INITIALIZE, commanding, hovering, opening, sent
from tests.support import run_tool


def function(name, *ops, indent=""):
    lines = [f"func.func @{name}() {{", *(f"  my.{op}" for op in ops), "  return", "}"]
    return "".join(f"{indent}{line}\n" for line in lines)


def test_unnamed_modules_and_their_namesakes_are_kept_apart():
    bodies = [
        f"%{n} = arith.constant {n} : i32\n%dead = arith.addi %{n}, %{n} : i32\nreturn %{n} : i32"
        for n in (1, 2)
    ]
    text = "".join(f"module {{ func.func @f() -> i32 {{\n{body}\n}} }}\n" for body in bodies)
    passes = (
        "--pass-pipeline=builtin.module(symbol-dce,builtin.module(func.func(cse),canonicalize))"
    )
    done = run_tool(
        "mlir-opt-22", passes, "--mlir-print-ir-after-all", "--mlir-disable-threading", text=text
    )
    _, *steps = steps_of(done.stderr)
    assert [
        (s.scope, s.changed, "constant 2" in s.before(), "constant 2" in s.after()) for s in steps
    ] == [
        ("func.func @f", True, False, False),
        ("module", False, False, False),
        ("func.func @f", True, True, True),
        ("module", False, True, True),
    ]


def test_aliases_and_locations_are_no_change():
    alone = 'func.func @f() {\n  my.op {map = affine_map<(d0) -> (d0)>} loc("a":1:2)\n}\n'
    inside = "#map = affine_map<(d0) -> (d0)>\nmodule {\n  func.func @f() {\n    my.op {map = #map} loc(#loc)\n  }\n}\n"
    step = steps_of(log(("A", f'{inside}#loc = loc("a":3:4)\n'), ("B", alone)))[1]
    assert (step.changed, step.before()) == (False, alone.replace(' loc("a":1:2)', ""))


def test_with_dumps_before_each_pass_a_step_shows_its_own_work():
    steps = steps_of(
        log(
            ("A", function("f", "a")),
            ("B", function("f", "b")),
            ("C", function("f", "b")),
            when="Before",
        )
    )
    assert [(s.name, s.changed) for s in steps] == [("A", True), ("B", False), ("C", False)]
    assert (steps[0].before(), steps[0].after()) == (function("f", "a"), function("f", "b"))


def test_the_change_in_allocations_copies_and_bytes(tmp_path):
    (
        tmp_path / "a.mlir"
    ).write_text("""func.func @f(%t: tensor<8xf32>, %x: f32, %i: index) -> (tensor<8xf32>, tensor<8xf32>) {
      %u = tensor.insert %x into %t[%i] : tensor<8xf32>
      return %u, %t : tensor<8xf32>, tensor<8xf32>
    }""")
    assert run_tool("mlir-opt-22", "--version").returncode == 0
    passes = "--cse", "--one-shot-bufferize=bufferize-function-boundaries"
    done = analyzer("blame", "--steps", "--", "mlir-opt-22", tmp_path / "a.mlir", *passes)
    assert [" ".join(row.split()) for row in done.out.splitlines()] == [
        "module",
        "CSE no change",
        "OneShotBufferizePass +1 allocation, +1 copy, +32 B of heap, +32 B copied",
    ]


def test_a_large_log_is_listed_without_reading_a_dump(tmp_path, monkeypatch):
    read = []
    monkeypatch.setattr(
        Log, "text", lambda self, dump, text=Log.text: read.append(dump.index) or text(self, dump)
    )
    monkeypatch.setattr(blame, "MAX_ANALYSED_LOG", 100)
    text = log(*((f"P{n}", function("f", f"op{n}")) for n in range(50)))
    (tmp_path / "a.log").write_text(text)
    done = analyzer("blame", tmp_path / "a.log", "--steps", "--format=json")
    assert ([s["name"] for s in done.json], read) == ([f"P{n}" for n in range(50)], [])
    assert "--function" in done.err
    assert steps_of(text)[2].changed and set(read) == {0, 1, 2}


def test_the_parts_of_a_split_file_are_kept_apart():
    part = "func.func @f() -> i32 {{\n%c = arith.constant {} : i32\nreturn %c : i32\n}}\nmodule {{ func.func @g() {{ return }} }}\n"
    passes = "--pass-pipeline=builtin.module(func.func(cse),symbol-dce)"
    flags = "--split-input-file", "--mlir-print-ir-after-all", "--mlir-print-debuginfo"
    done = run_tool(
        "mlir-opt-22", passes, *flags, text="// -----\n".join(map(part.format, (1, 2, 3)))
    )
    assert [(step.name, step.before()) for step in steps_of(done.stderr)] == [
        ("CSE", None),
        ("SymbolDCE", None),
    ] * 3


def test_a_pass_may_rename_the_op_that_it_runs_on():
    before, after = (f"module @{name} {{\n}}\n" for name in ("a.b", "a_b"))
    (step,) = steps_of(log(("Sanitize", before), when="Before") + log(("Sanitize", after)))
    assert (step.before(), step.after()) == (before, after)


def test_the_editor_lists_a_large_log_and_analyses_one_dump_when_asked(monkeypatch):
    monkeypatch.setattr(large_logs, "MAX_PARSED_LOG", 100)
    editor = InProcess()
    editor.queue(INITIALIZE, opening(log(("Tile", STATED), ("Peel", TAIL))))
    (published,) = sent(editor.finish(), "textDocument/publishDiagnostics")
    assert [each["code"] for each in published["diagnostics"]] == ["large-log"]

    def ask(name, **argument):
        return editor.ask("workspace/executeCommand", commanding(name, **argument)["params"])[
            "result"
        ]

    steps = ask("showPipeline", step=1)["steps"]
    assert [
        (s["name"], s["changed"], s["allocations"], s["range"]["start"]["line"]) for s in steps
    ] == [
        ("After Tile", None, None, 0),
        ("After Peel", True, 1, STATED.count("\n") + 2),
    ]
    assert "affine.min" in ask("showIR", step=1)["before"]
    assert editor.ask("textDocument/hover", hovering(0)["params"])["result"] is None
    editor.close()
