"""Statements that differ only in a function's name or a constant's number share one parse."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from mlir_analysis.assembly.literals import number_attribute
from mlir_analysis.errors import ParseError
from mlir_analysis.ir.attributes import StringAttr
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.template import Template
from mlir_analysis.syntax.tokens import NAME, NUMBER

_LEADING_LITERAL = re.compile(
    rf"{NAME} (?:private )?@(?P<sym_name>{NAME})(?=\()"
    rf"|% = {NAME} (?P<value>-?(?:{NUMBER}))(?= : \w+\Z)"
)
_HOLDERS = {"sym_name": Trait.FUNCTION, "value": Trait.CONSTANT}


class Variant(NamedTuple):
    family: str  # The masked text without the literal.
    attribute: str
    literal: str

    def can_stand_for_family(self, template: Template) -> bool:
        traits = template.definition.traits
        is_odd = template.problems or template.outdated or template.quoted_slots or template.split
        is_holder = bool(traits & _HOLDERS[self.attribute]) and not traits & Trait.OPAQUE
        return is_holder and not is_odd and self.attribute in template.attrs

    def made_from(self, sibling: Template, masked: str) -> Template | None:
        """None if the literal is wrong, which only a full parse can report."""
        try:
            is_name = self.attribute == "sym_name"
            value = (
                StringAttr(self.literal)
                if is_name
                else number_attribute(self.literal, sibling.result_types[0])
            )
        except ParseError:
            return None
        return replace(sibling, text=masked, attrs={**sibling.attrs, self.attribute: value})


def variant_of(masked: str) -> Variant | None:
    match = _LEADING_LITERAL.match(masked)
    if match is None or match.lastgroup is None:
        return None
    start, end = match.span(match.lastgroup)
    return Variant(masked[:start] + masked[end:], match.lastgroup, masked[start:end])
