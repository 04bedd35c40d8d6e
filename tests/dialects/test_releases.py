"""What we print and upgrade for a target is accepted by that target's own parser."""

import pytest

from mlir_analysis.dialects.linalg.payloads import ARITY
from mlir_analysis.dialects.linalg.pointwise import NAMED_FUNCTIONS
from mlir_analysis.dialects.releases import _AFTER, _BEFORE, spellings_of
from mlir_analysis.engine.optimize import optimize
from tests.dialects.structured_snippets import function, judge, table
from tests.support import document, fixed, lint, opt, parse, reported

TOOLS = {"mlir-19": "mlir-opt-19", "mlir-22": "mlir-opt-22", "iree-3": "iree-opt"}
GENERIC = "--mlir-print-op-generic", "--mlir-print-local-scope"
OLD = [function(row.partition("=>")[0]) for row in table("structured_old")]
OLD += map(
    function,
    [
        "memref.tensor_load %(memref<3xf32>) : memref<3xf32>",
        "memref.buffer_cast %(tensor<3xf32>) : memref<3xf32>",
        "arith.maxf %(f32), %(f32) : f32",
    ],
)
BUFFER, MASK, LANES = "%(memref<8xf32>)[%(index)]", "%(vector<4xi1>)", "%(vector<4xf32>)"
INDEXED, ALIGNED = f"{BUFFER} [%(vector<4xi32>)]", "{alignment = 4 : i64, mark}"
MASKED = "vector<4xi1>, vector<4xf32>"
BOTH = "{alignment = 4 : i64, nontemporal = true}"
ELEMENTS = {"select": "i1", "div_unsigned": "i8"}
PROGRAMS = [
    *(function(row) for name in ("linalg_valid", "vector_valid") for row in table(name)),
    *map(
        function,
        [
            f"memref.alloc() {ALIGNED} : memref<3xf32>",
            f"memref.alloca(%(index)) {ALIGNED} : memref<?xf32>",
            f"memref.realloc %(memref<2xf32>) {ALIGNED} : memref<2xf32> to memref<3xf32>",
            f"memref.load {BUFFER} {BOTH} : memref<8xf32>",
            f"memref.store %(f32), {BUFFER} {BOTH} : memref<8xf32>",
            f"vector.store {LANES}, {BUFFER} {BOTH} : memref<8xf32>, vector<4xf32>",
            *(
                f"vector.{name} {BUFFER}, {MASK}, {LANES} {ALIGNED} : memref<8xf32>, {MASKED}"
                + " into vector<4xf32>" * name.endswith("load")
                for name in ("maskedload", "maskedstore", "expandload", "compressstore")
            ),
            *(
                f"vector.{name} {INDEXED}, {MASK}, {LANES} {ALIGNED} : memref<8xf32>, "
                f"vector<4xi32>, {MASKED}" + " into vector<4xf32>" * (name == "gather")
                for name in ("gather", "scatter")
            ),
            "bufferization.alloc_tensor() {memory_space = 1 : i64} : tensor<f32>",
            "bufferization.to_tensor %(memref<3xf32>) restrict : memref<3xf32> to tensor<3xf32>",
            "bufferization.to_buffer %(tensor<3xf32>) read_only : tensor<3xf32> to memref<3xf32>",
            "vector.extract %(vector<f32>)[] : f32 from vector<f32>",
            "linalg.add ins(memref<3xf32>; f32) outs(memref<3xf32>)",
            *(
                f"linalg.{name} ins({'; '.join([buffer] * ARITY[kind])}) outs({buffer})"
                for name, kind in NAMED_FUNCTIONS.items()
                for buffer in [f"memref<3x{ELEMENTS.get(name, 'f32')}>"]
            ),
        ],
    ),
    *(function(row.partition("=>")[2]) for row in table("structured_old")),
    'memref.global "private" @g : memref<i8> = dense<1> {alignment = 16 : i64}',
    """func.func @f(%m: memref<f32>) -> memref<f32> {
      %a = memref.assume_alignment %m, 8 : memref<f32>
      return %a : memref<f32>
    }""",
]


def respelt(text, release):
    return {op.kind for top in parse(text) for op in top.walk() if spellings_of(release)(op)}


@pytest.mark.parametrize(
    ("target", "release", "kinds"), [("mlir-19", 19, _BEFORE), ("iree-3", 23, _AFTER)]
)
def test_each_other_spelling_is_accepted_and_means_the_same(target, release, kinds):
    texts = [text for text in PROGRAMS if respelt(text, release)]
    assert set().union(*(respelt(text, release) for text in texts)) == set(kinds)
    printed = [opt(text, target=target) for text in texts]
    accepted = judge(printed, tool=TOOLS[target])
    assert [text for text, verdict in zip(printed, accepted, strict=True) if not verdict] == []
    # Named ops and `elementwise` differ until they are generalised, and 19's promise has no result.
    flags = "--linalg-generalize-named-ops", *GENERIC
    pairs = [pair for pair in zip(texts, printed, strict=True) if "assume_" not in pair[0]]
    assert judge([opt(new) for _, new in pairs], *flags) == judge([old for old, _ in pairs], *flags)


@pytest.mark.parametrize("target", TOOLS)
def test_a_safe_upgrade_is_accepted_by_its_target(target):
    upgraded = [fixed(text, select="outdated-syntax", target=target) for text in OLD]
    accepted = judge(upgraded, tool=TOOLS[target])
    assert [text for text, verdict in zip(upgraded, accepted, strict=True) if not verdict] == []


def test_without_a_target_an_upgrade_is_unsafe():
    for text in OLD:
        assert not any(fix.safe for found in lint(text) for fix in found.fixes)
    assert reported(fixed(OLD[0], unsafe=True), select="outdated-syntax") == []
    assert lint(f"// RUN: mlir-opt-22 %s\n{OLD[0]}", select="outdated-syntax")[0].fixes[0].safe


def test_an_op_that_the_target_lacks_is_pointed_out():
    text = function("math.isnan %(f32) : f32")
    (note,) = optimize(document(text, target="mlir-19")).notes
    assert "no such `math.isnan`" in note.message
    assert optimize(document(text, target="mlir-22")).notes == []
