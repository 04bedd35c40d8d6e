"""`blame` with `mlir-opt`, RUN lines and transform scripts, and with tools that won't do."""

import os
import signal
import subprocess

import pytest

from mlir_analyzer.compiler import driver
from mlir_analyzer.compiler.driver import Options, explain_command
from mlir_analyzer.compiler.invocation import Invocation
from tests.blame.helpers import TILED, analyzer, line_of
from tests.support import COMMAND, real_tool, run_tool

OPEN = TILED.replace(
    "affine.min affine_map<(i)[n] -> (4, n - i)>", "affine.apply affine_map<(i)[n] -> (n + i)>"
)
PAYLOAD = """func.func @scale(%in: memref<?x32xf32>, %out: memref<?x32xf32>) {
  linalg.add ins(%in, %in : memref<?x32xf32>, memref<?x32xf32>) outs(%out : memref<?x32xf32>)
  return
}
"""
SCRIPT = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @localize(%op: !transform.any_op {transform.consumed}) {
    %p = transform.structured.promote %op {operands_to_promote = [0], use_alloca}
        : (!transform.any_op) -> !transform.any_op  // The culprit.
    transform.yield
  }
  transform.named_sequence @__transform_main(%top: !transform.any_op {transform.readonly}) {
    %add = transform.structured.match ops{["linalg.add"]} in %top : (!transform.any_op) -> !transform.any_op
    %strip, %loop = transform.structured.tile_using_for %add tile_sizes [0, 8] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.include @localize failures(propagate) (%strip) : (!transform.any_op) -> ()
    transform.yield
  }
}
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    real_tool("mlir-opt-22")
    monkeypatch.chdir(tmp_path)

    def write(text, name="t.mlir"):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755 if text.startswith("#!") else 0o644)
        return name

    return write


def gist(done):
    return [
        (f["code"], f["appears_after"], f["source"]["file"], f["source"]["line"]) for f in done.json
    ]


def test_a_warning_that_lasts_and_the_output_as_the_plain_command_writes_it(write, tmp_path):
    done = analyzer(
        "blame", "--format=json", "--", "mlir-opt-22", write(OPEN), "--cse", "-o", "out.mlir"
    )
    assert (done.status, gist(done)) == (1, [("unbounded-alloca", None, "t.mlir", 6)])
    assert (tmp_path / "out.mlir").read_text() == run_tool("mlir-opt-22", "t.mlir", "--cse").stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.mlir", "t.mlir"]


def test_a_function_is_judged_without_the_rest_of_its_module(write):
    text = "memref.global @g : memref<2xf32>\n" + OPEN.replace(
        "  return", "  %g = memref.get_global @g : memref<2xf32>\n  return"
    )
    done = analyzer("blame", "--format=json", "--", "mlir-opt-22", write(text), "--symbol-dce")
    assert (gist(done), done.err) == ([("unbounded-alloca", None, "t.mlir", 7)], "")


def test_what_a_later_pass_cures_is_shown_only_when_asked_for(write):
    text = "func.func @f(%n: index) {\n  %m = memref.alloca(%n) : memref<?xf32>\n  return\n}\n"
    command = "--", "mlir-opt-22", write(text), "--symbol-dce", "--canonicalize"
    assert analyzer("blame", "--format=json", *command)[:2] == (0, "[]\n")
    done = analyzer("blame", "--all", "--format=json", *command)
    assert (done.status, [f["goes_after"] for f in done.json]) == (0, ["Canonicalizer"])


def test_a_large_clean_output_is_judged_without_dumps(write, monkeypatch):
    monkeypatch.setattr(driver, "LARGE_INPUT", 0)
    clean, warned = (
        explain_command(Invocation(("mlir-opt-22", write(text), "--cse")), Options())
        for text in (PAYLOAD, OPEN)
    )
    assert (clean.blames, [dump.header.pass_name for dump in clean.log.dumps]) == (
        [],
        ["the last pass"],
    )
    assert [blame.code for blame in warned.blames] == ["unbounded-alloca"]


def test_errors_of_the_parser_and_of_a_pass(write):
    done = analyzer(
        "blame", "--format=json", "--", "mlir-opt-22", write("\nfunc.func @f() { oops }")
    )
    assert (done.status, gist(done)) == (1, [("compiler-error", None, "t.mlir", 2)])
    text = 'func.func @f(%t: tensor<2xf32>) {\n  "my.use"(%t) : (tensor<2xf32>) -> ()\n  return\n}'
    flags = "--allow-unregistered-dialect", "--cse", "--one-shot-bufferize"
    done = analyzer("blame", "--format=json", "--", "mlir-opt-22", write(text), *flags)
    assert gist(done) == [("compiler-error", "OneShotBufferizePass", "t.mlir", 2)]


@pytest.mark.parametrize(
    ("script", "status", "words"),
    [
        (None, 2, "not found on PATH"),
        (
            'case "$*" in *mlir-print*) echo "Unknown argument --mlir-print-debuginfo" >&2; exit 1;; esac',
            2,
            "lacks MLIR's printing flags",
        ),
        (
            'echo "module {"; echo "}"; echo "error: frame too large" >&2',
            1,
            "[compiler-error]: frame too",
        ),
        ("exit 0", 2, "printed neither dumps nor IR"),
        ("echo no such pass >&2; exit 3", 1, "exited with status 3: no such pass"),
        (
            'case "$*" in *version*) exit;; esac; printf "// -----// IR Dump Before Fold (fold) //----- //\\nmodule {\\n}\\n" >&2; kill -SEGV $$',
            1,
            "raised by Fold",
        ),
        ("exec sleep 60", 2, "time limit of 0.5 s"),
    ],
)
def test_tools_that_give_no_dumps(write, script, status, words):
    tool = f"./{write(f'#!/bin/sh{chr(10)}{script}', 'my-opt')}" if script else "absent-opt"
    done = analyzer(
        "blame", "--timeout", 0.5 if "sleep" in str(script) else 60, "--", tool, write(TILED)
    )
    assert (done.status, words in done.out + done.err) == (status, True)


@pytest.mark.parametrize("version", [19, 22])
def test_a_transform_script_is_stepped_op_by_op(write, version):
    real_tool(f"mlir-opt-{version}")
    text = f"// RUN: mlir-opt-{version} %s \\\n// RUN:   --transform-interpreter --cse | FileCheck %s\n{PAYLOAD}{SCRIPT}"
    done = analyzer("blame", "--run-lines", write(text), "--format=json")
    assert gist(done) == [("unbounded-alloca", "transform.structured.promote", "t.mlir", 4)]
    steps = analyzer("blame", "--run-lines", "t.mlir", "--steps", "--format=json").json
    assert [
        (s["name"].rpartition(".")[2], s["changed"], s["change"]["allocations"]) for s in steps
    ] == [
        ("match", False, 0),
        ("tile_using_for", True, 0),
        ("promote", True, 1),
        ("include", False, 0),
        ("InterpreterPass", False, 0),
        ("CSE", True, 0),
    ]


def test_a_script_in_a_library_and_a_step_that_fails(write):
    library = write(
        SCRIPT.replace("[0, 8]", "[0, 8, 2]")
        .replace("%loop =", "%l:2 =")
        .replace("-> (!t", "-> (!transform.any_op, !t"),
        "lib.mlir",
    )
    flags = (
        f"--transform-preload-library=transform-library-paths={library}",
        "--transform-interpreter",
    )
    done = analyzer("blame", "--format=json", "--", "mlir-opt-22", write(PAYLOAD), *flags)
    line = line_of(SCRIPT, "tile_using_for")
    assert gist(done) == [
        ("compiler-error", "transform.structured.tile_using_for", "lib.mlir", line)
    ]


def test_pipes_temporary_files_and_split_input(write):
    runs = (
        "// RUN: sed s/SIZE/%%n/ %s > %t.mlir\n"
        "// RUN: mlir-opt-22 < %t.mlir --split-input-file --cse | mlir-opt-22 --split-input-file --symbol-dce | absent-check\n"
        "// RUN: touch never\n"
    )
    sized = TILED.replace("alloca(%len)", "alloca(SIZE)")
    done = analyzer(
        "blame",
        "--run-lines",
        write(f"{runs}{TILED}// -----\n{sized}"),
        "--ignore=stack-growth",
        "--format=json",
    )
    line = line_of(f"{runs}{TILED}// -----\n{sized}", "alloca(SIZE)")
    assert [(f["code"], f["run_line"], f["source"]["line"]) for f in done.json] == [
        ("unbounded-alloca", 2, line)
    ] * 2
    assert analyzer("blame", "never").status == 2


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("FileCheck %s", "no RUN line that starts a compiler"),
        ("mlir-opt-22 %s %my_flags", "t.mlir:1: %my_flags is a substitution"),
    ],
)
def test_run_lines_that_cannot_be_run(write, line, words):
    done = analyzer("blame", "--run-lines", write(f"// RUN: {line}\n{TILED}"))
    assert (done.status, words in done.err) == (2, True)


def test_reruns_write_none_of_the_users_files():
    words = "env A=1 iree-compile --iree-hal-dump-executable-files-to out m.mlir --mlir-print-ir-after cse --x=1 -o m.vmfb"
    rerun = Invocation(tuple(words.split())).writing_to("/scratch/o").with_flags("--x=2")
    assert str(rerun) == "env A=1 iree-compile m.mlir -o=/scratch/o --x=2"


def test_irees_interpreter_is_stepped_too(write):
    script = """module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%top: !transform.any_op {transform.readonly}) {
        %f = transform.structured.match ops{["func.func"]} in %top : (!transform.any_op) -> !transform.any_op
        transform.apply_dce to %f : !transform.any_op
        transform.yield
      }
    }"""
    dead = "func.func @f(%n: index) {\n  %m = memref.alloca(%n) : memref<?xf32>\n  return\n}\n"
    command = real_tool("iree-opt"), write(dead + script), "--iree-transform-dialect-interpreter"
    _, step, _ = analyzer("blame", "--steps", "--format=json", "--", *command).json
    assert (step["name"], step["change"]["allocations"]) == ("transform.apply_dce", -1)


def test_a_run_line_that_cannot_be_run_spoils_no_other(write):
    text = f"// RUN: mlir-opt-22 %s --load-pass-plugin=a%shlibext\n// RUN: mlir-opt-22 %s --cse\n{TILED}"
    done = analyzer("blame", "--run-lines", write(text), "--steps", "--select=stack-limit")
    assert (done.status, "CSE" in done.out, "t.mlir:1: %shlibext" in done.err) == (2, True, True)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_the_compiler_and_leaves_no_scratch_files(write, tmp_path, number, status):
    os.mkfifo("started")
    os.mkdir("scratch")
    tool = write("#!/bin/sh\necho $$ > started\nexec sleep 60\n", "slow-opt")
    with subprocess.Popen(
        [*COMMAND, "blame", "--", f"./{tool}", write(TILED)],
        env={**os.environ, "TMPDIR": str(tmp_path / "scratch")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as blame:
        compiler = int((tmp_path / "started").read_text())
        blame.send_signal(number)
        assert (blame.wait(30), os.listdir("scratch")) == (status, [])
    with pytest.raises(ProcessLookupError):
        os.kill(compiler, 0)
