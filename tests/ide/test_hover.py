from mlir_analysis.ide.hover import hover
from tests.support import document

TEXT = """func.func @f(%a: i8) {
  %bit = my.compare %a, %a : i8
  %used = my.compare %a, %a : i8
  %sum = arith.addi %used, %used : i1
  my.loop (%i: index) { my.use %i }
  return
}"""


def said(word):
    return hover(document(TEXT), TEXT.index(word) + 1).markdown


def test_a_guessed_type_is_called_a_guess_and_gets_no_range():
    assert "%bit: i8" not in said("%bit") and "our guess is `i8`" in said("%bit")
    assert "127" not in said("%bit")
    assert "%i: index" not in said("%i: index") and "Probably an argument" in said("%i: index")


def test_a_type_that_a_known_op_states_is_a_fact():
    assert "%used: i1" in said("%used") and "guess" not in said("%used")
