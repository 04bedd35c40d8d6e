"""A bound on the dynamic sizes of the buffer."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from mlir_analysis.bounds.analysis import element_bytes
from mlir_analysis.findings import TextEdit
from mlir_analysis.history.blame import Blame, Share
from mlir_analysis.history.cures.changes import Change, Ladder, Source
from mlir_analysis.ir.core import Value
from mlir_analysis.ir.interfaces import size_of
from mlir_analysis.ir.types import DYNAMIC, INDEX, ShapedType
from mlir_analysis.ir.views import DimOf, Size
from mlir_analysis.reader.spans import op_span, value_span

_MAX_STEPS = 64
_LEAST_LOOSE_SIZE = 1024  # A static size from here on may be a bound that was hoisted, and no tile.
_GREATEST_BOUND = 24  # As a power of two.
# How each is titled, and written for a size and its bound. A promise changes no result.
_FORMS = (
    ("Promise that {names} is at most {bound:,}", "util.assume.int {size}<umax = {bound}> : index"),
    ("Clamp {names} to at most {bound:,}", "affine.min affine_map<(d0) -> (d0, {bound})>({size})"),
)


def bound_ladders(blame: Blame, source: Source) -> Iterator[Ladder]:
    """The greatest power of two that fits. The user must check that the size stays below it."""
    limit = blame.data.get("limit", source.settings.device.stack_bytes)
    op = (
        source.op_at(blame.shares[0].source) if blame.shares and _is_open(blame.shares[0]) else None
    )
    if op is None or not isinstance(limit, int):
        return
    buffer = blame.shares[0].type
    tensors = [
        value for value in op.results if isinstance(value.type, ShapedType) and value.type.ranked
    ]
    shaped = min(tensors, key=lambda value: value.type.element is not buffer.element, default=None)
    if shaped is None:
        return
    # Tiling has fixed some dimensions, and those need no bound.
    shape = buffer.shape if buffer.rank == shaped.shaped.rank else shaped.shaped.shape
    dims = [dim for dim in shaped.shaped.dynamic_dims if not 0 <= shape[dim] < _LEAST_LOOSE_SIZE]
    sizes = list(filter(None, (_size_value(shaped, dim) for dim in dims)))
    if not sizes:
        return
    unit = prod(size for dim, size in enumerate(shape) if dim not in dims and size != DYNAMIC)
    unit *= element_bytes(buffer.element) or 1
    bounds = [1 << bit for bit in reversed(range(_GREATEST_BOUND + 1))]
    bounds = [bound for bound in bounds if unit * bound ** len(sizes) <= limit] or [1]
    distinct = list(dict.fromkeys(sizes))
    names = " and ".join(f"`{value.name}`" for value in distinct)
    for title, form in _FORMS:
        rungs = [
            Change(
                title.format(names=f"each of {names}" if distinct[1:] else names, bound=bound),
                tuple(edit for value in distinct for edit in _bounded(source, value, form, bound)),
                scale=bound ** len(sizes),
            )
            for bound in bounds
        ]
        if rungs[0].edits:
            yield Ladder(rungs)


def _is_open(share: Share) -> bool:
    return any(not 0 <= size < _LEAST_LOOSE_SIZE for size in share.type.shape)


def _size_value(shaped: Value, dim: int) -> Value | None:
    """The value that gives a dynamic dimension, if the text has one."""
    size: Size | None = DimOf(shaped, dim)
    for _ in range(_MAX_STEPS):
        if isinstance(size, DimOf):
            size = size_of(*size)
    return size if isinstance(size, Value) and size.type is INDEX and "#" not in size.name else None


def _bounded(source: Source, size: Value, form: str, bound: int) -> list[TextEdit]:
    """The bounded value takes the size's name, so that every use gets it."""
    name, block = value_span(source.text, size), size.block
    following = size.op.next if size.op else block.first if block else None
    if name is None or following is None:
        return []
    unbounded = f"%unbounded_{size.name[1:]}"
    statement = f"{size.name} = {form.format(size=unbounded, bound=bound)}"
    if size.op is None:
        at, text = following.start, f"{statement}{source.newline}{source.indent_of(following)}"
    else:
        end = size.op.start + len(source.text[slice(*op_span(size.op))].rstrip())
        at = min(source.text.find(source.newline, end) % (len(source.text) + 1), following.start)
        text = f"{source.newline}{source.indent_of(size.op)}{statement}"
        text += " " * (at == following.start)
    return [TextEdit(*name, unbounded), TextEdit(at, at, text)]
