import contextlib
import random

import pytest
from lsprotocol import types

from mlir_analysis.engine.document import Document
from tests.lsp.editing import Buffer, until
from tests.lsp.programs import HEADLINE_CODES, HEADLINES, KERNEL, many_functions

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_each_headline_fault_is_shown_and_cleared_by_its_quick_fix(open_either):
    buffer = open_either(HEADLINES)
    remaining = HEADLINE_CODES + buffer.errors
    starts = "%blank = tensor.empty", "%scratch = memref.alloca"
    for code, start in zip(HEADLINE_CODES, starts, strict=True):
        (found,) = (d for d in await buffer.diagnostics(remaining) if d.code == code)
        assert buffer.slice(found.range) == start
        assert found.severity == types.DiagnosticSeverity.Warning
        assert found.related_information
        fix = (await buffer.actions(found.range))[0]
        assert (fix.kind, fix.is_preferred, fix.diagnostics) == ("quickfix", True, (found,))
        buffer.apply(fix.edit)
        remaining.remove(code)
    assert len(await buffer.diagnostics(remaining)) == len(buffer.errors)


async def test_a_finding_can_be_suppressed(open_either):
    buffer = open_either(HEADLINES)
    (action,) = (a for a in await buffer.actions("|memref.alloca") if "Suppress" in a.title)
    buffer.apply(action.edit)
    assert "    // mlir-analyzer: ignore[hidden-alloca-bound]\n    %mark" in buffer.text
    await buffer.diagnostics(HEADLINE_CODES[:1] + buffer.errors)


async def test_fix_all_as_on_save_and_as_a_command(open_either):
    saved, commanded = open_either(HEADLINES), open_either(HEADLINES)
    (action,) = await saved.actions(saved.everything(), only=["source.fixAll"])
    saved.apply(action.edit)
    await saved.diagnostics(saved.errors)
    assert await saved.actions(saved.everything(), only=["source.fixAll"]) == []
    assert await commanded.command("fixAll") == {"fixed": dict.fromkeys(HEADLINE_CODES, 1)}
    await until(lambda: commanded.text == saved.text)


async def test_an_unsafe_fix_says_so_and_is_not_preferred(open_text):
    buffer = open_text(
        "func.func @f(%n: index) {\n  %b = memref.alloca(%n) : memref<?xf32>\n  return\n}\n"
    )
    fixes = [a for a in await buffer.actions("%b") if "Suppress" not in a.title]
    assert fixes
    assert all("(unsafe)" in fix.title and not fix.is_preferred for fix in fixes)


async def test_a_fix_asked_for_right_after_an_edit_fits_the_new_text(open_text):
    buffer = open_text(many_functions(30))
    buffer.replace("  %row =", "  %early = arith.constant 1 : index\n  %row =")
    buffer.apply((await buffer.actions("%blank ="))[0].edit)
    assert buffer.text.index("%offset =") < buffer.text.index("%row =")
    await buffer.diagnostics((HEADLINE_CODES * 30)[1:])


def expected(buffer):
    def place(span):
        return buffer.position(span.start), buffer.position(span.end)

    return [
        (f.code, f.message, place(f.span), [place(r.span) for r in f.related])
        for f in Document(buffer.text).findings()
    ]


def shown(diagnostics):
    def place(range_):
        return range_.start, range_.end

    return [
        (
            d.code,
            d.message,
            place(d.range),
            [place(r.location.range) for r in d.related_information or ()],
        )
        for d in diagnostics
    ]


async def agrees_with_a_cold_run(buffer):
    wanted = expected(buffer)
    await buffer.diagnostics()
    with contextlib.suppress(TimeoutError):
        await until(lambda: shown(buffer.client.published[-1].diagnostics) == wanted)
    assert shown(buffer.client.published[-1].diagnostics) == wanted


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
async def test_random_edits_end_in_what_a_cold_run_gives(open_text, line_end):
    rng = random.Random(len(line_end))
    buffer = open_text(many_functions(3).replace("\n", line_end))
    typed = ["", "x", "é😀", line_end, f"// 😀\u2028\x0c{line_end}", "%"]
    for _ in range(12):
        for _ in range(rng.randint(1, 4)):
            edits, text = [], buffer.text
            for _ in range(rng.choice([1, 1, 3])):
                start = rng.choice(
                    [n for n in range(1, len(text) - 2) if "\r" not in text[n - 1 : n + 1]]
                )
                edits.append((start, start + rng.randint(0, 1), rng.choice(typed)))
                text = text[:start] + edits[-1][2] + text[edits[-1][1] :]
            buffer.change(*edits)
        await agrees_with_a_cold_run(buffer)


async def test_whole_text_sync_and_columns_past_the_end_of_a_line(open_text):
    buffer = open_text("// nothing")
    buffer.text = HEADLINES
    buffer.send([types.TextDocumentContentChangeWholeDocument(HEADLINES)])
    await buffer.diagnostics(HEADLINE_CODES)
    beyond = types.Position(0, 999)
    buffer.text = HEADLINES.replace("target=any", "target=any pipeline=cse")
    buffer.send(
        [types.TextDocumentContentChangePartial(types.Range(beyond, beyond), " pipeline=cse")]
    )
    await agrees_with_a_cold_run(buffer)


async def test_a_lone_carriage_return_ends_a_line(open_text):
    buffer = open_text(HEADLINES.replace("\n", "\r"))
    found = await buffer.diagnostics(HEADLINE_CODES)
    assert buffer.slice(found[1].range) == "%scratch = memref.alloca"


async def test_an_edit_at_the_end_of_a_huge_line(open_text):
    constant = (
        f'%c = arith.constant {{note = "é😀"}} dense<"0x{"00" * 1_000_000}"> : tensor<1000000xi8>'
    )
    buffer = open_text(
        f"func.func @f(%a: i8) {{\n  {constant} %d = arith.addi %a, %a : i8\n  return\n}}\n"
    )
    buffer.replace("%a : i8", "%nowhere : i8")
    (found,) = await buffer.diagnostics(["undefined-value"])
    assert "%nowhere" in found.message
    assert "%a: i8" in await buffer.hover("addi |%a")


async def test_utf_32_columns(rich_client):
    buffer = Buffer(rich_client, KERNEL)
    buffer.replace("%src, %c0", "%src, %c9")
    await buffer.diagnostics(["undefined-value"])
    assert buffer.slice((await buffer.ask("hover", "%s|rc, %c9")).range) == "%src"
    buffer.close()


async def test_closing_clears_the_diagnostics(client, open_text):
    buffer = open_text(HEADLINES)
    await buffer.diagnostics(HEADLINE_CODES)
    buffer.close()
    await until(lambda: not client.published[-1].diagnostics)
    assert client.published[-1].uri == buffer.uri
