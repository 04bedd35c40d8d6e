"""Ops that read a tensor's sizes, or read and write its elements by index."""

from itertools import pairwise

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.dialects.shaped import checks
from mlir_analysis.ir.attributes import DenseElementsAttr
from mlir_analysis.ir.bufferization import IGNORES, OUR_READS, READ, READS, Bufferization, update
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import constant_attr
from mlir_analysis.ir.terms import operand_term, type_range, wrap
from mlir_analysis.ir.types import ShapedType, TensorType
from mlir_analysis.ir.views import Apply, DimOf, Size, Term

define(
    "tensor.dim",
    "The size of one dimension of a tensor.",
    "source:any_tensor index:index",
    "result:index",
    format="@attrs $source , $index : type($source)",
    traits=Trait.PURE | Trait.SHAPE_ONLY | Trait.DIM,
    verify=checks.verify_dim,
    speculatable=checks.dim_is_in_range,
    bufferization=IGNORES,
)
define(
    "tensor.rank",
    "The number of dimensions of a tensor.",
    "tensor:any_tensor",
    "result:index",
    format="$tensor @attrs : type($tensor)",
    traits=Trait.PURE | Trait.SHAPE_ONLY,
    integer=checks.rank_term,
    bufferization=IGNORES,
)


_MAX_TABLE_TEXT = 4096


def _element(op: Op, result: Value) -> Term | None:
    """An element of a small table is one of its entries."""
    table, into = op.operands[0], type_range(result.type)
    if (listed := table.defined_by("tensor.from_elements")) and listed.operands:
        return Apply("either", [operand_term(value) for value in listed.operands])
    literal = constant_attr(table)
    if not isinstance(literal, DenseElementsAttr) or len(literal.literal) > _MAX_TABLE_TEXT:
        return None
    splat = literal.splat()
    numbers = set(literal.values() if splat is None else [splat])
    return Apply("either", [wrap(int(n), into) for n in sorted(numbers)]) if numbers else None


define(
    "tensor.extract",
    "Reads the element of a tensor at the given indices.",
    "tensor:tensor indices:index*",
    "result",
    types={"result": checks.element_of("tensor")},
    format="$tensor ~[ $indices ] @attrs : type($tensor)",
    traits=Trait.PURE,
    verify=lambda op: checks.require_indices(op, "tensor"),
    integer=_element,
    accessed=checks.one_element("tensor"),
    bufferization=READS,
)
define(
    "tensor.insert",
    "A tensor equal to the destination, but for one element.",
    "scalar dest:tensor indices:index*",
    "result:tensor",
    types={"scalar": checks.element_of("dest"), "result": "dest"},
    format="$scalar into $dest ~[ $indices ] @attrs : type($dest)",
    traits=Trait.PURE,
    verify=lambda op: checks.require_indices(op, "dest"),
    accessed=checks.one_element("dest"),
    destinations="dest",
)


def _verify_gathered(op: Op, attribute: str, whole: ShapedType, gathered: ShapedType) -> None:
    dims, indices = op.ints(attribute), op.operand("indices").shaped
    require(dims, f"'{attribute}' can't be empty")
    for dim in dims:
        require(0 <= dim < whole.rank, f"'{attribute}' lists {dim}, not a dimension of {whole}")
    require(all(a < b for a, b in pairwise(dims)), f"'{attribute}' must be in increasing order")
    full = [1 if dim in dims else size for dim, size in enumerate(whole.shape)]
    reduced = [size for dim, size in enumerate(whole.shape) if dim not in dims]
    allowed = [TensorType([*indices.shape[:-1], *rest], whole.element) for rest in (full, reduced)]
    require(
        any(not checks.differ(type_, gathered) for type_ in allowed) or not whole.exact,
        f"the slices must have type {allowed[0]} or {allowed[1]}, not {gathered}",
        "type-mismatch",
    )


def _gathered_sizes(op: Op, _: int) -> list[Size]:
    source, indices = op.operand("source"), op.operand("indices")
    if not (isinstance(source.type, ShapedType) and isinstance(indices.type, ShapedType)):
        return []
    dims = op.ints("gather_dims")
    sizes: list[Size] = [DimOf(indices, dim) for dim in range(indices.type.rank - 1)]
    keeps_ones = len(sizes) + source.type.rank == op.result.shaped.rank
    kept = (dim for dim in range(source.type.rank) if keeps_ones or dim not in dims)
    return sizes + [1 if dim in dims else DimOf(source, dim) for dim in kept]


def _verify_scatter(op: Op) -> None:
    _verify_gathered(op, "scatter_dims", op.operand("dest").shaped, op.operand("source").shaped)
    require("unique" in op.attrs, "needs `unique`, the promise that no position is written twice")


define(
    "tensor.gather",
    "Collects the elements or slices of a tensor that lie at a list of positions.",
    "source:tensor indices:tensor(int|index)",
    "result:tensor",
    attrs={"gather_dims": kinds.DENSE_I64S, "unique": kinds.FLAG},
    format="$source ~[ $indices ] gather_dims ~( $gather_dims ) [| unique $unique |] @attrs : "
    "@signature($source,$indices,$result)",
    traits=Trait.PURE,
    verify=lambda op: _verify_gathered(op, "gather_dims", op.operands[0].shaped, op.result.shaped),
    result_sizes=_gathered_sizes,
    bufferization=OUR_READS,
)
define(
    "tensor.scatter",
    "A tensor equal to the destination, but for elements or slices at a list of positions.",
    "source:tensor dest:tensor indices:tensor(int|index)",
    "result:tensor",
    attrs={"scatter_dims": kinds.DENSE_I64S, "unique": kinds.FLAG},
    format="$source into $dest ~[ $indices ] scatter_dims ~( $scatter_dims ) [| unique $unique |] "
    "@attrs : @signature($source,$dest,$indices,$result)",
    traits=Trait.PURE,
    verify=_verify_scatter,
    result_sizes=checks.sized_like("dest"),
    bufferization=Bufferization(
        role=lambda op, index, _: update(op) if index == 1 else READ, upstream=False
    ),
)
