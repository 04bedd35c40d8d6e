"""What a dispatch receives from its host. Each op is printed as its release of IREE spelt it."""

from collections.abc import Mapping

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.assembly.format import parse_with, print_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects.grids import grid_position, grid_size
from mlir_analysis.errors import Unmodelled
from mlir_analysis.ir.attributes import IntegerAttr
from mlir_analysis.ir.base import Attribute, DialectAttr
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import mix, underlying_buffer
from mlir_analysis.ir.terms import type_range, wrap
from mlir_analysis.ir.types import DYNAMIC, I32, ShapedType
from mlir_analysis.ir.views import Apply, Index, Term
from mlir_analysis.wording import counted

_FLAGS = {"ReadOnly": 1, "Indirect": 2}


def _parse_layout(p: Parser) -> Attribute:
    if p.word != "<":
        return p.attribute()
    first = p.position
    p.skip_brackets()
    return p.read(p.text[slice(*p.stretch(first))], first, implied="#hal.pipeline.layout")


def _parse_flags(p: Parser) -> Attribute:
    names = (p.string() if p.word[:1] == '"' else p.keyword()).replace(" ", "").split("|")
    if not set(names) <= {"None", *_FLAGS}:
        raise Unmodelled
    return IntegerAttr(sum(bit for name, bit in _FLAGS.items() if name in names), I32)


def _show_flags(flags: Attribute) -> str:
    bits = flags.value if isinstance(flags, IntegerAttr) else 0
    names = [name for name, bit in _FLAGS.items() if bits & bit] or ["None"]
    return names[0] if len(names) == 1 else f'"{"|".join(names)}"'


_NUMBER = kinds.optional(kinds.INDEX)
_LAYOUT = kinds.Kind("a pipeline layout", lambda _: True, _parse_layout, required=False)
_DESCRIPTOR_FLAGS = kinds.Kind("flags", lambda _: True, _parse_flags, _show_flags, required=False)
_DESCRIPTOR_TYPE = kinds.Kind(
    "a descriptor type",
    lambda _: True,
    lambda p: DialectAttr("#hal.descriptor_type", p.keyword()),
    lambda a: getattr(a, "body", None) or "storage_buffer",
    required=False,
)


def _parse_clauses(p: Parser, name: str, clauses: Mapping[str, str]) -> None:
    """`keyword(...)` clauses, whose choice and order have changed from release to release."""
    while p.peek() == "(" and p.word in clauses:
        parse_with(p, name, f"{p.word} ( ${clauses[p.word]} )")
    if p.word[:1] == "@" or p.peek() in ("(", "="):
        raise Unmodelled


def _print_clauses(out: Printer, op: Op, clauses: Mapping[str, str]) -> None:
    written = "" if op.template.generic else op.template.text
    for keyword in sorted(clauses, key=lambda word: written.find(f" {word}(")):
        print_with(out, op, f"[| {keyword} ~( ${clauses[keyword]} ) |]")
    out.attr_dict(op, [*clauses.values(), "index"])


_SUBSPAN = "hal.interface.binding.subspan"
_SUBSPAN_TYPE = ": type($result) [| ~{ ~$dynamic_dims ~} |]"
_SUBSPAN_CLAUSES = {
    "layout": "layout",
    "set": "set",
    "binding": "binding",
    "type": "descriptor_type",
    "alignment": "alignment",
    "offset": "byte_offset",
    "flags": "descriptor_flags",
}


def _parse_subspan(p: Parser) -> None:
    _parse_clauses(p, _SUBSPAN, _SUBSPAN_CLAUSES)
    parse_with(p, _SUBSPAN, f"@attrs {_SUBSPAN_TYPE}")


def _print_subspan(out: Printer, op: Op) -> None:
    _print_clauses(out, op, _SUBSPAN_CLAUSES)
    print_with(out, op, _SUBSPAN_TYPE)


def _verify_subspan(op: Op) -> None:
    type_, given = op.result.type, len(op.group("dynamic_dims"))
    if isinstance(type_, ShapedType):
        wanted = type_.shape.count(DYNAMIC)
        require(wanted == given, f"{type_} has {counted(wanted, 'dynamic size')}, not {given}")


def _subspan_sizes(op: Op, _: int) -> list[Index]:
    type_ = op.result.type
    return mix(type_.shape, op.group("dynamic_dims")) if isinstance(type_, ShapedType) else []


define(
    _SUBSPAN,
    "One of the buffers that the host has bound to this dispatch, from a byte offset on.",
    "byte_offset:index? dynamic_dims:index*",
    "result",
    attrs={
        "layout": _LAYOUT,
        "set": _NUMBER,
        "binding": kinds.INDEX,
        "descriptor_type": _DESCRIPTOR_TYPE,
        "alignment": _NUMBER,
        "descriptor_flags": _DESCRIPTOR_FLAGS,
    },
    parse=_parse_subspan,
    print=_print_subspan,
    verify=_verify_subspan,
    result_sizes=_subspan_sizes,
    traits=Trait.PURE,
)

_LOAD = "hal.interface.constant.load"
_LOAD_CLAUSES = {name: name for name in ("layout", "ordinal", "alignment", "values")}
_OLD_ORDINAL = "[| ~[ $index ] |]"


def _parse_load(p: Parser) -> None:
    parse_with(p, _LOAD, _OLD_ORDINAL)
    _parse_clauses(p, _LOAD, _LOAD_CLAUSES)
    parse_with(p, _LOAD, "@attrs : type($result)")


def _print_load(out: Printer, op: Op) -> None:
    print_with(out, op, _OLD_ORDINAL)
    _print_clauses(out, op, _LOAD_CLAUSES)
    print_with(out, op, ": type($result)")


def _push_constant(op: Op, result: Value) -> Term | None:
    choices = [wrap(n, type_range(result.type)) for n in op.ints("values")]
    return Apply("either", choices) if choices else None


define(
    _LOAD,
    "One of the scalars that the host passes to this dispatch.",
    results="result",
    attrs={
        **dict.fromkeys(("ordinal", "index", "alignment"), _NUMBER),
        "layout": _LAYOUT,
        "values": kinds.optional(kinds.ARRAY),
    },
    parse=_parse_load,
    print=_print_load,
    verify=lambda op: require("ordinal" in op.attrs or "index" in op.attrs, "needs an ordinal"),
    traits=Trait.PURE,
    integer=_push_constant,
)

for _name, _summary in {
    "id": "This workgroup's position along one axis of the grid.",
    "count": "How many workgroups the grid has along one axis.",
    "size": "How many invocations a workgroup has along one axis.",
}.items():
    define(
        f"hal.interface.workgroup.{_name}",
        _summary,
        results="result:index",
        attrs={"dimension": kinds.INDEX, "upper_bound": _NUMBER},
        format="~[ $dimension ] [| upper_bound $upper_bound |] @attrs : type($result)",
        traits=Trait.PURE | Trait.GRID,
        integer=grid_position if _name == "id" else grid_size,
    )


def is_writable_binding(buffer: Value) -> bool:
    binding = underlying_buffer(buffer).defined_by(_SUBSPAN)
    return binding is not None and not binding.int_attr("descriptor_flags") & _FLAGS["ReadOnly"]
