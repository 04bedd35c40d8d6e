"""Ops that take vectors apart and put them together."""

from collections.abc import Sequence
from math import prod

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import Signature, define, require
from mlir_analysis.dialects.vector.common import (
    Extent,
    densify,
    extents,
    require_dims,
    require_same_lanes,
    require_type,
    vector_of,
    vector_or_scalar,
    vector_type,
)
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.attributes import as_ints
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import mix
from mlir_analysis.ir.types import DYNAMIC, Type, VectorType
from mlir_analysis.ir.views import Index

POISON = -1  # As a position or in a shuffle's mask.
POSITION = "~@mixed($dynamic_position,$static_position)"
_MAX_ELEMENTS = 1 << 16


def position_of(op: Op) -> list[Index]:
    """The leading indices that `vector.extract` or `vector.insert` selects; -1 gives poison."""
    return mix(op.ints("static_position"), op.group("dynamic_position"))


def _verify_position(op: Op, whole: VectorType, part: Type) -> None:
    position, dynamic = op.ints("static_position"), len(op.group("dynamic_position"))
    require(position.count(DYNAMIC) == dynamic, "needs one value for each dynamic position")
    require(len(position) <= whole.rank, f"has {len(position)} positions, too many for {whole}")
    for index, size in zip(position, whole.shape, strict=False):
        if index != DYNAMIC and not POISON <= index < size:
            raise Invalid(f"position {index} is outside a dimension of {size} in {whole}")
    require_same_lanes(whole, part)


def _verify_extract(op: Op) -> None:
    source, result = vector_type(op.operands[0]), op.result.type
    _verify_position(op, source, result)
    rest = extents(source)[len(op.ints("static_position")) :]
    # Up to 22, a vector of one element may stand for the scalar.
    if rest or extents(result) != [Extent(1)]:
        require_type(result, vector_or_scalar(rest, source.element), "the result")


def _verify_insert(op: Op) -> None:
    part, dest = op.operands[0].type, vector_type(op.operands[1])
    _verify_position(op, dest, part)
    count, rank = len(op.ints("static_position")), len(extents(part))
    message = f"{count} positions in {dest} select a part of rank {dest.rank - count}, not {part}"
    require(count + rank == dest.rank, message, "type-mismatch")


define(
    "vector.extract",
    "The element or lower-rank vector at some leading positions.",
    "source:vector dynamic_position:index*",
    "result",
    attrs={"static_position": kinds.DENSE_I64S},
    format=f"$source {POSITION} @attrs : type($result) from type($source)",
    normalize=densify("static_position", "position"),
    verify=_verify_extract,
    traits=Trait.PURE | Trait.REARRANGES,
)
define(
    "vector.insert",
    "A copy of a vector with the element or sub-vector at some leading positions replaced.",
    "valueToStore dest:vector dynamic_position:index*",
    "result:vector",
    attrs={"static_position": kinds.DENSE_I64S},
    types={"result": "dest"},
    format=f"""$valueToStore , $dest {POSITION[1:]} @attrs
        : type($valueToStore) into type($dest)""",
    normalize=densify("static_position", "position"),
    verify=_verify_insert,
    traits=Trait.PURE | Trait.REARRANGES,
)


def _require_unit_strides(op: Op) -> None:
    require(set(op.ints("strides")) <= {1}, "every stride must be 1")


def _require_inside(offsets: Sequence[int], part: Sequence[Extent], whole: VectorType) -> None:
    for offset, taken, dim in zip(offsets, part, extents(whole), strict=False):
        if offset < 0 or taken.size < 1 or offset + taken.size > dim.size:
            span = f"{taken.size} elements at offset {offset}"
            raise Invalid(f"{span} don't fit a dimension of {dim.size} in {whole}")
        require(not taken.scalable or taken == dim, "a scalable dimension must be taken whole")


def _verify_extract_slice(op: Op) -> None:
    require_dims(*op.operands)
    source, offsets, sizes = vector_type(op.operands[0]), op.ints("offsets"), op.ints("sizes")
    same_length = len(offsets) == len(sizes) == len(op.ints("strides"))
    require(same_length, "'offsets', 'sizes' and 'strides' must have the same length")
    require(len(sizes) <= source.rank, f"slices {len(sizes)} dimensions, too many for {source}")
    _require_unit_strides(op)
    part = list(map(Extent, (*sizes, *source.shape[len(sizes) :]), source.scalable))
    _require_inside(offsets, part, source)
    require_type(op.result.type, vector_of(part, source.element), "the result")


def _verify_insert_slice(op: Op) -> None:
    require_dims(*op.operands)
    part, dest = map(vector_type, op.operands)
    require_same_lanes(part, dest)
    require(len(op.ints("offsets")) == dest.rank, f"needs an offset for each dimension of {dest}")
    require(len(op.ints("strides")) == part.rank, f"needs a stride for each dimension of {part}")
    require(part.rank <= dest.rank, f"{part} has more dimensions than {dest}", "type-mismatch")
    _require_unit_strides(op)
    added = dest.rank - part.rank
    alike = part.scalable == dest.scalable[added:]
    require(alike, f"{part} and {dest} must scale in the same dimensions", "type-mismatch")
    _require_inside(op.ints("offsets"), [Extent(1)] * added + extents(part), dest)


define(
    "vector.extract_strided_slice",
    "A block of a vector, at constant offsets and of the same rank.",
    "source:vector",
    "result:vector",
    attrs=dict.fromkeys(("offsets", "sizes", "strides"), kinds.ARRAY_OF_I64),
    format="$source @bare(offsets,sizes,strides) @attrs : type($source) to type($result)",
    verify=_verify_extract_slice,
    traits=Trait.PURE | Trait.REARRANGES,
)
define(
    "vector.insert_strided_slice",
    "A copy of a vector with a block at constant offsets replaced.",
    "valueToStore:vector dest:vector",
    "result:vector",
    attrs=dict.fromkeys(("offsets", "strides"), kinds.ARRAY_OF_I64),
    types={"result": "dest"},
    format="""$valueToStore , $dest @bare(offsets,strides) @attrs
        : type($valueToStore) into type($dest)""",
    verify=_verify_insert_slice,
    traits=Trait.PURE | Trait.REARRANGES,
)


def _verify_scalable_part(op: Op, part: VectorType, whole: VectorType) -> None:
    require(whole.scalable == (True,), f"{whole} must be scalable and of rank 1", "type-mismatch")
    require(part.rank == 1, f"{part} must have rank 1", "type-mismatch")
    require_same_lanes(part, whole)
    is_aligned = op.int_attr("pos") % max(part.shape[0], 1) == 0
    require(is_aligned, f"the position must be a multiple of {part.shape[0]}")


define(
    "vector.scalable.extract",
    "A run of elements of a scalable vector.",
    "source:vector",
    "result:vector",
    attrs={"pos": kinds.I64},
    format="$source ~[ $pos ] @attrs : type($result) from type($source)",
    verify=lambda op: _verify_scalable_part(op, *map(vector_type, (op.result, op.operands[0]))),
    traits=Trait.PURE,
)
define(
    "vector.scalable.insert",
    "A copy of a scalable vector with a run of elements replaced.",
    "valueToStore:vector dest:vector",
    "result:vector",
    attrs={"pos": kinds.I64},
    types={"result": "dest"},
    format="$valueToStore , $dest ~[ $pos ] @attrs : type($valueToStore) into type($dest)",
    verify=lambda op: _verify_scalable_part(op, *map(vector_type, op.operands)),
    traits=Trait.PURE,
)


def _each_element(type_: Type) -> list[Type]:
    count = prod(dim.size for dim in extents(type_))
    require(count <= _MAX_ELEMENTS, f"can't list more than {_MAX_ELEMENTS:,} elements")
    return [type_.element] * count


def _require_fixed(*types: Type) -> None:
    for type_ in types:
        is_fixed = not any(dim.scalable for dim in extents(type_))
        require(is_fixed, f"can't take the scalable {type_}", "type-mismatch")


def _verify_from_elements(op: Op) -> None:
    result = op.result.type
    _require_fixed(result)
    count = len(_each_element(result))
    require(len(op.operands) == count, f"{result} has {count} elements, not {len(op.operands)}")


def _verify_to_elements(op: Op) -> None:
    source = op.operands[0].type
    count = len(_each_element(source))
    require(len(op.results) == count, f"{source} has {count} elements, not {len(op.results)}")


define(
    "vector.from_elements",
    "A vector of the given scalars, in row-major order.",
    "elements*",
    "dest:vector",
    types={"elements": lambda types: types("dest").element},
    format="$elements @attrs : type($dest)",
    verify=_verify_from_elements,
    traits=Trait.PURE,
)
define(
    "vector.to_elements",
    "Each element of a vector, in row-major order.",
    "source:vector",
    "elements*",
    types={"elements": lambda types: _each_element(types("source"))},
    format="$source @attrs : type($source)",
    verify=_verify_to_elements,
    traits=Trait.PURE,
)


def _shuffled(types: Signature) -> Type:
    rows = len(as_ints(types.attrs["mask"]) or ())
    require(rows, "the mask can't be empty")
    return vector_of([Extent(rows), *extents(types("v1"))[1:]], types("v1").element)


def _verify_shuffle(op: Op) -> None:
    first, second = map(vector_type, op.operands)
    _require_fixed(first, second)
    require_same_lanes(first, second)
    alike = first.rank == second.rank and first.shape[1:] == second.shape[1:]
    require(alike, f"{first} and {second} may differ only in the first size", "type-mismatch")
    rows = sum(type_.shape[0] if type_.rank else 1 for type_ in (first, second))
    for row in op.ints("mask"):
        require(POISON <= row < rows, f"the mask picks {row}, but there are {rows} to pick from")


define(
    "vector.shuffle",
    "The elements or rows that a constant mask picks from two vectors laid end to end.",
    "v1:vector v2:vector",
    "vector:vector",
    attrs={"mask": kinds.DENSE_I64S},
    types={"vector": _shuffled},
    format="$v1 , $v2 $mask @attrs : type($v1) , type($v2)",
    normalize=densify("mask"),
    verify=_verify_shuffle,
    traits=Trait.PURE | Trait.REARRANGES,
)


def _doubled(types: Signature) -> Type:
    *leading, last = extents(types("lhs")) or [Extent(1)]
    return vector_of([*leading, Extent(last.size * 2, last.scalable)], types("lhs").element)


def _halved(types: Signature) -> Type:
    source = types("source")
    *leading, last = extents(source) or [Extent(1)]
    require(last.size % 2 == 0, f"{source} needs a last dimension of even size", "type-mismatch")
    return vector_of([*leading, Extent(last.size // 2, last.scalable)], source.element)


define(
    "vector.interleave",
    "The elements of two vectors in turn, along the last dimension.",
    "lhs:vector rhs:vector",
    "result:vector",
    types={"rhs": "lhs", "result": _doubled},
    format="$lhs , $rhs @attrs : type($lhs) -> type($result)",
    traits=Trait.PURE,
)
define(
    "vector.deinterleave",
    "The even and the odd elements of a vector, along the last dimension.",
    "source:vector",
    "res1:vector res2:vector",
    types={"res1": _halved, "res2": "res1"},
    format="$source @attrs : type($source) -> type($res1)",
    traits=Trait.PURE,
)
