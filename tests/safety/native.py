"""Builds IR into a program with the real toolchain, so that valgrind can watch it."""

import subprocess
from xml.etree.ElementTree import fromstring

from tests.support import mlir_opt, real_tool, run_tool

# Patterns run before there are blocks, or they would merge those that look alike.
LOWERING = """--scf-forall-to-for --convert-linalg-to-loops --expand-strided-metadata --lower-affine
    --convert-vector-to-llvm --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts
    --ensure-debug-info-scope-on-llvm-func --mlir-print-debuginfo"""
# Printing branches on the value, which is when valgrind complains of an undefined one.
RUNTIME = """
#include <stdint.h>
#include <stdlib.h>
static volatile int sevens;
void printI64(int64_t value) { if (value == 7) sevens++; }
void printNewline(void) {}
"""


def build(folder, text, driver, *first_passes):
    """`driver` is C, with `main`. The program's debug lines are those of the text."""
    lowered = mlir_opt(text, *first_passes, *LOWERING.split())
    module = run_tool("mlir-translate-22", "--mlir-to-llvmir", text=lowered)
    (folder / "driver.c").write_text(RUNTIME + driver)
    flags = ["-O0", "-filetype=obj", "-relocation-model=pic", "-o", folder / "module.o"]
    steps = [
        module,
        run_tool("llc-22", *flags, text=module.stdout),
        run_tool("cc", "-pthread", folder / "driver.c", folder / "module.o", "-o", folder / "run"),
    ]
    assert [step.stderr for step in steps if step.returncode] == []
    return folder / "run"


def valgrind(program, *flags):
    """Each error's kind, with the function and the line of every frame of its first stack."""
    report = program.with_name("report.xml")
    command = [real_tool("valgrind"), "--xml=yes", f"--xml-file={report}", "--error-limit=no"]
    subprocess.run([*command, *flags, program], check=True, timeout=300)
    return {
        (error.findtext("kind"), frame.findtext("fn"), int(frame.findtext("line") or 0))
        for error in fromstring(report.read_text()).iter("error")
        for frame in error.find("stack")
    }
