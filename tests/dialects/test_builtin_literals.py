"""Builtin types and attributes, judged by mlir-opt."""

import re

import pytest

from mlir_analysis.assembly.attribute_reader import parse_attribute
from mlir_analysis.errors import ParseError
from tests.support import mlir_opt, opt, reported, run_tool

VALID = """dense<[255, -128]> : tensor<2xi8>
dense<[[]]> : tensor<1x0xi64>
dense<(1.5, -2.0)> : tensor<2xcomplex<f32>>
dense<"0x0102"> : tensor<9xi1>
dense<"0x01020304"> : tensor<2xi12>
dense<"0x0102"> : tensor<1xcomplex<i4>>
dense<["a", "b"]> : tensor<2x!other.text>
dense<0x7FC00000> : tensor<2xf32>
sparse<[0, 1], [1, 2]> : tensor<2xi32>
sparse<0, 1> : tensor<2x2xi32>
sparse<[[0, 0], [1, 1]], 1> : tensor<2x2xi32>
sparse<[[0]], "0x01000000"> : tensor<2xi32>
sparse<[[]], [1]> : tensor<i32>
sparse<> : tensor<2xi32>
-0.0 : f32
array<i1: true, false>
array<f32: 1.0>
strided<[1, ?], offset: -2>
affine_map<(mod)[ceildiv] -> (mod mod 4 + ceildiv ceildiv 2)>
affine_map<(i)[s] -> (i * s, (i + 1) floordiv s)>
affine_map<(i) -> (i * (i - i))>
affine_set<(i) : (i <= 3, i mod 2 == 0)>
#other.body<{a = [1, (2)]}, ")">
memref<2xmemref<*xf32>, "near">
vector<2x[3]xindex>
loc("a":1:2 to :4)
loc(fused<1>["a"("b"), callsite(unknown at "c":1)])""".splitlines()

INVALID = """dense<1> : tensor<?xi32>
dense<[0, [1]]> : tensor<2xi32>
dense<[1, 2]> : tensor<3xi32>
dense<word> : tensor<1xi32>
dense<[0, 1]> : tensor<2xf32>
dense<[256]> : tensor<1xi8>
dense<[-0]> : tensor<1xi8>
dense<> : tensor<i64>
dense<(1 2)> : tensor<complex<i64>>
dense<"0x010203"> : tensor<2xi12>
dense<"0102"> : tensor<2xi8>
dense<true> : tensor<2xi32>
sparse<1, 1> : tensor<2x1xi32>
sparse<[[0, 0]], [1, 2]> : tensor<2x2xi32>
sparse<[[0, 0, 0]], [1]> : tensor<2x2xi32>
sparse<[0, 1], [1, 2]> : tensor<2x2xi32>
sparse<[[0, 0]], [[1]]> : tensor<2x2xi32>
sparse<[[0, 0]], [1] 2> : tensor<2x2xi32>
128 : si8
-1 : ui8
0x10000 : f16
{"" = 1}
{a = 1, a = 2}
array<i1: 1>
array<i7: 1>
strided<[-9223372036854775808]>
affine_map<(i, j) -> (i * j)>
affine_map<(i) -> (mod i)>
affine_set<(i) : (i > 0)>
#other.body<(]>
!other.body<)>
#builtin.thing
tensor<*xf32, "e">
tensor<2xnone>
memref<2xf32, 1, 2>
memref<2xf32, strided<[1, 1]>>
vector<[0]xf32>
complex<index>
loc("a":1 to :4)
loc("a":-1:2)
loc("a":4294967296:2)""".splitlines()


def carried(attributes):
    return "// -----\n".join(f'"other.op"() {{a = {text}}} : () -> ()\n' for text in attributes)


def test_valid_attributes_are_printed_back_unchanged():
    flags = ("-split-input-file", "-mlir-print-local-scope")
    assert reported(carried(VALID)) == []
    assert mlir_opt(opt(carried(VALID)), *flags) == mlir_opt(carried(VALID), *flags)


def test_mlir_opt_rejects_each_invalid_attribute():
    flags = ("-split-input-file", "-allow-unregistered-dialect")
    errors = run_tool("mlir-opt-22", *flags, text=carried(INVALID)).stderr
    places = re.findall(r"<stdin>:(?:(\d+) offset :)?(\d+):\d+: error", errors)
    chunks = {(int(split or 1) + int(line) - 2) // 2 for split, line in places}
    assert chunks == set(range(len(INVALID)))


@pytest.mark.parametrize("text", INVALID)
def test_invalid_attribute(text):
    with pytest.raises(ParseError):
        parse_attribute(text)


def test_a_distinct_id_stands_for_one_attribute():
    assert reported("#a = distinct[3]<1>\n#b = distinct[3]<1>\n") == []
    assert reported("#a = distinct[3]<1>\n#b = distinct[3]<2>\n") == [(2, "redefined-value")]
