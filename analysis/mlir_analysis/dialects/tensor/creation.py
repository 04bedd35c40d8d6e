"""Ops that make a new tensor."""

from dataclasses import replace

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.dialects.shaped import checks
from mlir_analysis.dialects.shaped.slices import show_sizes
from mlir_analysis.dialects.tensor.history import adopt_linalg_yield
from mlir_analysis.ir.affine import Const, Expr, Sym
from mlir_analysis.ir.bufferization import NEW_BUFFER, READS
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import mixed
from mlir_analysis.ir.types import DYNAMIC, INDEX
from mlir_analysis.ir.views import Computed, DimOf, Size
from mlir_analysis.wording import counted

define(
    "tensor.empty",
    "A tensor that has a shape but no defined contents, to be used as a destination.",
    "dynamicSizes:index*",
    "result:tensor",
    format="~( $dynamicSizes ) @attrs : type($result)",
    traits=Trait.PURE | Trait.EMPTY,
    verify=lambda op: checks.require_dynamic_sizes(op, "dynamicSizes"),
    result_sizes=checks.sized_by("dynamicSizes"),
    bufferization=READS,
)
define(
    "tensor.splat",
    "A tensor with the same value in every element.",
    "input dynamicSizes:index*",
    "aggregate:tensor",
    types={"input": checks.element_of("aggregate")},
    format="$input [| ~[ $dynamicSizes ] |] @attrs : type($aggregate)",
    traits=Trait.PURE,
    verify=lambda op: checks.require_dynamic_sizes(op, "dynamicSizes"),
    result_sizes=checks.sized_by("dynamicSizes"),
    bufferization=NEW_BUFFER,
)


def _verify_from_elements(op: Op) -> None:
    result, given = op.result.shaped, len(op.operands)
    wanted = result.num_elements
    require(wanted is not None, f"needs a static shape, not {result}", "type-mismatch")
    require(given == wanted, f"{result} has {counted(wanted or 0, 'element')}, not {given}")


define(
    "tensor.from_elements",
    "A tensor made of the given values, in row-major order.",
    "elements*",
    "result:tensor",
    types={"elements": checks.element_of("result")},
    format="$elements @attrs : type($result)",
    traits=Trait.PURE,
    verify=_verify_from_elements,
    bufferization=NEW_BUFFER,
)


def _verify_element_body(op: Op) -> None:
    """The region maps an element's indices to its value."""
    body, result = checks.only_block(op), op.result.shaped
    if body is None or (body.first is not None and not body.first.kind and not body.args):
        return
    require(
        len(body.args) == result.rank,
        f"the body needs {counted(result.rank, 'argument')}, one for each dimension of {result}, "
        f"but has {len(body.args)}",
    )
    for arg in body.args:
        message = f"the body's arguments must have type index, not {arg.type}"
        require(not checks.differ(arg.type, INDEX), message, "type-mismatch")
    last = body.last
    if last is None or not last.kind or not last.has(Trait.TERMINATOR):
        return
    require(last.kind == "tensor.yield", f"the body must end in `tensor.yield`, not `{last.name}`")
    require(len(last.operands) == 1, "the body must yield one value")
    yielded = last.operands[0].type
    message = f"the body must yield {result.element}, the element of {result}, not {yielded}"
    require(not checks.differ(yielded, result.element), message, "type-mismatch")


define(
    "tensor.generate",
    "A tensor whose body computes each element from its indices.",
    "dynamicExtents:index*",
    "result:tensor",
    regions=("body",),
    format="$dynamicExtents $body @attrs : type($result)",
    traits=Trait.RECURSIVE | Trait.REPEATS | Trait.SINGLE_BLOCK,
    verify=lambda op: checks.require_dynamic_sizes(op, "dynamicExtents"),
    verify_context=_verify_element_body,
    result_sizes=checks.sized_by("dynamicExtents"),
    bufferization=NEW_BUFFER,
)
define(
    "tensor.yield",
    "Gives the value of one element to the enclosing `tensor.generate` or `tensor.pad`.",
    "value",
    format="$value @attrs : type($value)",
    traits=Trait.PURE | Trait.TERMINATOR,
    parents=("tensor.generate", "tensor.pad"),
)


def _sum(sizes: list[Size]) -> Size:
    total: Expr = Const(sum(size for size in sizes if isinstance(size, int)))
    unknown = tuple(size for size in sizes if not isinstance(size, int))
    for position in range(len(unknown)):
        total = Sym(position) + total
    return unknown[0] if total == Sym(0) else Computed(total, unknown)


def _static_sum(sizes: list[int]) -> int:
    return DYNAMIC if DYNAMIC in sizes else sum(sizes)


def _verify_pad(op: Op) -> None:
    source, result = op.operand("source").shaped, op.result.shaped
    for group in ("low", "high"):
        given = len(op.ints(f"static_{group}"))
        message = f"'{group}' needs {counted(source.rank, 'amount')} for {source}, not {given}"
        require(given == source.rank, message)
        checks.require_filled(op, group)
    parts = zip(op.ints("static_low"), source.shape, op.ints("static_high"), strict=True)
    padded = [_static_sum(list(part)) for part in parts]
    require(
        result.rank == source.rank
        and all(n in (DYNAMIC, size) for n, size in zip(padded, result.shape, strict=True)),
        f"padding {source} gives sizes {show_sizes(padded)}, which don't match {result}",
        "type-mismatch",
    )


def _padded_sizes(op: Op, _: int) -> list[Size]:
    amounts = enumerate(zip(mixed(op, "low"), mixed(op, "high"), strict=True))
    return [_sum([low, DimOf(op.operand("source"), dim), high]) for dim, (low, high) in amounts]


def padding_value(pad: Op) -> Value | None:
    """What a `tensor.pad` yields, which may be defined inside it; None if that is unreadable."""
    blocks = pad.regions[0].blocks
    last = blocks[0].last if blocks else None
    return last.operands[0] if last is not None and last.kind and last.operands else None


PAD_FORMAT = (
    "$source [| nofold $nofold |] low ~@mixed($low,$static_low) high ~@mixed($high,$static_high) "
    "$region @attrs : type($source) to type($result)"
)
define(
    "tensor.pad",
    "A larger copy of a tensor, with a border whose elements the body computes.",
    "source:tensor low:index* high:index*",
    "result:tensor",
    attrs={"static_low": kinds.DENSE_I64S, "static_high": kinds.DENSE_I64S, "nofold": kinds.FLAG},
    regions=("region",),
    format=PAD_FORMAT,
    complete=adopt_linalg_yield,
    traits=Trait.PURE | Trait.REPEATS | Trait.SINGLE_BLOCK,
    verify=_verify_pad,
    verify_context=_verify_element_body,
    result_sizes=_padded_sizes,
    bufferization=NEW_BUFFER,
)


def _verify_concat(op: Op) -> None:
    result, axis = op.result.shaped, op.int_attr("dim")
    inputs = [value.shaped for value in op.operands]
    require(inputs, "needs at least one input")
    for type_ in inputs:
        message = f"{type_} and {result} must have the same rank"
        require(type_.rank == result.rank, message, "type-mismatch")
        checks.require_same_element(type_, result)
    require(0 <= axis < result.rank, f"{result} has no dimension {axis}")
    joined = []
    for dim in range(result.rank):
        sizes = [type_.shape[dim] for type_ in inputs]
        known = set(sizes) - {DYNAMIC}
        message = f"the inputs differ in dimension {dim}, but are joined along dimension {axis}"
        require(dim == axis or len(known) <= 1, message, "type-mismatch")
        joined.append(_static_sum(sizes) if dim == axis else max(sizes))
    require(
        all(map(checks.sizes_agree, joined, result.shape)),
        f"joining the inputs gives sizes {show_sizes(joined)}, which don't match {result}",
        "type-mismatch",
    )


def _joined_sizes(op: Op, _: int) -> list[Size]:
    sizes: list[Size] = [DimOf(op.operands[0], dim) for dim in range(op.result.shaped.rank)]
    axis = op.int_attr("dim")
    sizes[axis] = _sum([DimOf(value, axis) for value in op.operands])
    return sizes


define(
    "tensor.concat",
    "Joins tensors end to end along one dimension.",
    "inputs:tensor*",
    "result:tensor",
    attrs={"dim": kinds.I64},
    format="dim ~( $dim ) $inputs @attrs : @signature($inputs,$result)",
    traits=Trait.PURE,
    verify=_verify_concat,
    result_sizes=_joined_sizes,
    bufferization=replace(
        NEW_BUFFER, lowering="apply `transform.apply_patterns.tensor.decompose_concat` first"
    ),
)
