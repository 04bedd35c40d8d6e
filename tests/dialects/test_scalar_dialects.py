"""The builtin, func, arith, math, index, cf, scf and affine dialects, judged by mlir-opt."""

import re
from functools import cache
from pathlib import Path

import pytest

from tests.support import mlir_opt, opt, reported, run_tool

VALIDITY = (
    "syntax-error,undefined-value,redefined-value,use-before-definition,type-mismatch,invalid-op,"
    "unknown-op,internal-error"
)
HEAD = (
    "func.func private @callee(i32) -> f32\n"
    "func.func @f(%c: i1, %i: i32, %n: index, %x: f32, %v: vector<4xf32>, %t: tensor<4xf32>,"
    " %d: tensor<?xf32>, %m: memref<8xf32>) {\n"
)
SPLIT = "// -----\n"
GENERIC = "--split-input-file", "--mlir-print-op-generic"


def bodies(name):
    return (Path(__file__).parent / "scalar" / name).read_text().strip().split("\n\n")[1:]


def program(body):
    return f"{HEAD}{body}\nreturn\n}}\n"


VALID, INVALID = bodies("valid.txt"), bodies("invalid.txt")


@cache
def generic_forms():
    return mlir_opt(SPLIT.join(map(program, VALID)), *GENERIC).split(SPLIT)


@cache
def real_error_lines():
    """For each invalid case, the line of mlir-opt's first error."""
    text = SPLIT.join(map(program, INVALID))
    errors = run_tool(
        "mlir-opt-22", "--split-input-file", "--allow-unregistered-dialect", text=text
    ).stderr
    lines, start = [], 1
    found = [int(n) for n in re.findall(r"(?m)^(?:within .*?)?<stdin>:(\d+):\d+: error", errors)]
    for body in INVALID:
        stop = start + program(body).count("\n") + 1
        lines.append(next((n - start + 1 for n in found if start <= n < stop), None))
        start = stop
    return lines


@pytest.mark.parametrize("index", range(len(VALID)))
def test_valid_ops_have_no_errors_in_either_form(index):
    assert reported(program(VALID[index]), select=f"{VALIDITY},outdated-syntax") == []
    assert reported(generic_forms()[index], select=VALIDITY) == []


@pytest.mark.parametrize("form", ["custom", "generic"])
def test_printing_keeps_the_ir(form):
    texts = generic_forms() if form == "generic" else map(program, VALID)
    printed = [opt(text) for text in texts]
    assert not any(re.search(r'"\w+\.[\w.]+"\(', text) for text in printed)
    assert mlir_opt(SPLIT.join(printed), *GENERIC).split(SPLIT) == generic_forms()


@pytest.mark.parametrize("index", range(len(INVALID)))
def test_each_fault_is_one_error_where_mlir_opt_puts_it(index):
    found = reported(program(INVALID[index]), select=VALIDITY)
    assert len(found) == 1, INVALID[index]
    assert found[0][1] != "internal-error", INVALID[index]
    assert abs(found[0][0] - real_error_lines()[index]) <= 1, INVALID[index]
