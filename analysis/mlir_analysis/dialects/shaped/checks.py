"""Checks and interface parts that many ops on shaped values have in common."""

from collections.abc import Callable, Sequence

from mlir_analysis.assembly.declaration import Signature, require
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.interfaces import constant_int, mix
from mlir_analysis.ir.types import DYNAMIC, UNKNOWN, ShapedType, Type, VectorType
from mlir_analysis.ir.views import Access, DimOf, Size, Term
from mlir_analysis.wording import counted


def differ(a: Type, b: Type) -> bool:
    """Whether two types are surely different: another dialect's may have several spellings."""
    if a is b or a is UNKNOWN or b is UNKNOWN:
        return False
    if isinstance(a, ShapedType) and isinstance(b, ShapedType) and a.shape != b.shape:
        return True
    return type(a) is not type(b) or (a.exact and b.exact)


def sizes_agree(a: int, b: int) -> bool:
    return a == b or DYNAMIC in (a, b)


def shapes_agree(a: ShapedType, b: ShapedType) -> bool:
    """Whether the two may have the same shape at run time."""
    if not (a.ranked and b.ranked):
        return True
    return a.rank == b.rank and all(map(sizes_agree, a.shape, b.shape))


def require_same_element(a: Type, b: Type) -> None:
    if differ(a.element, b.element):
        raise Invalid(f"{a} and {b} must have the same element type", "type-mismatch")


def require_same_shape(a: ShapedType, b: ShapedType) -> None:
    if not shapes_agree(a, b):
        raise Invalid(f"{a} and {b} can't have the same shape", "type-mismatch")


def require_alike(a: ShapedType, b: ShapedType) -> None:
    """The same element type, and shapes that may be equal."""
    require_same_element(a, b)
    require_same_shape(a, b)


def one_element(shaped: str) -> Callable[[Op], Access]:
    """For an op that accesses one element of this operand, at its `indices`."""
    return lambda op: Access(
        op.operand(shaped), op.group("indices"), [1] * len(op.group("indices"))
    )


def consecutive_elements(base: Value, starts: Sequence[Size], vector: Type) -> Access | None:
    """Those that a vector covers, along the last dimensions of a buffer."""
    if vector is base.type.element:
        return Access(base, starts, [1] * len(starts))
    if not isinstance(vector, VectorType) or any(vector.scalable) or vector.rank > len(starts):
        return None
    return Access(base, starts, [1] * (len(starts) - vector.rank) + [*vector.shape], runs_on=True)


def require_indices(op: Op, shaped: str, indices: str = "indices") -> None:
    type_, given = op.operand(shaped).shaped, len(op.group(indices))
    if given != type_.rank:
        raise Invalid(f"{type_} takes {counted(type_.rank, 'index', 'indices')}, not {given}")


def require_dynamic_sizes(op: Op, group: str) -> None:
    type_, given = op.result.shaped, len(op.group(group))
    if given != (wanted := type_.shape.count(DYNAMIC)):
        needs = counted(wanted, "size")
        raise Invalid(f"{type_} needs {needs}, one for each '?', but gets {given}")


def require_filled(op: Op, group: str) -> None:
    """Each hole in the group's `static_...` attribute has its operand."""
    holes, given = op.ints(f"static_{group}").count(DYNAMIC), len(op.group(group))
    if holes != given:
        raise Invalid(f"'{group}' needs {counted(holes, 'value')}, but gets {given}")


def only_block(op: Op) -> Block | None:
    """The body, unless there are several blocks, which the common checks report."""
    blocks = op.regions[0].blocks if op.regions else []
    require(blocks, "needs a body")
    return blocks[0] if len(blocks) == 1 else None


def element_of(group: str) -> Callable[[Signature], Type]:
    return lambda types: types(group).element


def sized_by(group: str) -> Callable[[Op, int], Sequence[Size]]:
    """For an op that has one operand for each `?` of its result."""
    return lambda op, _: mix(op.result.shaped.shape, op.group(group))


def sized_like(group: str) -> Callable[[Op, int], Sequence[Size]]:
    """For an op whose result has its operand's shape."""

    def sizes(op: Op, _: int) -> list[Size]:
        like = op.operand(group)
        rank = like.type.rank if isinstance(like.type, ShapedType) else 0
        return [DimOf(like, dim) for dim in range(rank)]

    return sizes


def verify_dim(op: Op) -> None:
    source = op.operand("source").shaped
    require(source.rank or not source.ranked, f"{source} has no dimensions", "type-mismatch")


def dim_is_in_range(op: Op) -> bool:
    source, index = op.operand("source").type, constant_int(op.operand("index"))
    return isinstance(source, ShapedType) and index is not None and 0 <= index < source.rank


def never(_: Op) -> bool:
    return False


def rank_term(op: Op, result: Value) -> Term | None:
    type_ = op.operands[0].type
    return type_.rank if isinstance(type_, ShapedType) and type_.ranked else None


def sized_like_operand(op: Op, index: int) -> list[Size]:
    """For an op that passes each operand on as the result in its position."""
    return [DimOf(op.operands[index], dim) for dim in range(op.results[index].shaped.rank)]
