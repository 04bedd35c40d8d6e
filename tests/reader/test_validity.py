import pytest

from tests.samples import KERNELS
from tests.support import fixed, lint, mlir_opt, opt, reported, run_tool

ERRORS = "syntax-error,undefined-value,redefined-value,use-before-definition,type-mismatch,invalid-op,unknown-op,internal-error"


def errors(text):
    return reported(text, select=ERRORS)


def function(*body):
    return "\n".join(
        [
            "func.func @f(%a: i32, %m: memref<i32>, %c: i1) {",
            *(f"  {line}" for line in body),
            "  return",
            "}",
            "",
        ]
    )


FAULTS = [
    (["%x = arith.addi %a %a : i32", "%y = arith.addi %x, %x : i32"], 2, "syntax-error"),
    (["%x arith.addi %a, %a : i32", "%y = arith.addi %x, %x : i32"], 2, "syntax-error"),
    (["%x = arith.addi %a, %a {tag = 1 : i32", "%y = arith.addi %x, %x : i32"], 2, "syntax-error"),
    (["%x = tensor.empty() : tensor<4xf32", "%y = arith.negf %x : tensor<4xf32>"], 2, "syntax-error"),
    (["%x = arith.addi %a, %b : i32", "%y = arith.addi %x, %b : i32"], 2, "undefined-value"),
    (["scf.if %c {", "  %x = arith.addi %a, %a : i32", "}", "%y = arith.addi %x, %x : i32"], 5, "undefined-value"),
    (["func.call @nowhere() : () -> ()"], 2, "undefined-value"),
    (["%i = affine.apply #missing()"], 2, "undefined-value"),
    (["%a = arith.constant 0 : i32"], 2, "redefined-value"),
    (["scf.if %c {", "  %a = arith.constant 0 : i32", "}"], 3, "redefined-value"),
    (["%y = arith.addi %x, %x : i32", "%x = arith.constant 0 : i32"], 2, "use-before-definition"),
    (["%x = arith.constant 0 : i64", "%y = arith.addi %x, %a : i32", "%z = arith.addi %x, %a : i32"], 3, "type-mismatch"),
    (["%x = arith.adi %a, %a : i32", "%y = arith.addi %x, %x : i32"], 2, "unknown-op"),
    (["return", "%x = arith.constant 0 : i32"], 2, "invalid-op"),
    (["scf.if %c {", "  %x = arith.addi %a, %a : i32", "%y = arith.addi %a, %a : i32"], 2, "syntax-error"),
]  # fmt: skip


@pytest.mark.parametrize(("body", "line", "code"), FAULTS)
def test_one_fault_gives_one_error(body, line, code):
    assert errors(function(*body) + function().replace("@f", "@g")) == [(line, code)]


def test_mlir_opt_rejects_each_of_those_faults():
    for body, _, _ in FAULTS:
        assert run_tool(
            "mlir-opt-22", "--allow-unregistered-dialect", text=function(*body)
        ).returncode


def test_all_errors_are_reported_at_once():
    text = function(
        "%x = arith.addi %a %a : i32",
        "%y = arith.addi %q, %a : i32",
        "%z = arith.addf %a, %a : i32",
    )
    assert [line for line, _ in errors(text)] == [2, 3, 4]


def test_unknown_dialects_keep_their_values_and_regions():
    assert errors(KERNELS) == []
    assert errors(KERNELS.replace("toy.yield %e", "%t = arith.addi %e, %nope")) == [
        (55, "undefined-value")
    ]
    printed = opt(KERNELS)
    assert "%w = toy.wrap %a {mode = #toy.mode<fast>} : i32" in printed
    assert '%g = "toy.generic"(%a) : (i32) -> i32' in printed
    assert opt(printed) == printed


def test_generic_form_prints_as_the_same_ir():
    generic = mlir_opt(KERNELS.partition("// -----")[0], "-mlir-print-op-generic")
    printed = opt(generic)
    assert '"arith' not in printed
    assert mlir_opt(printed, "-mlir-print-op-generic") == generic


def test_several_ops_may_share_a_line():
    text = "func.func @f(%a: i32) -> i32 { %x = arith.addi %a, %a : i32 %y = toy.neg %x : i32 return %y : i32 }"
    assert errors(text) == []
    assert opt(text).count("\n") == 5


def test_a_fragment_may_use_what_it_does_not_define():
    assert errors("%x = arith.addi %a, %b : i32\n...\nscf.yield %x : i32\n") == []
    assert errors(function("...", "%x = arith.addi %a, %b : i32")) == []
    assert errors("%x = arith.addi %a, %b : i32\n%y = arith.addi %x, %x : i64\n") == [
        (2, "type-mismatch")
    ]


def test_a_dump_of_one_function_may_name_what_lies_outside_it():
    body = function("%i = affine.apply #map()", "func.call @elsewhere() : () -> ()")
    assert errors(f"// -----// IR Dump After CSE (cse) //----- //\n{body}") == []
    assert len(errors(body)) == 2


@pytest.mark.parametrize(
    "body",
    [
        ["%x = arith.addf %a, %a : i32 // expected-error {{float}}"],
        ["// expected-error @+1 {{float}}", "%x = arith.addf %a, %a : i32"],
        [
            "// expected-error @below {{float}}",
            "// expected-note @below {{more}}",
            "%x = arith.addf %a, %a : i32",
        ],
        ["%x = arith.addf %a, %a : i32", "// expected-error@above {{float}}"],
    ],
)
def test_an_announced_error_is_not_reported(body):
    assert errors(function("%y = arith.addi %a, %b : i32", *body)) == [(2, "undefined-value")]


def test_errors_after_the_one_that_stops_the_real_tool_are_not_reported():
    def announced(comment):
        return function(comment, "%x = toy.neg %a : 12", "%y = arith.addi %a, %b : i32")

    assert errors(announced("// expected-error @+1 {{expected a type}}")) == []
    assert errors(announced("// expected-error @+1 {{failed to legalize}}")) == [
        (4, "undefined-value")
    ]
    later_section = "\n// -----\n" + announced("")
    assert len(errors(announced("// expected-error @+1 {{expected a type}}") + later_section)) == 1


def test_an_error_announced_without_a_place_may_be_any_in_its_section():
    wrong = function("%x = arith.addf %a, %a : i32")
    assert len(errors(f"{wrong}\n// expected-error@unknown {{{{float}}}}\n// -----\n{wrong}")) == 1


def test_a_misspelt_name_offers_the_nearest():
    text = function("%total = arith.addi %a, %a : i32", "%y = arith.mulli %totla, %totla : i32")
    assert fixed(text) == text
    assert "%y = arith.muli %total, %total : i32" in fixed(text, unsafe=True)


def test_a_late_definition_moves_up_with_its_comment():
    text = function(
        "%y = arith.addi %a, %x : i32", "// One.", "%x = arith.constant 1 : i32 // Small."
    )
    assert fixed(text) == function(
        "// One.", "%x = arith.constant 1 : i32 // Small.", "%y = arith.addi %a, %x : i32"
    )


def test_a_late_load_does_not_move_across_a_store():
    text = function(
        "%y = arith.addi %a, %x : i32",
        "memref.store %a, %m[] : memref<i32>",
        "%x = memref.load %m[] : memref<i32>",
    )
    assert [finding.fixes for finding in lint(text)] == [()]


def test_a_name_inside_a_dialects_attribute_is_only_text():
    text = "#a = #toy.tag<ma%x = 1>\n%0 = arith.constant {toy.b = #toy.tag<%y>} 1 : i32\n"
    assert (errors(text), opt(text)) == ([], text)
