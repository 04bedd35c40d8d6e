"""The linalg ops and spellings of other releases."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import old_spelling, require, unmodelled
from mlir_analysis.assembly.format import parse_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.retirement import retire
from mlir_analysis.dialects.iterators import enum_case
from mlir_analysis.dialects.linalg import structure
from mlir_analysis.dialects.linalg.composite import WINOGRAD_SIZES, winograd_operands
from mlir_analysis.dialects.linalg.implied import CAST, define_implied, parse_named
from mlir_analysis.dialects.linalg.notation import broadcasting_nest, read_nest
from mlir_analysis.dialects.linalg.payloads import BINARY, UNARY
from mlir_analysis.dialects.linalg.pointwise import scalar_broadcasting_nest
from mlir_analysis.ir.attributes import ArrayAttr, DictAttr, IntegerAttr
from mlir_analysis.ir.base import DialectAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import I32, FloatType, MemRefType, TensorType

unmodelled(
    "linalg",
    """collapse_shape conv conv_2d_input_nchw_filter_hwcf conv_2d_input_nhwc_filter_hwcf
    conv_2d_nchw depthwise_conv2D_nhw depthwise_conv2D_nhw_q depthwise_conv2D_nhwc
    depthwise_conv2D_nhwc_q depthwise_conv_2d_input_nhwc_filter_hwc
    depthwise_conv_2d_input_nhwc_filter_hwcf expand_shape indexed_generic pooling_max pooling_min
    pooling_sum range reshape scaled_contract tensor_expand_shape tensor_reshape tiled_loop""",
)
old_spelling("linalg.pad_tensor", "tensor.pad", 14)
old_spelling("linalg.tensor_collapse_shape", "tensor.collapse_shape", 14)


def _end_of_name(parser: Parser) -> int:
    return parser.stretch(parser.position - 1)[1]


def _values_since(parser: Parser, first: int) -> list[tuple[int, int]]:
    return [
        parser.stretch(i, i + 1) for i in range(first, parser.position) if parser.words[i] == "%"
    ]


def _parse_init_tensor(parser: Parser) -> None:
    start, first = _end_of_name(parser), parser.position
    sizes, parser.operands["dynamicSizes"] = parser.mixed_list()
    values = [part for value in _values_since(parser, first) for part in (", ", value)]
    parser.rewrite((start, parser.stretch(first)[1]), "(", *values[1:], ")")
    parse_with(parser, "tensor.empty", "@attrs : type($result)")
    structure.require_shape(parser.types["result"][0], sizes, "the result")


old_spelling("linalg.init_tensor", "tensor.empty", 16, _parse_init_tensor)


def _parse_call_form(parser: Parser) -> None:
    """`(%input, %output) {attributes} : type, type -> type`"""
    start, first = _end_of_name(parser), parser.position
    slots = parser.enclosed("(", parser.operand)
    values, after_values = _values_since(parser, first), parser.position
    parser.attr_dict()
    dictionary = (parser.stretch(after_values), " ") if parser.attrs else ()
    parser.expect(":")
    types = parser.type_list()
    require(len(slots) == len(types) == 2, "takes one input and one output")
    spelt = [parser.stretch(parser.position - back, parser.position - back + 1) for back in (3, 1)]
    # The oldest fills put the output first.
    source, dest = (0, 1) if isinstance(types[1], TensorType | MemRefType) else (1, 0)
    for group, index in (("inputs", source), ("outputs", dest)):
        parser.operands[group], parser.types[group] = [slots[index]], [types[index]]
    parser.rewrite(
        (start, parser.stretch(first)[1]),
        " ", *dictionary,
        "ins(", values[source], " : ", spelt[source], ") ",
        "outs(", values[dest], " : ", spelt[dest], ")",
    )  # fmt: skip
    parser.types["result_tensors"] = parser.arrow_types()
    permutes = parser.attrs.keys() & {"inputPermutation", "outputPermutation"}
    require(not permutes, "no longer permutes; use `linalg.transpose`")


for _name in ("linalg.fill", "linalg.copy"):
    old_spelling(_name, _name, 15, _parse_call_form, f"`{_name}` takes `ins(...)` and `outs(...)`")


def _read_transposed(old: str, notation: str) -> None:
    def parse(parser: Parser) -> None:
        end = _end_of_name(parser)
        parse_named(parser)
        parser.attrs["indexing_maps"] = maps = ArrayAttr(read_nest(notation)[0])
        parser.rewrite((end, end), f" indexing_maps = {maps}")

    now = f"linalg.{old.partition('_transpose')[0]}"
    old_spelling(f"linalg.{old}", now, 22, parse, f"`linalg.{old}` is now `{now}` with maps")


TRANSPOSED = {
    "matmul_transpose_a": "mnk: km kn mn",
    "matmul_transpose_b": "mnk: mk nk mn",
    "batch_matmul_transpose_a": "bmnk: bkm bkn bmn",
    "batch_matmul_transpose_b": "bmnk: bmk bnk bmn",
}
for _name, _notation in TRANSPOSED.items():
    _read_transposed(_name, _notation)


def _read_elemwise(arity: str, inputs: int, default: str, functions: list[str]) -> None:
    name, fun = f"elemwise_{arity}", kinds.dialect_enum(f"#linalg.{arity}_fn", *functions)

    def parse(parser: Parser) -> None:
        start, first = _end_of_name(parser), parser.position
        parser.attr_dict()
        end = parser.stretch(first)[1] if parser.position > first else start
        leading = set(parser.attrs)
        parse_named(parser)
        types = parser.types["inputs"] + parser.types["outputs"]
        require(len(set(map(structure.scalar_type, types))) == 1, "converts its inputs")
        require(parser.attrs.keys() == leading, "has a second dictionary")
        parser.attrs.pop("cast", None)
        function = enum_case(parser.attrs.pop("fun", None)) or default
        if isinstance(types[-1].element, FloatType):
            function = function.replace("_unsigned", "_signed")  # 22 keeps these for integers.
        others = f" {DictAttr(parser.attrs)}" * bool(parser.attrs)
        parser.attrs["kind"] = kind = DialectAttr("#linalg.elementwise_kind", function)
        has_dims = tuple(bool(structure.operand_shape(type_)) for type_ in types)
        maps = ""
        if has_dims[-1] and not all(has_dims):
            nest = broadcasting_nest(len(structure.operand_shape(types[-1])), has_dims)
            parser.attrs["indexing_maps"] = ArrayAttr(nest[0])
            maps = f" indexing_maps = {parser.attrs['indexing_maps']}"
        parser.rewrite((start, end), f" kind={kind}{maps}{others}")

    def recipe(op: Op) -> str:
        return f"cast:{enum_case(op.attrs.get('fun')) or default}"

    old_spelling(f"linalg.{name}", "linalg.elementwise", 21, parse)
    define_implied(
        name,
        f"Converts the elements of its inputs to the output's type, and applies a {arity} `fun`.",
        inputs,
        scalar_broadcasting_nest,
        recipe,
        attrs={"fun": kinds.optional(fun), "cast": CAST},
    )
    retire(f"linalg.{name}", 21, "convert with `linalg.copy`, then use `linalg.elementwise`")


_read_elemwise("unary", 1, "exp", list(UNARY))
_read_elemwise("binary", 2, "add", list(BINARY))


def _read_winograd_sizes(part: str, operand: str) -> None:
    name = f"linalg.winograd_{part}_transform"

    def parse(parser: Parser) -> None:
        parser.attr_dict()
        first, variant = parser.position, "F"
        for keyword in ("m", "r"):
            parser.expect(keyword, "(")
            variant += f"_{parser.integer()}"
            parser.expect(")")
        require(variant in WINOGRAD_SIZES, f"has the variants {', '.join(WINOGRAD_SIZES)}")
        parser.attrs["fmr"] = IntegerAttr(list(WINOGRAD_SIZES).index(variant), I32)
        parser.rewrite(parser.stretch(first), f"fmr({variant})")
        parse_with(parser, name, winograd_operands(operand))

    old_spelling(name, name, 21, parse, "`m(...) r(...)` is now `fmr(...)`")


for _part, _operand in (("filter", "filter"), ("input", "input"), ("output", "value")):
    _read_winograd_sizes(_part, _operand)
