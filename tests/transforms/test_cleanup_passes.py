"""canonicalize, cse and licm."""

import random

import pytest

from tests.support import mlir_opt, mlir_runner, opt

INTEGER_OPS = """addi subi muli andi ori xori maxsi minsi maxui minui divsi divui remsi remui
    floordivsi ceildivsi ceildivui shli shrsi shrui""".split()  # noqa: SIM905
TESTS = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]


def function(signature, *lines):
    return "\n".join([f"func.func @main{signature} {{", *lines, "}"])


def test_folding_gives_the_bits_that_running_gives():
    rng, lines = random.Random(0), []
    for k, name in enumerate(INTEGER_OPS * 3 + [f"cmpi {test}," for test in TESTS] * 2):
        width = rng.choice([8, 32, 64])
        a = rng.randrange(1 - 2 ** (width - 1), 2 ** (width - 1))
        b = rng.randrange(width) if "sh" in name else rng.choice([-1, 1]) * rng.randrange(1, 127)
        result = "i1" if "cmpi" in name else f"i{width}"
        lines += [
            f"%a{k} = arith.constant {a} : i{width}",
            f"%b{k} = arith.constant {b} : i{width}",
        ]
        lines += [f"%r{k} = arith.{name} %a{k}, %b{k} : i{width}", f"vector.print %r{k} : {result}"]
    for k, name in enumerate(["addf", "subf", "mulf", "divf", "maximumf", "minimumf"] * 6):
        width = rng.choice([32, 64])
        a, b = (rng.choice([0.1, -0.0, 16777217.0, rng.uniform(-9, 9)]) for _ in "ab")
        lines += [
            f"%x{k} = arith.constant {a:.9f} : f{width}",
            f"%y{k} = arith.constant {b or 3.0:.9f} : f{width}",
        ]
        lines += [f"%z{k} = arith.{name} %x{k}, %y{k} : f{width}"]
        lines += [
            f"%w{k} = arith.bitcast %z{k} : f{width} to i{width}",
            f"vector.print %w{k} : i{width}",
        ]
    text = function("()", *lines, "return")
    after = opt(text, "canonicalize")
    assert not [name for name in [*INTEGER_OPS, "cmpi", "addf", "divf"] if f"arith.{name}" in after]
    assert mlir_runner(after) == mlir_runner(text)


@pytest.mark.parametrize(
    ("name", "a", "b", "type_"),
    [("divsi", 1, 0, "i8"), ("divsi", -128, -1, "i8"), ("shli", 1, 8, "i8"), ("addf", None, 0.0, "f32"), ("mulf", None, 0.0, "f32")],
)  # fmt: skip
def test_what_has_no_exact_value_is_not_folded(name, a, b, type_):
    text = function(
        f"(%x: {type_}) -> {type_}",
        f"%a = arith.constant {a or b} : {type_}\n%b = arith.constant {b} : {type_}",
        f"%r = arith.{name} {'%a' if a else '%x'}, %b : {type_}\nreturn %r : {type_}",
    )
    assert f"arith.{name}" in opt(text, "canonicalize")


def test_a_long_affine_chain_becomes_one_map():
    steps = [f"%v{k + 1} = affine.apply affine_map<(d0) -> (d0 + 2)>(%v{k})" for k in range(2000)]
    after = opt(function("(%v0: index) -> index", *steps, "return %v2000 : index"), "canonicalize")
    assert after.count("affine.apply") == 1
    assert "d0 + 4000" in after


def test_known_branches_loops_sizes_and_slices_fold_away():
    text = function(
        "(%t: tensor<?xf32>, %n: index) -> (tensor<?xf32>, index)",
        "%c0 = arith.constant 0 : index\n%c2 = arith.constant 2 : index",
        "%d = tensor.dim %t, %c0 : tensor<?xf32>",
        "%all = tensor.extract_slice %t[0] [%d] [1] : tensor<?xf32> to tensor<?xf32>",
        "%e = tensor.empty(%n) : tensor<?xf32>\n%size = tensor.dim %e, %c0 : tensor<?xf32>",
        "%once = scf.for %i = %c0 to %c2 step %c2 iter_args(%a = %size) -> index {",
        "%first = arith.cmpi eq, %i, %c0 : index",
        "%p = scf.if %first -> index { scf.yield %a : index } else { scf.yield %c2 : index }",
        "scf.yield %p : index\n}",
        "%same = scf.for %i = %c0 to %n step %c2 iter_args(%a = %once) -> index { scf.yield %a : index }",
        "return %all, %same : tensor<?xf32>, index",
    )
    assert (
        opt(text, "canonicalize").split("\n")[1].strip() == "return %t, %n : tensor<?xf32>, index"
    )


def test_dead_code_with_effects_stays():
    text = function(
        "(%m: memref<f32>)",
        '%a = "my.op"() : () -> f32',
        "%b = memref.load %m[] : memref<f32>",
        "return",
    )
    after = opt(text, "canonicalize")
    assert "my.op" in after
    assert "memref.load" not in after


def test_cse_shares_only_what_dominates_and_has_no_effects():
    product, load = "arith.muli %a, %a : index", "memref.load %m[] : memref<index>"
    text = function(
        "(%a: index, %b: index, %c: i1, %m: memref<index>)",
        f"%s = arith.addi %a, %b : index\n%l = {load}",
        f"scf.if %c {{\n%t = arith.addi %b, %a : index\n%p = {product}",
        f"memref.store %t, %m[] : memref<index>\n}}\n%q = {product}\n%k = {load}\nreturn",
    )
    after = mlir_opt(opt(text, "cse"))
    assert [after.count(name) for name in ("arith.addi", "arith.muli", "memref.load")] == [1, 2, 2]


def test_licm_leaves_what_may_trap_or_change():
    text = function(
        "(%a: index, %n: index, %t: tensor<?xf32>, %m: memref<index>)",
        "scf.for %i = %a to %n step %n {\nscf.for %j = %a to %n step %n {",
        "%p = arith.muli %a, %a : index\n%s = arith.addi %p, %i : index\n%q = arith.divui %a, %n : index",
        "%x = tensor.extract %t[%a] : tensor<?xf32>\n%l = memref.load %m[] : memref<index>",
        "}\n}\nreturn",
    )
    outside, outer, inner = mlir_opt(opt(text, "licm")).split("scf.for")
    assert "arith.muli" in outside
    assert "arith.addi" in outer
    assert all(name in inner for name in ("arith.divui", "tensor.extract", "memref.load"))
