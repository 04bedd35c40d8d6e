"""The scalar computations of the named ops, spelt with the ops that upstream chooses."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple, NoReturn

from mlir_analysis.errors import Invalid
from mlir_analysis.ir import types as ty
from mlir_analysis.ir.attributes import FloatAttr, IntegerAttr
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.core import NO_ATTRS, Block, Op, Value
from mlir_analysis.ir.registry import lookup
from mlir_analysis.ir.template import Template, opaque_definition
from mlir_analysis.ir.types import Type

_IN_MATH = (
    "exp", "log", "ceil", "floor", "round", "sqrt", "rsqrt", "tanh", "erf",
    # Only releases after 22 have these.
    "sin", "cos", "tan", "acos", "acosh", "asin", "asinh", "atan", "atanh",
    "log10", "log1p", "log2",
)  # fmt: skip
UNARY = {name: f"math.{name}" for name in _IN_MATH} | {
    "abs": "math.absf", "negf": "arith.negf", "reciprocal": "arith.divf", "square": "arith.mulf",
}  # fmt: skip
# The op for floats, for integers, for booleans and for complex numbers.
BINARY = {
    "add": ("arith.addf", "arith.addi", "arith.ori", "complex.add"),
    "sub": ("arith.subf", "arith.subi", None, "complex.sub"),
    "mul": ("arith.mulf", "arith.muli", "arith.andi", "complex.mul"),
    "div": ("arith.divf", "arith.divsi", None, "complex.div"),
    "div_unsigned": (None, "arith.divui", None, None),
    "max_signed": ("arith.maximumf", "arith.maxsi", "arith.maxsi", None),
    "min_signed": ("arith.minimumf", "arith.minsi", "arith.minsi", None),
    "max_unsigned": ("arith.maximumf", "arith.maxui", "arith.maxui", None),
    "min_unsigned": ("arith.minimumf", "arith.minui", "arith.minui", None),
    "powf": ("math.powf", None, None, None),
}
ARITY = dict.fromkeys(UNARY, 1) | dict.fromkeys(BINARY, 2) | {"select": 3}


class Scalar(NamedTuple):
    """A payload argument, or the result of a step; they are numbered in that order."""

    number: int
    type: Type


class Step(NamedTuple):
    name: str
    operands: tuple[Scalar, ...]
    type: Type | None
    attrs: Mapping[str, Attribute]


class Payload:
    """A list of steps. Making one checks the types without loading any other dialect."""

    def __init__(self, types: tuple[Type, ...], unsigned: bool = False) -> None:
        self.args = [Scalar(i, type_) for i, type_ in enumerate(types)]
        self.steps: list[Step] = []
        self._unsigned = unsigned
        self._block: Block | None = None

    def step(self, name: str, type_: Type, *operands: Scalar, **attrs: Attribute) -> Scalar:
        self.steps.append(Step(name, operands, type_, attrs))
        return Scalar(len(self.args) + len(self.steps) - 1, type_)

    def finish(self, result: Scalar) -> None:
        if result.type is not self.args[-1].type:
            _mismatch(f"computes {result.type}, but its output holds {self.args[-1].type}")
        self.steps.append(Step("linalg.yield", (result,), None, NO_ATTRS))

    def constant(self, value: IntegerAttr | FloatAttr) -> Scalar:
        return self.step("arith.constant", value.type, value=value)

    def cast(self, value: Scalar, to: Type | None = None) -> Scalar:
        """By default to the output's element type."""
        to, source = to or self.args[-1].type, value.type
        if source is to:
            return value
        if isinstance(to, ty.ComplexType):
            return self._to_complex(value, to)
        are_floats = isinstance(source, ty.FloatType) and isinstance(to, ty.FloatType)
        if are_floats and ty.bit_width(source) == ty.bit_width(to):
            # Releases after 22 allow this. Widening first loses nothing.
            return self.cast(self.cast(value, ty.F32), to)
        name = _cast_name(source, to, "u" if self._unsigned else "s")
        if name is None:
            _mismatch(f"can't convert {source} to {to}")
        return self.step(f"arith.{name}", to, value)

    def _to_complex(self, value: Scalar, to: ty.ComplexType) -> Scalar:
        if isinstance(value.type, ty.ComplexType):
            parts = [self.step(f"complex.{part}", value.type.part, value) for part in ("re", "im")]
            return self.step("complex.create", to, *(self.cast(part, to.part) for part in parts))
        real = self.cast(value, to.part)
        return self.step("complex.create", to, real, self.constant(FloatAttr(0.0, to.part)))

    def apply(self, function: str, *values: Scalar) -> Scalar:
        """One of the functions in `ARITY`."""
        type_ = values[-1].type
        if function == "select" and values[0].type is not ty.I1:
            _mismatch(f"the condition must hold i1, not {values[0].type}")
        if len(values) > 1 and values[-2].type is not type_:
            _mismatch(f"'{function}' needs equal element types, not {values[-2].type} and {type_}")
        name = "arith.select" if function == "select" else _function_name(function, type_)
        if name is None:
            _mismatch(f"'{function}' is not defined on {type_}")
        if function == "reciprocal":
            values = (self.constant(FloatAttr(1.0, type_)), *values)
        return self.step(name, type_, *values * (2 if function == "square" else 1))

    def uses(self, number: int) -> bool:
        return any(value.number == number for step in self.steps for value in step.operands)

    def may_trap(self) -> bool:
        return any(step.name in ("arith.divsi", "arith.divui") for step in self.steps)

    def block(self) -> Block:
        if self._block is None:
            block = Block(arg.type for arg in self.args)
            values = list(block.args)
            for name, operands, type_, attrs in self.steps:
                inputs = [values[operand.number] for operand in operands]
                values += block.insert(make_op(name, inputs, type_, attrs)).results
            self._block = block
        return self._block


def make_op(
    name: str, operands: list[Value], type_: Type | None, attrs: Mapping[str, Attribute] = NO_ATTRS
) -> Op:
    """An op that no text spells out. One that we don't model prints in generic form."""
    definition = lookup(name)
    segments = definition.segments_for(len(operands)) if definition else None
    results = [type_] if type_ else []
    if definition is not None and segments is not None:
        return Op(definition, operands, results, attrs, segments)
    op = Op(opaque_definition(name), operands, results, attrs)
    op.template = Template(op.definition, "", generic=True)
    return op


def _mismatch(message: str) -> NoReturn:
    raise Invalid(message, "type-mismatch")


def _function_name(function: str, type_: Type) -> str | None:
    if isinstance(type_, ty.FloatType):
        return UNARY.get(function) or BINARY[function][0]
    if function in UNARY:
        return None
    if type_ is ty.INDEX or (isinstance(type_, ty.IntegerType) and not type_.sign):
        return BINARY[function][2 if type_ is ty.I1 else 1]
    is_complex = isinstance(type_, ty.ComplexType) and isinstance(type_.part, ty.FloatType)
    return BINARY[function][3] if is_complex else None


def _cast_name(source: Type, to: Type, sign: str) -> str | None:
    if getattr(source, "sign", "") or getattr(to, "sign", ""):
        return None
    widens = (ty.bit_width(to) or 0) > (ty.bit_width(source) or 0)
    if isinstance(to, ty.IntegerType):
        if isinstance(source, ty.IntegerType):
            return f"ext{sign}i" if widens else "trunci"
        if isinstance(source, ty.FloatType):
            return f"fpto{sign}i"
        return "index_cast" if source is ty.INDEX else None
    if isinstance(to, ty.FloatType):
        if isinstance(source, ty.IntegerType):
            return f"{sign}itofp"
        if isinstance(source, ty.FloatType) and source.width != to.width:
            return "extf" if widens else "truncf"
    return None


def _product(p: Payload) -> Scalar:
    lhs, rhs, total = p.args
    return p.apply("add", total, p.apply("mul", p.cast(lhs), p.cast(rhs)))


def _quantized_product(p: Payload) -> Scalar:
    lhs, rhs, lhs_zero, rhs_zero, total = p.args
    lhs = p.apply("sub", p.cast(lhs), p.cast(lhs_zero))
    rhs = p.apply("sub", p.cast(rhs), p.cast(rhs_zero))
    return p.apply("add", total, p.apply("mul", lhs, rhs))


def _random(p: Payload) -> Scalar:
    """Two rounds of a linear congruential generator, over the two indices."""
    low, high, seed, _ = p.args

    def integer(value: int, type_: Type) -> Scalar:
        return p.cast(p.constant(IntegerAttr(value)), type_)

    def scramble(value: Scalar) -> Scalar:
        scaled = p.apply("mul", value, integer(1103515245, ty.I32))
        return p.apply("add", scaled, integer(12345, ty.I32))

    offset = integer(2**31 - 1, ty.F64)
    column, row = (
        p.cast(p.step("linalg.index", ty.INDEX, dim=IntegerAttr(dim)), ty.I32) for dim in (1, 0)
    )
    bits = scramble(p.apply("add", column, scramble(p.apply("add", row, seed))))
    positive = p.apply("add", offset, p.cast(bits, ty.F64))
    scale = p.apply("mul", p.apply("sub", high, low), p.constant(FloatAttr(2.3283064e-10, ty.F64)))
    return p.cast(p.apply("add", p.apply("mul", positive, scale), low))


_RECIPES: dict[str, Callable[[Payload], Scalar]] = {
    "product": _product,
    "quantized": _quantized_product,
    "random": _random,
    "convert": lambda p: p.cast(p.args[0]),
    "move": lambda p: p.args[0],
}


@lru_cache(maxsize=1024)
def payload_for(recipe: str, types: tuple[Type, ...], unsigned: bool) -> Payload:
    """`recipe` is a key of `_RECIPES` or `ARITY`, or `pool:` or `cast:` before a function."""
    payload = Payload(types, unsigned)
    if recipe.startswith("pool:"):
        result = payload.apply(recipe[5:], payload.args[-1], payload.cast(payload.args[0]))
    elif recipe.startswith("cast:"):
        result = payload.apply(recipe[5:], *map(payload.cast, payload.args[:-1]))
    elif recipe in ARITY:
        result = payload.apply(recipe, *payload.args[:-1])
    else:
        result = _RECIPES[recipe](payload)
    payload.finish(result)
    return payload
