"""Each way in which a program can fail is reported with its cause and line, and harms nothing."""

import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mlir_analysis.codegen.program import Trapped
from mlir_analyzer.runner import launch
from mlir_analyzer.runner.job import FailureKind, Job
from mlir_analyzer.runner.launch import run_job
from tests.run.harness import compiled, run
from tests.support import COMMAND, cli

PRELUDE = """\
func.func @main(%m: memref<?xi32>, %n: index, %zero: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %all = arith.constant dense<true> : vector<4xi1>
  %v = arith.constant dense<[0, 1, 2, 9]> : vector<4xi32>
"""
OPEN = "memref<?xi32, strided<[1], offset: ?>>"
# The last statement of each is to blame. %m has 4 elements, and %n is 5.
TRAPS = {
    "index 5 in dimension 0, whose size is 4": "%x = memref.load %m[%n] : memref<?xi32>",
    "index -1 in dimension 0": "affine.store %zero, %m[symbol(%n) - 6] : memref<?xi32>",
    "slice: indices 1 to 5": f"%s = memref.subview %m[%c1] [%n] [1] : memref<?xi32> to {OPEN}",
    "elements 1 to 4 of memory that holds 4": "vector.store %v, %m[%c1] : memref<?xi32>, vector<4xi32>",
    "elements 0 to 9 of": "vector.scatter %m[%c0][%v], %all, %v : memref<?xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32>",
    "elements 5 to 8 of": "vector.maskedstore %m[%n], %all, %v : memref<?xi32>, vector<4xi1>, vector<4xi32>",
    "index 4 in dimension 0": "vector.transfer_write %v, %m[%c1] {in_bounds = [true]} : vector<4xi32>, memref<?xi32>",
    "lane: index 5": "%x = vector.extract %v[%n] : i32 from vector<4xi32>",
    "covers elements 0 to 4": "%r = memref.reinterpret_cast %m to offset: [0], sizes: [%n], strides: [1] : memref<?xi32> to memref<?xi32>",
    "dimension 0 has size 4": "%r = memref.cast %m : memref<?xi32> to memref<6xi32>",
    "can't expand dimension 0": "%r = memref.expand_shape %m [[0, 1]] output_shape [%n, 2] : memref<?xi32> into memref<?x2xi32>",
    "there is no dimension 5": "%d = memref.dim %m, %n : memref<?xi32>",
    "can't copy 4 elements to 5": "%t = memref.alloc(%n) : memref<?xi32>\nmemref.copy %m, %t : memref<?xi32> to memref<?xi32>",
    "operand 1 has size 5, but operand 0 needs 4": "%t = memref.alloc(%n) : memref<?xi32>\nlinalg.copy ins(%m : memref<?xi32>) outs(%t : memref<?xi32>)",
    "indices 0 to 6 in dimension 0 of operand 0": "linalg.conv_1d ins(%m, %m : memref<?xi32>, memref<?xi32>) outs(%m : memref<?xi32>)",
    "division by zero": "%q = arith.remui %zero, %zero : i32",
    "by zero": "linalg.div ins(%m, %m : memref<?xi32>, memref<?xi32>) outs(%m : memref<?xi32>)",
    "signed division overflows": "%least = arith.constant -2147483648 : i32\n%minus = arith.constant -1 : i32\n%q = arith.divsi %least, %minus : i32",
    "step is 0": "%s = arith.index_cast %zero : i32 to index\nscf.for %i = %c0 to %n step %s {}",
    "assertion failed: no {luck}": '%no = arith.cmpi eq, %n, %c0 : index\ncf.assert %no, "no {luck}"',
    "dimension of size -4": "%size = arith.subi %c1, %n : index\n%t = memref.alloc(%size) : memref<?xi32>",
    "can't allocate 5,497,558,138,880 bytes": "%t = memref.alloc(%n) : memref<?x1099511627776xi8>",
    "out of memory": "%big = arith.constant 4294967296 : index\n%t = memref.alloc(%big, %big) : memref<?x?xi8>",
    "stack overflow": "%t = memref.alloca(%n) : memref<?x1099511627776xi8>",
    "not on the heap": "%t = memref.alloca() : memref<4xi8>\nmemref.dealloc %t : memref<4xi8>",
    "already freed": "%t = memref.alloc() : memref<4xi8>\nmemref.dealloc %t : memref<4xi8>\nmemref.dealloc %t : memref<4xi8>",
    "index 5 in dimension 0, whose size is 2": "%t = arith.constant dense<[1, 2]> : tensor<2xi32>\n%x = tensor.extract %t[%n] : tensor<2xi32>",
}
INPUTS = ("4xi32=0", "5", "0")
ENDLESS = """
func.func @main() {
  vector.print str "started\\n"
  cf.br ^again
^again:
  cf.br ^again
}"""


@pytest.mark.parametrize("message", TRAPS)
def test_traps_name_their_cause_and_line(message):
    text = PRELUDE + TRAPS[message]
    failure = run(f"{text}\n  return\n}}", inputs=INPUTS).failure
    assert message in failure.message
    assert (failure.kind, failure.line) == (FailureKind.TRAP, text.count("\n"))


def test_checks_can_be_turned_off():
    text = PRELUDE + TRAPS["assertion failed: no {luck}"] + "\n  return\n}"
    assert run(text, inputs=INPUTS, checks=False).failure is None


@pytest.mark.parametrize(
    "line",
    [
        "%t = arith.constant dense<1.0> : tensor<90000x90000xf32>",
        "%t = arith.constant dense<0.0> : tensor<90000x90000xf32>",
        '%t = arith.constant dense<"0xFF"> : tensor<90000x90000xi1>',
        "%t = arith.constant sparse<[[0, 1]], [2.0]> : tensor<90000x90000xf32>",
        "%t = arith.constant dense<1.0> : vector<90000x90000xf32>",
        "%t = memref.alloca() : memref<9000x9000xi8>",
    ],
)
def test_constants_and_stack_buffers_are_held_to_the_memory_limit(line):
    type_ = line.rpartition(": ")[2]
    text = f"func.func @main() -> {type_} {{\n{line}\nreturn %t : {type_}\n}}"
    failure = run(text, memory_limit=1 << 20).failure
    assert (failure.kind, failure.line) == (FailureKind.TRAP, 1)
    assert "1,048,576" in failure.message


def test_globals_leave_less_room_for_the_heap():
    text = """
    memref.global "private" @table : memref<3000xi8> = dense<7>
    func.func @main() {
      %table = memref.get_global @table : memref<3000xi8>
      %m = memref.alloc() : memref<3000xi8>
      return
    }"""
    assert run(text, memory_limit=6000).failure is None
    assert run(text, memory_limit=5999).failure.line == 4


def test_the_memory_limit_counts_only_live_buffers():
    text = """
    func.func @main() {
      affine.for %i = 0 to 100 {
        %m = memref.alloc() : memref<1000xi8>
        FREE
      }
      return
    }"""
    assert (
        run(text.replace("FREE", "memref.dealloc %m : memref<1000xi8>"), memory_limit=5000).failure
        is None
    )
    assert (
        "the limit for all buffers is 5,000"
        in run(text.replace("FREE", ""), memory_limit=5000).failure.message
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('"acme.launch"() : () -> ()', "can't run 'acme.launch'"),
        ('%t = "acme.make"() : () -> tensor<4xf32>', "acme.make"),
        ("%x = arith.constant 1.0 : f80", "values of type f80 are not supported"),
        ("%x = arith.addi %nothing, %nothing : i32", "the IR is not valid"),
        ("%m = memref.alloc() : memref<4xf32, affine_map<(d0) -> (d0 mod 2)>>", "is not strided"),
        (
            "%t = arith.constant dense_resource<lost> : vector<4xf32>",
            "no data for the resource 'lost'",
        ),
    ],
)
def test_what_cannot_run_is_named_before_anything_runs(line, message):
    outcome = run(f'func.func @main() {{\n  vector.print str "ran"\n  {line}\n  return\n}}')
    assert message in outcome.failure.message
    assert (outcome.failure.kind, outcome.failure.line, outcome.output) == (
        FailureKind.REFUSED,
        2,
        "",
    )


@pytest.mark.parametrize("name", ["system", "malloc", "printf"])
def test_only_the_runtime_and_libm_link(name):
    caller = f"func.func @main(%n: i64) {{\n  call @{name}(%n) : (i64) -> ()\n  return }}"
    failure = run(f"{caller}\nfunc.func private @{name}(i64)").failure
    assert f"@{name} has no body" in failure.message
    assert (failure.kind, failure.line) == (FailureKind.REFUSED, 3)


@pytest.mark.parametrize(
    ("name", "type_", "wanted"),
    [("sinf", "i64", "(f32) -> f32"), ("printMemrefF64", "memref<*xi8>", "(memref<*xf64>) -> ()")],
)
def test_a_call_with_the_wrong_types_is_refused(name, type_, wanted):
    failure = run(f"""func.func private @{name}({type_})
    func.func @main(%x: {type_}) {{
      call @{name}(%x) : ({type_}) -> ()
      return
    }}""").failure
    assert (
        failure.message
        == f"can't run @{name}: it is declared as ({type_}) -> (), but it is {wanted}"
    )


def test_the_entry_may_free_its_argument():
    text = "func.func @f(%m: memref<4xi8>) {\n memref.dealloc %m : memref<4xi8>\n return\n}"
    assert run(text).failure is None


def test_a_trap_exits_with_1_after_what_was_printed():
    text = (
        PRELUDE
        + '  vector.print str "so far\\n"\n  %q = arith.divsi %zero, %zero : i32\n  return\n}'
    )
    done = cli("run", "-", *(f"--input={value}" for value in INPUTS), text=text)
    assert (done.returncode, done.stdout, done.stderr) == (
        1,
        "so far\n",
        "error: -:7:3: division by zero\n",
    )


def test_a_crash_is_reported():
    outcome = run_job(
        Job("""
        func.func @main() {
          vector.print str "before"
          %m = memref.alloc() : memref<100000000xi8>
          memref.dealloc %m : memref<100000000xi8>
          %x = affine.load %m[5000] : memref<100000000xi8>
          vector.print %x : i8
          return
        }""")
    )
    assert (outcome.failure.kind, outcome.output) == (FailureKind.CRASH, "before")
    assert "freed" in outcome.failure.message


def test_an_endless_loop_times_out():
    done = cli("run", "-", "--timeout", "1", text=ENDLESS)
    assert (done.returncode, done.stderr) == (1, "error: -: timed out after 1 s\n")


def test_an_endless_loop_with_no_effect_times_out():
    text = "func.func @main() {\n  cf.br ^spin\n^spin:\n  cf.br ^spin\n}\n"
    assert run_job(Job(text, timeout=5)).failure.kind is FailureKind.TIMEOUT


def test_a_run_can_be_cancelled():
    printed = []
    outcome = run_job(Job(ENDLESS), cancelled=lambda: bool(printed), on_output=printed.append)
    assert (outcome.failure.kind, outcome.entry, printed) == (
        FailureKind.CANCELLED,
        "main",
        ["started\n"],
    )


def test_kept_output_is_capped(monkeypatch):
    monkeypatch.setattr(launch, "MAX_KEPT_OUTPUT", 10)
    text = 'func.func @main() {\n affine.for %i = 0 to 9 { vector.print str "abc" }\n return\n}'
    assert run_job(Job(text)).output == "abcabcabca\n[17 more characters]\n"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="finds the child through /proc")
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_child_never_outlives_its_parent(ending, tmp_path):
    (tmp_path / "endless.mlir").write_text(ENDLESS)
    command = [*COMMAND, "run", tmp_path / "endless.mlir", "--timeout", "0"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        try:
            assert parent.stdout.readline() == b"started\n"
            [child] = map(
                int, Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()
            )
            parent.send_signal(ending)
            parent.wait(60)
        finally:
            parent.kill()
    for _ in range(600):
        if not is_running(child):
            return
        time.sleep(0.05)
    os.kill(child, signal.SIGKILL)
    pytest.fail("the child is still running")


def test_the_parent_loads_neither_llvm_nor_numpy():
    script = "import sys, mlir_analyzer.cli.run; print({'llvmlite', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize(("slope", "lanes"), [(1, 1), (-2, 1), (3, 4), (0, 4), (2**62, 1)])
@pytest.mark.parametrize(
    "loop",
    [
        "scf.for %i = %start to %stop step %step",
        "scf.forall (%i) = (%start) to (%stop) step (%step)",
    ],
)
def test_checks_made_before_a_loop_trap_exactly_when_an_access_would(loop, slope, lanes):
    access = (
        "memref.store %one, %m[%at] : memref<?xi8>"
        if lanes == 1
        else "vector.store %ones, %m[%at] : memref<?xi8>, vector<4xi8>"
    )
    fill = compiled(f"""
    func.func @f(%m: memref<?xi8>, %start: index, %stop: index, %step: index, %base: index) {{
      %one = arith.constant 1 : i8
      %ones = arith.constant dense<1> : vector<4xi8>
      {loop} {{
        %slope = arith.constant {slope} : index
        %scaled = arith.muli %i, %slope : index
        %at = affine.apply affine_map<(d0, d1) -> (d0 + d1 floordiv 2)>(%scaled, %base)
        {access}
      }}
      return
    }}""")
    for start, stop, step, base in itertools.product(
        (-1, 0, 2), (0, 3, 5, 9), (1, 2, 3), (-2, 0, 5, 23)
    ):
        places = {
            i * slope + base // 2 + lane for i in range(start, stop, step) for lane in range(lanes)
        }
        if all(0 <= place % 2**64 < 12 for place in places):
            written = fill([0] * 12, start, stop, step, base)[0]
            assert set(written.nonzero()[0]) == {place % 2**64 for place in places}
        else:
            with pytest.raises(Trapped, match="out-of-bounds"):
                fill([0] * 12, start, stop, step, base)
