"""How rounds of fixes come to an end."""

from mlir_analysis.engine import fixing
from mlir_analysis.engine.fixing import fix_text
from mlir_analysis.findings import Fix, TextEdit
from tests.support import ROOT, fixed, lint, mlir_opt, opt, reported, settings

EXAMPLE = (ROOT / "examples/row_tiles.mlir").read_text()
# The read of %old must come before the update, and the offset that the update gives before it.
TUG_OF_WAR = """
func.func @tug(%old: tensor<2xi8>, %wide: tensor<6xi8>, %p: index, %v: i8) -> tensor<6xi8> {
  %blank = tensor.empty() : tensor<2xi8>
  %copy = linalg.copy ins(%old : tensor<2xi8>) outs(%blank : tensor<2xi8>) -> tensor<2xi8>
  %updated = tensor.insert %v into %old[%p] : tensor<2xi8>
  %c0 = arith.constant 0 : index
  %first = tensor.extract %updated[%c0] : tensor<2xi8>
  %offset = arith.index_cast %first : i8 to index
  %out = tensor.insert_slice %copy into %wide[%offset] [2] [1] : tensor<2xi8> into tensor<6xi8>
  return %out : tensor<6xi8>
}
"""


def scratch_loops(count, size="affine.min affine_map<(i)[n] -> (n - i, 4)>(%i)[%n]"):
    loop = f"""
  scf.for %i = %c0 to %n step %c4 {{
    %size = {size}
    %scratch = memref.alloca(%size) : memref<?xi8>
    linalg.fill ins(%v : i8) outs(%scratch : memref<?xi8>)
    %seen = memref.cast %scratch : memref<?xi8> to memref<*xi8>
  }}"""
    head = "  %c0 = arith.constant 0 : index\n  %c4 = arith.constant 4 : index"
    return f"func.func @many(%n: index, %v: i8) {{\n{head}{loop * count}\n  return\n}}\n"


def test_fixes_that_undo_each_other_are_left_out_and_the_rest_applied():
    result = fix_text(TUG_OF_WAR + EXAMPLE, settings())
    assert result.conflicts == ("no-dominating-insertion-point", "tensor-copy")
    assert result.text == TUG_OF_WAR + fixed(EXAMPLE)
    assert (result.refusal, result.applied.total()) == (None, 1)


def test_fixes_that_each_declare_storage_share_one_round():
    findings = lint(scratch_loops(70))
    assert len(fixing.independent_fixes(findings, unsafe=False)) == 70
    text = fixed(scratch_loops(70))
    assert reported(text) == [] and mlir_opt(text).count("memref.alloca()") == 70


def test_any_number_of_fruitful_rounds_may_run(monkeypatch):
    every = fixing.independent_fixes
    monkeypatch.setattr(fixing, "independent_fixes", lambda *given: every(*given)[:1])
    monkeypatch.setattr(fixing, "MAX_FRUITLESS_ROUNDS", 2)
    assert reported(fixed(scratch_loops(8))) == []


def test_a_fix_that_never_ends_is_left_out(monkeypatch):
    def grow(finding, unsafe):
        return Fix("Grow", (TextEdit(finding.span.start, finding.span.start, " "),))

    monkeypatch.setattr(fixing, "applicable_fix", grow)
    result = fix_text(scratch_loops(1), settings())
    assert (result.text, bool(result.conflicts)) == (scratch_loops(1), True)


def test_storage_for_a_size_that_is_always_zero_can_be_viewed():
    text = fixed(scratch_loops(1, "arith.remui %i, %c4 : index"))
    assert "memref.subview" in mlir_opt(text)


def test_in_a_lit_test_a_fix_that_changes_the_ir_is_unsafe():
    test = f"// RUN: mlir-opt %s --cse | FileCheck %s\n{EXAMPLE}"
    assert fixed(test) == test
    assert fixed(test, unsafe=True).endswith(fixed(EXAMPLE))


def test_cse_keeps_a_masked_op_apart_from_its_unmasked_twin():
    twin = "vector.reduction <mul>, %v : vector<3xi8> into i8"
    text = f"""func.func @f(%v: vector<3xi8>, %m: vector<3xi1>) -> (i8, i8, i8) {{
      %a = {twin}
      %b = vector.mask %m {{ {twin} }} : vector<3xi1> -> i8
      %c = {twin}
      return %a, %b, %c : i8, i8, i8
    }}"""
    after = opt(text, "cse")
    assert "return %a, %b, %a" in after and mlir_opt(after).count("vector.reduction") == 2
