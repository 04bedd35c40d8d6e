"""Evaluates the predicates and type functions of imported ops.

An expression is a constant or `[function, argument...]`, where the functions are those of MLIR's
C++ API that ODS's constraints call. None is an unknown value, and makes its users unknown too.
An operand or result stands for its type, and a variadic one for a tuple of types.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from mlir_analysis.assembly.type_identity import surely_differ
from mlir_analysis.ir import attributes as attrs
from mlir_analysis.ir import types as ty
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.registry import Registry
from mlir_analysis.ods.classes import is_a
from mlir_analysis.ods.schema import Expression

ABSENT = False  # An optional operand or attribute that isn't there.


def evaluate(expression: Expression, variables: Mapping[str, Any], registry: Registry) -> Any:
    if not isinstance(expression, list):
        return expression
    function, *arguments = expression
    if function == "$":
        value = variables.get(arguments[0])
        return None if value is ty.UNKNOWN else value
    if function == "all_of":
        items, name, body = evaluate(arguments[0], variables, registry), *arguments[1:]
        if not isinstance(items, tuple | attrs.ArrayAttr):
            return None
        return _all(evaluate(body, {**variables, name: item}, registry) for item in _items(items))
    values = (evaluate(argument, variables, registry) for argument in arguments)
    if function == "and":
        return _all(values)
    if function == "or":
        return _negate(_all(map(_negate, values)))
    given = list(values)
    if any(value is None or value is ty.UNKNOWN for value in given):
        return None
    if function == "isa":
        return is_a(given[0], given[1], registry) if isinstance(given[0], Attribute) else None
    if function == "==":
        return _equal(given[0], given[1], registry)
    try:
        return FUNCTIONS[function](*given)
    except (ArithmeticError, AttributeError, LookupError, TypeError):
        return None  # C++ would not have made this call, or a later release added the function.


def _all(values: Iterable[Any]) -> bool | None:
    verdict: bool | None = True
    for value in values:
        if value is None:
            verdict = None
        elif not value:
            return False
    return verdict


def _negate(value: Any) -> bool | None:
    return None if value is None else not value


def _equal(a: Any, b: Any, registry: Registry) -> bool | None:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and _all(_equal(x, y, registry) for x, y in zip(a, b, strict=True))
    if isinstance(a, ty.Type) and isinstance(b, ty.Type):
        if a is b:
            return None if a is ty.UNKNOWN else True
        return False if surely_differ(a, b, registry) else None
    return a == b if isinstance(a, int) and isinstance(b, int) else None


def _items(value: Any) -> tuple[Any, ...]:
    if isinstance(value, attrs.DenseArrayAttr):
        return value.values
    return value.items if isinstance(value, attrs.ArrayAttr) else tuple(value)


def _type_of(value: Any) -> Any:
    return value if isinstance(value, ty.Type | tuple) else attrs.type_of(value)


def _value_of(attribute: Any) -> Any:
    if isinstance(attribute, attrs.IntegerAttr):
        width, value = ty.bit_width(attribute.type) or 64, attribute.value
        # C++ may read the top bit as a sign or not.
        return value if value.bit_length() < width else None
    return attribute if isinstance(attribute, ty.Type) else _items(attribute)


def _element_type(type_: Any) -> ty.Type | None:
    if isinstance(type_, ty.ComplexType):
        return type_.part
    return type_.element if isinstance(type_, ty.ShapedType) else None


def element_or_self(value: Any) -> ty.Type | None:
    """A dialect's type may be shaped, with an element that we can't see."""
    type_: ty.Type = _type_of(value)
    return None if isinstance(type_, ty.DialectType) or type_ is ty.UNKNOWN else type_.element


def _shape(type_: Any) -> tuple[int, ...] | None:
    return type_.shape if type_.ranked else None


def _scalar_test(test: Callable[..., bool]) -> Callable[..., bool | None]:
    def call(type_: Any, *more: int) -> bool | None:
        is_alias = isinstance(type_, ty.DialectType) and "." not in type_.name
        return test(type_, *more) if isinstance(type_, ty.Type) and not is_alias else None

    return call


def _integer(*signs: str, others: tuple[type, ...] = (), index: bool = False) -> Any:
    def test(type_: ty.Type, width: int | None = None) -> bool:
        if isinstance(type_, ty.IntegerType):
            return type_.sign in signs and width in (None, type_.width)
        return isinstance(type_, others) or (index and type_ is ty.INDEX)

    return _scalar_test(test)


def _is(wanted: ty.Type) -> Any:
    return _scalar_test(lambda type_: type_ is wanted)


def _constant(type_: ty.Type) -> Callable[[], ty.Type]:
    return lambda: type_


def _i1_like(type_: ty.Type) -> ty.Type | None:
    return None if isinstance(type_, ty.DialectType) else type_.with_element(ty.I1)


def _clone_with(type_: ty.ShapedType, shape: tuple[int, ...], element: ty.Type) -> ty.Type | None:
    return None if shape or not isinstance(type_, ty.ShapedType) else type_.with_element(element)


def _numeric(function: Callable[[int, int], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: function(a, b) if isinstance(a, int) and isinstance(b, int) else None


_ANY_SIGN = ("", "s", "u")
_FLOATS = {"F16": "f16", "BF16": "bf16", "TF32": "tf32", "F32": "f32", "F64": "f64",
           "F80": "f80", "F128": "f128"}  # fmt: skip

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "not": operator.not_,
    "bool": bool,
    "<": _numeric(operator.lt),
    "<=": _numeric(operator.le),
    "+": _numeric(operator.add),
    "-": _numeric(operator.sub),
    "*": _numeric(operator.mul),
    "list": lambda *items: items,
    "at": lambda items, index: _items(items)[index],
    "size": lambda items: len(_items(items)),
    "empty": lambda items: not _items(items),
    "front": lambda items: _items(items)[0],
    "back": lambda items: _items(items)[-1],
    "asArrayRef": _items,
    "typeOf": _type_of,
    "getType": attrs.type_of,
    "getTypes": lambda type_: type_.members,
    "getValue": _value_of,
    "getInt": _value_of,
    "getSExtValue": lambda number: number + 0,
    "getZExtValue": lambda number: number if number >= 0 else None,
    "isNegative": lambda number: number < 0,
    "isStrictlyPositive": lambda number: number > 0,
    "isPowerOf2": lambda number: number.bit_count() == 1 if number >= 0 else None,
    "getElementType": _element_type,
    "getElementTypeOrSelf": element_or_self,
    "getShape": _shape,
    "getRank": lambda type_: type_.rank if type_.ranked else None,
    "hasRank": lambda type_: type_.ranked,
    "hasStaticShape": lambda type_: type_.is_static,
    "getDimSize": lambda type_, dim: type_.shape[dim],
    "getNumElements": lambda value: _type_of(value).num_elements,
    "isScalable": lambda type_: any(type_.scalable),
    "allDimsScalable": lambda type_: all(type_.scalable),
    "getScalableDims": lambda type_: type_.scalable,
    "getWidth": lambda type_: type_.width,
    "getIntOrFloatBitWidth": lambda type_: type_.width,
    "getElementTypeBitWidth": lambda type_: type_.element.width,
    "getInputs": lambda type_: type_.inputs,
    "getResults": lambda type_: type_.results,
    "isInteger": _integer(*_ANY_SIGN),
    "isSignlessInteger": _integer(""),
    "isSignedInteger": _integer("s"),
    "isUnsignedInteger": _integer("u"),
    "isIndex": _integer(index=True),
    "isIntOrIndex": _integer(*_ANY_SIGN, index=True),
    "isSignlessIntOrIndex": _integer("", index=True),
    "isIntOrFloat": _integer(*_ANY_SIGN, others=(ty.FloatType,)),
    "isSignlessIntOrFloat": _integer("", others=(ty.FloatType,)),
    "isIntOrIndexOrFloat": _integer(*_ANY_SIGN, others=(ty.FloatType,), index=True),
    "isSignlessIntOrIndexOrFloat": _integer("", others=(ty.FloatType,), index=True),
    **{f"is{name}": _is(ty.FloatType(text)) for name, text in _FLOATS.items()},
    # Functions that make a type.
    "dialectType": ty.DialectType,
    "getIndexType": _constant(ty.INDEX),
    "getNoneType": _constant(ty.NONE),
    "getIntegerType": lambda width, signed=None: ty.IntegerType(
        width, "" if signed is None else "s" if signed else "u"
    ),
    **{f"getI{n}Type": _constant(ty.IntegerType(n)) for n in (1, 2, 4, 8, 16, 32, 64)},
    **{f"get{name}Type": _constant(ty.FloatType(text)) for name, text in _FLOATS.items()},
    "VectorType::get": ty.VectorType,
    "getI1SameShape": _i1_like,
    "clone": lambda type_, element: (
        _clone_with(type_, (), element) if isinstance(element, ty.Type) else None
    ),
    "cloneWith": _clone_with,
}
