"""Declares a structured op whose payload follows from its name, attributes and types."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Unpack

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import Fields, define, require
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.dialects.iterators import enum_case, maps_in
from mlir_analysis.dialects.linalg import structure
from mlir_analysis.dialects.linalg.notation import Nest
from mlir_analysis.dialects.linalg.payloads import Payload, payload_for
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.views import Structured

if TYPE_CHECKING:
    from mlir_analysis.assembly.printer import Printer

CAST = kinds.optional(kinds.dialect_enum("#linalg.type_fn", "cast_signed", "cast_unsigned"))


def parse_named(parser: Parser) -> None:
    structure.parse_operands(parser)
    parser.attr_dict()
    structure.drop_derived_attributes(parser)
    parser.types["result_tensors"] = parser.arrow_types()


def parse_with_maps(parser: Parser) -> None:
    if parser.accept("indexing_maps"):
        parser.expect("=")
        parser.attrs["indexing_maps"] = parser.attribute()
    parse_named(parser)


def print_named(out: Printer, op: Op, *shown: str) -> None:
    out.attr_dict(op, shown)
    structure.print_operands(out, op)
    out.arrow_types([value.type for value in op.results])


def print_with_maps(out: Printer, op: Op, default: tuple[AffineMap, ...], *shown: str) -> None:
    maps = op.attrs.get("indexing_maps")
    if maps is not None and maps_in(maps) != default:
        out.word(f"indexing_maps = {out.text_of(maps)}")
    print_named(out, op, "indexing_maps", *shown)


def output_rank(op: Op) -> int:
    return len(structure.operand_shape(op.operands[-1].type))


def define_implied(
    name: str,
    summary: str,
    inputs: int | Callable[[Op], int],
    nest: Callable[[Op], Nest],
    recipe: str | Callable[[Op], str],
    check: Callable[[Op], None] | None = None,
    operands: str = structure.OPERANDS,
    results: str = structure.RESULTS,
    **more: Unpack[Fields],
) -> None:
    """`recipe` is as for `payload_for`. `check` runs before `nest` is asked for anything."""
    # Upstream's `batch_reduce_matmul` takes a `cast`, yet always extends as signed.
    has_cast = "cast" in more.get("attrs", ()) and name != "batch_reduce_matmul"
    is_unsigned_pool = name.startswith("pooling") and name.endswith("unsigned")

    def payload(op: Op) -> Payload:
        unsigned = has_cast and enum_case(op.attrs.get("cast")) == "cast_unsigned"
        types = tuple(structure.scalar_type(value.type) for value in op.operands)
        chosen = recipe if isinstance(recipe, str) else recipe(op)
        return payload_for(chosen, types, unsigned or is_unsigned_pool)

    def structured(op: Op) -> Structured:
        return Structured(
            *structure.split_operands(op),
            *nest(op),
            lambda: payload(op).block(),
            lambda index: payload(op).uses(index),
        )

    def verify(op: Op) -> None:
        wanted = inputs if isinstance(inputs, int) else inputs(op)
        if op.segments != (wanted, 1):
            given = f"{op.segments[0]} and {op.segments[1]}"
            raise Invalid(f"takes {wanted} input{'s' * (wanted > 1)} and 1 output, not {given}")
        output = op.operands[-1].type
        require(getattr(output, "ranked", True), f"the output needs a rank, but is {output}")
        if check:
            check(op)
        maps, iterators = nest(op)
        structure.verify_structure(op, maps, len(iterators))
        payload(op)

    accumulates = isinstance(recipe, str) and recipe.startswith(("product", "quantized", "pool"))
    usual = Fields(
        parse=parse_named,
        print=print_named,
        reads=("inputs", "outputs") if accumulates else ("inputs",),
        writes=("outputs",),
        destinations="outputs",
        implied_region=True,
        normalize=structure.drop_derived_attributes,
        verify=verify,
        structured=structured,
        speculatable=lambda op: not payload(op).may_trap(),
    )
    define(f"linalg.{name}", summary, operands, results, **usual | more)
