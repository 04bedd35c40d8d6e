"""Ops whose syntax we can only guess. A guess must not become an error."""

import random

import pytest

from mlir_analysis.engine.document import Document
from mlir_analysis.reader.guesses import has_guessed_type, is_guessed_argument, is_guessed_use
from tests.reader.mangling import random_edit, snapshot
from tests.reader.test_validity import errors, function
from tests.support import document, opt, parse

USE = '"toy.use"(%a) : (f32) -> ()'
BODIES = [
    # Braces that hold a list
    ["toy.gather {", "%a::%c[%a] -> %m[%a] : i32,", "%c[%a] : i1", "}"],
    ["toy.choose @p {", "@fast -> @x,", "@slow -> @y", "} ()"],
    ["toy.wire {", "%a = %c,", "%c = %a", "}"],
    ["toy.kinds {", "!toy.a, !toy.b", "}"],
    # Regions inside other brackets
    ["toy.extern objects({", "#toy.a if(%d: i8) {", "%ok = toy.test %d", "} = [1],",
     "#toy.b if(%d: i8) {", "%ok = toy.test %d", "} = [2]", "})"],
    ["toy.switch (%a : i32) [", "case (0) {", "toy.break", "},", "case (1) {", "toy.break", "}]"],
    # Names that an op binds
    ["toy.spawn @p as %model {}"],
    ["toy.loop reduce(@add %m -> %sum : i32) {", "}"],
    ["toy.run with(%a as %inner: i32) {", "} => !toy.time"],
    ["toy.run with(%a as %a: f32) {", USE, "}"],
    ["%r = toy.fill %a, %m[%a] : i32 -> %whatever as !toy.buffer{%a}"],
    ["%r = toy.fill %a, %m[%a] : i32 -> %r as !toy.buffer"],
    ["toy.launch(%a) : (i32) -> () = (%a: f32) {", USE, "}"],
    ["toy.split(%a)", "default {", "toy.done", "}", "part0(%a: f32) warps(4) {", USE, "}"],
    ["toy.fold(%e: i32) first {", "toy.use %e", "} then {", "toy.use %e, %e.ready", "}"],
    ["toy.each %i in (%a) {", "next", "}"],
    # Lines and words that look like the start of another op
    ["toy.try @g() to ^end unwind", "^end(%a : i32) : () -> ()", "^end(%e: i32):"],
    ["toy.link(", "port.a: %a: i32,", "port.b: %c: i1", ")"],
    ["%r = toy.reduce %a applies arith.addi across [0] : i32"],
    ["%r = toy.field %a : !toy.record<name{inner.x:i32}>", "toy.use #toy.a<{ b.c<1> }>"],
    ["%f = toy.lookup.function target(%a : i32)", "toy.use %f"],
    # A project's own shaped types
    ["%t = arith.constant dense<1.0> : !toy.tile<4xf32>", "%s = arith.addf %t, %t : !toy.tile<4xf32>",
     "%l = arith.cmpf olt, %s, %t : !toy.tile<4xf32>", "toy.use %l : !toy.tile<4xi1>",
     '%g = "math.exp"(%s) : (!toy.tile<4xf32>) -> !toy.tile<4xf32>'],
]  # fmt: skip
FILES = [
    *(function(*body) for body in BODIES),
    "module {\n  toy.extern @lamp(in %on: i1, out lit: i1)\n  toy.script @s(%op: i1 {toy.read})\n}",
    "module {\n  toy.test @t(core = %core: i1) {\n    toy.use %core\n  }\n}",
    "toy.func @f(%go: none, ...) {\n  %k = constant %go {v = 7}\n  %b = br %k : i8\n  return\n}",
    "toy.kernel @k(%p: i1) {\n  toy.jump ^next ^next: toy.jump ^end(%p : i1) ^end(%q: i1): toy.use %q\n}",
]


@pytest.mark.parametrize("text", FILES)
def test_a_guess_gives_no_error_and_prints_as_written(text):
    assert errors(text) == []
    assert errors(opt(text)) == []
    assert opt(text).count("%") == text.count("%")


@pytest.mark.parametrize("seed", range(12))
def test_edits_of_unknown_ops_give_what_a_cold_read_gives(seed):
    rng = random.Random(seed)
    for text in FILES:
        edited = Document(text)
        for _ in range(2):
            edited.edit(*random_edit(rng, edited.text))
            cold = Document(edited.text)
            assert snapshot(edited) == snapshot(cold), edited.text
            assert edited.errors() == cold.errors(), edited.text


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("toy.unit @adder(in %a: i8, out sum: i8) {", "}"),
        ('toy.circuit "top" { toy.unit private @adder<N: i32>(in %a: i8) {', "} }"),
        ('"toy.unit"() <{sym_name = "adder"}> ({ ^entry(%a: i8):', "}) : () -> ()"),
        ("toy.initializer { %a = toy.one", "}"),
        ("%a = toy.one // RUN: toy-opt %s", ""),
    ],
)
def test_an_undefined_value_is_an_error_in_any_whole_definition(opening, closing):
    text = f"{opening}\n  %s = toy.add %a, %typo : i8\n{closing}\n"
    assert errors(text) == [(2, "undefined-value")]


def test_an_unknown_op_pasted_from_a_function_is_a_fragment():
    assert errors("toy.ifdef @DEBUG {\n  toy.print %outer\n}\n") == []


def test_a_sure_use_is_reported_even_after_an_unsure_one():
    assert errors(function("toy.fill %a -> %r as i32", "toy.use %r")) == [(3, "undefined-value")]


def test_a_type_that_is_surely_not_shaped_is_still_an_error():
    line = '%p = "toy.get"() : () -> !llvm.ptr', "%s = arith.addf %p, %p : !llvm.ptr"
    assert errors(function(*line)) == [(3, "type-mismatch")]


def test_the_ir_records_what_is_a_guess():
    text = function("%r = toy.scan %a (%e = %c) : i32 {", "toy.yield %e", "}", "toy.use %r")
    (outer,) = parse(text)
    scan, use, _ = outer.body.ops
    assert [is_guessed_use(scan, i) for i in range(2)] == [True, False]
    assert not is_guessed_use(use, 0)
    assert [is_guessed_argument(op.body.args[0]) for op in (scan, outer)] == [True, False]
    assert [has_guessed_type(value) for value in (scan.result, outer.body.args[0])] == [True, False]


def test_a_label_on_an_unknown_ops_line_starts_a_block():
    (kernel,) = document(FILES[-1]).source.sections[0].root.body.ops
    assert [block.name for block in kernel.regions[0].blocks] == ["", "^next", "^end"]


def test_an_op_with_a_result_is_no_function_whatever_its_name():
    assert len(document(function("%f = toy.lookup.function target(%a : i32)")).functions()) == 2
