import textwrap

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


@pytest.mark.parametrize("margin", ["    ", "\t"])
@pytest.mark.parametrize("message", ["", *MESSAGES])
def test_a_log_that_is_indented_as_a_whole_gives_the_same_findings(message, margin):
    log = HEADER + WRONG + message + HEADER + WRONG + "Done.\n"
    assert len(reported(log)) == 2
    assert reported(textwrap.indent(log, margin)) == reported(log)


def test_an_edit_to_an_indented_log_equals_a_fresh_read():
    opened = document(textwrap.indent(HEADER + WRONG * 2, "  "))
    at = opened.text.rindex("func.func")
    opened.edit(at, at, "Stack dump:\n  ")
    assert opened.findings() == document(opened.text).findings()


@pytest.mark.parametrize("headers", [1, 2])
def test_a_prefixed_log_that_was_copied_from_its_first_header_on_is_refused(headers):
    log = (HEADER + "func.func @f() {\n  %0 = toy.make\n  return\n}\n") * headers
    copied = textwrap.indent(log, "[12:00:01] ").removeprefix("[12:00:01] ")
    (refusal,) = document(copied).errors()
    assert "this log has a prefix" in refusal.message
