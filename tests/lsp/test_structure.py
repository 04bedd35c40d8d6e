import pytest
from lsprotocol import types
from lsprotocol.types import SymbolKind

from tests.lsp.programs import KERNEL, LOG

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_outline(open_either):
    buffer = open_either(KERNEL + "module @m {\n  memref.global @g : memref<4xf32>\n}\n")
    found = await buffer.ask("documentSymbol")
    assert [(s.name, s.kind) for s in found] == [
        ("#tail", SymbolKind.Constant),
        ("!row", SymbolKind.Class),
        ("@scale", SymbolKind.Function),
        ('@"é😀"', SymbolKind.Function),
        ("@m", SymbolKind.Module),
    ]
    assert [buffer.slice(s.selection_range) for s in found] == [s.name for s in found]
    assert [(s.name, s.detail) for s in found[-1].children] == [("@g", "memref<4xf32>")]


async def test_the_outline_of_a_log_names_each_dump_by_its_pass(open_text):
    found = await open_text(LOG).ask("documentSymbol")
    assert [s.name for s in found] == ["After Canonicalizer", "After CSE", "After Loosen"]
    assert [child.name for s in found for child in s.children] == ["@f"] * 3


async def test_workspace_symbols(client, open_either):
    buffers = [open_either(KERNEL), open_either("func.func private @rescale()\n")]
    found = await client.workspace_symbol_async(types.WorkspaceSymbolParams("Scl"))
    assert [(s.name, s.location.uri) for s in found] == [
        ("@scale", buffers[0].uri),
        ("@rescale", buffers[1].uri),
    ]


async def test_folding(open_either):
    found = await open_either(KERNEL).ask("foldingRange")
    assert [(f.start_line, f.end_line, f.kind) for f in found] == [
        (2, 3, "comment"),
        (5, 19, None),
        (11, 17, None),
    ]


async def test_each_dump_folds(open_text):
    found = await open_text(LOG).ask("foldingRange")
    assert [f.start_line for f in found if f.kind == "region"] == [0, 8, 15]


async def test_selection_grows_from_word_to_brackets_to_statement(open_either):
    buffer = open_either(KERNEL)
    (found,) = await buffer.ask("selectionRange", positions=[buffer.at("outs(%ti|le")])
    texts = []
    while found:
        texts.append(buffer.slice(found.range))
        found = found.parent
    assert texts[:3] == ["%tile", "%tile : !row", "(%tile : !row)"]
    assert [text.split()[0] for text in texts[3:]] == [
        "%full",
        "{",
        "%out",
        "{",
        "func.func",
        "#tail",
    ]


def decode(buffer, tokens):
    legend, found, line, column = buffer.client.server.semantic_tokens_provider.legend, [], 0, 0
    for at in range(0, len(tokens.data), 5):
        down, across, length, type_, modifiers = tokens.data[at : at + 5]
        line, column = line + down, across + (0 if down else column)
        range_ = types.Range(types.Position(line, column), types.Position(line, column + length))
        found.append((line, buffer.slice(range_), legend.token_types[type_] + "*" * modifiers))
    return found


async def test_semantic_tokens_in_full_and_by_range(open_either):
    buffer = open_either(KERNEL)
    await buffer.ask("semanticTokens/full")
    buffer.replace("// Two", "\n// Two")
    everything = decode(buffer, await buffer.ask("semanticTokens/full"))
    one_line = types.Range(types.Position(9, 0), types.Position(10, 0))
    part = decode(buffer, await buffer.ask("semanticTokens/range", range=one_line))
    assert part == [token for token in everything if token[0] == 9]
    assert [token[1:] for token in part] == [
        ("%size", "variable*"),
        ("tensor.dim", "keyword"),
        ("note", "property"),
        ('"é😀 %src #tail"', "string"),
        ("%src", "variable"),
        ("%c0", "variable"),
        ("!row", "type"),
    ]
    assert [token[1] for token in everything if token[0] == 1] == ["!row", "tensor", "?x", "f32"]
