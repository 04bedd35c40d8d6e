"""Ops that stand for several loop nests: softmax and the Winograd transforms."""

from collections.abc import Sequence

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.dialects.linalg import structure
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.attributes import IntegerAttr
from mlir_analysis.ir.bufferization import OURS_ONLY
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import DYNAMIC, I32, ShapedType, show_size

# The size of an output tile and of the filter, for each variant of the algorithm.
WINOGRAD_SIZES = {"F_2_3": (2, 3), "F_4_3": (4, 3), "F_2_5": (2, 5)}


def _operand_types(op: Op) -> tuple[ShapedType, ShapedType]:
    source, output = (value.shaped for value in op.operands)
    if structure.differ(source.element, output.element):
        raise Invalid(f"{source} and {output} must have one element type", "type-mismatch")
    structure.verify_destinations(op, op.operands[1:])
    return source, output


def _require_compatible(output: ShapedType, shape: Sequence[int]) -> None:
    pairs = zip(output.shape, shape, strict=False)
    if output.rank != len(shape) or any(a != b and DYNAMIC not in (a, b) for a, b in pairs):
        shown = ", ".join(map(show_size, shape))
        raise Invalid(f"the output must have the shape [{shown}], but is {output}", "type-mismatch")


def _verify_softmax(op: Op) -> None:
    source, output = _operand_types(op)
    _require_compatible(output, source.shape)
    dim = op.int_attr("dimension")
    require(0 <= dim < source.rank, f"{source} has no dimension {dim}")


define(
    "linalg.softmax",
    "Writes the exponentials of its input, scaled to sum to one along a dimension.",
    "input:shaped output:shaped",
    "result:tensor*",
    attrs={"dimension": kinds.I64},
    format="""@attrs dimension ~( $dimension ) ins ~( $input : type($input) )
        outs ~( $output : type($output) ) [| -> type($result) |]""",
    verify=_verify_softmax,
    reads=("input",),
    writes=("output",),
    destinations="output",
)


def _filter_shape(shape: Sequence[int], tile: int, window: int) -> list[int]:
    filters, height, width, channels = shape
    fits = {height, width} <= {1, window} and window in (height, width)
    require(fits, f"the filter must be {window}x{window}, {window}x1 or 1x{window}")
    return [*(1 if n == 1 else tile + window - 1 for n in (height, width)), channels, filters]


def _input_shape(shape: Sequence[int], output: Sequence[int], tile: int, window: int) -> list[int]:
    batch, height, width, channels = shape
    sides, counts = [], []
    for size, side in zip((height, width), output, strict=False):
        transformed = side != 1 or size == DYNAMIC
        sides.append(tile + window - 1 if transformed else 1)
        counts.append((size - window + 1) // tile if transformed and size != DYNAMIC else size)
    return [*sides, *counts, batch, channels]


def _output_shape(shape: Sequence[int], tile: int, window: int) -> list[int]:
    sizes = []
    for side, count in zip(shape[:2], shape[2:4], strict=True):
        if DYNAMIC in (side, count):
            sizes.append(DYNAMIC)
        else:
            require(side in (1, tile + window - 1), f"a tile's side must be {tile + window - 1}")
            sizes.append(count if side == 1 else count * tile)
    return [shape[4], *sizes, shape[5]]


def _variant_from_sizes(parser: Parser) -> None:
    """The generic form of 19 has `m` and `r` in place of `fmr`."""
    sizes = tuple(getattr(parser.attrs.get(name), "value", None) for name in "mr")
    for number, variant in enumerate(WINOGRAD_SIZES.values()):
        if sizes == variant:
            del parser.attrs["m"], parser.attrs["r"]
            parser.attrs["fmr"] = IntegerAttr(number, I32)


def winograd_operands(operand: str) -> str:
    output = "outs ~( $output : type($output) ) -> type($result)"
    return f"ins ~( ${operand} : type(${operand}) ) {output}"


def _define_winograd(part: str, operand: str, rank: int, summary: str) -> None:
    def verify(op: Op) -> None:
        source, output = _operand_types(op)
        require(source.rank == rank, f"'{operand}' must have rank {rank}", "type-mismatch")
        sizes = list(WINOGRAD_SIZES.values())[op.int_attr("fmr")]
        if part == "input":
            _require_compatible(output, _input_shape(source.shape, output.shape, *sizes))
        else:
            infer = _filter_shape if part == "filter" else _output_shape
            _require_compatible(output, infer(source.shape, *sizes))

    define(
        f"linalg.winograd_{part}_transform",
        summary,
        f"{operand}:tensor output:tensor",
        "result:tensor",
        attrs={"fmr": kinds.int_enum(*WINOGRAD_SIZES, type_=I32)},
        format=f"@attrs fmr ~( $fmr ) {winograd_operands(operand)}",
        normalize=_variant_from_sizes,
        verify=verify,
        reads=(operand, "output"),
        writes=("output",),
        destinations="output",
        bufferization=OURS_ONLY,
    )


_define_winograd("filter", "filter", 4, "Takes a convolution's filter into the Winograd domain.")
_define_winograd("input", "input", 4, "Takes each tile of an image into the Winograd domain.")
_define_winograd("output", "value", 6, "Takes tiles back from the Winograd domain to an image.")
