"""Shares a statement's values and types out among its op's groups, and infers the omitted types."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from mlir_analysis.assembly.declaration import require
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.attributes import as_ints, type_of
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.registry import BUILT_IN, Registry
from mlir_analysis.ir.types import UNKNOWN, Type
from mlir_analysis.ods.expressions import evaluate
from mlir_analysis.ods.format import ALL_OPERANDS, ALL_RESULTS
from mlir_analysis.ods.model import OpModel, Reading, Variable
from mlir_analysis.ods.schema import Constraint
from mlir_analysis.wording import counted

T = TypeVar("T")


def check_count(groups: Sequence[Variable], count: int, noun: str) -> None:
    least = sum(not group.arity for group in groups)
    most = None if any("*" in group.arity for group in groups) else len(groups)
    if count < least or (most is not None and count > most):
        limit = "" if least == most else "at least " if count < least else "at most "
        wanted = counted(least if count < least else len(groups), noun)
        raise Invalid(f"has {limit}{wanted}, not {count}")


def share_out(
    model: OpModel, role: str, items: Sequence[T], attrs: Mapping[str, Attribute]
) -> dict[str, list[T]] | None:
    """Split all the operands or results into groups. None if only C++ knows their sizes."""
    groups = model.operands if role == "operand" else model.results
    check_count(groups, len(items), role)
    variable = sum(bool(group.arity) for group in groups)
    spare = len(items) - len(groups) + variable
    listed = attrs.get(f"{role}SegmentSizes") or attrs.get(f"{role}_segment_sizes")
    if listed is not None and f"AttrSized{role.title()}Segments" in model.traits:
        sizes = list(as_ints(listed) or ())
        fits = len(sizes) == len(groups) and sum(sizes) == len(items) and min(sizes, default=0) >= 0
        require(fits, f"can't have {counted(len(items), role)}, split as {listed}")
    elif variable < 2 or not spare or f"SameVariadic{role.title()}Size" in model.traits:
        require(not spare % max(1, variable), f"can't split {counted(len(items), role)} evenly")
        sizes = [spare // variable if group.arity else 1 for group in groups]
    else:
        return None
    remaining = iter(items)
    return {g.name: [next(remaining) for _ in range(n)] for g, n in zip(groups, sizes, strict=True)}


def settle_types(model: OpModel, reading: Reading, named: int, registry: Registry) -> None:
    """Give every group whose size is known its list of types, with UNKNOWN where C++ decides.

    `named` counts the results that the statement names.
    """
    _spread_lists(model, reading)
    types = reading.types
    for group in model.values:
        is_omitted = group.name in model.written_types and group.name not in reading.unread_types
        if is_omitted and group.name not in types:
            types[group.name] = []  # Its place was in an optional part.
    sizes = {name: len(slots) for name, slots in reading.operands.items()}
    sizes |= {
        group.name: 1 for group in model.values if not group.arity and group.name not in sizes
    }
    types.update({name: [] for name, size in sizes.items() if not size and name not in types})
    _infer(model, reading, sizes, registry)
    for group in model.values:
        if group.name in sizes and group.name not in types:
            is_free = group.name in reading.unread_types or group.name in model.computed_types
            constraint = group.constraint
            built = (
                only_type(constraint) if is_free else evaluate(constraint.get("type"), {}, registry)
            )
            if built:
                types[group.name] = [built] * sizes[group.name]
    _infer(model, reading, sizes, registry)
    open_results = [g.name for g in model.results if g.name not in types and g.name not in sizes]
    if len(open_results) == 1 and named:
        others = (
            len(types[g.name]) if g.name in types else sizes.get(g.name, 0) for g in model.results
        )
        sizes[open_results[0]] = max(0, named - sum(others))
    types.update({name: [UNKNOWN] * size for name, size in sizes.items() if name not in types})


def only_type(constraint: Constraint) -> Type | None:
    """The one type that a constraint admits. A buildable type may be just its default."""
    built = evaluate(constraint.get("type"), {}, BUILT_IN)
    match constraint.get("check"):
        case ["isa", ["$", _], kind] if built and kind in (built.text, "IndexType", "NoneType"):
            pass
        case ["isSignlessInteger", ["$", _], _] | ["isF16" | "isF32" | "isF64", ["$", _]]:
            pass
        case _:
            return None
    return built if isinstance(built, Type) else None


def _spread_lists(model: OpModel, reading: Reading) -> None:
    """Share out what `operands`, `type(operands)` and `type(results)` have read."""
    if (slots := reading.operands.pop(ALL_OPERANDS, None)) is not None:
        groups = share_out(model, "operand", slots, reading.attrs)
        reading.operands.update(groups or {})
        if groups is None:
            reading.unread |= set(model.expand(ALL_OPERANDS))
    for group in model.operands:
        if group.name not in reading.unread:
            reading.operands.setdefault(group.name, [])
    if (listed := reading.types.pop(ALL_OPERANDS, None)) is not None:
        if all(group.name in reading.operands for group in model.operands):
            count = sum(map(len, reading.operands.values()))
            wanted = counted(count, "operand")
            require(count == len(listed), f"has {wanted} but {counted(len(listed), 'type')}")
            remaining = iter(listed)
            for group in model.operands:
                reading.types[group.name] = [next(remaining) for _ in reading.operands[group.name]]
        else:
            reading.unread_types |= set(model.expand(ALL_OPERANDS))
    if ALL_RESULTS in reading.types:
        results = share_out(model, "result", reading.types[ALL_RESULTS], reading.attrs)
        reading.types.update(results or {})
        if results is None:
            reading.unread_types |= set(model.expand(ALL_RESULTS))


def _infer(model: OpModel, reading: Reading, sizes: Mapping[str, int], registry: Registry) -> None:
    known = -1
    while known < len(reading.types):
        known = len(reading.types)
        for name, found in _implied_types(model, reading, registry):
            variable = model.variables.get(name)
            if name in reading.types or variable not in model.values:
                continue
            if isinstance(found, Type) and name in sizes:
                reading.types[name] = [found] * sizes[name]
            elif isinstance(found, tuple) and all(isinstance(each, Type) for each in found):
                reading.types[name] = list(found)


def _implied_types(
    model: OpModel, reading: Reading, registry: Registry
) -> Iterator[tuple[str, object]]:
    """Pairs of a group and its type, or a tuple of its types, by the op's traits."""
    for names in model.entry.get("same_types", ()):
        sources = (type_in(model, reading, name) for name in names)
        yield from ((name, found) for found in sources if found for name in names)
    for target, source, function in model.entry.get("derived_types", ()):
        found = type_in(model, reading, source)
        yield target, None if found is None else evaluate(function, {"_self": found}, registry)
    alike = model.operands * ("SameTypeOperands" in model.traits)
    alike = model.values if "SameOperandsAndResultType" in model.traits else alike
    for group in alike:
        if (types := reading.types.get(group.name)) and types[0] is not UNKNOWN:
            # Their shapes need only be compatible, so an unread type may still differ.
            yield from ((g.name, types[0]) for g in alike if g.name not in reading.unread_types)


def type_in(model: OpModel, reading: Reading, name: str) -> Type | tuple[Type, ...] | None:
    """The type of an operand, result or attribute; a tuple for a variadic group."""
    if name in reading.attrs and name not in reading.types:
        return type_of(reading.attrs[name])
    types = reading.types.get(name)
    if types is None or UNKNOWN in types:
        return None
    return tuple(types) if "*" in model.variables[name].arity else next(iter(types), None)
