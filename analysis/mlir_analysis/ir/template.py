"""What one masked statement means, whatever its values are called."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.definition import OpDef, Trait
from mlir_analysis.ir.types import Type

PROPERTIES = "<properties>"  # Where an unknown op keeps its `<{...}>`.
ELIDED = "builtin.elided"
LABEL = "^label"
ALIAS = "#alias"
_FUNCTION_SUFFIXES = (".func", ".function", ".subgraph", "vm.import")


Slot = int  # Which of a statement's value names it is, counted from the left.


class Argument(NamedTuple):
    slot: Slot
    type: Type


class RegionShape(NamedTuple):
    text: int | None  # Which of the statement's regions it is; None for `{}` or an absent one.
    args: tuple[Argument, ...] | None  # None if a label in the region declares them.
    present: bool = True


class Look(Enum):
    """What the words around a name suggest."""

    ASSIGNED = auto()  # `%i = ...`, which a loop may carry through several regions.
    DEFINED = auto()  # `%a as %b : type`, or a function's parameter.
    PARAMETER = auto()  # `(%a : type)`, which some ops use for their operands.
    TIED = auto()  # `-> %a` in a function's signature, which names a parameter again.
    PLAIN = auto()


class UnsureName(NamedTuple):
    """A name in an unknown op's text that may define a value, or use one, or do neither."""

    slot: Slot
    look: Look
    region: int  # How many regions come before it.
    type: Type


class Rewrite(NamedTuple):
    """Replace a stretch of the masked text by new text and other stretches of it."""

    start: int
    end: int
    parts: tuple[str | tuple[int, int], ...]


class Problem(NamedTuple):
    code: str
    message: str
    offset: int | None = None  # In the masked text; None blames the whole op.
    missing_alias: str | None = None  # In a fragment this is no fault.


class Outdated(NamedTuple):
    written: str
    changed_in: int
    advice: str | None
    rewrites: tuple[Rewrite, ...] | None


@dataclass(slots=True)
class Template:
    definition: OpDef
    text: str
    name_offset: int = 0
    name_end: int = 0
    result_counts: tuple[int, ...] = ()  # How many results each of the first slots names.
    result_types: tuple[Type, ...] = ()
    operand_slots: tuple[Slot, ...] = ()
    operand_types: tuple[Type, ...] = ()  # As the text states them.
    segments: tuple[int, ...] = ()
    attrs: Mapping[str, Attribute] = field(default_factory=dict)
    regions: tuple[RegionShape, ...] = ()
    successors: tuple[str, ...] = ()
    location: Attribute | None = None
    generic: bool = False
    # Read without knowing the syntax: slots may be uses or definitions, and types are guesses.
    guessed: bool = False
    unsure: tuple[UnsureName, ...] = ()  # Its other slots are surely results or uses.
    quoted_slots: tuple[Slot, ...] = ()  # Those in a dialect's `<...>`, where a name is only text.
    names: tuple[str, ...] = ()  # Each slot as written, where some stand for no value.
    broken: bool = False  # An error, not ignorance, made it opaque.
    undotted: bool = False  # Its name depends on the default dialect.
    split: int | None = None  # Where another statement starts in the same text.
    problems: tuple[Problem, ...] = ()
    outdated: Outdated | None = None

    def copy(self) -> Template:
        """Several times as fast as `dataclasses.replace`."""
        return Template(*_FIELDS(self))


_FIELDS = attrgetter(*(each.name for each in fields(Template)))


@lru_cache(maxsize=4096)
def opaque_definition(name: str, has_results: bool = False) -> OpDef:
    is_function = not has_results and (name == "func" or name.endswith(_FUNCTION_SUFFIXES))
    return OpDef(name=name, traits=Trait.OPAQUE | (Trait.FUNCTION if is_function else 0))


# What an op that a pass has made has in place of a statement. Never change it.
NO_TEMPLATE = Template(opaque_definition(""), "")
