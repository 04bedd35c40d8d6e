"""The structured ops whose payload is a region, and the ops that go in it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.dialects import iterators
from mlir_analysis.dialects.linalg import structure
from mlir_analysis.dialects.linalg.notation import Nest
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.attributes import ArrayAttr, DictAttr
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.views import Structured

if TYPE_CHECKING:
    from mlir_analysis.assembly.printer import Printer

PAYLOAD_TRAITS = Trait.RECURSIVE | Trait.REPEATS | Trait.SINGLE_BLOCK
_LEADING = ("doc", "indexing_maps", "iterator_types", "library_call")


def generic_attrs(maps: Iterable[AffineMap], loops: Iterable[str]) -> dict[str, Attribute]:
    """The attributes for a new `linalg.generic`; each loop is "parallel" or "reduction"."""
    enums = iterators.iterator_enums("linalg", loops)
    return {"indexing_maps": ArrayAttr(maps), "iterator_types": enums}


def with_region(nest: Callable[[Op], Nest]) -> Callable[[Op], Structured]:
    def structured(op: Op) -> Structured:
        def reads(index: int) -> bool:
            blocks = op.regions[0].blocks
            return not blocks or index >= len(blocks[0].args) or bool(blocks[0].args[index].users)

        return Structured(*structure.split_operands(op), *nest(op), lambda: op.body, reads)

    return structured


def _verify_scalars(values: Sequence[Value], operands: Sequence[Value], role: str) -> None:
    for index, (value, operand) in enumerate(zip(values, operands, strict=True)):
        wanted = structure.scalar_type(operand.type)
        if value.type is not wanted and structure.differ(value.type, wanted):
            message = f"{role} #{index} must have type {wanted}, not {value.type}"
            raise Invalid(message, "type-mismatch")


def verify_payload(op: Op) -> None:
    require(op.regions[0].blocks, "needs a payload block")
    args, label = op.body.args, op.body.label
    if label is not None and label.template.broken:
        return
    if len(args) != len(op.operands):
        if any(inner.name == "builtin.elided" for inner in op.body.ops):
            return
        raise Invalid(f"has {len(op.operands)} operands, but its payload takes {len(args)}")
    _verify_scalars(args, op.operands, "payload argument")


def _nest(op: Op) -> Nest:
    maps, loops = op.attrs["indexing_maps"], op.attrs["iterator_types"]
    return iterators.maps_in(maps), iterators.iterators_in(loops)


def _normalize(parser: Parser) -> None:
    iterators.store_iterators("linalg", parser.attrs)


def _parse(parser: Parser) -> None:
    leading = parser.attribute()
    if not isinstance(leading, DictAttr):
        parser.fail("expected a dictionary with 'indexing_maps' and 'iterator_types'")
    parser.attrs.update(leading.entries)
    structure.parse_operands(parser)
    if parser.accept("attrs"):
        parser.expect("=")
        parser.attr_dict()
    parser.region()
    parser.types["result_tensors"] = parser.arrow_types()
    _normalize(parser)


def _print(out: Printer, op: Op) -> None:
    leading = {name: op.attrs[name] for name in _LEADING if name in op.attrs}
    leading["iterator_types"] = iterators.iterator_strings(leading["iterator_types"])
    out.word(out.dictionary(leading))
    structure.print_operands(out, op)
    if len(op.attrs) > len(leading):
        out.word("attrs =")
        out.attr_dict(op, _LEADING)
    out.region(op.regions[0])
    out.arrow_types([value.type for value in op.results])


def _verify(op: Op) -> None:
    maps, loops = _nest(op)
    structure.verify_structure(op, maps, len(loops))


define(
    "linalg.generic",
    "A perfect loop nest that runs a scalar payload on the elements that its maps select.",
    structure.OPERANDS,
    structure.RESULTS,
    attrs={
        "indexing_maps": iterators.MAPS,
        "iterator_types": iterators.ITERATORS,
        "doc": kinds.optional(kinds.STRING),
        "library_call": kinds.optional(kinds.STRING),
    },
    regions=("region",),
    parse=_parse,
    print=_print,
    normalize=_normalize,
    verify=_verify,
    verify_context=verify_payload,
    traits=PAYLOAD_TRAITS,
    reads=("inputs", "outputs"),
    writes=("outputs",),
    destinations="outputs",
    structured=with_region(_nest),
)


def _structured_parent(op: Op) -> Op | None:
    """None where we can't tell what it is in."""
    parent = op.parent
    if parent is None or parent.has(Trait.UNMODELLED) or parent.parent is None:
        return None
    if not parent.definition.structured:
        raise Invalid(f"belongs in the payload of a linalg op, not in `{parent.name}`")
    return parent


def _verify_yield(op: Op) -> None:
    if parent := _structured_parent(op):
        outputs = parent.operands[parent.segments[0] :]
        if len(outputs) != len(op.operands):
            counts = f"{len(op.operands)} values, but `{parent.name}` has {len(outputs)} outputs"
            raise Invalid(f"yields {counts}")
        _verify_scalars(op.operands, outputs, "yielded value")


def _verify_index(op: Op) -> None:
    if (parent := _structured_parent(op)) and parent.definition.structured:
        loops, dim = len(parent.definition.structured(parent).iterators), op.int_attr("dim")
        require(dim < loops, f"asks for loop {dim}, but `{parent.name}` has {loops} loops")


def _parse_yield(parser: Parser) -> None:
    parser.operands["values"] = slots = parser.operand_list()
    parser.attr_dict()
    if slots:
        parser.expect(":")
        parser.types["values"] = parser.type_list()


def _print_yield(out: Printer, op: Op) -> None:
    out.values(op.operands)
    out.attr_dict(op)
    if op.operands:
        out.word(":")
        out.types(value.type for value in op.operands)


define(
    "linalg.yield",
    "Ends a payload, giving the new element of each output.",
    "values*",
    parse=_parse_yield,
    print=_print_yield,
    verify_context=_verify_yield,
    traits=Trait.PURE | Trait.TERMINATOR,
)
define(
    "linalg.index",
    "The current index of one loop of the enclosing linalg op.",
    results="result:index",
    attrs={"dim": kinds.I64},
    format="$dim @attrs : type($result)",
    verify=lambda op: require(op.int_attr("dim") >= 0, "'dim' can't be negative"),
    verify_context=_verify_index,
    traits=Trait.PURE | Trait.LOOP_INDEX | Trait.PINNED,
)
