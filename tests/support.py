"""Helpers that most tests share."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from mlir_analysis.engine.document import Document
from mlir_analysis.engine.fixing import fix_text
from mlir_analysis.engine.optimize import optimize
from mlir_analysis.settings import Settings, Target

ROOT = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-m", "mlir_analyzer"]


def settings(target="any", pipeline="", select=None, **more):
    chosen = None if select is None else frozenset(select.split(","))
    return Settings(Target(target), pipeline, select=chosen, **more)


def document(text, **options):
    return Document(textwrap.dedent(text), settings(**options))


def parse(text):
    """The top-level ops of text that must have no errors."""
    opened = document(text, select="syntax-error,undefined-value,type-mismatch,invalid-op")
    assert [f.message for f in opened.findings()] == []
    return opened.source.sections[0].root.body.ops


def lint(text, **options):
    return document(text, **options).findings()


def reported(text, **options):
    """Each finding as (line counted from 1, rule)."""
    opened = document(text, **options)
    return [(opened.lines.line_of(f.span.start) + 1, f.code) for f in opened.findings()]


def fixed(text, unsafe=False, **options):
    return fix_text(textwrap.dedent(text), settings(**options), unsafe).text


def opt(text, pipeline="", **options):
    return optimize(document(text, pipeline=pipeline, **options)).text


def cli(*args, text=None, cwd=None):
    command = [*COMMAND, *map(str, args)]
    return subprocess.run(command, input=text, cwd=cwd, capture_output=True, text=True, timeout=300)


def missing_tool(name):
    """CI has every tool that judges us, so there a missing one fails."""
    stop = pytest.fail if os.environ.get("MLIR_ANALYZER_REQUIRE_TOOLS") else pytest.skip
    stop(f"{name} is not installed")


def real_tool(name):
    if os.environ.get("MLIR_ANALYZER_QUICK"):
        pytest.skip("`make quick` uses no outside tool")
    path = shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)
    return path or missing_tool(name)


def run_tool(name, *flags, text=""):
    command = [real_tool(name), *map(str, flags)]
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=300)


def mlir_opt(text, *flags, version=22):
    """What mlir-opt prints for text that it must accept."""
    done = run_tool(f"mlir-opt-{version}", "--allow-unregistered-dialect", *flags, text=text)
    assert done.returncode == 0, f"{done.stderr}\n{text}"
    return done.stdout


LOWERING = """--convert-elementwise-to-linalg --one-shot-bufferize=bufferize-function-boundaries
    --convert-bufferization-to-memref --scf-forall-to-for --convert-linalg-to-loops
    --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf --expand-realloc
    --memref-expand --expand-strided-metadata --lower-affine --convert-scf-to-cf
    --convert-vector-to-llvm --arith-expand --convert-math-to-llvm --convert-math-to-libm
    --convert-to-llvm --reconcile-unrealized-casts"""


def mlir_runner(text, entry="main"):
    """What the real toolchain's build of a program prints."""
    folder = Path(real_tool("mlir-runner-22")).resolve().parent.parent / "lib"
    libraries = [
        max(folder.glob(f"libmlir_{name}.so*")) for name in ("runner_utils", "c_runner_utils")
    ]
    flags = [
        "-O3",
        "-e",
        entry,
        "-entry-point-result=void",
        f"-shared-libs={libraries[0]},{libraries[1]}",
    ]
    # On memrefs, one-shot bufferization changes result types and forgets the calls.
    passes = [flag for flag in LOWERING.split() if "tensor<" in text or "one-shot" not in flag]
    done = run_tool("mlir-runner-22", *flags, text=mlir_opt(text, *passes))
    assert done.returncode == 0, f"{done.stderr}\n{text}"
    return done.stdout
