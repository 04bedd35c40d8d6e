"""Arguments, results and the choice of entry."""

import numpy as np
import pytest

from tests.run.harness import run
from tests.support import cli

SUM = """
func.func @sum(%a: tensor<2x?xf32>, %b: tensor<2x?xf32>) -> tensor<2x?xf32> {
  %r = arith.addf %a, %b : tensor<2x?xf32>
  return %r : tensor<2x?xf32>
}"""


def echo(type_, *inputs, **options):
    return run(
        f"func.func @f(%x: {type_}) -> {type_} {{\n return %x : {type_}\n}}",
        inputs=inputs,
        **options,
    )


@pytest.mark.parametrize(
    ("type_", "given", "shown"),
    [
        ("tensor<2x2xf32>", "2x2xf32=1.5", "[[1.5 1.5]\n [1.5 1.5]]"),
        ("tensor<?x2xi32>", "2x2xi32=[1 2][3 -4]", "[[ 1  2]\n [ 3 -4]]"),
        ("tensor<3xi8>", "3xi8=1,255,0x10", "[ 1 -1 16]"),
        ("tensor<2xf16>", "2xf16", "[0. 0.]"),
        ("tensor<0xf32>", "0xf32", "[]"),
        ("tensor<f64>", "f64=-inf", "-inf"),
        ("tensor<*xi1>", "1x2xi1=true 0", "[[ True False]]"),
        ("memref<2xbf16>", "2xbf16=1.01 257", "[  1.0078125 256.       ]"),
        ("memref<2x2xi16, strided<[1, 5], offset: 3>>", "2x2xi16=1 2 3 4", "[[1 2]\n [3 4]]"),
        ("memref<2xvector<3xi32>>", "2x3xi32=1 2 3 4 5 6", "[[1 2 3]\n [4 5 6]]"),
        ("vector<2x2xi3>", "2x2xi3=3 4 7 -1", "[[ 3 -4]\n [-1 -1]]"),
        ("index", "-7", "-7"),
        ("ui8", "ui8=200", "200"),
    ],
)
def test_values_come_back_as_numpy_shows_them(type_, given, shown):
    assert echo(type_, given).results == [f"result 0: {type_}\n{shown}"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["2x1xf32=1"] * 3, "too many inputs: got 3"),
        (["3x1xf32=1"], "input 0 has the wrong shape: 3x1xf32 for tensor<2x?xf32>"),
        (["2x1xf32=1", "2x1xf64=1"], "input 1 has the wrong element type"),
        (["2x2xf32=1 2 3"], "has 3 values, but its shape holds 4"),
        (["2x2xf32=one"], "holds 'one'"),
        (["2 by 2"], "neither like 4x4xf32=1 nor @a.npy"),
        (["2x999999999999xf32=1"], "too large"),
        (["@missing.npy"], "can't be read from missing.npy"),
        ([f"@{__file__}"], "not a .npy file"),
    ],
)
def test_a_wrong_input_is_reported_against_the_signature(inputs, message):
    failure = run(SUM, inputs=tuple(inputs)).failure
    assert message in failure.message
    assert "@sum(tensor<2x?xf32>, tensor<2x?xf32>) -> tensor<2x?xf32>" in failure.message


def test_arguments_left_out_are_seeded_and_stated():
    first, again, other = (run(SUM, seed=seed, dynamic_size=3) for seed in (1, 1, 2))
    assert first.results == again.results != other.results
    assert first.notes[1] == "argument 1 is a random 2x3xf32 (seed 1)"


def test_a_memref_argument_that_changed_is_shown():
    outcome = run(
        """
        func.func @f(%a: memref<2xi32>, %b: memref<2xi32>) {
          memref.copy %a, %b : memref<2xi32> to memref<2xi32>
          return
        }""",
        inputs=("2xi32=4 5", "2xi32=0"),
    )
    assert outcome.results == ["argument 1 afterwards: memref<2xi32>\n[4 5]"]


def test_the_choice_of_entry():
    def module(*headers):
        return "".join(f"func.func {header}() {{\n return\n}}\n" for header in headers)

    assert run(module("@a", "@main")).entry == "main"
    assert run(module("private @a", "@b")).entry == "b"
    assert run(module("private @a", "@b"), entry="@a").entry == "a"
    assert "choose an entry with --entry: @a, @b" in run(module("@a", "@b")).failure.message
    assert "no function named 'c'" in run(module("@a"), entry="c").failure.message
    assert "no function with a body" in run("").failure.message


def test_wrong_outputs(tmp_path):
    assert "wrong number of outputs" in run(SUM, outputs=("-", "-")).failure.message
    assert "is not like @r.npy" in run(SUM, outputs=("r.npy",)).failure.message
    assert "can't write" in run(SUM, outputs=(f"@{tmp_path}/no/r.npy",)).failure.message


def test_the_command_reads_and_writes_npy_files(tmp_path):
    a = np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3))
    np.save(tmp_path / "a.npy", a)
    flags = ["--input", "@a.npy", "--input", "2x3xf32=1", "--output", "@r.npy", "--stats"]
    done = cli("run", "-", *flags, text=SUM, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    np.testing.assert_array_equal(np.load(tmp_path / "r.npy"), a + 1)
    assert [line.partition(":")[0] for line in done.stdout.splitlines()] == [
        "compile time",
        "run time",
        "allocations",
        "copies",
    ]


def test_quiet_prints_only_what_the_program_prints():
    text = 'func.func @main(%x: f32) -> f32 {\n vector.print str "hi"\n return %x : f32\n}'
    done = cli("run", "-", "--quiet", text=text)
    assert (done.returncode, done.stdout, done.stderr) == (0, "hi", "")


def test_emit_llvm_runs_nothing():
    outcome = run(SUM, emit_llvm=True)
    assert "fadd" in outcome.output
    assert (outcome.results, outcome.stats) == ([], None)
