"""Buffers that have a name and live as long as the program."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.assembly.format import Element, directive
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects.memref.checks import ALIGNMENT
from mlir_analysis.dialects.shaped import checks
from mlir_analysis.ir.attributes import UNIT, SymbolRefAttr, type_of
from mlir_analysis.ir.base import DialectAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import MemRefType, ShapedType, TensorType, Type


@directive("global_contents")
def _contents(type_name: str, value_name: str) -> Element:
    """`memref<2xi32> = dense<0>`, where the value may be `uninitialized` or absent."""

    def parse(p: Parser) -> None:
        type_ = p.attrs[type_name] = p.type()
        _require_static_buffer(type_)
        assert isinstance(type_, MemRefType)
        if p.accept("=", "uninitialized"):
            p.attrs[value_name] = UNIT
        elif p.accept("="):
            is_literal = p.word.startswith(("dense", "sparse"))
            like = TensorType(type_.shape, type_.element)
            p.attrs[value_name] = p.attribute(like if is_literal else None)

    def print_(out: Printer, op: Op) -> None:
        out.word(out.text_of(op.attrs[type_name]))
        value = op.attrs.get(value_name)
        if value == UNIT:
            out.word("= uninitialized")
        elif value is not None:
            out.word(f"= {value.text.removesuffix(f' : {type_of(value)}')}")

    return Element(parse, print_)


def _require_static_buffer(type_: Type) -> None:
    is_static = isinstance(type_, MemRefType) and type_.is_static
    require(is_static, f"needs a memref of static shape, not {type_}", "type-mismatch")


def _verify_global(op: Op) -> None:
    type_ = op.attr("type", Type)
    _require_static_buffer(type_)
    assert isinstance(type_, MemRefType)
    visibility = op.str_attr("sym_visibility")
    message = f'the visibility must be "public", "private" or "nested", not "{visibility}"'
    require(visibility in (None, "public", "private", "nested"), message)
    alignment = op.int_attr("alignment", 1)
    require(alignment.bit_count() == 1, f"the alignment must be a power of two, not {alignment}")
    value = op.attrs.get("initial_value", UNIT)
    if value == UNIT or isinstance(value, DialectAttr):
        return
    given = type_of(value)
    require(
        isinstance(given, ShapedType),
        f"the initial value must be `uninitialized` or hold elements, unlike {value.text[:80]}",
    )
    assert isinstance(given, ShapedType)
    require(
        given.shape == type_.shape and not checks.differ(given.element, type_.element),
        f"an initial value of type {given} doesn't fit {type_}",
        "type-mismatch",
    )


define(
    "memref.global",
    "Defines or declares a named buffer that lives as long as the program.",
    attrs={
        "sym_name": kinds.SYMBOL_NAME,
        "sym_visibility": kinds.optional(kinds.STRING),
        "type": kinds.TYPE,
        "initial_value": kinds.optional(kinds.ANY),
        "constant": kinds.FLAG,
        "alignment": ALIGNMENT,
    },
    format="[| $sym_visibility |] [| constant $constant |] $sym_name : "
    "@global_contents($type,$initial_value) @spelt_out(alignment) @attrs",
    verify=_verify_global,
)


def _verify_get_global(op: Op) -> None:
    name = op.attr("name", SymbolRefAttr)
    require(len(name.path) == 1, f"needs a plain symbol, not the nested {name}")
    _require_static_buffer(op.result.type)


def _check_global(op: Op, target: Op) -> None:
    if not target.kind:
        return
    name = op.attrs["name"]
    require(target.kind == "memref.global", f"{name} is a `{target.name}`, not a `memref.global`")
    declared = target.attr("type", Type)
    message = f"{name} has type {declared}, not {op.result.type}"
    require(not checks.differ(declared, op.result.type), message, "type-mismatch")


define(
    "memref.get_global",
    "The buffer that a `memref.global` names.",
    results="result:memref",
    attrs={"name": kinds.SYMBOL},
    format="$name : type($result) @attrs",
    traits=Trait.PURE | Trait.GLOBAL,
    verify=_verify_get_global,
    references={"name": _check_global},
)
