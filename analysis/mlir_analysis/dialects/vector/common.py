"""Shapes, checks and syntax that the families of vector ops share."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from mlir_analysis.assembly.declaration import require
from mlir_analysis.assembly.format import Element, directive
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.attributes import ArrayAttr, DenseArrayAttr, as_ints
from mlir_analysis.ir.base import DialectAttr
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.types import I1, I64, Type, VectorType


class Extent(NamedTuple):
    """One dimension of a vector."""

    size: int
    scalable: bool = False


def extents(type_: Type) -> list[Extent]:
    """Empty for a scalar."""
    if not isinstance(type_, VectorType):
        return []
    return list(map(Extent, type_.shape, type_.scalable))


def vector_of(dims: Iterable[Extent], element: Type) -> VectorType:
    dims = list(dims)
    return VectorType((dim.size for dim in dims), element, (dim.scalable for dim in dims))


def vector_or_scalar(dims: list[Extent], element: Type) -> Type:
    return vector_of(dims, element) if dims else element


def mask_for(type_: Type) -> VectorType:
    return vector_of(extents(type_), I1)


def vector_type(value: Value) -> VectorType:
    assert isinstance(value.type, VectorType), f"{value.name} has type {value.type}"
    return value.type


def lane_type(type_: Type) -> Type:
    """Unlike `element`, this doesn't look inside a tensor."""
    return type_.element if isinstance(type_, VectorType) else type_


def require_type(actual: Type, wanted: Type, role: str) -> None:
    if actual is not wanted and actual.exact and wanted.exact:
        raise Invalid(f"{role} must have type {wanted}, not {actual}", "type-mismatch")


def require_same_lanes(a: Type, b: Type) -> None:
    if lane_type(a) is not lane_type(b) and a.exact and b.exact:
        raise Invalid(f"{a} and {b} must have the same element type", "type-mismatch")


def require_dims(*values: Value) -> None:
    for value in values:
        require(extents(value.type), f"can't take {value.type}, of rank 0", "type-mismatch")


def require_indices(op: Op, group: str = "indices") -> None:
    base, count = op.operand("base").shaped, len(op.group(group))
    require(count == base.rank, f"{base} takes one index for each dimension, not {count}")


def densify(name: str, *earlier_names: str) -> Callable[[Parser], None]:
    """For an `array<i64: ...>` that earlier generic forms write as a plain array."""

    def normalize(parser: Parser) -> None:
        for written in (name, *earlier_names):
            value = parser.attrs.get(written)
            if isinstance(value, ArrayAttr) and (numbers := as_ints(value)) is not None:
                del parser.attrs[written]
                parser.attrs[name] = DenseArrayAttr(numbers)

    return normalize


@directive("newer_fastmath")
def _newer_fastmath() -> Element:
    """`fastmath<flags>`, from after release 22, which has it only in the dictionary."""

    def parse(parser: Parser) -> None:
        if parser.accept("fastmath"):
            flags = parser.enclosed("<", parser.keyword)
            parser.attrs["fastmath"] = DialectAttr("#arith.fastmath", ",".join(flags))

    return Element(parse, lambda out, op: None)


@directive("bare")
def _bare_attributes(*names: str) -> Element:
    """`a = 1, b = true`: how releases after 22 write what 22 keeps in the dictionary."""

    def parse(parser: Parser) -> None:
        while parser.word in names and parser.peek() == "=":
            name = parser.advance()
            parser.advance()
            is_number = parser.word == "-" or parser.word[:1].isdigit()
            parser.attrs[name] = parser.attribute(I64 if is_number else None)
            parser.accept(",")

    return Element(parse, lambda out, op: None)
