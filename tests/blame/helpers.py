"""Logs, sources and in-process runs for the tests of `blame`."""

import contextlib
import gc
import io
import json
from typing import NamedTuple

from mlir_analysis.history.log import Log
from mlir_analysis.history.steps import Steps
from mlir_analysis.history.tracking import History
from mlir_analyzer.cli.main import main
from tests.support import ROOT, real_tool, settings

TAIL = (ROOT / "examples/peeled_tail.mlir").read_text()
STATED = TAIL.replace(
    "%left = affine.apply affine_map<(i)[n] -> (n - i)>",
    "%left = affine.min affine_map<(i)[n] -> (n - i, 7)>",
)
TILED = """func.func @f(%n: index, %v: f32) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %n step %c4 {
    %len = affine.min affine_map<(i)[n] -> (4, n - i)>(%i)[%n]
    %m = memref.alloca(%len) : memref<?xf32>
    func.call @use(%m) : (memref<?xf32>) -> ()
  }
  return
}
func.func private @use(memref<?xf32>)
"""
CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=x86-64-v3",
]


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def analyzer(*words):
    """The command line, without the cost of a process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main(list(map(str, words)))
        except SystemExit as refusal:
            status = refusal.code
        finally:
            gc.unfreeze()
            gc.enable()
    return Done(status, out.getvalue(), err.getvalue())


def iree_compile(source, *flags, device=CPU):
    return [real_tool("iree-compile"), source, *device, *flags, "-o", source.with_suffix(".vmfb")]


def log(*dumps, when="After"):
    return "".join(
        f"// -----// IR Dump {when} {name} ({name.split()[0].lower()}) //----- //\n{text}\n"
        for name, text in dumps
    )


def steps_of(text):
    return Steps(History(Log(text.encode())), settings()).of_passes()


def line_of(text, words):
    """The first line that holds the words, counted from 1."""
    return text[: text.index(words)].count("\n") + 1
