import re

import pytest
from lsprotocol import types

from mlir_analysis.ide.snippets import snippet_for
from mlir_analysis.ir.registry import all_definitions, lookup
from tests.lsp.programs import COPYING, KERNEL, many_functions

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_hover_gives_type_origin_range_and_reason(open_either):
    buffer = open_either(KERNEL)
    text = await buffer.hover("[%i] [|%n]")
    for part in "%n: index", "`affine.min`, line 14", "≤ %n ≤ 3", "it is a minimum":
        assert part.lower() in text.lower()
    assert "Induction variable of `scf.for`" in await buffer.hover("|%i = ")
    assert "at most 12 B; dimension 0 ≤ 3" in await buffer.hover("outs(|%tile")
    assert buffer.slice((await buffer.ask("hover", "ins(%sca|led")).range) == "%scaled"


async def test_hover_names_the_buffer(open_either):
    buffer = open_either(KERNEL.replace("// typo", ""))
    assert "part of that of the argument `%dst`" in await buffer.hover("|%full = ")
    copying = open_either(COPYING)
    assert "copied from `%t`, as `tensor.extract` still reads it" in await copying.hover("|%new = ")
    assert "on the stack" in await copying.hover("|%stack")


async def test_hover_on_ops_aliases_and_symbols(open_either):
    buffer = open_either(KERNEL + 'other.op {note = "é😀"}\n')
    assert lookup("affine.min").summary in await buffer.hover("affine.m|in")
    assert "#tail = affine_map<" in await buffer.hover("min |#tail")
    assert "!row = tensor<?xf32>" in await buffer.hover("%tile : |!row")
    assert "@scale(f32) -> f32" in await buffer.hover("call |@scale")
    assert "not modelled" in await buffer.hover("|other.op")
    assert await buffer.hover("// Two |lines") is None


async def test_hover_keeps_the_users_text_from_being_markup(open_text):
    buffer = open_text(
        """\
        #link = "``` [click](command:x) <b>"
        func.func @"` [click](command:x) <b>"(%a: f32) attributes {link = #link} {
          return
        }
        """
    )
    fenced = await buffer.hover("= |#link")
    assert fenced.startswith("````mlir\n") and fenced.endswith("\n````")
    outside_code = re.sub(
        r"(?<![\\`])(`+).*?(?<!`)\1(?!`)", "", await buffer.hover("|%a:"), flags=re.S
    )
    assert not re.search(r"(?<!\\)[\[<]", outside_code)


async def completions(buffer, marked):
    found = await buffer.ask("completion", marked)
    return sorted(found.items, key=lambda item: item.sort_text)


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("%new = arith.muli %|", "%n"),
        ("%new = arith.mulf %gain, %|", "%scaled"),
        ('%new = tensor.dim {note = "é😀"} %|', "%next"),
        ("%new = tensor.extract %tile[%|]", "%n"),
        ("%new = arith.addi %c0, %| : index", "%n"),
        ("%new = func.call @scale(%|)", "%scaled"),
        ("%new = func.call @|", "@scale"),
        ("%new = affine.min #|", "#tail"),
        ("%new = tensor.empty(%n) : !|", "!row"),
    ],
)
async def test_completion_puts_what_fits_first(open_either, typed, first):
    buffer = open_either(KERNEL)
    buffer.replace("    scf.yield", f"    {typed.replace('|', '')}\n    scf.yield")
    best = (await completions(buffer, typed))[0]
    assert (best.label, best.text_edit.new_text) == (first, first)
    assert buffer.slice(best.text_edit.range) == first[0]


async def test_completion_offers_only_values_in_scope(open_either):
    buffer = open_either(KERNEL)
    inside = {item.label for item in await completions(buffer, "#tail(%|i)")} - {"%oops"}
    assert inside == {"%i", "%acc", "%scaled", "%size", "%c3", "%c0", "%src", "%dst", "%gain"}
    after = [item.label for item in await completions(buffer, "return %|out")]
    assert after[0] == "%out" and "%n" not in after
    assert await completions(buffer, "short: #|tail") == []


async def test_completion_of_ops_has_snippets(open_either):
    buffer = open_either(KERNEL)
    buffer.replace("  return", "  %new = arith.ad\n  return")
    items = {item.label: item for item in await completions(buffer, "%new = arith.ad|")}
    assert "memref.store" not in items
    added = items["arith.addi"]
    assert added.insert_text_format == types.InsertTextFormat.Snippet
    assert added.text_edit.new_text == "arith.addi %${1:lhs}, %${2:rhs} : ${3:result type}"
    assert buffer.slice(added.text_edit.range) == "arith.ad"


async def test_completion_forgets_half_typed_ops_and_keeps_those_in_use(open_text):
    buffer = open_text(
        KERNEL.replace("  return", "  my.kept %c0 : index\n  HERE %c0 : index\n  return")
    )
    last = "HERE"
    for typed in "arith.ad", "my.ke", "my.k", "arith.a", "my.":
        buffer.replace(f"  {last} %c0", f"  {typed} %c0")
        labels = [item.label for item in await completions(buffer, f"  {typed}| %c0")]
        assert labels[0] == ("my.kept" if typed.startswith("my") else "arith.addf")
        assert not {"arith.ad", "my.ke", "my.k", "arith.a"} & set(labels)
        last = typed


async def test_every_snippet_is_well_formed():
    for definition in all_definitions():
        snippet = snippet_for(definition)
        plain = re.sub(r"\$\{\d+:[^{}$]+\}|\$0", "", snippet)
        assert snippet.startswith(definition.name) and not re.search(r"[$«»~|]", plain), snippet
        assert all(plain.count(a) == plain.count(b) for a, b in ("()", "[]", "{}")), snippet


async def hints(buffer, range_=None):
    found = await buffer.ask("inlayHint", range=range_ or buffer.everything())
    return [(buffer.text[: buffer.offset(h.position)].split()[-1], h.label) for h in found]


async def test_inlay_hints_show_bounds_buffers_and_copies(open_either):
    assert ("%n", "≤ 3") in await hints(open_either(KERNEL))
    buffer = open_either(COPYING)
    stack = ("memref<4xf32>", "stack: 16 B")
    assert await hints(buffer) == [
        ("tensor<8xf32>", "heap: 32 B"),
        ("tensor<8xf32>", "copy: 32 B"),
        stack,
    ]
    assert await hints(buffer, types.Range(buffer.at("%old ="), buffer.at("return"))) == [stack]


async def test_code_lenses(open_either, is_broken):
    lenses = await open_either(COPYING).ask("codeLens")
    titles = [lens.command.title for lens in lenses]
    assert titles[:3] == ["Run", "Show pipeline", "2 allocations, 1 copy, stack 16 B"]
    assert titles[5:] == ["Not analysed: it has errors"] * is_broken
    assert lenses[0].command.arguments[0]["function"] == "both"


async def test_in_a_large_document_a_lens_gets_its_figures_on_demand(client, open_text):
    last = (await open_text(many_functions(30) + COPYING).ask("codeLens"))[-1]
    assert last.command is None
    assert (await client.code_lens_resolve_async(last)).command.title.startswith("2 allocations")


async def test_formatting_uses_the_editors_indentation(open_either):
    buffer = open_either(COPYING.replace("  %old = ", "%old   =  "))
    buffer.apply(await buffer.ask("formatting", options=types.FormattingOptions(4, True)))
    assert buffer.text.startswith(COPYING.replace("\n  ", "\n    "))
    assert await buffer.ask("formatting", options=types.FormattingOptions(4, True)) == []
