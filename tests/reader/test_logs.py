import pytest

from tests.support import document, reported

HEADER = "// -----// IR Dump After CSE (cse) //----- //\n"
WRONG = "func.func @f() {\n  toy.use %missing\n  return\n}\n"
MESSAGES = [
    "in.mlir:3:1: error: too large\nfunc.func @big(%a: i32) {\n^\n",
    "in.mlir:3:8: error: too large\n  %0 = toy.big %a\n       ^~~~\n",
    "<unknown>:0: error: too large\n",
    'in.mlir:3:1: note: see current operation: \n"func.func"() ({\n^bb0(%a: #lost):\n}, {\n}) :\n',
    'in.mlir:3:1: note: see current operation: %0 = "toy.loop"(%a) ({\n^bb0:\n}) : () -> ()\n',
]


@pytest.mark.parametrize("message", MESSAGES)
@pytest.mark.parametrize("header", ["", HEADER])
def test_a_logs_leading_messages_are_not_ir(message, header):
    leading = message * 2 + header
    assert reported(leading + WRONG) == [(leading.count("\n") + 2, "undefined-value")]


def test_messages_with_no_ir_do_not_pass_for_a_clean_file():
    assert reported(MESSAGES[1])[0] == (1, "syntax-error")


def test_an_attribute_may_close_in_a_dumps_first_column():
    dump = "func.func @f() {\n  toy.data #toy.parts<[\n    1,\n]>\n  return\n}\nDone.\n"
    assert reported(HEADER + dump) == []
    assert len(document(HEADER + dump).functions()[1].function.body.ops) == 2
