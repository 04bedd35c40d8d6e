"""Each fast path must give what the general one gives."""

import random

import pytest

from mlir_analysis.assembly import attribute_reader
from mlir_analysis.assembly.attribute_reader import Aliases
from mlir_analysis.assembly.shortcuts import read_common
from mlir_analysis.errors import ParseError
from mlir_analysis.syntax.tokens import _tokenize_slowly, token_starts, tokenize

COMMON = [
    "tensor<4x?xf32>",
    "vector<2x8xi1>",
    "memref<0x3xindex, strided<[3, ?], offset: 7>, 1>",
    "memref<bf16, 0>",
    "vector<2x[8]xf16>",
    "memref<*xf32, 3>",
    "memref<4x4xi8, affine_map<(i, j) -> (j, i)>, #gpu.address_space<workgroup>>",
    "tensor<?xf64, #gone>",
    "memref<2xf16, #id>",
    "#toy.kind<add>",
    "dense<[1.5, -2.0]> : tensor<2xf32>",
    "affine_map<(i, j)[n] -> (-i + n * 4 - j floordiv 2, 12, j mod n)>",
    "affine_map<(i, j, k) -> (k, i)>",
    '["parallel", 12, [i8, #id], affine_map<(d0) -> (d0 + 1)>, (i1, i1) -> i1, 2 : i8]',
    '{maps = [#id, #gone], flag, a.b$c = {x = "y"}, at = loc(fused["a", "b"])}',
]
RARE = ['#toy.a<b<c>, d = "x>">', "affine_set<(d) : (d >= 0, d <= 9)>", "memref <f32> = dense<1.>"]
PIECES = [*'<>[](){},:=?x*-0#!" \n', "->", "::", "none", "true", "mod", "tensor<", "é", "٣"]


def mutants(seed):
    rng = random.Random(seed)
    for text in COMMON + RARE:
        yield text
        for _ in range(150):
            at = rng.randrange(len(text) + 1)
            yield text[:at] + rng.choice([*PIECES, "", ""]) + text[at + rng.randrange(3) :]


def reading(text):
    attribute_reader._alias_free.clear()
    try:
        value, missing = Aliases({"#id": "affine_map<(d) -> (d)>"}).read(text)
    except ParseError as error:
        return error.message, error.offset
    return type(value), value.text, set(missing)


@pytest.mark.parametrize("text", COMMON)
def test_common_text_takes_a_shortcut(text):
    assert read_common(text, lambda item: Aliases().read(item)[0]) is not None


@pytest.mark.parametrize("seed", range(2))
def test_a_shortcut_reads_what_the_grammar_reads(seed, monkeypatch):
    quick = {text: reading(text) for text in mutants(seed)}
    monkeypatch.setattr(attribute_reader, "read_common", lambda *_: None)
    for text, found in quick.items():
        assert found == reading(text), text


@pytest.mark.parametrize("seed", range(2))
def test_both_tokenizers_agree(seed):
    for text in mutants(seed):
        assert tokenize(text, tolerant=True) == _tokenize_slowly(text, True), text


def test_each_token_is_found_at_its_own_place():
    text = '  a.a a\n"a a" a<a> tensor<4xf32> ::: a  '
    assert token_starts(text, tokenize(text)) == [2, 6, 8, 14, 15, 16, 17, 19, 33, 35, 37, 38]
