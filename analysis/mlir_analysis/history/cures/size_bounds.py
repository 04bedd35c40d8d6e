"""A bound on the dynamic sizes of the buffer."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from mlir_analysis.bounds.analysis import element_bytes
from mlir_analysis.findings import TextEdit
from mlir_analysis.history.blame import Blame
from mlir_analysis.history.cures.changes import Change, Ladder, Source
from mlir_analysis.ir.core import Value
from mlir_analysis.ir.interfaces import size_of
from mlir_analysis.ir.types import DYNAMIC, INDEX, ShapedType
from mlir_analysis.ir.views import DimOf, Size
from mlir_analysis.reader.spans import op_span, value_span

_MAX_STEPS = 64
_GREATEST_BOUND = 24  # As a power of two.
# How each is titled, and written for a size and its bound. A promise changes no result.
_FORMS = (
    ("Promise that {names} is at most {bound:,}", "util.assume.int {size}<umax = {bound}> : index"),
    ("Clamp {names} to at most {bound:,}", "affine.min affine_map<(d0) -> (d0, {bound})>({size})"),
)


def bound_ladders(blame: Blame, source: Source) -> Iterator[Ladder]:
    """The greatest power of two that fits. The user must check that the size stays below it."""
    size, limit = (
        blame.data.get("bytes"),
        blame.data.get("limit", source.settings.device.stack_bytes),
    )
    if not blame.shares or not isinstance(limit, int):
        return
    largest = blame.shares[0]
    if largest.type.is_static and isinstance(size, int) and size < limit << 8:
        return  # Its size is the tiling's. One far above the limit may be a loose bound's.
    op = source.op_at(largest.source)
    shaped = (
        next((v for v in op.results if v.type.element is largest.type.element), None)
        if op
        else None
    )
    sizes = _dynamic_sizes(shaped) if shaped else []
    if shaped is None or not sizes:
        return
    static = prod(
        n for n in (shaped.shaped if largest.type.is_static else largest.type).shape if n != DYNAMIC
    )
    unit = static * (element_bytes(largest.type.element) or 1)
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


def _dynamic_sizes(shaped: Value) -> list[Value]:
    """The values that give its dynamic dimensions, where the text has one."""
    if not isinstance(shaped.type, ShapedType) or not shaped.type.ranked:
        return []
    found = []
    for dim in shaped.type.dynamic_dims:
        size: Size | None = DimOf(shaped, dim)
        for _ in range(_MAX_STEPS):
            if isinstance(size, DimOf):
                size = size_of(*size)
        if isinstance(size, Value) and size.type is INDEX and "#" not in size.name:
            found.append(size)
    return found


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
