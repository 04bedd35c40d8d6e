import gc
import json

from mlir_analysis.engine.blame import blame
from mlir_analysis.engine.document import Document
from tests.support import ROOT, cli, run_tool, settings

TAIL = (ROOT / "examples/peeled_tail.mlir").read_text()
STATED = TAIL.replace(
    "%left = affine.apply affine_map<(i)[n] -> (n - i)>",
    "%left = affine.min affine_map<(i)[n] -> (n - i, 7)>",
)
OTHER = "func.func @other() {\n  return\n}\n"


def log(*dumps, when="After"):
    return "".join(
        f"// -----// IR Dump {when} {name} ({name.lower()}) //----- //\n{text}\n"
        for name, text in dumps
    )


def blamed(text, *flags):
    histories = json.loads(cli("blame", "-", "--format", "json", *flags, text=text).stdout)
    return [(h["code"], h["appears_after"], h["goes_after"]) for h in histories]


def test_a_buffer_is_followed_through_renumbering():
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


def test_dumps_before_each_pass_blame_the_earlier_one():
    assert blamed(log(("Peel", STATED), ("Cse", TAIL), when="Before")) == [
        ("hidden-alloca-bound", "Peel", None)
    ]


def test_a_finding_in_the_first_dump_blames_no_pass():
    assert blamed(log(("Cse", TAIL))) == [("hidden-alloca-bound", None, None)]


def test_a_file_without_dumps_is_refused():
    done = cli("blame", "-", text=TAIL)
    assert (done.returncode, "--mlir-print-ir-after-all" in done.stderr) == (2, True)


TILED = """
func.func @f(%n: index, %v: f32) {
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


def test_a_real_mlir_opt_log():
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


def test_our_own_log():
    done = cli("opt", "-", "--pipeline", "cse,peel,cse", "--print-after-all", text=TILED)
    assert blamed(done.stderr, "--select", "hidden-alloca-bound") == [
        ("hidden-alloca-bound", "peel", None)
    ]


def test_a_real_iree_compile_log_has_no_errors(tmp_path):
    source = "func.func @f(%t: tensor<?xf32>) -> tensor<?xf32> {\n  %r = math.exp %t : tensor<?xf32>\n  return %r : tensor<?xf32>\n}"
    flags = [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=generic",
    ]
    done = run_tool(
        "iree-compile",
        "-",
        *flags,
        "--mlir-print-ir-after-all",
        "-o",
        tmp_path / "f.vmfb",
        text=source,
    )
    assert done.stderr.count("IR Dump") > 100
    assert cli("blame", "-", "--target", "iree-3", text=done.stderr).returncode == 0


COPIED = """
func.func @f(%t: tensor<4xf32>, %x: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %r = linalg.fill ins(%x : f32) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  return %r, %t : tensor<4xf32>, tensor<4xf32>
}
"""


def test_an_unknown_op_that_hides_a_finding_does_not_cure_it():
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
    blame(
        log(("Tile", STATED), ("Peel", TAIL), ("Cse", OTHER)).splitlines(True),
        settings(),
        documents_alive,
    )
    assert counts == counts[:1] * 4
