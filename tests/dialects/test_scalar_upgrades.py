"""Old spellings of the scalar and control-flow ops are read, reported and upgraded."""

import textwrap

import pytest

from tests.support import fixed, mlir_opt, opt, reported


def in_function(body):
    head = "func.func @f(%c: i1, %i: i32, %n: index, %x: f32) {\n"
    return head + textwrap.indent(textwrap.dedent(body).strip("\n"), "  ") + "\n  return\n}\n"


LOOP = "scf.parallel (%k) = (%n) to (%n) step (%n)"
FIRST = "{\n  ^bb0(%a: f32, %b: f32):  // first\n    scf.reduce.return %a : f32\n  }"
SECOND = "{\n  ^bb0(%p: i32, %q: i32):\n    scf.reduce.return %q : i32\n  }"
BODIES = [
    ("%big = arith.maxf %x, %x : f32  // why", "%big = arith.maximumf %x, %x : f32  // why"),
    (
        '%0 = "arith.minf"(%x, %x) : (f32, f32) -> f32',
        '%0 = "arith.minimumf"(%x, %x) : (f32, f32) -> f32',
    ),
    ("%0 = math.abs %x : f32", "%0 = math.absf %x : f32"),
    ("%0 = select %c, %x, %x : f32", "%0 = arith.select %c, %x, %x : f32"),
    (
        "cond_br %c, ^a, ^b\n^a:\nbr ^b\n^b:",
        "cf.cond_br %c, ^a, ^b\n^a:\ncf.br ^b\n^b:",
    ),
    (
        "scf.if %c {\n  call @f(%c, %i, %n, %x) : (i1, i32, index, f32) -> ()\n}",
        "scf.if %c {\n  func.call @f(%c, %i, %n, %x) : (i1, i32, index, f32) -> ()\n}",
    ),
    (
        "scf.foreach_thread (%k) in (%n) {\n  scf.foreach_thread.perform_concurrently {\n  }\n}",
        "scf.forall (%k) in (%n) {\n  scf.forall.in_parallel {\n  }\n}",
    ),
    (
        '%0 = affine.parallel (%k) = (0) to (4) reduce ("maxf") -> f32 {\n'
        "  affine.yield %x : f32\n}",
        '%0 = affine.parallel (%k) = (0) to (4) reduce ("maximumf") -> f32 {\n'
        "  affine.yield %x : f32\n}",
    ),
    (f"{LOOP} {{\n  scf.yield\n}}", f"{LOOP} {{\n  scf.reduce\n}}"),
    (
        f"%0 = {LOOP} init (%x) -> f32 {{\n  scf.reduce(%x) : f32 {FIRST}\n}}",
        f"%0 = {LOOP} init (%x) -> f32 {{\n  scf.reduce(%x : f32) {FIRST}\n}}",
    ),
    (
        f"%0:2 = {LOOP} init (%x, %i) -> (f32, i32) {{\n  scf.reduce(%x) : f32 {FIRST}\n"
        f"  %j = arith.addi %i, %i : i32\n  scf.reduce(%j) : i32 {SECOND}\n  scf.yield\n}}",
        f"%0:2 = {LOOP} init (%x, %i) -> (f32, i32) {{\n"
        f"  %j = arith.addi %i, %i : i32\n  scf.reduce(%x, %j : f32, i32) {FIRST}, {SECOND}\n}}",
    ),
]
UPGRADES = [(in_function(old), in_function(new)) for old, new in BODIES] + [
    ("func private @g(i32)  // why\n", "func.func private @g(i32)  // why\n"),
    ("builtin.func @g() {\n  return\n}\n", "func.func @g() {\n  return\n}\n"),
]


@pytest.mark.parametrize(("old", "new"), UPGRADES)
def test_an_old_spelling_is_only_outdated_and_is_upgraded(old, new):
    assert {code for _, code in reported(old)} == {"outdated-syntax"}
    assert fixed(old, select="outdated-syntax", target="mlir-22") == new
    assert reported(new) == []


def test_mlir_opt_accepts_the_upgrades():
    assert mlir_opt("// -----\n".join(new for _, new in UPGRADES), "--split-input-file")


def test_the_generic_form_of_mlir_19_is_read_as_the_same_ops():
    text = in_function("""
        %0:2 = affine.delinearize_index %n into (%n, %n) : index, index
        %1 = affine.parallel (%k) = (0) to (4) reduce ("muli") -> i32 {
          affine.yield %i : i32
        }
    """)
    generic = mlir_opt(text, "--mlir-print-op-generic", version=19)
    assert mlir_opt(opt(generic)) == mlir_opt(text)
