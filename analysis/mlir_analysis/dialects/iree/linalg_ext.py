"""IREE's destination-style ops that no single linalg op can express."""

from collections.abc import Callable
from typing import Unpack

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import Fields, define, require
from mlir_analysis.dialects import flow_checks as flow
from mlir_analysis.dialects.iree.syntax import drifting
from mlir_analysis.dialects.linalg.structure import verify_destinations
from mlir_analysis.ir.attributes import FALSE, TRUE, DenseArrayAttr
from mlir_analysis.ir.bufferization import OUR_READS, READ, Alias, Bufferization, Role
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import destination_indices, tied_destination
from mlir_analysis.ir.types import I1, UNKNOWN, ShapedType

_YIELD = "iree_linalg_ext.yield"
_RESULTS = "[| -> type($results) |]"
_DIMENSION = "dimension ~( $dimension )"
_LIST = kinds.DENSE_I64S
_MAPS = {"indexing_maps": kinds.ARRAY}


def _role(op: Op, index: int, upstream: bool) -> Role:
    """As in IREE's own model, every operand counts as read."""
    if index not in destination_indices(op):
        return READ
    return Role(True, True, tuple(Alias(r) for r in op.results if tied_destination(r) == index))


def _verify(op: Op) -> None:
    outputs = [op.operands[index] for index in destination_indices(op)]
    require(outputs, "needs an output")
    verify_destinations(op, outputs)
    shaped = next(value.type for value in op.operands if isinstance(value.type, ShapedType))
    if "dimension" in op.attrs and shaped.ranked:
        dimension = op.int_attr("dimension")
        require(0 <= dimension < shaped.rank, f"{shaped} has no dimension {dimension}")


def _combines(group: str, is_comparison: bool) -> Callable[[Op], None]:
    """The check of a region that is given two elements of each operand of a group."""

    def verify(op: Op) -> None:
        elements = [value.type.element for value in op.group(group)]
        body = flow.only_block(op.regions[0], "the region")
        if body is None or UNKNOWN in elements:
            return
        pairs = [element for element in elements for _ in range(2)]
        flow.match_types(flow.types_of(body.args), "the region takes", pairs, "the op gives it")
        if last := flow.ending(body, _YIELD, "the region"):
            wanted = [I1] if is_comparison else elements
            flow.match_types(
                flow.types_of(last.operands), "the region yields", wanted, "the op needs"
            )

    return verify


def _names(groups: str) -> list[str]:
    return [group.rstrip("?*") for group in groups.split()]


def _define(
    name: str,
    summary: str,
    inputs: str,
    outputs: str,
    head: str = "@attrs",
    *,
    body: bool = False,
    updates: bool = False,
    operands: str = "",
    **fields: Unpack[Fields],
) -> None:
    """Its format is `head`, the inputs, the outputs, a region if it has a `body`, and its results.

    It `updates` its outputs if their old contents always go into the new ones.
    """
    name = f"iree_linalg_ext.{name}"
    ins, outs = (
        f"@listed({','.join([word, *groups.split()])})"
        for word, groups in (("ins", inputs), ("outs", outputs))
    )
    ins = f"[| {ins} |]" if inputs.endswith("*") else ins
    format_ = fields.pop("format", "{head} {ins} {outs} {body} {results}").format(
        head=head, ins=ins, outs=outs, body="$region" * body, results=_RESULTS
    )
    usual = drifting(name, format_) | Fields(
        reads=tuple(_names(f"{inputs} {outputs}" if updates else inputs)),
        writes=tuple(_names(outputs)),
        destinations=" ".join(_names(outputs)),
        verify=_verify,
        bufferization=Bufferization(role=_role),
    )
    if body:
        traits = Trait.RECURSIVE | Trait.REPEATS | Trait.SINGLE_BLOCK
        usual |= Fields(regions=("region",), terminator=_YIELD, traits=traits)
    define(name, summary, operands or f"{inputs} {outputs}", "results:tensor*", **usual | fields)


define(
    _YIELD,
    "Ends the region of an `iree_linalg_ext` op, giving what it computed.",
    "operands*",
    format=flow.YIELD_FORMAT,
    traits=Trait.PURE | Trait.TERMINATOR,
    bufferization=OUR_READS,
)
define(
    "iree_linalg_ext.index",
    "The current index of one loop of the enclosing `iree_linalg_ext.custom_op`.",
    results="result:index",
    attrs={"dim": kinds.I64},
    format="$dim @attrs : type($result)",
    traits=Trait.PURE | Trait.PINNED | Trait.LOOP_INDEX,
)

# Ordering and scanning

_define(
    "sort",
    "Sorts along one dimension, moving all operands alike. With no inputs it sorts its outputs.",
    "inputs*",
    "outputs*",
    f"@attrs {_DIMENSION} [| is_stable ~( $is_stable ) |]",
    body=True,
    attrs={"dimension": kinds.I64, "is_stable": kinds.optional(kinds.BOOL, FALSE)},
    verify_context=_combines("outputs", is_comparison=True),
)
_define(
    "scan",
    "Writes the running combination of its input along one dimension, and the total.",
    "input",
    "output accumulator",
    f"@attrs {_DIMENSION} inclusive ~( $inclusive )",
    body=True,
    attrs={"dimension": kinds.I64, "inclusive": kinds.BOOL},
    verify_context=_combines("input", is_comparison=False),
)
_define(
    "topk",
    "Merges the best elements along one dimension, and their indices, into its outputs.",
    "values indices?",
    "output_values output_indices",
    f"@attrs {_DIMENSION}",
    body=True,
    updates=True,
    attrs={"dimension": kinds.I64},
    verify_context=_combines("values", is_comparison=True),
)
_define(
    "topk_v2",
    "Writes the best elements along one dimension, and optionally their indices.",
    "values input_indices?",
    "output_values output_indices?",
    f"@attrs {_DIMENSION} [| is_sorted $is_sorted |]",
    body=True,
    attrs={"dimension": kinds.I64, "is_sorted": kinds.FLAG},
    verify_context=_combines("values", is_comparison=True),
)
_define(
    "arg_compare",
    "Finds the best element along one dimension, and its index.",
    "input_value input_index?",
    "output_value output_index",
    f"@attrs {_DIMENSION}",
    body=True,
    operands="input_value input_index? output_value output_index index_base:index?",
    format="{head} {ins} {outs} [| @listed(index_base,index_base) |] {body} {results}",
    attrs={"dimension": kinds.I64},
    verify_context=_combines("input_value", is_comparison=True),
)

# Moving elements

_define(
    "scatter",
    "Combines slices into its output, at positions that a tensor lists.",
    "updates indices mask?",
    "original",
    "@attrs dimension_map = $dimension_map unique_indices ~( $unique_indices )",
    body=True,
    attrs={"dimension_map": _LIST, "unique_indices": kinds.optional(kinds.BOOL, TRUE)},
    verify_context=_combines("original", is_comparison=False),
)
_define(
    "gather",
    "Copies slices of its source, from positions that a tensor lists.",
    "source indices mask?",
    "output",
    "@attrs dimension_map = $dimension_map",
    attrs={"dimension_map": _LIST},
)
for _name, _input, _summary in (
    ("map_load", "source", "Fills each element from the position that its region computes."),
    ("map_store", "input", "Writes each element to the position that its region computes."),
):
    _define(
        _name,
        _summary,
        _input,
        "output",
        body=True,
        format=f"""@attrs ${_input} into $output $region
            : type(${_input}) into type($output) {_RESULTS}""",
    )


def _mixed(*groups: str) -> str:
    return " ".join(f"{group} = @mixed(${group},$static_{group})" for group in groups)


_PADS = [f"{side}_pad_{end}" for side in ("input", "output") for end in ("low", "high")]
_POSITIONS = ("batch_pos", "m_pos", "k_pos", "input_k_perm", "output_perm")
_define(
    "im2col",
    "Lays the windows of a convolution's input out as the rows of a matrix.",
    "input",
    "output",
    f"""@attrs strides = $strides dilations = $dilations {_mixed("kernel_size", "offsets")}
    output_sizes = @nested_mixed($output_sizes,$static_output_sizes)
    {" ".join(f"{name} = ${name}" for name in _POSITIONS)}
    [| {_mixed(*_PADS[:2])} |] [| {_mixed(*_PADS[2:])} |] [| @listed(pad_value,pad_value) |]""",
    operands="input output kernel_size:index* offsets:index* output_sizes:index* "
    + " ".join(f"{pad}:index*" for pad in _PADS)
    + " pad_value?",
    attrs={
        **dict.fromkeys(("strides", "dilations", "static_kernel_size", "static_offsets"), _LIST),
        **dict.fromkeys(_POSITIONS, _LIST),
        **{f"static_{pad}": kinds.optional(_LIST, DenseArrayAttr(())) for pad in _PADS},
        "static_output_sizes": kinds.ARRAY,
    },
)

# Numerics

for _name, _outputs, _summary in (
    ("attention", "output", "Weighs the values by the softmax of each query's scaled scores."),
    ("online_attention", "output max sum", "Adds a tile of keys to an unnormalised attention."),
):
    _define(
        _name,
        _summary,
        "query key value scale mask?",
        _outputs,
        "@properties(indexing_maps,decomposition_config)",
        body=True,
        updates=_name == "online_attention",
        attrs=_MAPS | {"decomposition_config": kinds.optional(kinds.DICTIONARY)},
    )
for _name, _sign, _summary in (
    ("quantize", "storage_unsigned", "Divides by a scale, rounds, adds a zero point and clamps."),
    ("dequantize", "input_unsigned", "Subtracts a zero point, and multiplies by a scale."),
):
    _limit = kinds.ANY if _name == "quantize" else kinds.optional(kinds.ANY)
    _define(
        f"{_name}_affine",
        _summary,
        "input scale zero_point?",
        "output",
        f"@properties(indexing_maps,quant_min,quant_max,{_sign},zp_unsigned)",
        attrs=_MAPS
        | dict.fromkeys(("quant_min", "quant_max"), _limit)
        | dict.fromkeys((_sign, "zp_unsigned"), kinds.FLAG),
    )
_define(
    "fft",
    "One stage of a fast Fourier transform, on the real and imaginary parts in place.",
    "stage real_coeff? imag_coeff?",
    "real imag",
    updates=True,
    format="@attrs {ins} {outs} [| : type($results) |]",
)
for _name, _dims, _summary in (
    ("input", "image", "Takes each tile of an image into the Winograd domain."),
    ("filter", "kernel", "Takes a convolution's filter into the Winograd domain."),
    ("output", "image", "Takes tiles back from the Winograd domain to an image."),
):
    _define(
        f"winograd.{_name}_transform",
        _summary,
        "input",
        "output",
        "@attrs output_tile_size ~( $output_tile_size ) kernel_size ~( $kernel_size )"
        f" {_dims}_dimensions ~( ${_dims}_dimensions )",
        attrs={
            "output_tile_size": kinds.I64,
            "kernel_size": kinds.I64,
            f"{_dims}_dimensions": _LIST,
        },
    )
for _name, _summary in (
    ("group_matmul", "Multiplies each run of rows by the weights of its own expert."),
    ("group_mmt4d", "A `group_matmul` on operands in packed layouts."),
):
    _define(_name, _summary, "inputs*", "output")

_NEST = "{ ~indexing_maps = $indexing_maps , iterator_types = $iterator_types"
_NEST_ATTRS = _MAPS | {"iterator_types": kinds.ARRAY}
_define(
    "exp_reduction",
    "A reduction whose operands are rescaled by a running maximum, as in a softmax.",
    "inputs*",
    "outputs*",
    f"{_NEST} , exp_reduced_operands = $exp_reduced_operands ~}} @attrs",
    body=True,
    updates=True,
    attrs=_NEST_ATTRS | {"exp_reduced_operands": _LIST},
    bufferization=Bufferization(role=_role, upstream=False),
)
_define(
    "custom_op",
    "A loop nest whose region computes whole tiles with other ops on tensors.",
    "inputs*",
    "outputs*",
    f"{_NEST} ~}} @attributes",
    body=True,
    attrs=_NEST_ATTRS,
    bufferization=Bufferization(role=_role, upstream=False),
)
