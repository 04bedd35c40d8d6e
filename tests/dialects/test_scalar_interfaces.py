"""What the scalar and control-flow ops tell analyses."""

import pytest

from mlir_analysis.ir.affine import Sym
from mlir_analysis.ir.interfaces import as_loop, is_speculatable, size_of, tied_destination
from mlir_analysis.ir.views import Computed, DimOf
from tests.support import parse, reported


def last_op(body):
    head = "func.func @f(%n: index, %i: i8, %t: tensor<?xf32>, %u: tensor<?xf32>, %x: f32) {"
    return parse(f"{head}\n{body}\nreturn\n}}")[0].body.last.prev


@pytest.mark.parametrize(
    ("name", "divisor", "safe"),
    [
        ("divsi", 3, True),
        ("divsi", 0, False),
        ("divsi", -1, False),
        ("remsi", 255, False),
        ("divui", 255, True),
        ("remui", 0, False),
    ],
)
def test_a_division_is_speculatable_only_if_it_cannot_trap(name, divisor, safe):
    op = last_op(f"%d = arith.constant {divisor} : i8\n%q = arith.{name} %i, %d : i8")
    assert is_speculatable(op) is safe


@pytest.mark.parametrize(("divisor", "safe"), [("%four", True), ("%n", False)])
def test_a_map_that_divides_by_a_symbol_may_trap(divisor, safe):
    op = last_op(f"""%four = arith.constant 4 : index
        %r = affine.apply affine_map<(d0)[s0] -> (d0 mod s0)>(%n)[{divisor}]""")
    assert is_speculatable(op) is safe


@pytest.mark.parametrize(("dest", "kept"), [("%a", True), ("%u", False)])
def test_a_loop_result_has_its_init_size_only_if_the_body_keeps_it(dest, kept):
    loop = last_op(f"""
        %r:2 = scf.for %k = %n to %n step %n iter_args(%s = %x, %a = %t) -> (f32, tensor<?xf32>) {{
          %b = tensor.insert %s into {dest}[%k] : tensor<?xf32>
          scf.yield %s, %b : f32, tensor<?xf32>
        }}""")
    assert size_of(loop.results[1], 0) == (DimOf(loop.operands[4], 0) if kept else None)
    assert [tied_destination(result) for result in loop.results] == [None, 4]


def test_affine_bounds_are_grouped_by_variable():
    op = last_op("affine.parallel (%a, %b) = (0, 1) to (min(%n * 2, 8), symbol(%n)) step (1, 3) {}")
    loop, n = as_loop(op), op.operands[0]
    assert loop.lower == [[0], [1]]
    assert loop.upper == [[Computed(Sym(0) * 2, (n, n)), 8], [n]]
    assert loop.steps == [1, 3]


@pytest.mark.parametrize(
    "body",
    [
        "%r = scf.for %k = %n to %n step %n iter_args(%a = %n) -> index {\n...\n}",
        "%r = scf.for %k = %n to %n step %n iter_args(%a = %n) -> index {\nsome.yield %a : index\n}",
        "affine.for %a = 0 to 4 {\n%s = some.size %a : index\naffine.for %b = 0 to %s {\n}\n}",
        "scf.for %k = %n to %n step %n {\nsome.scope {\naffine.for %b = 0 to %k {\n}\n}\n}",
    ],
)
def test_checks_stay_silent_beside_what_we_cannot_read(body):
    assert reported(f"func.func @f(%n: index) {{\n{body}\nreturn\n}}") == []
