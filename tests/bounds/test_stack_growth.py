"""Allocas in loops, judged by whether mlir-runner's build overflows a stack of 8 MiB."""

import resource
import subprocess

import pytest

from mlir_analysis.engine.memory import functions
from tests.support import LOWERING, document, fixed, lint, mlir_opt, real_tool

RULE = "stack-growth,internal-error"
USE = "memref.store %byte, %b[%c0] : memref<1024xi8>;"
KIB = "%b = memref.alloca() : memref<1024xi8>;" + USE


def function(body, name="main", arguments=""):
    constants = "".join(f"%c{n} = arith.constant {n} : index;" for n in (0, 1, 4, 100, 7000, 9000))
    closing = "};" * (body.count("{") - body.count("}"))
    text = f"func.func @{name}({arguments}) {{;{constants}%byte = arith.constant 1 : i8;{body}{closing}return;}};"
    return text.replace(";", "\n")


def loop(upper, step="%c1", name="%i", lower="%c0"):
    return f"scf.for {name} = {lower} to {upper} step {step} {{;"


def counting_while(upper):
    return (
        f"%r = scf.while (%i = %c0) : (index) -> index {{;%go = arith.cmpi slt, %i, {upper} : index;"
        f"scf.condition(%go) %i : index;}} do {{;^bb0(%j: index):;{KIB}"
        "%k = arith.addi %j, %c1 : index;scf.yield %k : index;};"
    )


def branching_down(start):
    return (
        f"cf.br ^again({start} : index);^again(%i: index):;{KIB}%k = arith.subi %i, %c1 : index;"
        "%go = arith.cmpi sgt, %k, %c0 : index;cf.cond_br %go, ^again(%k : index), ^done;^done:;"
    )


DYNAMIC = (
    "%n = arith.minui %i, %c100 : index;%d = memref.alloca(%n) : memref<?x16xi8>;"
    "linalg.fill ins(%byte : i8) outs(%d : memref<?x16xi8>);"
)
OVERFLOWING = {
    "plain": loop("%c9000") + KIB,
    "nest": "affine.for %y = 0 to 90 {;" + loop("%c100") + KIB,
    "counted_while": counting_while("%c9000"),
    "branches": branching_down("%c9000"),
    "dynamic": loop("%c9000") + DYNAMIC,
    "together": loop("%c7000") + KIB + KIB.replace("%b ", "%e ").replace("%b[", "%e["),
    "padded": "affine.for %i = 0 to 600000 {;%b = memref.alloca() : memref<i8>;memref.store %byte, %b[] : memref<i8>;",
}
FITTING = {
    "short": loop("%c7000") + KIB,
    "strided": loop("%c9000", "%c4") + KIB,
    "tiles": loop("%c7000", "%c100") + "%end = arith.addi %i, %c100 : index;" + loop("%end", name="%j", lower="%i") + KIB,
    "short_while": counting_while("%c7000"),
    "few_branches": branching_down("%c100"),
    "scoped": loop("%c9000") + "memref.alloca_scope {;" + KIB,
    "first_trip": loop("%c9000") + "%first = arith.cmpi eq, %i, %c0 : index;scf.if %first {;" + KIB,
}  # fmt: skip


def overflows(lowered, entry):
    def limit_stack():
        resource.setrlimit(
            resource.RLIMIT_STACK, (8 << 20, resource.getrlimit(resource.RLIMIT_STACK)[1])
        )
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    command = [real_tool("mlir-runner-22"), "-O0", "-e", entry, "-entry-point-result=void"]
    environment = {"LLVM_DISABLE_SYMBOLIZATION": "1"}
    done = subprocess.run(
        command,
        input=lowered,
        text=True,
        capture_output=True,
        preexec_fn=limit_stack,
        env=environment,
    )
    assert done.returncode in (0, -11), done.stderr
    return done.returncode != 0


def lower(text):
    return mlir_opt(text, *(flag for flag in LOWERING.split() if "one-shot" not in flag))


def test_a_finding_is_an_overflow_and_its_fix_cures_it():
    texts = {name: function(body, name) for name, body in (OVERFLOWING | FITTING).items()}
    assert [name for name, text in texts.items() if lint(text, select=RULE)] == list(OVERFLOWING)
    lowered = lower("".join(texts.values()))
    assert [name for name in texts if overflows(lowered, name)] == list(OVERFLOWING)
    cured = [fixed(texts[name], select=RULE) for name in OVERFLOWING]
    calls = function("".join(f"func.call @{name}() : () -> ();" for name in OVERFLOWING))
    assert not overflows(lower("".join(cured) + calls), "main")


def test_a_count_from_the_caller_can_overflow():
    for body in loop("%n") + KIB, counting_while("%n"):
        (finding,) = lint(function(body, arguments="%n: index"), select=RULE, target="mlir-19")
        assert "8,193 of them overflow" in finding.message and finding.data["bytes"] is None


@pytest.mark.parametrize(
    "body",
    [
        "%k = npu.count : index;" + loop("%k") + KIB,
        "scf.while : () -> () {;%go = npu.poll : i1;scf.condition(%go);} do {;"
        + KIB
        + "scf.yield;",
        "%id = hal.interface.workgroup.id[0] : index;" + loop("%c9000") + KIB,
        "%w = affine.apply affine_map<()[n] -> (n - n mod 4)>()[%n];"
        + loop("%n", lower="%w")
        + KIB,
        "%end = arith.addi %n, %c100 : index;" + loop("%end", lower="%n") + KIB,
        loop("%c9000") + "npu.launch {;" + KIB,
    ],
)
def test_short_loops_and_those_that_we_cannot_judge_are_left_alone(body):
    assert lint(function(body, arguments="%n: index"), select=RULE) == []


def test_iree_hoists_it():
    assert lint(function(OVERFLOWING["plain"]), select=RULE, target="iree-3") == []


def test_a_buffer_that_meets_its_successor_is_not_hoisted():
    carried = (
        "%z = memref.alloca() : memref<1024xi8>;"
        "%r = scf.for %i = %c0 to %c9000 step %c1 iter_args(%old = %z) -> memref<1024xi8> {;"
        f"{KIB}memref.copy %old, %b : memref<1024xi8> to memref<1024xi8>;scf.yield %b : memref<1024xi8>;"
    )
    parallel = "scf.parallel (%i) = (%c0) to (%c9000) step (%c1) {;" + KIB
    for body in carried, parallel:
        (finding,) = lint(function(body), select=RULE)
        assert finding.fixes == ()


def test_memory_counts_every_trip():
    def stack(body, **options):
        return functions(document(function(body, arguments="%n: index"), **options))[
            0
        ].totals.stack_bytes

    assert stack(OVERFLOWING["nest"]) == 9000 * 1024
    assert stack(loop("%n") + KIB) is None
    assert stack(FITTING["scoped"]) == stack(OVERFLOWING["nest"], target="iree-3") == 1024
