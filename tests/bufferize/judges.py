"""Asks the real tools about bufferization, and reads our own answers in the same form."""

import re

from tests.support import document, mlir_opt, mlir_runner, opt, parse, run_tool

ONE_SHOT = "-one-shot-bufferize=bufferize-function-boundaries"
_COUNTER = """
memref.global "private" @live : memref<i32> = dense<0>
func.func private @count(%change: i32) {
  %cell = memref.get_global @live : memref<i32>
  %old = memref.load %cell[] : memref<i32>
  %new = arith.addi %old, %change : i32
  memref.store %new, %cell[] : memref<i32>
  return
}
func.func @counted() {
  call @main() : () -> ()
  %cell = memref.get_global @live : memref<i32>
  %left = memref.load %cell[] : memref<i32>
  vector.print %left : i32
  return
}
"""


def facts_of(text):
    """The analysis of each function that has a body, in text order."""
    opened = document(text, pipeline="bufferize", select="tensor-copy")
    opened.findings()
    units = [u for u in opened.units.values() if u.function.kind == "func.func" and u.has_code()]
    return [u.pipeline().facts(0) for u in sorted(units, key=lambda u: u.function.start)]


def our_verdicts(text):
    """Each out-of-place operand, as (function, op number, op name, operand)."""
    return [
        (facts.function.str_attr("sym_name"), number, op.name, index)
        for facts in facts_of(text)
        for number, op in enumerate(facts.function.walk())
        for index in range(len(op.operands))
        if not facts.is_in_place(op, index)
    ]


def real_verdicts(text):
    marked = mlir_opt(text, f"{ONE_SHOT} test-analysis-only allow-return-allocs-from-loops")
    return [
        (function.str_attr("sym_name"), number, op.name, index)
        for function in parse(marked)[-1].body.ops
        for number, op in enumerate(function.walk())
        for index, mark in enumerate(
            getattr(op.attrs.get("__inplace_operands_attr__"), "items", ())
        )
        if mark.value == "false"
    ]


def real_rejected_lines(text):
    """The lines, counted from 1, of the terminators that mlir-opt rejects in any split."""
    done = run_tool("mlir-opt-22", f"{ONE_SHOT} test-analysis-only", "-split-input-file", text=text)
    assert all("not equivalent" in line for line in done.stderr.splitlines() if "error:" in line)
    found = re.findall(r"<stdin>:(\d+) offset :(\d+):\d+: error: .*not equivalent", done.stderr)
    found += [
        (1, n)
        for n in re.findall(r"^<stdin>:(\d+):\d+: error: .*not equivalent", done.stderr, re.M)
    ]
    return sorted({int(start) + int(line) - 1 for start, line in found})


def checked_output(text, pipeline="bufferize"):
    """What our rewrite of a program prints, and how many buffers it leaves unfreed.

    Each buffer is overwritten as it is freed, and then kept, so that a later use shows.
    """
    ours = opt(text, pipeline)
    assert "tensor<" not in ours, ours
    lines = []
    for number, line in enumerate(ours.splitlines()):
        freed = re.search(r"memref\.dealloc (\S+) : (memref<.*?([if]\d+|index)[,>].*)", line)
        if freed and "*" not in freed[2]:
            value = "-77.0" if freed[3][0] == "f" else "1" if freed[3] == "i1" else "-77"
            lines.append(f"%junk{number} = arith.constant {value} : {freed[3]}")
            lines.append(
                f"linalg.fill ins(%junk{number} : {freed[3]}) outs({freed[1]} : {freed[2]})"
            )
        elif not freed:
            lines.append(line)
        if freed or "memref.alloc(" in line:
            lines.append(f"%change{number} = arith.constant {-1 if freed else 1} : i32")
            lines.append(f"func.call @count(%change{number}) : (i32) -> ()")
    *printed, left = mlir_runner("\n".join(lines) + _COUNTER, "counted").splitlines(keepends=True)
    return "".join(printed), int(left)
