"""Ops that update an element of a buffer in one indivisible step."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, old_spelling, require
from mlir_analysis.assembly.format import parse_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.dialects.shaped import checks
from mlir_analysis.ir.attributes import IntegerAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import effects
from mlir_analysis.ir.types import FloatType, Type

# The attribute 'kind' is a position in this list.
ATOMIC_KINDS = (
    "addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu", "minimumf",
    "minnumf", "mins", "minu", "mulf", "muli", "ori", "xori",
)  # fmt: skip
_KINDS_OF_19 = (
    "addf", "addi", "assign", "maximumf", "maxs", "maxu", "minimumf", "mins", "minu", "mulf",
    "muli", "ori", "andi", "maxnumf", "minnumf",
)  # fmt: skip
_RENAMED = {"maxf": "maximumf", "minf": "minimumf"}
_AFTER_KIND = (
    "$value , $memref ~[ $indices ] @attrs : ( type($value) , type($memref) ) -> type($result)"
)


def _suits(kind: str, type_: Type) -> bool:
    return kind == "assign" or kind.endswith("f") == isinstance(type_.element, FloatType)


def _renumber(parser: Parser) -> None:
    """MLIR 19 numbers the kinds differently, which shows where today's meaning can't apply."""
    kind, types = parser.attrs.get("kind"), parser.types["value"]
    if isinstance(kind, IntegerAttr) and 0 <= kind.value < len(_KINDS_OF_19) and types:
        old = _KINDS_OF_19[kind.value]
        if not _suits(ATOMIC_KINDS[kind.value], types[0]) and _suits(old, types[0]):
            parser.attrs["kind"] = IntegerAttr(ATOMIC_KINDS.index(old))


def _verify_atomic(op: Op) -> None:
    checks.require_indices(op, "memref")
    kind, type_ = ATOMIC_KINDS[op.int_attr("kind")], op.operand("value").type
    require(_suits(kind, type_), f"`{kind}` doesn't apply to {type_}", "type-mismatch")


define(
    "memref.atomic_rmw",
    "Combines a value with an element of a buffer atomically, and gives the old element.",
    "value:int|float memref:memref indices:index*",
    "result",
    attrs={"kind": kinds.int_enum(*ATOMIC_KINDS)},
    types={"value": checks.element_of("memref"), "result": "value"},
    format=f"$kind {_AFTER_KIND}",
    normalize=_renumber,
    verify=_verify_atomic,
    traits=Trait.ATOMIC,
    combines=lambda op: ATOMIC_KINDS[op.int_attr("kind")],
    reads=("memref",),
    writes=("memref",),
    accessed=checks.one_element("memref"),
)


def _parse_renamed_kind(parser: Parser) -> None:
    old = parser.word.strip('"')
    if old not in _RENAMED:
        parser.expected(f"one of {', '.join(ATOMIC_KINDS)}")
    parser.advance()
    parser.rewrite(parser.stretch(parser.position - 1), _RENAMED[old])
    parser.attrs["kind"] = IntegerAttr(ATOMIC_KINDS.index(_RENAMED[old]))
    parse_with(parser, "memref.atomic_rmw", _AFTER_KIND)


old_spelling(
    "memref.atomic_rmw",
    "memref.atomic_rmw",
    18,
    _parse_renamed_kind,
    "the kinds `maxf` and `minf` are now `maximumf` and `minimumf`",
)


def _verify_update_body(op: Op) -> None:
    body, element = checks.only_block(op), op.result.type
    if body is None:
        return
    require(len(body.args) == 1, "the body takes one argument, the element's current value")
    message = f"the body's argument must have type {element}, not {body.args[0].type}"
    require(not checks.differ(body.args[0].type, element), message, "type-mismatch")
    last = body.last
    if last is not None and last.kind and last.has(Trait.TERMINATOR):
        message = f"the body must end in `memref.atomic_yield`, not `{last.name}`"
        require(last.kind == "memref.atomic_yield", message)


def _verify_update_is_pure(op: Op) -> None:
    for block in op.regions[0].blocks:
        for inner in block.ops:
            found = effects(inner)
            has_effects = found.reads or found.writes or found.allocates
            require(not has_effects, f"the body can't have side effects, as `{inner.name}` has")


def _verify_update(op: Op) -> None:
    _verify_update_body(op)
    _verify_update_is_pure(op)


define(
    "memref.generic_atomic_rmw",
    "Atomically replaces an element of a buffer with what the body computes from it.",
    "memref:memref(int|float) indices:index*",
    "result",
    regions=("atomic_body",),
    types={"result": checks.element_of("memref")},
    format="$memref ~[ $indices ] : type($memref) $atomic_body @attrs",
    traits=Trait.SINGLE_BLOCK | Trait.REPEATS | Trait.ATOMIC,
    verify_context=_verify_update,
    reads=("memref",),
    writes=("memref",),
    accessed=checks.one_element("memref"),
)


def _verify_atomic_yield(op: Op) -> None:
    parent, given = op.parent, op.operands[0].type
    if parent is not None and parent.kind == "memref.generic_atomic_rmw":
        message = f"must yield {parent.result.type}, the element's type, not {given}"
        require(not checks.differ(given, parent.result.type), message, "type-mismatch")


define(
    "memref.atomic_yield",
    "Gives the new element to the enclosing `memref.generic_atomic_rmw`.",
    "result",
    format="$result @attrs : type($result)",
    traits=Trait.PURE | Trait.TERMINATOR,
    verify_context=_verify_atomic_yield,
    parents=("memref.generic_atomic_rmw",),
)
