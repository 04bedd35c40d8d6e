"""The names by which a declaration constrains the types of its operands and results."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from mlir_analysis.ir import types as ty
from mlir_analysis.ir.types import Type


class Constraint(NamedTuple):
    description: str
    holds: Callable[[Type], bool]
    only: Type | None = None  # The type, if there is just one, so that the text may omit it.


def _is_integer(type_: Type) -> bool:
    return isinstance(type_, ty.IntegerType) and not type_.sign


def _of_class(description: str, kind: type[Type], ranked: bool = False) -> Constraint:
    def holds(type_: Type) -> bool:
        return isinstance(type_, kind) and (not ranked or getattr(type_, "ranked", False))

    return Constraint(description, holds)


_NAMED = {
    "any": Constraint("any type", lambda _: True),
    "int": Constraint("a signless integer", _is_integer),
    "any_int": _of_class("an integer", ty.IntegerType),
    "float": _of_class("a float", ty.FloatType),
    "complex": _of_class("a complex number", ty.ComplexType),
    "function": _of_class("a function", ty.FunctionType),
    "shaped": _of_class("a shaped type", ty.ShapedType),
    "tensor": _of_class("a ranked tensor", ty.TensorType, ranked=True),
    "any_tensor": _of_class("a tensor", ty.TensorType),
    "memref": _of_class("a ranked memref", ty.MemRefType, ranked=True),
    "any_memref": _of_class("a memref", ty.MemRefType),
    "vector": _of_class("a vector", ty.VectorType),
    "dialect": _of_class("a dialect's type", ty.DialectType),
} | {
    only.text: Constraint(only.text, lambda type_, only=only: type_ is only, only)  # type: ignore[misc]
    for only in (ty.INDEX, ty.I1, ty.I8, ty.I32, ty.I64, ty.F32, ty.F64)
}


@cache
def constraint(spec: str) -> Constraint:
    """`a|b` is either. `like(a)` is `a`, or a vector or tensor of it. `vector(a)` holds `a`s."""
    head, parenthesis, rest = spec.partition("(")
    if "|" in head:
        first, _, others = spec.partition("|")
        return _either(constraint(first), constraint(others))
    if not parenthesis:
        return _NAMED[spec]
    inside, _, others = rest.partition(")")
    if others:
        return _either(constraint(f"{head}({inside})"), constraint(others.removeprefix("|")))
    element = constraint(inside)
    outer = constraint("vector|any_tensor" if head == "like" else head)
    container = Constraint(
        f"{outer.description} whose element is {element.description}",
        lambda type_: outer.holds(type_) and element.holds(type_.element),
    )
    if head != "like":
        return container
    description = f"{element.description}, or a vector or tensor of such"
    return _either(element, container)._replace(description=description)


def _either(a: Constraint, b: Constraint) -> Constraint:
    return Constraint(f"{a.description} or {b.description}", lambda t: a.holds(t) or b.holds(t))
