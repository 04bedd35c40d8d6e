"""One op of a dialect file, in the shape that reading and checking need."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.template import RegionShape, Slot
from mlir_analysis.ir.types import Type
from mlir_analysis.ods.format import (
    ALL_OPERANDS,
    ALL_REGIONS,
    ALL_RESULTS,
    ALL_SUCCESSORS,
    Element,
    parse_format,
)
from mlir_analysis.ods.schema import Constraint, OpEntry


class Variable(NamedTuple):
    role: str  # operand, result, attribute, region or successor
    name: str
    arity: str
    constraint: Constraint


_ALL = [
    Variable(name[1:-1], name, "*", {})
    for name in (ALL_OPERANDS, ALL_RESULTS, ALL_REGIONS, ALL_SUCCESSORS)
]


class OpModel:
    def __init__(self, entry: OpEntry, constraints: Mapping[str, Constraint], release: int) -> None:
        def typed(role: str, rows: list[tuple[str, str, str]]) -> list[Variable]:
            return [Variable(role, name, arity, constraints[key]) for name, key, arity in rows]

        def plain(role: str, rows: list[tuple[str, str]]) -> list[Variable]:
            return [Variable(role, name, arity, {}) for name, arity in rows]

        self.entry = entry
        self.release = release
        self.traits = frozenset(entry.get("traits", ()))
        self.operands = typed("operand", entry.get("operands", []))
        self.results = typed("result", entry.get("results", []))
        self.attributes = typed("attribute", entry.get("attributes", []))
        self.regions = plain("region", entry.get("regions", []))
        self.successors = plain("successor", entry.get("successors", []))
        self.values = self.operands + self.results
        others = self.attributes + self.regions + self.successors + _ALL
        self.variables = {each.name: each for each in self.values + others}

    @cached_property
    def format(self) -> Element | None:
        found = parse_format(self.entry["format"]) if "format" in self.entry else None
        names = (e.name for e in found.walk() if e.kind in ("variable", "type")) if found else ()
        return found if all(name in self.variables for name in names) else None

    @cached_property
    def written_types(self) -> frozenset[str]:
        """The groups whose types the format has a place for."""
        elements = self.format.walk() if self.format else ()
        return frozenset(self.expand(*(each.name for each in elements if each.kind == "type")))

    @cached_property
    def computed_types(self) -> frozenset[str]:
        """The groups whose types C++ works out, where the text omits them."""
        derived = (target for target, *_ in self.entry.get("derived_types", ()))
        same = (name for names in self.entry.get("same_types", ()) for name in names)
        inferred = self.expand(ALL_RESULTS) if "InferTypeOpInterface" in self.traits else []
        return frozenset([*derived, *same, *inferred])

    @cached_property
    def has_lone_brackets(self) -> bool:
        """Whether the format leaves it to a directive to open or close a bracket."""
        words = (
            [each.name for each in self.format.walk() if each.kind == "literal"]
            if self.format
            else []
        )
        return any(
            words.count(opener) != words.count(closer) for opener, closer in ("()", "[]", "{}")
        )

    @cached_property
    def directive_count(self) -> int:
        return sum(each.kind == "custom" for each in self.format.walk()) if self.format else 0

    def expand(self, *names: str) -> list[str]:
        """These names, with `operands` and its like replaced by those that they stand for."""
        everything = self.values + self.regions + self.successors
        return [v.name for v in everything + self.attributes if {v.name, f"*{v.role}s"} & {*names}]

    @property
    def is_function(self) -> bool:
        return "FunctionOpInterface" in self.traits


@dataclass
class Reading:
    """What one way of reading a statement has found so far, by the names of the op's variables."""

    operands: dict[str, list[Slot]] = field(default_factory=dict)
    types: dict[str, list[Type]] = field(default_factory=dict)
    attrs: dict[str, Attribute] = field(default_factory=dict)
    regions: dict[str, list[RegionShape]] = field(default_factory=dict)
    successors: tuple[str, ...] = ()
    # The variables, and the groups' types, that stood in text that only C++ can read.
    unread: frozenset[str] = frozenset()
    unread_types: frozenset[str] = frozenset()
    skipped: bool = False  # Some text was passed over, and another extent might also have fitted.
    exact: bool = True  # `attrs` holds all that the text says of attributes.

    def copy(self) -> Reading:
        """The lists are shared, so replace them and never change them."""
        tables = self.operands.copy(), self.types.copy(), self.attrs.copy(), self.regions.copy()
        flags = self.unread, self.unread_types, self.skipped, self.exact
        return Reading(*tables, self.successors, *flags)
