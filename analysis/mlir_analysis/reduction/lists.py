"""Finds the items of a bracketed list in cleaned text, whatever the op's syntax."""

from __future__ import annotations

import re
from typing import NamedTuple

from mlir_analysis.findings import Span
from mlir_analysis.syntax.masking import STRING

# An arrow and a comparison hold an angle bracket that closes or opens nothing.
_STRUCTURE = re.compile(rf"{STRING}|->|(?<=\s)[<>]=|[,(\[{{<>}}\])]")


class Listing(NamedTuple):
    span: Span  # With its brackets.
    items: list[Span]


def listing_at(cleaned: str, opening: int) -> Listing | None:
    """None if the bracket at this offset is never closed."""
    items, start, depth = [], opening + 1, 0
    for found in _STRUCTURE.finditer(cleaned, opening):
        word = found[0]
        depth += (word in ("(", "[", "{", "<")) - (word in (")", "]", "}", ">"))
        if depth == 0 or (depth == 1 and word == ","):
            item = cleaned[start : found.start()]
            if item.strip():
                items.append(Span(found.start() - len(item.lstrip()), start + len(item.rstrip())))
            start = found.end()
        if depth == 0:
            return Listing(Span(opening, found.end()), items)
    return None
