"""`reduce` with real compilers, and with scripts that misbehave."""

import os
import signal
import subprocess
import sys
import time

import pytest

from mlir_analyzer.cli.main import main
from mlir_analyzer.runner import comparison, session
from tests.support import COMMAND, real_tool, run_tool
from tests.transforms import control_programs

BUFFERIZE = "--one-shot-bufferize=bufferize-function-boundaries"
CULPRIT = """func.func @culprit(%t: tensor<2xi8>, %i: index) -> i8 {
  %joined = tensor.concat dim(0) %t, %t : (tensor<2xi8>, tensor<2xi8>) -> tensor<4xi8>
  %first = tensor.extract %joined[%i] : tensor<4xi8>
  return %first : i8
}
"""
TEXT = "".join(f"func.func private @f{n}()\n" for n in range(6)) + CULPRIT


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.mlir").write_text(TEXT)
    return tmp_path


def reduce(*command, flags=()):
    return main(["reduce", "in.mlir", "-o", "out.mlir", *flags, "--", *command])


def test_an_error_is_kept_and_no_other_file_is_touched(folder, capsys):
    text = control_programs.Function(1).text + CULPRIT
    (folder / "in.mlir").write_text(text)
    assert reduce(real_tool("mlir-opt-19"), "./in.mlir", BUFFERIZE, "-o", "compiled.mlir") == 0
    small = (folder / "out.mlir").read_text()
    assert "not bufferized" in run_tool("mlir-opt-19", BUFFERIZE, text=small).stderr
    assert "not bufferized" in capsys.readouterr().out and small.count("\n") == 4
    assert "tensor.concat" in small
    assert (folder / "in.mlir").read_text() == text
    assert sorted(os.listdir(folder)) == ["in.mlir", "out.mlir"]


def test_another_error_is_not_taken_for_the_first(folder):
    script = "grep -q @f3 in.mlir && echo error: size 12 >&2 || echo error: other >&2; exit 1"
    assert reduce("sh", "-c", script) == 0
    assert (folder / "out.mlir").read_text() == "func.func private @f3()\n"


def test_the_same_message_about_another_op_is_another_error(folder):
    (folder / "in.mlir").write_text(
        CULPRIT.replace("tensor<2xi8>", "tensor<?xi8>").replace("4x", "?x")
    )
    assert reduce(real_tool("mlir-opt-19"), "in.mlir", BUFFERIZE) == 0
    assert "tensor.concat" in (folder / "out.mlir").read_text()


def test_another_crash_is_not_taken_for_the_first(folder):
    frames = r"#0 0x1 llvm::sys::PrintStackTrace\n#1 0x2 (/lib/libc.so.6+0x3)\n#2 0x%x %s\n"
    place = "$(grep -q @f2 in.mlir && echo fold || echo verify)"
    assert reduce("sh", "-c", f"printf '{frames}' $$ {place} >&2; kill -SEGV $$") == 0
    assert (folder / "out.mlir").read_text() == "func.func private @f2()\n"


def test_match_keeps_output_whatever_the_status(folder):
    assert reduce("cat", "in.mlir", flags=["--match", "@f[45]"]) == 0
    assert (folder / "out.mlir").read_text() == "func.func private @f4()\n"


def test_a_hang_is_kept(folder):
    (folder / "in.mlir").write_text("func.func private @a()\nfunc.func private @b()\n")
    script = "grep -q @b in.mlir && exec sleep 60"
    assert reduce("sh", "-c", script, flags=["--timeout", "1", "-j4"]) == 0
    assert (folder / "out.mlir").read_text() == "func.func private @b()\n"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["cat", "in.mlir"], "does not fail"),
        (["sh", "-c", "cat in.mlir; mkdir once"], "only sometimes on in.mlir (3 of 4 runs)"),
        (["sh", "-c", "cat in.mlir; mkdir once && exit 3"], "sometimes fails in the same way"),
        (["mlir-opt-22", "in.mlir", "--no-such-flag"], "on an empty file"),
        (["mlir-opt-22", "in.mlir", "--csee"], "Unknown command line argument '--csee'"),
        (["false", "other.mlir"], "must name in.mlir"),
        (["no-such-compiler", "in.mlir"], "not found"),
    ],
)
def test_a_command_that_can_t_be_reduced_gets_its_reason(folder, capsys, command, cause):
    assert reduce(*command) == 2
    assert cause in capsys.readouterr().err and not (folder / "out.mlir").exists()


MISCOMPILED = """func.func @main(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %gap = arith.subi %sum, %b : i32
  return %gap : i32
}
"""


@pytest.fixture
def in_process(monkeypatch):
    monkeypatch.setattr(comparison, "run_job", lambda job, _: session.execute(job, print))


def test_results_keeps_a_changed_result(folder, capsys, in_process):
    (folder / "in.mlir").write_text(MISCOMPILED)
    assert reduce("sed", "s/subi/xori/", "in.mlir", flags=["--results", "-j1"]) == 0
    small = (folder / "out.mlir").read_text()
    assert ("subi" in small, "addi" in small, "return %gap" in small) == (True, False, True)
    assert "changes from" in capsys.readouterr().out


def test_results_says_why_a_program_proves_nothing(folder, capsys, in_process):
    unwritten = "%m = memref.alloca() : memref<i32>\n%sum = memref.load %m[] : memref<i32>"
    (folder / "in.mlir").write_text(
        MISCOMPILED.replace("%sum = arith.addi %a, %b : i32", unwritten)
    )
    assert reduce("sed", "s/subi/xori/", "in.mlir", flags=["--results", "-j1"]) == 2
    assert "proves nothing" in capsys.readouterr().err


def test_the_file_is_never_the_output(folder, capsys):
    (folder / "out.mlir").symlink_to("in.mlir")
    assert reduce("false", "in.mlir") == 2
    assert "never changed" in capsys.readouterr().err


def test_ctrl_c_keeps_the_best_result_so_far(folder):
    # It stalls once it is given a file that is smaller than one that it has accepted.
    script = (
        "import os, sys, time; text = open(sys.argv[1]).read()\n"
        "if os.path.exists('out.mlir') and 'culprit' not in open('out.mlir').read():\n"
        "    open('stalled', 'w'); time.sleep(60)\n"
        "sys.exit('@f1' in text)"
    )
    (scratch := folder / "tmp").mkdir()
    process = subprocess.Popen(
        [*COMMAND, "reduce", "in.mlir", "-o", "out.mlir", "--", sys.executable, "-Ic", script, "in.mlir"],
        stderr=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )  # fmt: skip
    while not (folder / "stalled").exists() and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert "best result so far" in process.communicate(timeout=50)[1]
    small = (folder / "out.mlir").read_text()
    assert (process.returncode, "@f1" in small, "culprit" in small) == (130, True, False)
    assert os.listdir(scratch) == []
