"""The questions that rules and passes ask of ops, whatever their dialect."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum
from typing import NamedTuple

from mlir_analysis.ir.attributes import IntegerAttr, SymbolRefAttr
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import (
    DYNAMIC,
    UNKNOWN,
    DialectType,
    MemRefType,
    ShapedType,
    TensorType,
    Type,
    VectorType,
    bit_width,
)
from mlir_analysis.ir.views import DimOf, Index, Loop, Size, Slice, Structured


class Truth(Enum):
    """Unknown blocks a rewrite and never causes a warning."""

    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


def constant_attr(value: Value) -> Attribute | None:
    op = value.op
    return op.attrs.get("value") if op and op.definition.traits & Trait.CONSTANT else None


def constant_int(index: Index) -> int | None:
    """A scalar integer constant, read as signed; `true` is 1."""
    if isinstance(index, int):
        return index
    found = constant_attr(index)
    if not isinstance(found, IntegerAttr):
        return None
    width = bit_width(index.type) or 64
    half = 1 << (width - 1)
    return found.value & 1 if width == 1 else (found.value + half) % (2 * half) - half


def same_index(a: Index, b: Index) -> bool:
    return a is b or (constant_int(a) is not None and constant_int(a) == constant_int(b))


def mix(static: Iterable[int], dynamic: Iterable[Value]) -> list[Index]:
    """Merge a list that has `DYNAMIC` holes with the values that fill them."""
    values = iter(dynamic)
    return [next(values) if n == DYNAMIC else n for n in static]


def unmix(indices: Sequence[Index]) -> tuple[list[int], list[Value]]:
    static = [i if isinstance(i, int) else DYNAMIC for i in indices]
    return static, [i for i in indices if isinstance(i, Value)]


def mixed(op: Op, group: str) -> list[Index]:
    """An operand group merged with its `static_...` attribute."""
    return mix(op.ints(f"static_{group}"), op.group(group))


def slice_of(op: Op) -> Slice | None:
    """The offsets, sizes and strides of an op that has them."""
    if "static_strides" not in op.attrs or "strides" not in op.definition.group_index:
        return None
    return Slice(mixed(op, "offsets"), mixed(op, "sizes"), mixed(op, "strides"))


def kept_dims(sizes: Sequence[Index], shape: Sequence[int]) -> list[int] | None:
    """Which of a slice's dimensions remain in a rank-reduced shape; None if it doesn't fit."""
    kept: list[int] = []
    for dim, size in enumerate(sizes):
        static = size if isinstance(size, int) else DYNAMIC
        if len(kept) < len(shape) and shape[len(kept)] == static:
            kept.append(dim)
        elif static != 1:
            return None
    return kept if len(kept) == len(shape) else None


def as_loop(op: Op) -> Loop | None:
    return op.definition.loop(op) if op.definition.loop else None


def as_structured(op: Op) -> Structured | None:
    return op.definition.structured(op) if op.definition.structured else None


def destination_indices(op: Op) -> Sequence[int]:
    """The operands that a destination-style op writes into."""
    return [index for group in op.definition.destination_groups for index in op.group_range(group)]


def tied_destination(result: Value) -> int | None:
    """The index of the operand whose place this result of a destination-style op takes."""
    op = result.op
    if op is None:
        return None
    tied = destination_indices(op)
    if len(tied) != len(op.results):
        tied = [i for i in tied if isinstance(op.operands[i].type, TensorType)]
    elif not isinstance(result.type, TensorType):
        return None  # A loop may carry other values beside tensors.
    return tied[result.index] if result.index < len(tied) else None


def size_of(value: Value, dim: int) -> Size | None:
    """One step towards a dimension's size: a constant, or what its defining op says."""
    type_ = value.type
    if not isinstance(type_, ShapedType) or not 0 <= dim < type_.rank:
        return None
    if isinstance(type_, VectorType) and type_.scalable[dim]:
        return None
    if type_.shape[dim] != DYNAMIC:
        return type_.shape[dim]
    op = value.op
    if op is None:
        return None
    if op.definition.result_sizes:
        sizes = op.definition.result_sizes(op, value.index)
        return sizes[dim] if dim < len(sizes) else None
    tied = 0 if op.has(Trait.CAST | Trait.ELEMENTWISE) else tied_destination(value)
    if tied is None:
        return None
    like = op.operands[tied].type
    fits = isinstance(like, ShapedType) and like.rank == type_.rank
    return DimOf(op.operands[tied], dim) if fits else None


def queried_dim(value: Value) -> DimOf | None:
    """The dimension whose size this is, if a `dim` op asks for a constant one."""
    op = value.made_with(Trait.DIM)
    dim = constant_int(op.operands[1]) if op else None
    return None if op is None or dim is None else DimOf(op.operands[0], dim)


class Effects(NamedTuple):
    """The buffers that an op and all inside it touch."""

    reads: tuple[Value, ...] = ()
    writes: tuple[Value, ...] = ()  # Freeing counts as writing.
    allocates: bool = False
    unknown: bool = False  # It may read or write anything.


NO_EFFECTS = Effects()


def effects(op: Op) -> Effects:
    definition = op.definition
    traits = definition.traits
    if traits & Trait.PURE:
        return NO_EFFECTS
    declared = definition.reads or definition.writes or definition.frees
    if not declared and not traits & (Trait.RECURSIVE | Trait.ALLOCATES):
        return Effects(unknown=True)
    reads = _buffers(op, definition.reads)
    writes = _buffers(op, definition.writes + definition.frees)
    allocates, unknown = bool(traits & Trait.ALLOCATES), False
    if traits & Trait.RECURSIVE:
        for inner in (effects(o) for r in op.regions for b in r.blocks for o in b.ops):
            reads += inner.reads
            writes += inner.writes
            allocates |= inner.allocates
            unknown |= inner.unknown
    return Effects(tuple(reads), tuple(writes), allocates, unknown)


def _buffers(op: Op, groups: Iterable[str]) -> list[Value]:
    """Tensors and scalars are values, so touching them is no effect."""
    return [value for group in groups for value in op.group(group) if _is_buffer(value.type)]


def _is_buffer(type_: Type) -> bool:
    return isinstance(type_, MemRefType | DialectType) or type_ is UNKNOWN


def has_no_effects(op: Op) -> bool:
    return effects(op) == NO_EFFECTS


def is_speculatable(op: Op) -> bool:
    """Whether it can run where it would not have: no effects, no trap and no endless loop."""
    if not has_no_effects(op):
        return False
    return all(o.definition.speculatable is None or o.definition.speculatable(o) for o in op.walk())


def viewed_buffer(value: Value) -> Value | None:
    """The operand whose memory this result shares."""
    op = value.op
    viewed = op.group(op.definition.view_of) if op and op.definition.view_of else ()
    return viewed[value.index] if value.index < len(viewed) else None


def underlying_buffer(value: Value) -> Value:
    while (viewed := viewed_buffer(value)) is not None:
        value = viewed
    return value


def values_used(op: Op) -> list[Value]:
    """Its operands, and the outside values that its regions use."""
    if not op.regions:
        return list(dict.fromkeys(op.operands))
    inside = op.walk()
    own = set(inside)
    return list(
        dict.fromkeys(value for user in inside for value in user.operands if value.owner not in own)
    )


def symbol_name(op: Op) -> str | None:
    return op.str_attr("sym_name") if "sym_name" in op.attrs else None


def symbols_used(op: Op) -> list[SymbolRefAttr]:
    return [a for a in op.attrs.values() if isinstance(a, SymbolRefAttr)]
