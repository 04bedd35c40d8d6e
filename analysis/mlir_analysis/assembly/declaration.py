"""`define` states all that is known of an op in one place: form, constraints and interfaces."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypedDict, Unpack

from mlir_analysis.assembly.kinds import Kind
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.bufferization import Bufferization
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Group, OpDef
from mlir_analysis.ir.registry import register
from mlir_analysis.ir.types import Type
from mlir_analysis.ir.views import (
    Access,
    Assumption,
    Edge,
    Loop,
    Reserved,
    Size,
    Structured,
    Term,
    Test,
)

if TYPE_CHECKING:
    from mlir_analysis.assembly.printer import Printer


class Signature(NamedTuple):
    """What a derived type may depend on. Asking for a type not yet known raises KeyError."""

    groups: Mapping[str, Sequence[Type]]
    attrs: Mapping[str, Attribute]

    def __call__(self, group: str) -> Type:
        types = self.groups[group]
        if not types:
            raise KeyError(group)
        return types[0]


# The name of the group whose types it shares, or a function. One type serves a whole group.
Derivation = str | Callable[[Signature], Type | Sequence[Type]]


@dataclass(eq=False, kw_only=True)
class Declaration(OpDef):
    attrs: Mapping[str, Kind] = field(default_factory=dict)
    regions: tuple[str, ...] = ()  # A name that ends in `*` stands for any number.
    # Types that follow from others: inferred where the text omits them, else verified.
    types: Mapping[str, Derivation] = field(default_factory=dict)
    format: str = "@attrs"  # See `format`. Give `parse` and `print` where no format will do.
    parse: Callable[[Parser], None] | None = None
    print: Callable[[Printer, Op], None] | None = None
    # Its generic form has a region that its custom form implies; we don't keep it.
    implied_region: bool = False
    # Adjusts what the generic form gave, before it is checked.
    normalize: Callable[[Parser], None] | None = None
    # Its generic form splits the operands equally among the groups.
    even_groups: bool = False
    # Adds to the newly linked op what its text implies. An edit inside it reads it all anew.
    complete: Callable[[Op], None] | None = None
    # Sees only types and attributes, and so runs once for each shape of statement. The op it
    # is given has no regions, parent or producers. An op that fails becomes opaque.
    verify: Callable[[Op], None] | None = None
    # Sees the linked IR, where other ops may be opaque and their types UNKNOWN.
    verify_context: Callable[[Op], None] | None = None
    parents: tuple[str, ...] = ()
    # For each attribute that names a symbol, a check of this op against that symbol's op.
    references: Mapping[str, Callable[[Op, Op], None]] = field(default_factory=dict)


class Fields(TypedDict, total=False):
    """The keyword arguments of `define`. `OpDef` and `Declaration` say what each means."""

    traits: int
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    frees: tuple[str, ...]
    frees_if: tuple[str, str] | None
    accessed: Callable[[Op], Access | None] | None
    combines: Callable[[Op], str] | None
    view_of: str | None
    view_span: Callable[[Op], Term | None] | None
    destinations: str
    extracts_from: str | None
    inserts: tuple[str, str] | None
    terminator: str | None
    speculatable: Callable[[Op], bool] | None
    loop: Callable[[Op], Loop] | None
    structured: Callable[[Op], Structured] | None
    result_sizes: Callable[[Op, int], Sequence[Size | None]] | None
    unrolled_shape: Callable[[Op], Sequence[int]] | None
    successor_operands: Callable[[Op], list[range]] | None
    region_edges: Callable[[Op], list[Edge]] | None
    entered_if: Callable[[Op, int], Test | None] | None
    running_regions: int | None
    callee: str | None
    operation: str
    reduces_map: str
    integer: Callable[[Op, Value], Term | None] | None
    assumes: Callable[[Value], Assumption] | None
    is_vscale: bool
    releases_stack: bool
    reserves: Callable[[Op, Callable[[str], str | None]], Reserved] | None
    bufferization: Bufferization | None
    attrs: Mapping[str, Kind]
    regions: tuple[str, ...]
    types: Mapping[str, Derivation]
    format: str
    parse: Callable[[Parser], None] | None
    print: Callable[[Printer, Op], None] | None
    implied_region: bool
    normalize: Callable[[Parser], None] | None
    even_groups: bool
    complete: Callable[[Op], None] | None
    verify: Callable[[Op], None] | None
    verify_context: Callable[[Op], None] | None
    parents: tuple[str, ...]
    references: Mapping[str, Callable[[Op, Op], None]]


def _groups(spec: str) -> tuple[Group, ...]:
    groups = []
    for word in spec.split():
        arity = word[-1] if word[-1] in "?*" else ""
        name, _, constraint = word.removesuffix(arity).partition(":")
        groups.append(Group(name, constraint or "any", arity))
    return tuple(groups)


def define(
    name: str, summary: str, operands: str = "", results: str = "", **fields: Unpack[Fields]
) -> None:
    """Groups read `source:tensor indices:index* mask:vector(i1)?`; see `constraints`."""
    ins, outs = _groups(operands), _groups(results)
    register(Declaration(name=name, summary=summary, operands=ins, results=outs, **fields))


def require(condition: object, message: str, code: str = "invalid-op") -> None:
    if not condition:
        raise Invalid(message, code)


class OldSpelling(NamedTuple):
    now: str
    changed_in: int  # The first MLIR release that wants the new spelling.
    parse: Callable[[Parser], None] | None
    advice: str | None


OLD_SPELLINGS: dict[str, list[OldSpelling]] = {}
UNMODELLED: set[str] = set()


def old_spelling(
    name: str,
    now: str,
    changed_in: int,
    parse: Callable[[Parser], None] | None = None,
    advice: str | None = None,
) -> None:
    """Read `name` as the op `now`, where today's syntax for `name` fails or doesn't exist.

    Without `parse`, only the name has changed. `parse` fills in today's op, and states the rest
    of the upgrade with `Parser.rewrite`. `advice` words a change that is not a rename.
    """
    OLD_SPELLINGS.setdefault(name, []).append(OldSpelling(now, changed_in, parse, advice))


def unmodelled(dialect: str, names: str) -> None:
    """Ops that exist in some release and are read as opaque."""
    UNMODELLED.update(f"{dialect}.{name}" for name in names.split())
