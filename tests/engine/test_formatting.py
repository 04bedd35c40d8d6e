import re

from mlir_analysis.ide.formatting import format_text
from tests.samples import KERNELS
from tests.support import cli, mlir_opt

UNTIDY = """\
#map  =  affine_map<(i)->(i)>
   func.func @f( %a : i32,%t:tensor<4xf32> )->i32{
// Keep   this.
%r:2=scf.while(%x=%a,%y=%a):(i32,i32)->(i32,i32){\t
      %c = arith.cmpi slt,%x,%y:i32    // And this.
scf.condition(%c) %x , %y : i32,i32
        } do {
^bb0(%p : i32, %q:i32) :
scf.yield %p,%q
: i32, i32
// Last.
}
return {note = "a  ,b"} %r#0 : i32
}"""
TIDY = """\
#map = affine_map<(i)->(i)>
func.func @f(%a: i32, %t: tensor<4xf32>) -> i32 {
  // Keep   this.
  %r:2 = scf.while(%x = %a, %y = %a) : (i32, i32) -> (i32, i32) {
    %c = arith.cmpi slt, %x, %y : i32    // And this.
    scf.condition(%c) %x, %y : i32, i32
  } do {
  ^bb0(%p: i32, %q: i32):
    scf.yield %p, %q
      : i32, i32
    // Last.
  }
  return {note = "a  ,b"} %r#0 : i32
}
"""


def test_indentation_and_spacing_are_normalised():
    assert format_text(UNTIDY) == TIDY
    assert format_text(TIDY) == TIDY
    assert format_text(UNTIDY.replace("\n", "\r\n")) == TIDY.replace("\n", "\r\n")


def test_the_ir_is_the_same():
    assert mlir_opt(UNTIDY) == mlir_opt(format_text(UNTIDY))


def test_tidy_text_stays_and_flattened_text_recovers_its_structure():
    assert format_text(KERNELS) == KERNELS
    recovered = format_text(re.sub(r"(?m)^ +", "", KERNELS))
    assert "\n      %p = arith.mulf" in recovered
    assert "\n    ^bb0(" in recovered


def test_text_whose_braces_do_not_match_is_left_alone():
    assert format_text(UNTIDY[:-1]) == UNTIDY[:-1]


def test_the_command_checks_or_writes(tmp_path):
    path = tmp_path / "a.mlir"
    path.write_text(UNTIDY)
    assert (cli("format", "--check", tmp_path).returncode, path.read_text()) == (1, UNTIDY)
    assert (cli("format", tmp_path).returncode, path.read_text()) == (0, TIDY)
    assert cli("format", "--check", path).returncode == 0
    assert cli("format", "-", text=UNTIDY).stdout == TIDY
