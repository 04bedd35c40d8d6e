"""`blame --results` names the first pass that changes a result, and no pass that doesn't."""

import json

import pytest

from mlir_analysis.history.log import Log
from mlir_analysis.history.tracking import History
from mlir_analysis.settings import Settings
from mlir_analyzer.compiler.driver import Options, Outcome
from mlir_analyzer.compiler.results import add_changed_results
from mlir_analyzer.runner import comparison
from mlir_analyzer.runner.comparison import Comparison, Reference, Ruling
from mlir_analyzer.runner.session import execute
from tests.support import cli, real_tool


@pytest.fixture(autouse=True)
def jobs(monkeypatch):
    """The jobs so far, which run in this process."""
    done = []
    monkeypatch.setattr(
        comparison, "run_job", lambda job, _: (done.append(job), execute(job, print))[1]
    )
    return done


def function(body, arguments="%x: i32", result="i32", name="main"):
    lines = "".join(f"  {line.strip()}\n" for line in body.split(";"))
    return f"func.func @{name}({arguments}) -> {result} {{\n{lines}  return %r : {result}\n}}\n"


def adding(number, tag=0):
    return function(
        f"%t = arith.constant {tag} : i64; %c = arith.constant {number} : i32; %r = arith.addi %x, %c : i32"
    )


def blamed(*dumps, **asked):
    """The first dump is before Pass1, and dump N is after PassN. A pair is two functions' dumps."""
    headers = ["Before Pass1", *(f"After Pass{n}" for n in range(1, len(dumps)))]
    text = "".join(
        f"// -----// IR Dump {header} (pass) //----- //\n{part}\n"
        for header, dump in zip(headers, dumps, strict=True)
        for part in ([dump] if isinstance(dump, str) else dump)
    )
    outcome = Outcome(History(Log(text.encode())), Settings(), None, [], [])
    add_changed_results(outcome, Options(), Comparison(**asked))
    return outcome


def ruling(before, after, **asked):
    reference = Reference(before, None, Settings(), Comparison(**asked))
    return reference.flaw.message if reference.flaw else reference.judge(after)


def test_it_bisects(jobs):
    [blame] = blamed(*(adding(1 + (n >= 71), n) for n in range(200)), inputs=("5",)).blames
    assert (blame.code, blame.cause) == ("result-changed", "Pass71")
    assert blame.message == "result 0 changes from 6 to 7"
    assert blame.data["inputs"] == ["i32=5"]
    assert "%c = arith.constant 2 : i32" in [quote.text for quote in blame.after]
    assert len(jobs) <= 10


def test_swapped_operands_are_quoted_among_renumbered_and_removed_lines():
    dead = "".join(f"%d{n} = arith.constant {n} : i64; " for n in range(12))
    before = function(
        f"{dead}%0 = arith.muli %x, %x : i32; %1 = arith.addi %0, %x : i32; %r = arith.subi %1, %0 : i32"
    )
    after = function(
        "%8 = arith.muli %x, %x : i32; %9 = arith.addi %8, %x : i32; %r = arith.subi %8, %9 : i32"
    )
    [blame] = blamed(before, after, inputs=("5",)).blames
    assert [quote.text for quote in blame.after] == ["%r = arith.subi %8, %9 : i32"]
    assert blame.before[-1].text == "%r = arith.subi %1, %0 : i32"


def test_dumps_that_cannot_run_give_a_range_only_if_they_are_in_the_way(jobs):
    foreign = [function(f'%r = "acme.add"(%x) {{n = {n}}} : (i32) -> i32') for n in range(3)]
    [blame] = blamed(adding(1), adding(1, 1), *foreign, adding(2), *foreign).blames
    assert blame.cause == "a pass between Pass2 and Pass5"
    assert "acme.add" in blame.data["reason"]
    assert sum("acme" in job.text for job in jobs) == 1
    [blame] = blamed(adding(1), *foreign, adding(1, 1), adding(2)).blames
    assert blame.cause == "Pass5"


def test_a_callee_that_is_dumped_alone_and_a_new_signature():
    main = function("%r = func.call @inner(%x) : (i32) -> i32")
    inner = [adding(n).replace("@main", "private @inner") for n in (1, 2)]
    [blame] = blamed((main, inner[0]), (main, inner[0]), (main, inner[1])).blames
    assert (blame.cause, blame.function, blame.data["entry"]) == ("Pass2", "inner", "main")
    wider = [
        f"module {{\n  {adding(n).replace('%x: i32', '%x: i32, %y: i32')}}}".replace(
            "\n}\n}", "\n  }\n}"
        )
        for n in (1, 2)
    ]
    outcome = blamed(wider[0].replace(", %y: i32", ""), *wider)
    assert [blame.cause for blame in outcome.blames] == ["Pass2"]
    assert "after Pass1, so that pass is not judged" in outcome.notes[0]


UNWRITTEN = "%m = memref.alloca() : memref<i32>; STORE %r = memref.load %m[] : memref<i32>"
ZERO = "%z = arith.constant 0 : i32; memref.store %z, %m[] : memref<i32>;"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (UNWRITTEN.replace("STORE", ""), "uninitialized read"),
        ("%z = arith.constant 0 : i32; %r = arith.divui %x, %z : i32", "division by zero"),
        ("%n = arith.constant 40 : i32; %r = arith.shli %x, %n : i32", "poison"),
        (
            "%n = arith.constant 2147483647 : i32; %r = arith.addi %x, %n overflow<nsw> : i32",
            "poison",
        ),
        ("%f = arith.constant 3.0e9 : f32; %r = arith.fptosi %f : f32 to i32", "poison"),
        ("%r = ub.poison : i32", "poison"),
    ],
)
def test_a_program_that_already_fails_proves_nothing(body, reason):
    outcome = blamed(function(body), adding(1), inputs=("5",))
    assert outcome.blames == []
    assert "proves nothing" in outcome.notes[0] and reason in outcome.notes[0]


def test_a_lost_store_of_zero_is_seen():
    before, after = (function(UNWRITTEN.replace("STORE", store)) for store in (ZERO, ""))
    assert "now fails: uninitialized read" in ruling(before, after).change.message


def test_a_change_on_negative_numbers_only():
    before, after = (
        function(f"%c = arith.constant 2 : i32; %r = arith.{op} %x, %c : i32")
        for op in ("divsi", "divui")
    )
    assert ruling(before, after).change.inputs[0].startswith("i32=-")


def test_floats_compare_within_a_tolerance():
    def constant(numbers):
        return function(
            f"%r = arith.constant dense<{numbers}> : tensor<2x2xf32>", "", "tensor<2x2xf32>"
        )

    before = constant("[[10.0, 0x7FC00000], [0.0, 20.0]]")
    close, far = (constant(f"[[10.0001, 0xFFC00000], [{n}, 20.0]]") for n in (0.0001, 0.5))
    assert ruling(before, close).ruling is Ruling.SAME
    assert ruling(before, close, rtol=0.0).change.data["index"] == [0, 0]
    assert (
        ruling(before, far).change.message == "element [1, 0] of result 0 changes from 0.0 to 0.5"
    )
    assert ruling(before, far, atol=1.0).ruling is Ruling.SAME


def test_printed_numbers_count_however_they_are_grouped():
    def printing(*statements):
        return function(";".join([*statements, "%r = arith.addi %x, %x : i32"]))

    whole = printing(
        "%v = vector.broadcast %x : i32 to vector<2xi32>", "vector.print %v : vector<2xi32>"
    )
    one = "vector.print %x : i32"
    assert ruling(whole, printing(one, one)).ruling is Ruling.SAME
    assert "count of the printed numbers" in ruling(whole, printing(one)).change.message


def test_from_a_real_compilers_command(tmp_path):
    """MLIR 22 peels a first iteration off a loop that has none."""
    (tmp_path / "count.mlir").write_text(
        function(
            """%two = arith.constant 2 : index; %r = scf.for %i = %low to %high step %two iter_args(%n = %two) -> index {;
            %m = arith.addi %n, %two : index; scf.yield %m : index; }""",
            "%low: index, %high: index",
            "index",
        )
    )
    passes = (
        "--cse",
        "--scf-for-loop-peeling=peel-front",
        "--convert-scf-to-cf",
        "--convert-to-llvm",
    )
    command = real_tool("mlir-opt-22"), "count.mlir", *passes
    done = cli("blame", "--results", "--format", "json", "--", *command, cwd=tmp_path)
    [finding] = json.loads(done.stdout)
    assert (done.returncode, finding["code"]) == (1, "result-changed")
    assert (finding["appears_after"], finding["source"]["line"]) == ("SCFForLoopPeeling", 3)
    low, high = (int(spelled.removeprefix("index=")) for spelled in finding["data"]["inputs"])
    assert low >= high
