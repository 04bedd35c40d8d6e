"""What is proven, op by op. `%x` is the value asked about, at the op `test.here`."""

import subprocess
import sys

import pytest

from mlir_analysis.bounds import solver
from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.ir.affine import Sym
from mlir_analysis.ir.interfaces import Truth
from mlir_analysis.ir.views import Computed, DimOf
from tests.support import parse

ARGUMENTS = "%n: index, %m: index, %byte: i8, %flag: i1, %t: tensor<?xf32>, %f: f32"
CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 4, 10, 31, 90))


def build(body):
    """Statements are separated by `;`, and regions left open are closed."""
    closing = "}\n" * (body.count("{") - body.count("}"))
    statements = body.replace(";", "\n")
    text = f'func.func @f({ARGUMENTS}) {{\n{CONSTANTS}{statements}\n"test.here"() : () -> ()\n{closing}return\n}}'
    ops = parse(text)[0].walk()
    values = [v for op in ops for v in op.results]
    values += [a for op in ops for region in op.regions for b in region.blocks for a in b.args]
    return {v.name: v for v in values}, next(op for op in ops if op.name == "test.here")


SMALL = "%s = arith.remui %n, %c10 : index;"
PEELED = (
    "%split = affine.apply affine_map<()[s0, s1, s2] -> (s1 - (s1 - s0) mod s2)>()[%c0, %n, %c4];"
)

RANGES = [
    ("%x = arith.addi %n, %c1 : index", None, None),
    ("%x = arith.divui %n, %c90 : index", 0, None),
    ("%x = tensor.dim %t, %c0 : tensor<?xf32>", 0, None),
    ("%x = arith.andi %n, %c31 : index", 0, 31),
    ("%x = arith.minsi %n, %c31 : index", None, 31),
    ("%x = index.minu %n, %c31", 0, 31),
    ("%x = arith.remsi %n, %c10 : index", -9, 9),
    ("%k = arith.constant 60 : index;%x = arith.shrui %n, %k : index", 0, 15),
    ("%x = arith.index_cast %byte : i8 to index", -128, 127),
    ("%x = arith.index_castui %byte : i8 to index", 0, 255),
    ("%x = arith.select %flag, %c4, %c90 : index", 4, 90),
    ("%x = util.assume.int %n[<umin = 2, umax = 6>, <umin = 4, umax = 9>] : index", 2, 9),
    ("%x = util.assume.int %n<umin = 1, umax = 100, udiv = 16> : index", 16, 96),
    ("%x = hal.interface.workgroup.id[1] upper_bound 6 : index", 0, 5),
    ("%q, %x = affine.delinearize_index %n into (3, 7) : index, index", 0, 6),
    (SMALL + "%x = affine.linearize_index [%s, %c2] by (10, 4) : index", 2, 38),
    (SMALL + "%x = affine.apply affine_map<(d0) -> ((d0 * 4) mod 8)>(%s)", 0, 4),
    (SMALL + "%r = arith.subi %c10, %s : index;%x = arith.muli %s, %r : index", 0, 25),
    # Wrap-around
    ("%s = arith.minsi %n, %c4 : index;%x = arith.muli %s, %c2 : index", None, None),
    (SMALL + "%d = arith.subi %s, %c4 : index;%x = arith.divui %d, %c2 : index", 0, None),
    ("%k = arith.constant 3 : i8;%s = arith.andi %byte, %k : i8;%l = arith.constant 126 : i8;%x = arith.addi %s, %l : i8", -128, 127),
    # Loops
    ("scf.for %x = %c2 to %c31 step %c10 {", 2, 22),
    ("affine.for %x = 1 to min affine_map<()[s0] -> (s0, 12)>()[%n] {", 1, 11),
    ("affine.parallel (%y, %x) = (0, 3) to (5, 9) {", 3, 8),
    ("scf.forall (%y, %x) in (%n, 6) {", 0, 5),
    ("scf.parallel (%x) = (%c0) to (%c10) step (%c4) {", 0, 8),
    ("scf.for %i = %n to %c10 step %c1 {%x = arith.maxsi %n, %c0 : index", 0, 9),
    (PEELED + "scf.for %i = %split to %n step %c4 {%x = arith.subi %n, %i : index", 1, 3),
    ("scf.for %i = %c0 to %n step %c10 {%e = arith.subi %n, %i : index;%x = arith.minsi %e, %c10 : index", 1, 10),
    ("%x = scf.for %i = %c0 to %c10 step %c2 iter_args(%a = %c1) -> index {%b = arith.addi %a, %c4 : index;scf.yield %b : index}", 21, 21),
    ("%x = scf.for %i = %c0 to %n step %c1 iter_args(%a = %c1) -> index {%b = arith.addi %a, %c4 : index;scf.yield %b : index}", None, None),
    ("%x = scf.for %i = %c0 to %n step %c1 iter_args(%a = %c90) -> index {%b = arith.divui %a, %c2 : index;scf.yield %b : index}", 0, 90),
    ("%x = scf.for %i = %c0 to %n step %c1 iter_args(%a = %c0) -> index {%b = arith.addi %a, %c1 : index;%c = arith.minui %b, %c31 : index;scf.yield %c : index}", 0, 31),
    ("%x = scf.for %i = %c0 to %c4 step %c1 iter_args(%a = %c1) -> index {%b = arith.muli %a, %c2 : index;scf.yield %b : index}", 1, 16),
    ("%r = scf.while (%a = %c0) : (index) -> index {%go = arith.cmpi ult, %a, %c10 : index;scf.condition(%go) %a : index} do {^bb0(%y: index):;%x = arith.muli %y, %c2 : index;scf.yield %x : index}", 0, 18),
    # Guards and choices
    ("%ok = arith.cmpi ult, %n, %c10 : index;cf.cond_br %ok, ^join(%n : index), ^join(%c31 : index);^join(%x: index):", 0, 31),
    ("%table = arith.constant dense<[3, 9, 5]> : tensor<3xindex>;%x = tensor.extract %table[%n] : tensor<3xindex>", 3, 9),
    ("%ok = arith.cmpi ult, %n, %c10 : index;scf.if %ok {%x = arith.muli %n, %n : index", 0, 81),
    ("%big = arith.cmpi sgt, %n, %c10 : index;scf.if %big {} else {%x = arith.maxsi %n, %c0 : index", 0, 10),
    (SMALL + "%ok = arith.cmpi ule, %m, %s : index;scf.if %ok {%x = arith.addi %m, %c0 : index", 0, 9),
    ("affine.if affine_set<(d0) : (d0 >= 0, 20 - d0 >= 0)>(%n) {%x = arith.addi %n, %c1 : index", 1, 21),
    ('%ok = arith.cmpi ule, %n, %c31 : index;cf.assert %ok, "small";%x = arith.addi %n, %c0 : index', 0, 31),
    ("%ok = arith.cmpi slt, %n, %c31 : index;%x = arith.select %ok, %n, %c31 : index", None, 31),
    ("%ok = arith.cmpi ult, %n, %c4 : index;%x = scf.if %ok -> index {%d = arith.muli %n, %c10 : index;scf.yield %d : index} else {scf.yield %c2 : index}", 0, 30),
    # A promise made in one branch says nothing about the other.
    ("%y = scf.if %flag -> index {%a = util.assume.int %n<umin = 0, umax = 3> : index;scf.yield %a : index} else {scf.yield %c0 : index};%z = arith.subi %y, %y : index;%x = arith.addi %n, %z : index", None, None),
    # Dimensions
    (SMALL + "%p = tensor.extract_slice %t[0] [%s] [1] : tensor<?xf32> to tensor<?xf32>;%r = scf.for %i = %c0 to %m step %c1 iter_args(%a = %p) -> tensor<?xf32> {%b = tensor.insert %f into %a[%i] : tensor<?xf32>;scf.yield %b : tensor<?xf32>};%x = tensor.dim %r, %c0 : tensor<?xf32>", 0, 9),
    (SMALL + "%p = tensor.empty(%s) : tensor<?xf32>;%r = scf.for %i = %c0 to %m step %c1 iter_args(%a = %p) -> tensor<?xf32> {scf.yield %t : tensor<?xf32>};%x = tensor.dim %r, %c0 : tensor<?xf32>", 0, None),
]  # fmt: skip


@pytest.mark.parametrize(("body", "lower", "upper"), RANGES)
def test_range(body, lower, upper):
    values, here = build(body)
    assert Bounds().range(values["%x"], here) == (lower, upper)


def test_a_guard_counts_only_inside():
    values, here = build("%ok = arith.cmpi ult, %n, %c10 : index;scf.if %ok {")
    bounds = Bounds()
    assert bounds.range(values["%n"], here).upper == 9
    assert bounds.range(values["%n"], here.parent).upper is None
    assert "scf.if" in bounds.reason(values["%n"], here)


def test_a_conditional_branch_guards_its_block():
    values, here = build(
        "%ok = arith.cmpi uge, %n, %c10 : index;cf.cond_br %ok, ^large, ^small;^large:;return;^small:"
    )
    assert Bounds().range(values["%n"], here) == (0, 9)


def test_compare():
    values, here = build(PEELED + "scf.for %i = %c0 to %split step %c4 {")
    bounds, n, i = Bounds(), values["%n"], values["%i"]
    assert (
        bounds.compare(4, "<=", Computed(Sym(0) - Sym(1), (values["%split"], i)), here) is Truth.YES
    )
    assert bounds.compare(values["%split"], "<=", i) is Truth.NO
    assert bounds.compare(i, "<", values["%m"]) is Truth.UNKNOWN
    assert bounds.compare(n, "==", n) is Truth.YES


def test_overflow_can_be_assumed_away():
    values, _ = build("%s = arith.minsi %n, %c4 : index;%x = arith.muli %s, %c2 : index")
    assert Bounds(wraps=False).range(values["%x"]).upper == 8


TRADE_OFF = "scf.for %i = %c1 to %c90 step %c1 {%j = arith.subi %c90, %i : index;%x = memref.alloca(%i, %j) : memref<?x2x?xf16>"


def test_sizes_that_trade_off_do_not_peak_together():
    values, _ = build(TRADE_OFF)
    assert Bounds().max_bytes(values["%x"]) == 45 * 2 * 45 * 2


def test_the_cap_on_isl_leaves_the_interval_answer(monkeypatch):
    monkeypatch.setattr(solver, "MAX_OPERATIONS", 5)
    values, _ = build("%i = arith.remui %n, %c90 : index;" + TRADE_OFF.partition("{")[2])
    bounds = Bounds()
    assert bounds.max_bytes(values["%x"]) == 89 * 2 * 90 * 2
    assert bounds.gave_up


def test_a_size_and_its_quotient_do_not_peak_together():
    values, _ = build(TRADE_OFF.replace("subi", "divui"))
    assert Bounds().max_bytes(values["%x"]) == max(i * (90 // i) for i in range(1, 90)) * 2 * 2


@pytest.mark.parametrize(
    ("type_", "size"),
    [("5xi1", 5), ("5xindex", 40), ("2xcomplex<f64>", 32), ("2xvector<3xf32>", 32), ("2xvector<[4]xi8>", None)],
)  # fmt: skip
def test_element_sizes(type_, size):
    values, _ = build(f"%x = memref.alloc() : memref<{type_}>")
    assert Bounds().max_bytes(values["%x"]) == size


def test_long_chains_need_no_recursion():
    steps = "".join(f"%s{i + 1} = arith.addi %s{i}, %c1 : index;" for i in range(3000))
    values, here = build(
        f"%s0 = arith.andi %n, %c31 : index;{steps}%x = tensor.empty(%s3000) : tensor<?xi8>"
    )
    assert Bounds().range(DimOf(values["%x"], 0), here) == (3000, 3031)


def test_reasons():
    values, _ = build(
        SMALL + "%w = arith.index_castui %byte : i8 to index;%x = arith.addi %m, %s : index"
    )
    bounds = Bounds()
    assert "remainder" in bounds.reason(values["%s"])
    assert "`i8`" in bounds.reason(values["%w"])
    assert "`%m` comes from the caller" in bounds.reason(values["%x"])


def test_a_tiled_loop_does_not_load_isl():
    script = """
import sys
from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.engine.document import Document
document = Document('''func.func @f(%t: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c6 = arith.constant 6 : index
  %n = memref.dim %t, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c6 {
    %w = affine.min affine_map<(d0)[s0] -> (s0 - d0, 6)>(%i)[%n]
    %b = memref.alloca(%w) : memref<?xf32>
  }
  return
}''')
alloca = next(op for op in document.source.sections[0].root.walk() if op.kind == "memref.alloca")
print(document.findings(), Bounds().max_bytes(alloca.result), "islpy" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[] 24 False\n", done.stderr
