"""What all structured ops share: `ins` and `outs`, and the agreement of shapes with maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mlir_analysis.assembly.declaration import require
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.affine import AffineMap, Const, Dim
from mlir_analysis.ir.attributes import DictAttr
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.types import DYNAMIC, MemRefType, TensorType, Type, show_size, show_types

if TYPE_CHECKING:
    from mlir_analysis.assembly.printer import Printer

OPERANDS = "inputs* outputs:shaped*"
RESULTS = "result_tensors:tensor*"
_STORAGE = TensorType, MemRefType
_MAP_CACHE = "linalg.memoized_indexing_maps"


def scalar_type(type_: Type) -> Type:
    """What the payload sees of an operand. To linalg, a vector is one element."""
    return type_.element if isinstance(type_, _STORAGE) else type_


def operand_shape(type_: Type) -> tuple[int, ...]:
    return type_.shape if isinstance(type_, _STORAGE) else ()


def loop_sources(maps: Sequence[AffineMap]) -> dict[int, tuple[int, int]]:
    """For each loop, the first operand and dimension whose size is its trip count."""
    sources: dict[int, tuple[int, int]] = {}
    for operand, affine_map in enumerate(maps):
        for dim, expr in enumerate(affine_map.results):
            if isinstance(expr, Dim):
                sources.setdefault(expr.position, (operand, dim))
    return sources


def parse_operands(parser: Parser, inputs: str = "inputs", outputs: str = "outputs") -> None:
    """`<{properties}> {attributes} ins(...) outs(...)`, each part optional."""
    if parser.accept("<"):
        properties = parser.attribute()
        if not isinstance(properties, DictAttr):
            parser.fail("expected a dictionary of properties")
        parser.attrs.update(properties.entries)
        parser.expect(">")
    parser.attr_dict()
    for keyword, group in (("ins", inputs), ("outs", outputs)):
        parser.operands[group], parser.types[group] = [], []
        if parser.accept(keyword):
            parser.expect("(")
            parser.operands[group], parser.types[group] = parser.typed_operands()
            parser.expect(")")
    drop_derived_attributes(parser)


def drop_derived_attributes(parser: Parser) -> None:
    for name in (_MAP_CACHE, "operandSegmentSizes", "operand_segment_sizes"):
        parser.attrs.pop(name, None)


def tensors_among(types: Sequence[Type]) -> list[Type]:
    return [type_ for type_ in types if isinstance(type_, TensorType)]


def split_operands(op: Op) -> tuple[list[Value], list[Value]]:
    count = op.segments[0]
    return op.operands[:count], op.operands[count:]


def print_operands(out: Printer, op: Op) -> None:
    for keyword, values in zip(("ins(", "outs("), split_operands(op), strict=True):
        if values:
            out.word(keyword)
            out.typed_values(values)
            out.word(")")


def differ(a: Type, b: Type) -> bool:
    return a is not b and a.exact and b.exact


def require_shape(type_: Type, shape: Sequence[int], role: str) -> None:
    if operand_shape(type_) != tuple(shape):
        shown = ", ".join(map(show_size, shape))
        raise Invalid(f"{role} must have the shape [{shown}], but is {type_}", "type-mismatch")


def verify_destinations(op: Op, outputs: Sequence[Value]) -> None:
    for value in outputs:
        if not isinstance(value.type, _STORAGE):
            raise Invalid(f"an output must be a tensor or a memref, not {value.type}")
    wanted = tensors_among([value.type for value in outputs])
    results = [value.type for value in op.results]
    if len(wanted) != len(results):
        raise Invalid(f"has {len(wanted)} tensor outputs, but {len(results)} results")
    if any(map(differ, wanted, results)):
        shown = f"{show_types(wanted)}, not {show_types(results)}"
        raise Invalid(f"the results must have the types of the outputs: {shown}", "type-mismatch")


def verify_structure(op: Op, maps: Sequence[AffineMap], loops: int) -> None:
    types = [value.type for value in op.operands]
    verify_destinations(op, split_operands(op)[1])
    storage = {type(t) for t in types if isinstance(t, _STORAGE)}
    require(len(storage) < 2, "can't mix tensors with memrefs")
    require(storage or not types, "needs a tensor or a memref among its operands")
    require(len(maps) == len(types), f"has {len(types)} operands, but {len(maps)} indexing maps")
    shapes = [operand_shape(type_) for type_ in types]
    for index, (affine_map, shape) in enumerate(zip(maps, shapes, strict=True)):
        if affine_map.num_symbols:
            raise Invalid(f"indexing map #{index} can't have symbols")
        if affine_map.num_dims != loops:
            raise Invalid(f"has {loops} loops, but map #{index} has {affine_map.num_dims} dims")
        if len(affine_map.results) != len(shape):
            found = f"operand #{index} has rank {len(shape)}"
            raise Invalid(f"{found}, but is indexed in {len(affine_map.results)} dimensions")
    sources = loop_sources(maps)
    for loop in range(loops):
        if loop not in sources:
            raise Invalid(f"no operand gives loop d{loop} its size: no map has it as a result")
    counts = [shapes[operand][dim] for _, (operand, dim) in sorted(sources.items())]
    if DYNAMIC not in counts:
        for index, (affine_map, shape) in enumerate(zip(maps, shapes, strict=True)):
            _verify_extents(index, affine_map, shape, counts)


def _verify_extents(
    operand: int, affine_map: AffineMap, shape: Sequence[int], counts: Sequence[int]
) -> None:
    for dim, (expr, size) in enumerate(zip(affine_map.results, shape, strict=True)):
        if size in (DYNAMIC, 0):
            continue
        if isinstance(expr, Dim):
            # An empty loop is taken to reach index -1, which upstream rejects too.
            needed, fits = counts[expr.position], counts[expr.position] == size
        else:
            first = expr.substitute([Const(0)] * len(counts))
            last = expr.substitute([Const(count - 1) for count in counts])
            if not (isinstance(first, Const) and isinstance(last, Const)):
                continue
            lowest, highest = sorted((first.value, last.value))
            require(lowest >= 0, f"`{expr}` indexes operand #{operand} at {lowest}")
            needed, fits = highest + 1, highest < size
        if not fits:
            found = f"dimension {dim} of operand #{operand} has size {size}"
            raise Invalid(f"{found}, but the loops need {needed}", "type-mismatch")
