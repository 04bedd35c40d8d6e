"""Imported ops are read by their formats, and checked against their constraints and traits."""

import random

import pytest

from mlir_analysis.engine.document import Document
from tests.ods.loom import errors, in_function
from tests.reader.mangling import random_edit, snapshot
from tests.support import document, opt, settings

WHOLE = [
    "%r = loom.ply %i, %j : i32",
    "%r = loom.ply %i, %j twist right {note} : i32",
    '%r = loom.ply %i, %j twist "left" : i32 loc("a":1:2)',
    "%r = loom.dye 2 dips %t into %t : tensor<4x4xf32>, tensor<4x4xf32>",
    "%r = loom.divide %n, %n",
    "loom.weave",
    "loom.weave tight width %n warp(%f, %f : f32, f32)",
    "loom.weave pattern [1, -2]\n  finish <wash|press>",
    "loom.weave finish #loom.finish<wash>",
    "%r = loom.pick %m : memref<4xf32>\n%u = arith.negf %r : f32",
    "%r = loom.cut %t[%n, 2] : tensor<4x4xf32> to tensor<?xf32>",
    "loom.throw %s with %p : <i32>",
    "loom.throw %s with %p : !loom.spool<i32>",
    "%r = loom.unwind %p : <i32>\n%u = arith.addi %r, %i : i32",
    "%r = loom.measure %f : f32\n%u = arith.addi %r, %n : index",
    "%r = loom.knot %i over (1 -> 2), under [3] -> f32",
    "%r = loom.blend %f, %f {mode = FAST} : (f32, f32) -> f32",
    "%r = loom.constant dense<1> : tensor<2xi8>",
    "%r = loom.spin %s, %i : !loom.shuttle, i32 -> !loom.shuttle",
    "loom.shift {\n  loom.rest\n}",
    "loom.shift {\n  %r = ply %i, %j : i32\n  rest\n  end %r : i32\n} then {}",
    "loom.rest loom.rest",
    "%r = loom.fold %t, %i -> tensor<2x4x4xf32> by halves",
    '%r = "loom.ply"(%i, %j) <{twist = 1 : i32}> : (i32, i32) -> i32',
    '"loom.weave"(%f, %n) <{operandSegmentSizes = array<i32: 1, 1>}> : (f32, index) -> ()',
    "loom.jump ^next\n^next:",
]
# Only the dialect's C++ could judge these.
UNCHECKED = [
    "%r = loom.tangle [%i ~ %f] : who knows",
    "%r = loom.tangle %i twice",
    "%r = loom.blend %f with %f",
    "%r = loom.cut %t[%n : index; all] : tensor<4x4xf32> to tensor<?xf32>",
    "%r = loom.constant four",
    "loom.shift { rest now }",
    '"loom.undeclared"() : () -> ()',
]
MISTAKES = [
    ("%r = loom.ply %i : i32", "expected ','"),
    ("%r = loom.ply %i, %j twist up : i32", "expected one of left, right"),
    ("%r = loom.ply %f, %f : f32", "'a' must be signless-integer, not f32"),
    ("%r = loom.ply %i, %n : i32", "`%n` has type index, but is used as i32"),
    ("%r:2 = loom.ply %i, %j : i32", "has 1 result, but the text names 2"),
    ("%r = loom.plyy %i, %j : i32", "there is no op `loom.plyy`; did you mean `loom.ply`?"),
    ("loom.nothing_like_it", "there is no op `loom.nothing_like_it`"),
    ('"loom.rset"() : () -> ()', "did you mean `loom.rest`?"),
    ("%r = loom.dye 0 dips %t into %t : tensor<4x4xf32>, tensor<4x4xf32>", "minimum value is 1"),
    ("%r = loom.dye 1 dips %t into %t : tensor<4x4xi8>, tensor<4x4xf32>", "'cloth' must be"),
    ("%r = loom.row %i", "`%i` has type i32, but is used as index"),
    ("%r = loom.divide %n", "has 2 operands, not 1"),
    ("loom.weave warp(%f, %f : f32)", "'warp' has 2 values but 1 type"),
    ("loom.weave tight tight", "expected the end of the statement"),
    ("loom.weave finish <dry>", "expected one of wash, press"),
    ("loom.weave {tight = 1}", "'tight' must be unit attribute"),
    ("%r = loom.pick %m : memref<4xf32>\n%u = arith.addi %r, %r : i32", "`%r` has type f32"),
    ("%r = loom.cut %t[1] : tensor<4x4xf32> to tensor<4xi8>", "have same element type"),
    ("%r = loom.cut %t[%i] : tensor<4x4xf32> to tensor<4xf32>", "used as index"),
    ("%r = loom.cut %t[1] : tensor<16xf32> to tensor<4xf32>", "'whole' must be 2D tensor"),
    ("loom.throw %p with %p : <i32>", "is used as !loom.shuttle"),
    ("loom.throw %s with %p : <f32>", "is used as !loom.spool<f32>"),
    ("loom.throw %s with %s : !loom.shuttle", "'spool' must be a spool"),
    ("%r = loom.knot %i over (1) -> i32", "'knot' must be floating-point"),
    ("%r = loom.knot %f over (1) -> f32", "is used as i32"),
    ("%r = loom.knot %i over (1)", "expected '->'"),
    ("%r = loom.tangle", "has 2 operands, not 0"),
    ("%r:2 = loom.tangle %i, %i", "has 1 result, not 2"),
    ("%r = loom.blend %f : (f32, f32) -> f32", "has 2 operands, not 1"),
    ("%r = loom.constant 1 : i8\n%u = arith.addi %r, %r : i32", "`%r` has type i8"),
    ("%r = loom.spin %s : !loom.shuttle, i32 -> !loom.shuttle", "expected ','"),
    ("%r = loom.fold %t, %f -> tensor<4x4xf32> by halves", "'layers' must be integer, not f32"),
    ("%r = loom.fold %t, %i -> tensor<4x3xf32> by halves", "can't be broadcast"),
    ("loom.frame {\n^a(%x: i32):\n  loom.rest\n}", "its regions take no arguments"),
    ("loom.frame {\n  loom.jump ^b\n^b:\n  loom.rest\n}", "'body' has 1 block, not 2"),
    ("loom.end", "must be directly inside `loom.shift` or `loom.draft`"),
    ("loom.shift {\n  loom.end\n  loom.rest\n}", "must be the last op of its block"),
    ("loom.shift {\n  %r = ply %f, %f : f32\n}", "'a' must be"),
    ("loom.shift {\n  %a = loom.row %b\n  %b = loom.row %n\n}", "doesn't dominate"),
    ("loom.jump ^nowhere\n^next:", "the block `^nowhere` is not defined"),
    ('%r = "loom.ply"(%i) : (i32) -> i32', "has 2 operands, not 1"),
    ('%r = "loom.ply"(%i, %j) : (i32, i32) -> i64', "must have one type"),
    ('%r = "loom.ply"(%i, %j) {twist = 7 : i32} : (i32, i32) -> i32', "'twist' must be a twist"),
    ('"loom.row"(%n) : (index) -> ()', "has 1 result, not 0"),
    ('"loom.weave"(%f, %n) : (f32, index) -> ()', "needs the attribute 'operandSegmentSizes'"),
    ('"loom.shift"() : () -> ()', "has 2 regions, not 0"),
    ('%r = "loom.pick"(%m) : (memref<4xf32>) -> i8', "the result is an element"),
    (
        '%r = "loom.dye"(%t, %t) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>',
        "needs the attribute 'dips'",
    ),
]
MILL = """\
loom.mill @m {
  %late = loom.row %early
  %early = loom.row %late
  loom.draft heavy @plain(%a: i32) -> i32 "twill" attributes {rows = 2} {
    loom.end %a : i32
  }
}
"""


@pytest.mark.parametrize("body", WHOLE)
def test_an_op_is_read_whole_and_prints_as_it_reads(loom, body):
    text = in_function(body)
    assert errors(text, loom) == []
    ops = document(text, registry=loom).source.sections[0].root.walk()
    assert [op.name for op in ops if not op.kind] == []
    printed = opt(text, registry=loom)
    assert errors(printed, loom) == []
    assert opt(printed, registry=loom) == printed
    assert printed.count("%") == text.count("%")


@pytest.mark.parametrize("body", UNCHECKED)
def test_what_only_cpp_can_read_is_no_error(loom, body):
    assert errors(in_function(body), loom) == []


@pytest.mark.parametrize(("body", "message"), MISTAKES)
def test_a_mistake_is_reported(loom, body, message):
    assert message in errors(in_function(body), loom)[0]


def test_graph_regions_and_functions(loom):
    assert errors(MILL, loom) == []
    assert "is used as i8" in errors(MILL.replace("end %a : i32", "end %a : i8"), loom)[0]
    assert "needs a terminator" in errors(MILL.replace("end %a : i32", "rest"), loom)[0]


def test_symbols_are_unique_and_isolated_regions_see_nothing_outside(loom):
    assert errors("loom.mill @m {}\nloom.mill @m {}", loom) == ["`@m` is already defined"]
    text = in_function("module {\nloom.mill @m {\n%r = loom.row %n\n}\n}")
    assert errors(text, loom) == ["`%n` is not defined"]


def test_our_own_ops_are_not_judged_by_what_they_cannot_know_of_imported_ones(loom):
    body = """
      scf.forall (%k) in (4) {
        scf.forall.in_parallel { loom.rest }
      }
      loom.shift {
        %v = loom.pick %sizes : memref<4xindex>
        %e = affine.load %m[symbol(%v)] : memref<4xf32>
      }"""
    assert errors(in_function(body, "%m: memref<4xf32>, %sizes: memref<4xindex>"), loom) == []


@pytest.mark.parametrize("seed", range(8))
def test_edits_give_what_a_cold_run_gives(loom, seed):
    rng, chosen = random.Random(seed), settings(registry=loom)
    bodies = rng.sample(WHOLE + UNCHECKED, 8)
    text = "".join(in_function(body).replace("@f", f"@f{n}") for n, body in enumerate(bodies))
    edited = Document(text + MILL, chosen)
    for _ in range(10):
        edited.edit(*random_edit(rng, edited.text))
        cold = Document(edited.text, chosen)
        assert snapshot(edited) == snapshot(cold)
        assert edited.findings() == cold.findings()
        assert "internal-error" not in [finding.code for finding in cold.findings()]
