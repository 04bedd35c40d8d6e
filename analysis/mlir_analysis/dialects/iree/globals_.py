"""IREE's global variables, and the code that initializes them."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import Fields, define, require
from mlir_analysis.assembly.format import Element, directive
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects import functions
from mlir_analysis.dialects.flow_checks import differ
from mlir_analysis.dialects.iree.syntax import drifting
from mlir_analysis.dialects.shaped import checks
from mlir_analysis.ir.attributes import StringAttr, type_of
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.bufferization import READS, Bufferization, ignores
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import UNKNOWN, FunctionType, ShapedType, Type

_GLOBAL = "util.global"


def _type_of(initial: Attribute) -> Type:
    """A dialect's attribute may imply its type, which we then don't know."""
    return type_of(initial) or UNKNOWN


@directive("visibility")
def _visibility(name: str) -> Element:
    def parse(p: Parser) -> None:
        if p.word in functions.VISIBILITIES:
            p.attrs[name] = StringAttr(p.advance())

    return Element(parse, lambda out, op: out.word(op.str_attr(name) or ""))


@directive("type_or_value")
def _type_or_value(type_name: str, value_name: str) -> Element:
    """`: type`, `= value`, or both."""

    def parse(p: Parser) -> None:
        if p.word != "=":
            p.expect(":")
            p.attrs[type_name] = p.type()
        if p.accept("="):
            value = p.attrs[value_name] = p.attribute()
            p.attrs.setdefault(type_name, _type_of(value))

    def print_(out: Printer, op: Op) -> None:
        type_, value = op.attrs[type_name], op.attrs.get(value_name)
        if value is None or _type_of(value) is not type_:
            out.word(f": {out.text_of(type_)}")
        if value is not None:
            out.word(f"= {out.text_of(value)}")

    return Element(parse, print_)


define(
    _GLOBAL,
    "A variable of the whole program, which is constant once initialized unless it is `mutable`.",
    **drifting(
        _GLOBAL,
        """@visibility($sym_visibility) [| mutable $is_mutable |] $sym_name
        @properties(inlining_policy) @type_or_value($type,$initial_value)""",
    )
    | Fields(
        attrs={
            "sym_name": kinds.SYMBOL_NAME,
            "sym_visibility": functions.VISIBILITY,
            "type": kinds.TYPE,
            "is_mutable": kinds.FLAG,
            "initial_value": kinds.optional(kinds.ANY),
            "inlining_policy": kinds.optional(kinds.ANY),
        }
    ),
)


def _check_access(op: Op, symbol: Op) -> None:
    """Other dialects have globals of their own kinds, and types that convert to each other."""
    name = op.attrs["global"]
    require(not symbol.has(Trait.FUNCTION), f"{name} is a `{symbol.name}`, not a global")
    if symbol.kind != _GLOBAL:
        return
    is_promise_false = "is_immutable" in op.attrs and "is_mutable" in symbol.attrs
    require(not is_promise_false, f"is marked `immutable`, but {name} is mutable")
    held, accessed = symbol.attr("type", Type), (op.operands or op.results)[0].type
    if op.operands:
        require(not differ(held, accessed), f"{name} holds {held}, not {accessed}", "type-mismatch")
    elif (
        op.kind.endswith(".load")
        and isinstance(held, ShapedType)
        and isinstance(accessed, ShapedType)
    ):
        checks.require_same_shape(held, accessed)


_IMMUTABLE = "[| immutable $is_immutable |]"
_LOADED = Bufferization(role=ignores, writable=lambda op: False, external=True)
_REFERENCE = Fields(
    attrs={"global": kinds.SYMBOL, "is_immutable": kinds.FLAG}, references={"global": _check_access}
)
# The loads and stores declare no effects, since a global is not a buffer among their operands.
define(
    "util.global.load",
    "The current value of a global.",
    results="result",
    **_REFERENCE
    | Fields(
        format=f"{_IMMUTABLE} $global @attrs : type($result)",
        traits=Trait.HOST,
        bufferization=_LOADED,
    ),
)
define(
    "util.global.store",
    "Sets a global to a value.",
    "value",
    **_REFERENCE
    | Fields(
        format="$value , $global @attrs : type($value)", traits=Trait.HOST, bufferization=READS
    ),
)
define(
    "util.global.address",
    "A pointer to a global, for indirect loads and stores.",
    results="result:dialect",
    **_REFERENCE | Fields(format=f"{_IMMUTABLE} $global @attrs : type($result)", traits=Trait.PURE),
)
define(
    "util.global.load.indirect",
    "The current value of the global that a pointer leads to.",
    "global:dialect",
    "result",
    attrs={"is_immutable": kinds.FLAG},
    format=f"{_IMMUTABLE} $global @attrs : type($global) -> type($result)",
    traits=Trait.HOST,
    bufferization=_LOADED,
)
define(
    "util.global.store.indirect",
    "Sets the global that a pointer leads to.",
    "value global:dialect",
    format="$value , $global @attrs : type($value) -> type($global)",
    traits=Trait.HOST,
    bufferization=READS,
)


def _parse_initializer(p: Parser) -> None:
    p.attrs["function_type"] = FunctionType((), ())
    p.attr_dict(keyword=True)
    p.region()


def _print_initializer(out: Printer, op: Op) -> None:
    out.attr_dict(op, ["function_type"], keyword=True)
    out.region(op.regions[0])


define(
    "util.initializer",
    "Code that runs once when the program is loaded, usually to set globals.",
    regions=("body",),
    parse=_parse_initializer,
    print=_print_initializer,
    traits=Trait.FUNCTION | Trait.ISOLATED | Trait.HOST,
    bufferization=Bufferization(role=ignores, upstream=False),
)
