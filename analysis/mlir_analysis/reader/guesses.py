"""What in the IR is only our guess about an unknown op. A guess must never become a verdict."""

import re

from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.template import PROPERTIES
from mlir_analysis.ir.types import UNKNOWN

_SIGNATURE = re.compile(r'[\w$." ]*?@(?:[\w$.]++|"[^"]*+")\s*+[(<]')
_CONTAINERS = (".module", ".circuit", ".initializer", ".executable")


def has_guessed_type(value: Value) -> bool:
    """Whether the text that defines it gave no type that we can trust."""
    block, statement = value.owner_block, value.statement
    if block is not None and block.label is not None and not block.label.template.broken:
        # The op's own text may have named the first arguments, before the label's.
        return value.index < len(block.args) - len(block.label.template.regions[0].args or ())
    if statement is None or statement.template.guessed:
        return True
    # An imported op may leave a result's type to its C++.
    stated = statement.template.result_types if block is None else ()
    return value.index < len(stated) and stated[value.index] is UNKNOWN


def is_guessed_argument(value: Value) -> bool:
    """Whether it is only our guess that a name in an unknown op's text defines this value."""
    return value.owner_block is not None and has_guessed_type(value)


def is_guessed_use(op: Op, index: int) -> bool:
    """Whether the name of this operand may instead define a value, or mean nothing."""
    template = op.template
    return any(name.slot == template.operand_slots[index] for name in template.unsure)


def may_be_rebound(name: str, op: Op) -> bool:
    """Whether an unknown op around this one may give the name a meaning that we don't see."""
    bases = name.partition("#")[0], name.rpartition(".")[0]  # `%a` may bring `%a.field` along.
    return any(
        holder.template.names[unsure.slot] in bases
        for holder in op.ancestors()
        if holder.template.names
        for unsure in holder.template.unsure
    )


def is_definition(op: Op) -> bool:
    """Whether an unknown op evidently defines something whole, as a function or module does."""
    template = op.template
    if op.kind or op.results or template.broken:
        return False
    if template.generic:
        return "sym_name" in op.attrs or "sym_name" in str(op.attrs.get(PROPERTIES))
    return op.name.endswith(_CONTAINERS) or _SIGNATURE.match(template.text) is not None
