"""What the analyses say of one value, put into words."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from mlir_analysis.bounds.analysis import Bounds, Range
from mlir_analysis.engine.unit import Unit
from mlir_analysis.errors import log_swallowed
from mlir_analysis.ide.markdown import code, prose
from mlir_analysis.ide.values import argument_of
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import underlying_buffer
from mlir_analysis.ir.types import INDEX, IntegerType, MemRefType, ShapedType
from mlir_analysis.ir.views import DimOf
from mlir_analysis.passes.one_shot.facts import Facts, Home, Storage
from mlir_analysis.rules.framework import show, source_value
from mlir_analysis.wording import show_bytes

_MAX_HOMES = 4


@contextmanager
def unless_broken(unit: Unit) -> Iterator[None]:
    """Analyses presume valid, whole IR. On anything less, failing means that we have no verdict."""
    try:
        yield
    except Exception as fault:
        unit.look(exact=True)
        if not (unit.has_errors or unit.has_gaps):
            raise
        log_swallowed(fault)


def is_integer(value: Value) -> bool:
    return value.type is INDEX or (isinstance(value.type, IntegerType) and value.type.width > 1)


def show_range(name: str, found: Range) -> str | None:
    if found.constant is not None:
        return f"{name} = {found.constant}"
    if found.upper is None:
        return None if found.lower is None else f"{name} ≥ {found.lower}"
    return (
        f"{name} ≤ {found.upper}"
        if found.lower is None
        else f"{found.lower} ≤ {name} ≤ {found.upper}"
    )


def describe_range(value: Value, at: Op | None) -> list[str]:
    """`at` is the op that uses it, whose guards count."""
    bounds = Bounds()
    if is_integer(value):
        shown = show_range(value.name, bounds.range(value, at))
        return [
            f"**Range:** {code(shown) if shown else 'unknown'}. {prose(bounds.reason(value, at))}"
        ]
    type_ = value.type
    if not isinstance(type_, ShapedType) or not type_.ranked:
        return []
    size = bounds.max_bytes(value, at)
    if not type_.dynamic_dims:
        return [] if size is None else [f"**Size:** {show_bytes(size, short=True)}."]
    limits = []
    for dim in type_.dynamic_dims:
        upper = bounds.range(DimOf(value, dim), at or value.op).upper
        limits.append(
            f"dimension {dim} " + ("has no known bound" if upper is None else f"≤ {upper}")
        )
    total = "" if size is None else f"at most {show_bytes(size, short=True)}; "
    return [f"**Size:** {total}{', '.join(limits)}."]


def describe_memref(value: Value) -> list[str]:
    root = underlying_buffer(value)
    if not isinstance(value.type, MemRefType):
        return []
    owner = argument_of(root)
    if root.op is not None and root.op.has(Trait.ALLOCATES):
        place = "on the stack" if root.op.kind == "memref.alloca" else f"from `{root.op.name}`"
    elif root.defined_by("memref.get_global"):
        place = "a global"
    elif owner is not None and owner.has(Trait.FUNCTION) and owner.body is root.owner_block:
        place = "from the caller"
    else:
        return [] if root is value else [f"**Buffer:** a view of {code(root.name)}."]
    return [
        f"**Buffer:** {'its own' if root is value else f'a view of {code(root.name)}'}, {place}."
    ]


def describe_tensor(value: Value, facts: Facts) -> list[str]:
    if facts.unknown_op is not None:
        return [f"**Buffer:** unknown, because {code(facts.unknown_op.name)} is not modelled."]
    twin = _counterpart(value, facts.function)
    if twin is None:
        return ["**Buffer:** none of its own; the pipeline removes this value."]
    homes = [_describe_home(home, twin, facts) for home in facts.homes(twin)[:_MAX_HOMES]]
    return [f"**Buffer:** {prose(', or '.join(homes))}."] if homes else []


def _counterpart(value: Value, function: Op) -> Value | None:
    """The value that stands for one of the text in a function after passes."""
    if function.origin is None:
        return value
    block = value.owner_block
    owner = value.op or argument_of(value)
    ops = [op for op in function.walk() if op.source is owner]
    args = [a for op in ops for region in op.regions for b in region.blocks for a in b.args]
    results = [result for op in ops for result in op.results]
    copies = (v for v in (args if block else results) if source_value(v) is value)
    stand_ins = (v for v in results if value.op and v.type is value.type and v.index == value.index)
    return next(copies, None) or next(stand_ins, None)


def _describe_home(home: Home, value: Value, facts: Facts) -> str:
    root, part = show(home.root), "" if home.whole else "part of "
    if home.storage is Storage.ARGUMENT:
        return f"{part}that of the argument {root}"
    if home.storage is Storage.CONSTANT:
        return f"{part}the constant {root}"
    if home.storage is Storage.EXTERNAL:
        return f"{part}the memory behind {root}"
    made = f"{part}a new one" + ("" if home.root is value else f", made for {root}")
    op = home.root.op
    copies = (facts.copy_at(op, i) for i in range(len(op.operands))) if op else iter(())
    copy = next(filter(None, copies), None)
    if home.storage is not Storage.COPY or copy is None:
        return made
    why = f"{show(copy.read)} still reads it" if copy.read else "it may not be written"
    return f"{made}, {'copied from' if copy.copies else 'in place of'} {show(copy.value)}, as {why}"
