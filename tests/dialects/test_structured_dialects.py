"""The linalg and vector dialects, against the real tools."""

import re

import pytest

from mlir_analysis.dialects import linalg, vector
from mlir_analysis.ir.interfaces import as_structured, effects, is_speculatable
from tests.dialects.structured_snippets import GENERIC, errors, function, judge, table
from tests.support import document, fixed, lint, opt, parse


def pairs(name):
    return [tuple(part.strip() for part in row.split("=>")) for row in table(name)]


VALID = [function(row) for name in ("linalg_valid", "vector_valid") for row in table(name)]
INVALID = pairs("linalg_invalid") + pairs("vector_invalid")
OLD = [(function(old), function(new)) for old, new in pairs("structured_old")]


def first_op(snippet):
    return parse(function(snippet))[0].body.first


def test_valid_ops_print_as_the_same_ir_from_either_form():
    generic = judge(VALID, *GENERIC)
    assert [text for text, printed in zip(VALID, generic, strict=True) if not printed] == []
    assert [(text, found) for text in VALID + generic if (found := errors(text))] == []
    assert judge([opt(text) for text in VALID], *GENERIC) == generic
    printed = [opt(text) for text in generic]
    assert judge(printed, *GENERIC) == generic
    assert not any(re.search(r'"(linalg|vector)\.', text) for text in printed)


@pytest.mark.parametrize("form", [(), GENERIC], ids=["custom", "generic"])
@pytest.mark.parametrize("tool", ["mlir-opt-19", "iree-opt"])
def test_reads_what_other_releases_print(tool, form):
    texts = judge(VALID, *GENERIC) if tool == "iree-opt" else VALID + [old for old, _ in OLD]
    printed = [text for text in judge(texts, *form, tool=tool) if text]
    assert len(printed) > len(VALID) // 2
    assert [(text, found) for text in printed if (found := errors(text))] == []


def test_mlir_rejects_the_invalid_ops():
    outputs = judge([function(snippet) for snippet, _ in INVALID])
    assert [output for output in outputs if output] == []


@pytest.mark.parametrize(("snippet", "words"), INVALID, ids=[words for _, words in INVALID])
def test_an_invalid_op_gets_one_error(snippet, words):
    ((code, message),) = errors(function(snippet))
    assert code != "internal-error"
    assert words in message


def test_old_spellings_are_read_and_upgraded_as_todays_ops():
    wanted = judge([new for _, new in OLD], *GENERIC)
    assert all(wanted)
    assert [(old, found) for old, _ in OLD if (found := errors(old))] == []
    assert judge([opt(old) for old, _ in OLD], *GENERIC) == wanted
    upgraded = [fixed(old, select="outdated-syntax", target="mlir-22") for old, _ in OLD]
    assert judge(upgraded, *GENERIC) == wanted
    for (old, _), text in zip(OLD, upgraded, strict=True):
        assert set(re.findall(r"%\w+|//.*", old)) <= set(re.findall(r"%\w+|//.*", text))


@pytest.mark.parametrize(
    "snippet",
    [
        "vector.extractelement %(vector<3xf32>)[%(i32) : i32] : vector<3xf32>",
        "vector.insertelement %(f32), %(vector<3xf32>)[%(i64) : i64] : vector<3xf32>",
        "linalg.elemwise_binary ins(memref<3xi8>; memref<3xf32>) outs(memref<3xf32>)",
    ],
)
def test_a_retired_op_with_no_equal_is_reported_without_a_fix(snippet):
    text = function(snippet)
    (finding,) = lint(text)
    assert (finding.code, list(finding.fixes)) == ("outdated-syntax", [])
    assert lint(text, target="mlir-19") == []
    before, after = judge([text, opt(text)], *GENERIC, tool="mlir-opt-19")
    assert before and after == before


def test_an_unknown_op_in_a_payload_causes_no_error():
    assert not errors(function("linalg.map { other.op } ins(memref<3xf32>) outs(memref<3xi8>)"))
    assert not errors(function("other.loop { linalg.yield %(f32) : f32 }"))


def test_editing_inside_a_mask_keeps_its_implied_yield():
    text = next(text for text in VALID if "{\n    vector.transfer_read" in text)
    opened = document(text)
    opened.findings()
    opened.replace_text(text.replace("vector.transfer_read", "vector.transfer_read "))
    mask = opened.source.sections[0].root.body.first.body.first
    assert mask.body.terminator.operands == vector.masked_op(mask).results
    assert opened.findings() == []


def test_only_buffers_have_effects():
    on_buffers = first_op("linalg.copy ins(memref<3xf32>) outs(memref<3xf32>)")
    source, dest = on_buffers.operands
    assert effects(on_buffers)[:2] == ((source,), (dest,))
    on_tensors = "ins(tensor<3xi8>; tensor<3xi8>) outs(tensor<3xi8>) -> tensor<3xi8>"
    assert is_speculatable(first_op(f"linalg.mul {on_tensors}"))
    assert not is_speculatable(first_op(f"linalg.div {on_tensors}"))


def test_a_pooling_reads_its_output_but_not_its_window():
    op = first_op(
        "linalg.pooling_nwc_sum ins(memref<1x4x1xi8>; memref<2xi8>) outs(memref<1x3x1xi8>)"
    )
    assert [as_structured(op).reads(index) for index in range(3)] == [True, False, True]


def test_helpers_supply_defaults():
    read = first_op(
        "vector.transfer_read %(memref<7x9xi8>)[%(index), %(index)], %(i8) : memref<7x9xi8>, vector<2xi8>"
    )
    assert vector.permutation_map(read).dim_positions() == [1]
    assert vector.in_bounds(read) == [False]
    product = first_op("vector.outerproduct %(vector<2xf32>), %(f32) : vector<2xf32>, f32")
    assert (
        vector.combining_op(vector.combining_kind(product), product.result.type.element)
        == "arith.addf"
    )
    unpack = first_op(next(row for row in table("linalg_valid") if "unpack" in row))
    packing = linalg.packing_of(unpack)
    assert (packing.plain, list(packing.outer_order), packing.tiles) == (
        unpack.operands[1],
        [0, 1],
        {0: 4},
    )
