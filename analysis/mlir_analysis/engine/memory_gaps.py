"""What the memory report could not judge, so that a short list doesn't read as good news."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.bounds.causes import explain_large, name_of, origin_of, trail
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.spaces import PRIVATE, WORKGROUP, space_named
from mlir_analysis.ir.template import ALIAS
from mlir_analysis.ir.terms import value_of
from mlir_analysis.ir.types import (
    INDEX,
    ComplexType,
    FloatType,
    IntegerType,
    MemRefType,
    ShapedType,
    VectorType,
)
from mlir_analysis.ir.views import DimOf
from mlir_analysis.wording import counted

_MAX_NAMES = 4
_HUGE_DIMENSION = 2**24


class Doubt(NamedTuple):
    """Why a buffer's size has no bound, or a huge one."""

    words: str
    is_gap: bool  # The analysis fell short, so the buffer may well be smaller.


def unseen_ops(function: Op) -> list[Op]:
    """The ops that we don't model, and that may hand out memory."""
    return [
        op
        for op in function.walk(skip=Trait.FUNCTION)
        if op.has(Trait.UNMODELLED)
        and not (op.definition.reserves or op.definition.view_of or op.definition.destinations)
        and op.name != ALIAS
        and (any(map(_may_be_memory, op.results)) or any(_attributions(op)))
    ]


def describe_unseen(ops: list[Op]) -> str:
    names = [f"`{name}`" for name in dict.fromkeys(op.name for op in ops)]
    listed = ", ".join(names[:_MAX_NAMES]) + ", ..." * (len(names) > _MAX_NAMES)
    return f"what {counted(len(ops), 'unknown op')} may allocate ({listed})"


def _may_be_memory(value: Value) -> bool:
    is_plain = isinstance(value.type, IntegerType | FloatType | ComplexType | VectorType)
    return not is_plain and value.type is not INDEX


def _attributions(op: Op) -> Iterator[bool]:
    """A kernel may declare its buffers as arguments of its region."""
    for region in op.regions:
        for argument in region.blocks[0].args if region.blocks else ():
            space = argument.type.space if isinstance(argument.type, MemRefType) else None
            yield space_named(space) in (WORKGROUP, PRIVATE)
    yield op.template.guessed and any(f"{s}(" in op.template.text for s in (WORKGROUP, PRIVATE))


def doubt_about(
    buffer: Value, at: Op, bounds: Bounds, is_bounded: bool, gave_up: bool
) -> Doubt | None:
    type_ = buffer.type
    if not isinstance(type_, ShapedType) or not type_.ranked:
        return Doubt("its shape is not known", True)
    for dim in type_.dynamic_dims:
        size = DimOf(buffer, dim)
        upper = bounds.range(size, at).upper
        if upper is not None and upper <= _HUGE_DIMENSION:
            continue
        if gave_up or bounds.is_too_deep(size):
            return Doubt(f"the search for a bound of dimension {dim} gave up", True)
        if fault := explain_large(bounds.intervals, bounds.definitions.term(size), _HUGE_DIMENSION):
            return Doubt(f"dimension {dim} is large because {fault.words}", False)
        if chain := trail(bounds.intervals, bounds.definitions.term(size), _HUGE_DIMENSION):
            culprit, owner = chain[-1], value_of(chain[-1]).owner
            words = f"dimension {dim} depends on {name_of(culprit)}, which {origin_of(culprit)}"
            is_gap = owner is None or (
                owner.has(Trait.UNMODELLED) and not owner.has(Trait.FUNCTION)
            )
            return Doubt(words, is_gap or culprit in bounds.definitions.approximate)
    return None if is_bounded else Doubt(f"the size of a `{type_.element}` is not known", True)
