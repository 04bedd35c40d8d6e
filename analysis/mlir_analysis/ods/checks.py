"""Checks what a statement says against its op's constraints and traits.

A check that meets an unknown type, or a predicate that we can't evaluate, passes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations, pairwise
from typing import Any

from mlir_analysis.assembly.declaration import require
from mlir_analysis.assembly.type_identity import surely_differ
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.attributes import IntegerAttr
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.registry import Registry
from mlir_analysis.ir.types import DYNAMIC, UNKNOWN, DialectType, ShapedType, TensorType, Type
from mlir_analysis.ods.expressions import ABSENT, element_or_self, evaluate
from mlir_analysis.ods.inference import type_in
from mlir_analysis.ods.model import OpModel, Reading, Variable
from mlir_analysis.ods.schema import Constraint
from mlir_analysis.wording import counted

_MAX_SHOWN = 160  # Characters of a constraint's summary, or of an attribute.


def check_reading(model: OpModel, reading: Reading, registry: Registry) -> None:
    check_types(model, reading, registry)
    for attribute in model.attributes:
        _check_attribute(attribute, reading, registry)


def check_types(model: OpModel, reading: Reading, registry: Registry) -> None:
    for group in model.values:
        _check_group(group, reading, registry)
    for names in model.entry.get("same_types", ()):
        _check_same_types(model, reading, names, registry)
    if "checks" in model.entry:
        variables = _variables(model, reading)
        for summary, predicate in model.entry["checks"]:
            if evaluate(predicate, variables, registry) is False:
                raise Invalid(f"breaks its rule: {_short(summary)}", "type-mismatch")
    _check_traits(model, reading, registry)
    if "ResultsBroadcastableShape" in model.traits:
        _check_broadcast(types_of(model.values, reading) or [])
    if (group_name := model.entry.get("destinations")) in reading.types:
        _check_destinations(reading.types[group_name], types_of(model.results, reading), registry)


def admits(constraint: Constraint, value: Attribute, registry: Registry) -> bool | None:
    verdict: bool | None = evaluate(constraint.get("check"), {"_self": value}, registry)
    return verdict


def types_of(groups: Sequence[Variable], reading: Reading) -> list[Type] | None:
    """The types of all these groups in order, or None if the size of one isn't known."""
    if not all(group.name in reading.types for group in groups):
        return None
    return [type_ for group in groups for type_ in reading.types[group.name]]


def _short(text: str) -> str:
    return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}..."


def _check_group(group: Variable, reading: Reading, registry: Registry) -> None:
    name, types = group.name, reading.types.get(group.name)
    if types is None:
        return
    if name in reading.operands and len(reading.operands[name]) != len(types):
        values = counted(len(reading.operands[name]), "value")
        raise Invalid(f"'{name}' has {values} but {counted(len(types), 'type')}")
    fits = "*" in group.arity or len(types) == 1 or (group.arity and not types)
    require(fits, f"takes one '{name}', not {len(types)}")
    for type_ in dict.fromkeys(types):
        if admits(group.constraint, type_, registry) is False:
            wanted = _short(group.constraint.get("summary") or "of another type")
            raise Invalid(f"'{name}' must be {wanted}, not {type_}", "type-mismatch")


def _check_attribute(attribute: Variable, reading: Reading, registry: Registry) -> None:
    _, name, arity, constraint = attribute
    value = reading.attrs.get(name)
    if value is None:
        require(arity or name in reading.unread, f"needs the attribute '{name}'")
        return
    is_case = True
    if isinstance(value, IntegerAttr) and "cases" in constraint and not constraint.get("flags"):
        is_case = value.value < 0 or value.value in constraint["cases"].values()
    if not is_case or admits(constraint, value, registry) is False:
        wanted = _short(constraint.get("summary") or "of another kind")
        raise Invalid(f"'{name}' must be {wanted}, not {_short(value.text)}")


def _check_same_types(
    model: OpModel, reading: Reading, names: Sequence[str], registry: Registry
) -> None:
    known = [(name, found) for name in names if (found := type_in(model, reading, name))]
    for (first, a), (second, b) in pairwise(known):
        if evaluate(["==", ["$", "a"], ["$", "b"]], {"a": a, "b": b}, registry) is False:
            raise Invalid(
                f"'{second}' must have the type of '{first}', {a}, not {b}", "type-mismatch"
            )


def _variables(model: OpModel, reading: Reading) -> dict[str, Any]:
    variables: dict[str, Any] = dict(reading.attrs)
    for group in model.values:
        is_absent = group.arity == "?" and reading.types.get(group.name) == []
        variables[group.name] = ABSENT if is_absent else type_in(model, reading, group.name)
    for name, groups in ("_operands", model.operands), ("_results", model.results):
        types = types_of(groups, reading)
        variables[name] = None if types is None else tuple(types)
    return variables


def _elements_differ(a: Type, b: Type, registry: Registry) -> bool:
    return surely_differ(element_or_self(a) or UNKNOWN, element_or_self(b) or UNKNOWN, registry)


def _ranks_differ(a: Type, b: Type, _: Registry) -> bool:
    if not (isinstance(a, ShapedType) and isinstance(b, ShapedType)):
        return False
    return a.ranked and b.ranked and a.rank != b.rank


def _shapes_differ(a: Type, b: Type, registry: Registry) -> bool:
    """A `?` is compatible with any size."""
    if any(isinstance(each, DialectType) or each is UNKNOWN for each in (a, b)):
        return False
    if not (isinstance(a, ShapedType) and isinstance(b, ShapedType)):
        return isinstance(a, ShapedType) or isinstance(b, ShapedType)
    sizes = zip(a.shape, b.shape, strict=False)
    return _ranks_differ(a, b, registry) or any(m != n and DYNAMIC not in (m, n) for m, n in sizes)


def _incompatible(a: Type, b: Type, registry: Registry) -> bool:
    return _elements_differ(a, b, registry) or _shapes_differ(a, b, registry)


# For each trait: whether it covers results, what must be alike, and the test that two types aren't.
_LIKENESSES: dict[str, tuple[bool, str, Callable[[Type, Type, Registry], bool]]] = {
    "SameTypeOperands": (False, "type", surely_differ),
    "SameOperandsElementType": (False, "element type", _elements_differ),
    "SameOperandsShape": (False, "shape", _shapes_differ),
    "SameOperandsAndResultType": (True, "type", _incompatible),
    "SameOperandsAndResultElementType": (True, "element type", _elements_differ),
    "SameOperandsAndResultShape": (True, "shape", _shapes_differ),
    "SameOperandsAndResultRank": (True, "rank", _ranks_differ),
}


def _check_traits(model: OpModel, reading: Reading, registry: Registry) -> None:
    for trait in sorted(model.traits & _LIKENESSES.keys()):
        with_results, noun, differ = _LIKENESSES[trait]
        groups = model.values if with_results else model.operands
        types = dict.fromkeys(t for group in groups for t in reading.types.get(group.name, ()))
        for a, b in pairwise(types):
            if differ(a, b, registry):
                subject = "operands and results" if with_results else "operands"
                message = f"its {subject} must have one {noun}, but there are {a} and {b}"
                raise Invalid(message, "type-mismatch")


def _check_broadcast(types: list[Type]) -> None:
    shaped = [type_ for type_ in types if isinstance(type_, ShapedType) and type_.ranked]
    for a, b in combinations(dict.fromkeys(shaped), 2):
        sizes = zip(reversed(a.shape), reversed(b.shape), strict=False)
        if any(m != n and {m, n}.isdisjoint((1, DYNAMIC)) for m, n in sizes):
            raise Invalid(f"{a} and {b} can't be broadcast to one shape", "type-mismatch")


def _check_destinations(
    destinations: list[Type], results: list[Type] | None, registry: Registry
) -> None:
    tensors = [type_ for type_ in destinations if isinstance(type_, TensorType)]
    if results is None or UNKNOWN in destinations or len(results) != len(tensors):
        return
    for destination, result in zip(tensors, results, strict=True):
        if surely_differ(destination, result, registry):
            message = f"a result must have its destination's type, {destination}, not {result}"
            raise Invalid(message, "type-mismatch")
