import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.lsp.programs import KERNEL, LOG

pytestmark = pytest.mark.asyncio(loop_scope="session")

SCOPES = """\
func.func @first(%x: i32, %flag: i1) -> i32 {
  %pair:2 = "other.split"(%x) {note = "é😀"} : (i32) -> (i32, i32)
  // typo
  %r = scf.if %flag -> i32 {
    %inner = arith.addi %pair#0, %pair#1 : i32
    scf.yield %inner : i32
  } else {
    %inner = arith.muli %pair#1, %x : i32
    scf.yield %inner : i32
  }
  cf.cond_br %flag, ^done(%r : i32), ^again
^again:
  cf.br ^done(%x : i32)
^done(%result: i32):
  return %result : i32
}
func.func @second(%x: i32) -> i32 {
  cf.br ^done
^done:
  return %x : i32
}
"""
MODULES = """\
module @outer {
  module @inner {
    func.func private @f()
    func.func private @g()
  }
  func.func private @f()
  func.func @user() {
    // typo
    "other.use"() {note = "é😀 @f", target = @inner::@f} : () -> ()
    func.call @f() : () -> ()
    return
  }
  "func.func"() <{function_type = () -> (), sym_name = "generic", sym_visibility = "private"}> ({}) : () -> ()
  other.entry @generic
}
"""


async def references(buffer, marked, with_definition=True):
    found = await buffer.ask("references", marked, context=types.ReferenceContext(with_definition))
    return [(each.range.start.line, buffer.slice(each.range)) for each in found]


@pytest.mark.parametrize(
    ("text", "use", "definition"),
    [
        (KERNEL, '"} %s|rc, %c0', "|%src: !row"),
        (KERNEL, "%acc[%i|]", "|%i = %c0"),
        (KERNEL, "into |%acc", "|%acc = %dst"),
        (KERNEL, "call @sc|ale", "private |@scale"),
        (KERNEL, "min #t|ail", "|#tail = "),
        (KERNEL, "%tile : !r|ow", "|!row = "),
        (SCOPES, "muli |%pair#1", "|%pair:2"),
        (SCOPES, "return |%result", "|%result: i32"),
        (SCOPES, "return |%x", "@second(|%x"),
        (SCOPES, "cf.br |^done\n", "|^done:"),
        (MODULES, "@inner::|@f", "    func.func private |@f"),
        (MODULES, "|@inner::@f", "module |@inner"),
        (MODULES, "call |@f", "}\n  func.func private |@f"),
        (MODULES, "entry |@generic", '|"generic"'),
    ],
    ids=lambda text: text if len(text) < 40 else "",
)
async def test_definition(open_either, text, use, definition):
    buffer = open_either(text)
    (found,) = await buffer.ask("definition", use)
    assert (found.uri, found.range.start) == (buffer.uri, buffer.at(definition))


async def test_references_keep_to_their_scope(open_either):
    buffer = open_either(SCOPES)
    assert await references(buffer, "|%x: i32") == [(0, "%x"), (1, "%x"), (7, "%x"), (12, "%x")]
    assert await references(buffer, "|%inner = arith.muli", False) == [(8, "%inner")]
    assert await references(buffer, "muli |%pair#1", False) == [(4, "%pair#1"), (7, "%pair#1")]
    assert len(await references(buffer, "|%pair:2")) == 4
    assert await references(buffer, "|^done(%r") == [(10, "^done"), (12, "^done"), (13, "^done")]


async def test_highlights_skip_comments_and_strings(open_either):
    buffer = open_either(KERNEL)
    found = await buffer.ask("documentHighlight", "|#tail = ")
    kinds = types.DocumentHighlightKind
    assert [(h.range.start.line, h.kind) for h in found] == [(0, kinds.Write), (13, kinds.Read)]
    assert await buffer.ask("documentHighlight", "short: #t|ail") == []
    assert await buffer.ask("definition", "😀 %s|rc") is None


async def test_names_stay_within_one_dump_of_a_log(open_text):
    buffer = open_text(LOG)
    assert [line for line, _ in await references(buffer, "|%size = arith.addi")] == [17, 18]


@pytest.mark.parametrize(
    ("text", "at", "new", "old_and_new", "count"),
    [
        (SCOPES, "muli |%pair#1", "halves", ("%pair", "%halves"), 4),
        (SCOPES, "|%inner = arith.addi", "%r", ("%inner", "%r"), 2),
        (SCOPES, "|^again:", "^retry", ("^again", "^retry"), 2),
        (KERNEL, "|%size = ", "7", ("%size", "%7"), 3),
        (KERNEL, "|!row = ", "line", ("!row", "!line"), 14),
        (KERNEL, "call |@scale", '"two words"', ("@scale", '@"two words"'), 2),
        (MODULES, "call |@f", "g", ("@f", "@g"), 2),
        (MODULES, "entry |@generic", "plain", ("generic", "plain"), 2),
    ],
    ids=lambda text: text if len(str(text)) < 30 and isinstance(text, str) else "",
)
async def test_rename(open_either, text, at, new, old_and_new, count):
    buffer = open_either(text)
    before, codes = buffer.text, [d.code for d in await buffer.diagnostics()]
    edit = await buffer.ask("rename", at, new_name=new)
    changes = [(buffer.slice(e.range), e.new_text) for e in buffer.edits_in(edit)]
    assert [old.replace(*old_and_new) == made for old, made in changes] == [True] * count
    buffer.apply(edit)
    assert buffer.text != before
    await buffer.diagnostics(codes)


@pytest.mark.parametrize(
    ("text", "at", "new", "reason"),
    [
        (SCOPES, "|%inner = arith.addi", "flag", "%flag is already defined on line 1"),
        (SCOPES, "|%flag: i1", "inner", "%inner is already defined on line 5"),
        (SCOPES, "|%r = ", "pair", "%pair is already defined on line 2"),
        (SCOPES, "|%r = ", "1st", "is not a name"),
        (SCOPES, "|%r = ", "é", "is not a name"),
        (SCOPES, "|^again:", "done", "^done is already defined on line 14"),
        (SCOPES, "|arith.muli", "other", "can be renamed"),
        (KERNEL, "|#tail = ", "a.b", "'.'"),
        (MODULES, "@inner::|@f", "g", "@g is already defined on line 4"),
        (MODULES, "call |@f", "two words", "needs quotes"),
    ],
    ids=lambda text: text if len(text) < 25 else "",
)
async def test_rename_refuses(open_either, text, at, new, reason):
    with pytest.raises(JsonRpcException) as refusal:
        await open_either(text).ask("rename", at, new_name=new)
    assert reason in refusal.value.message


async def test_prepare_rename_leaves_out_the_result_number(open_either):
    buffer = open_either(SCOPES)
    assert buffer.slice((await buffer.ask("prepareRename", "%pair#|1")).range) == "%pair"
    assert await buffer.ask("prepareRename", "|arith.muli") is None


async def test_a_value_is_found_from_inside_a_broken_statement_and_an_unknown_op(open_text):
    buffer = open_text(
        """\
        func.func @f(%a: f32) {
          %b = arith.addf %a, : f32
          other.loop %i = %b {
            other.use %i
          }
          return
        }
        """
    )
    assert await references(buffer, "addf |%a") == [(0, "%a"), (1, "%a")]
    assert await references(buffer, "= |%b") == [(1, "%b"), (2, "%b")]
    assert await references(buffer, "use |%i") == [(2, "%i"), (3, "%i")]
