"""Each named op's maps, iterators and payload are those that mlir-opt generalizes it to."""

import itertools
import re

from mlir_analysis.assembly.declaration import OLD_SPELLINGS
from mlir_analysis.dialects.linalg import named, payloads
from mlir_analysis.ir.interfaces import as_structured
from mlir_analysis.ir.registry import all_definitions
from tests.dialects.structured_snippets import GENERIC, errors, function, judge, table
from tests.support import parse

ELEMENTS = [
    ("f16", "f32"),
    ("i8", "i32"),
    ("i64", "f64"),
    ("f32", "i8"),
    ("f32", "f32"),
    ("i8", "i8"),
    ("i1", "i1"),
]
CAST = "{cast = #linalg.type_fn<cast_unsigned>}"


def operands(ranks, source, dest):
    *inputs, output = ranks
    types = [f"memref<{'?x' * rank}{source}>" if rank else source for rank in inputs]
    return f"ins({'; '.join(types)}) outs(memref<{'?x' * output}{dest}>)"


def forms():
    """The head of each op, and the ranks of its operands."""
    for name, notation in named.NOTATIONS.items():
        ranks = [len(word.strip(".")) - 3 * word.count("(") for word in notation.split()[1:]]
        yield name, ranks
        if name in named.MATMULS:
            yield f"{name} {CAST}", ranks
        if (windows := notation.count("(")) and name.count("_") > 1:
            steps = (
                f"dense<{numbers[:windows]}> : tensor<{windows}xi64>"
                for numbers in ([2, 3, 4], [5, 6, 7])
            )
            yield "{} {{strides = {}, dilations = {}}}".format(name, *steps), ranks
    for function_name, arity in payloads.ARITY.items():
        yield function_name.removesuffix("_signed"), [2] * (arity + 1)
        yield f"elementwise kind=#linalg.elementwise_kind<{function_name}>", [2] * (arity + 1)
    yield f"copy {CAST}", [1, 1]


def meaning(text):
    op = parse(text)[0].walk()
    structured = next(filter(None, map(as_structured, op)))
    block = structured.payload()

    def tree(value):
        if value.op is None:
            return value.index
        attrs = {key: a.value for key, a in value.op.attrs.items() if hasattr(a, "value")}
        return value.op.name, value.type, attrs, [tree(operand) for operand in value.op.operands]

    maps = [[expr.simplified() for expr in affine_map.results] for affine_map in structured.maps]
    reads = [structured.reads(arg.index) for arg in block.args]
    return maps, list(structured.iterators), reads, list(map(tree, block.terminator.operands))


def test_named_ops_generalize_as_upstream():
    snippets = [
        f"linalg.{head} {operands(ranks, *elements)}"
        for (head, ranks), elements in itertools.product(forms(), ELEMENTS)
        # mlir-opt 22 crashes on an unsigned minimum or maximum of floats or booleans.
        if not (head.endswith("_unsigned>") and elements[1] not in ("i8", "i32"))
    ] + [
        row
        for row in table("linalg_valid")
        if not row.startswith("linalg.generic") and "ins(" in row
    ]
    # On tensors, an op with no user would be erased.
    snippets = [
        re.sub(r" -> tensor<.*?>", "", s)
        .replace("(tensor<", "(memref<")
        .replace("; tensor<", "; memref<")
        for s in snippets
    ]
    texts = [text for text in map(function, snippets) if not errors(text)]
    generalized = judge(texts, "-linalg-generalize-named-ops", "-mlir-print-local-scope")
    checked = set()
    for text, wanted in zip(texts, generalized, strict=True):
        if "linalg.generic" in wanted and "fill_rng" not in text:
            assert meaning(text) == meaning(wanted), text
            checked.add(text.split("\n")[1].split()[0])
    declared = {d.name for d in all_definitions() if d.structured and d.name.startswith("linalg.")}
    retired = {name for name in OLD_SPELLINGS if "elemwise" in name}
    assert declared - checked - retired <= {"linalg.generic", "linalg.map", "linalg.fill_rng_2d"}


def test_the_random_fill_has_the_payload_of_its_generic_form():
    """Generalizing would fold its constants, so the region is moved to a generic."""
    text = function("linalg.fill_rng_2d ins(f64; f64; i32) outs(memref<3x5xf32>)")
    nest = function(
        "indexing_maps = [map(ij, ), map(ij, ), map(ij, ), map(ij, ij)],"
        ' iterator_types = ["parallel", "parallel"],'
    ).split("\n")[1]
    (printed,) = judge([text], *GENERIC)
    generic = printed.replace("fill_rng_2d", "generic").replace("<{operandS", f"<{{{nest} operandS")
    assert meaning(text) == meaning(generic)
