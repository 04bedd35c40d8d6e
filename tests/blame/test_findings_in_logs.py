import gc

import pytest

from mlir_analysis.engine.document import Document
from mlir_analysis.history.log import Log
from mlir_analyzer.compiler.driver import Options, explain_log
from tests.blame.helpers import STATED, TAIL, TILED, analyzer, log
from tests.support import cli, run_tool

OTHER = "func.func @other() {\n  return\n}\n"


@pytest.fixture
def blamed(tmp_path):
    def run(text, *flags):
        (tmp_path / "passes.log").write_text(text)
        found = analyzer("blame", tmp_path / "passes.log", "--format", "json", *flags).json
        return [(each["code"], each["appears_after"], each["goes_after"]) for each in found]

    return run


def test_a_buffer_is_followed_through_renumbering(blamed):
    renumbered = (
        TAIL.replace("%scratch", "%7")
        .replace("%left", "%6")
        .replace("  %c0 =", "  %pad = arith.constant 1 : i8\n  %c0 =")
    )
    text = log(
        ("Tile", STATED), ("Peel", TAIL), ("Peel", OTHER), ("Cse", renumbered), ("Clamp", STATED)
    )
    assert blamed(text) == [("hidden-alloca-bound", "Peel", "Clamp")]
    shown = cli("blame", "-", text=text)
    assert shown.returncode == 1
    assert [
        row.split("|")[1].split()[2]
        for row in shown.stdout.splitlines()
        if row.startswith(("  - ", "  + "))
    ] == ["affine.min", "affine.apply"]


def test_dumps_before_each_pass_blame_the_earlier_one(blamed):
    assert blamed(log(("Peel", STATED), ("Cse", TAIL), when="Before")) == [
        ("hidden-alloca-bound", "Peel", None)
    ]


def test_a_finding_in_the_first_dump_blames_no_pass(blamed):
    assert blamed(log(("Cse", TAIL))) == [("hidden-alloca-bound", None, None)]


def test_a_file_without_dumps_is_refused():
    done = cli("blame", "-", text=TAIL)
    assert (done.returncode, "--mlir-print-ir-after-all" in done.stderr) == (2, True)


def test_a_real_mlir_opt_log(blamed):
    done = run_tool(
        "mlir-opt-22",
        "-cse",
        "-scf-for-loop-peeling",
        "-canonicalize",
        "--mlir-print-ir-after-all",
        text=TILED,
    )
    ((_, cause, cure),) = blamed(done.stderr, "--select", "hidden-alloca-bound")
    assert ("Peeling" in cause, cure) == (True, None)


def test_our_own_log(blamed):
    done = cli("opt", "-", "--pipeline", "cse,peel,cse", "--print-after-all", text=TILED)
    assert blamed(done.stderr, "--select", "hidden-alloca-bound") == [
        ("hidden-alloca-bound", "peel", None)
    ]


COPIED = """
func.func @f(%t: tensor<4xf32>, %x: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %r = linalg.fill ins(%x : f32) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  return %r, %t : tensor<4xf32>, tensor<4xf32>
}
"""


def test_an_unknown_op_that_hides_a_finding_does_not_cure_it(blamed):
    hidden = COPIED.replace("  return", '  "my.mark"(%r) : (tensor<4xf32>) -> ()\n  return')
    cured = COPIED.replace("%r, %t", "%r, %r")
    start = [("Start", cured), ("Share", COPIED), ("Mark", hidden)]
    assert blamed(log(*start)) == [("tensor-copy", "Share", None)]
    assert blamed(log(*start, ("Unmark", COPIED))) == [("tensor-copy", "Share", None)]
    assert blamed(log(*start, ("Lower", cured))) == [
        ("tensor-copy", "Share", "one of the passes from Mark to Lower")
    ]


def test_each_dump_is_freed_before_the_next_is_read():
    def documents_alive():
        gc.collect()
        counts.append(sum(isinstance(thing, Document) for thing in gc.get_objects()))

    counts = []
    documents_alive()
    text = log(("Tile", STATED), ("Peel", TAIL), ("Cse", OTHER))
    explain_log(Log(text.encode()), Options(after_dump=documents_alive))
    assert counts == counts[:1] * 4


def module(*functions):
    lines = "".join(functions).splitlines(True)
    return "module {\n" + "".join(f"  {line}" for line in lines if line[0] != "/") + "}\n"


def test_a_finding_stays_one_when_its_function_is_renamed(blamed):
    renamed = TAIL.replace("@tail", "@kernel_0")
    text = log(("Start", module(STATED)), ("Peel", TAIL), ("Name", module(renamed)))
    assert blamed(text) == [("hidden-alloca-bound", "Peel", None)]


def test_a_finding_stays_one_when_it_is_outlined(blamed):
    caller = "func.func @tail(%data: memref<?xf32>, %value: f32) {\n  return\n}\n"
    outlined = module(caller, TAIL.replace("@tail", "@part"))
    text = log(("Start", module(STATED)), ("Peel", TAIL), ("Outline", outlined))
    assert blamed(text) == [("hidden-alloca-bound", "Peel", None)]


def test_a_namesake_in_another_module_does_not_cure_a_finding(blamed):
    clean = OTHER.replace("@other", "@tail")
    start = module(module(STATED), module(clean))
    text = log(("Start", start), ("Peel", TAIL), ("Peel", clean), ("Cse", TAIL), ("Cse", clean))
    assert blamed(text) == [("hidden-alloca-bound", "Peel", None)]


def test_a_pass_that_runs_others_is_not_blamed_for_their_work(blamed):
    text = log(("Start", module(STATED)), ("Peel", TAIL), ("Composite", module(TAIL)))
    assert blamed(text) == [("hidden-alloca-bound", "Peel", None)]


def test_a_log_of_a_finished_compile_hides_what_was_cured(blamed):
    end = "// -----// IR Dump After ConversionPass: iree-vm-conversion //----- //\nmodule {\n}\n"
    text = log(("Tile", STATED), ("Peel", TAIL), ("Clamp", STATED)) + end
    assert blamed(text, "--select", "alloca-in-loop,hidden-alloca-bound") == []
    unbounded = TAIL.replace("(n - i)>", "(n + i)>")
    text = log(("Tile", STATED), ("Loosen", unbounded), ("Clamp", STATED)) + end
    assert (blamed(text), blamed(text, "--all")) == ([], [("unbounded-alloca", "Loosen", "Clamp")])


def test_an_error_in_a_log_is_passed_on_with_its_pass_and_line(tmp_path):
    error = "my model.mlir:3:5: error: 'my.op' op is odd\n  my.op // error: no\n    ^\n"
    text = (
        log(("Cse", OTHER)) + error + log(("Check Failed", OTHER), ("Outer Failed", module(OTHER)))
    )
    (tmp_path / "a.log").write_text(text)
    done = analyzer("blame", tmp_path / "a.log", "--format", "json", "--select", "stack-limit")
    ((found),) = done.json
    assert (done.status, found["code"], found["message"]) == (
        1,
        "compiler-error",
        "'my.op' op is odd",
    )
    assert (found["appears_after"], found["function"]) == ("Check", "other")
    assert found["source"] == {"file": "my model.mlir", "line": 3, "column": 5}


def test_a_failed_pass_is_reported_even_without_its_message(blamed):
    assert blamed(log(("Cse", OTHER), ("Check Failed", OTHER))) == [
        ("compiler-error", "Check", None)
    ]


def test_a_crash_is_put_down_to_the_pass_that_never_ended(blamed):
    crash = "my-opt: Fold.cpp:12: void fold(): Assertion `ok' failed.\nStack dump:\n0. Program\n"
    text = log(("Cse", OTHER), ("Fold", OTHER), when="Before") + crash
    assert blamed(text) == [("compiler-error", "Fold", None)]


def buffer(shape):
    return f"""func.func @kernel(%x: f32) {{
  %m = memref.alloca() : memref<{shape}xf32> loc("k.mlir":4:8)
  return loc("k.mlir":9:1)
}} loc("k.mlir":1:1)
"""


def refused(size):
    return f"k.mlir:1:1: error: exceeded stack allocation limit of 32768 bytes for function. Got {size} bytes\n"


@pytest.mark.parametrize(("tile", "padded", "culprit"), [(128, 132, "Tile"), (64, 68, "Pad")])
def test_padding_is_blamed_only_if_the_buffer_fitted_before(blamed, tile, padded, culprit):
    last = buffer(f"128x{padded}")
    text = log(("Start", buffer("512x512")), ("Tile", buffer(f"128x{tile}")), ("Pad", last))
    text += refused(128 * padded * 4) + log(("Check Failed", last))
    assert blamed(text) == [("stack-limit", culprit, None)]
