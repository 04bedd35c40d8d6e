"""Changes the parameters and results of a function of any dialect, in custom or generic form."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from mlir_analysis.findings import Span, TextEdit
from mlir_analysis.ide.words import SYMBOL
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.reader.spans import name_span, op_span, own_text_spans
from mlir_analysis.reduction.lists import Listing, listing_at
from mlir_analysis.reduction.program import Program

_CUSTOM = re.compile(rf"[\w.$\s]*+{SYMBOL}\s*+\(")
_GENERIC = re.compile(r"\bfunction_type\s*=\s*\(")
_AFTER_RESULTS = re.compile(r"\s*\battributes\b|\s*\Z")
_NAME = re.compile(r"%[\w$.-]+")
_DIRECTION = re.compile(r"(?:in|out)\s")  # Hardware dialects start each port with one.


class Typed(NamedTuple):
    name: str
    type: str


class Signature(NamedTuple):
    program: Program
    function: Op
    parameters: Listing  # In generic form, the types alone.
    results: Span  # From just after the parameters, with any arrow.

    @property
    def exit(self) -> Op | None:
        """The function's only `return`."""
        lasts = (block.last for block in self.function.regions[0].blocks)
        found = [op for op in lasts if op and op.length and op.name.endswith("return")]
        return found[0] if len(found) == 1 else None

    def unused_parameters(self) -> list[int]:
        """By their place in the list, which may hold more than the entry block's arguments."""
        arguments, text = self.function.body.args, self.program.cleaned
        if self.function.template.generic:
            return [each.index for each in arguments if not each.users]
        whole = text[slice(*op_span(self.function))]
        counts = Counter(_NAME.findall(whole))
        names = (_NAME.search(text, *item) for item in self.parameters.items)
        return [index for index, name in enumerate(names) if name and counts[name[0]] == 1]

    def with_parameters(self, dropped: Collection[int], added: Sequence[Typed]) -> list[TextEdit]:
        def kept(listing: Listing | None) -> list[str]:
            items = enumerate(listing.items if listing else ())
            return [self.program.text[start:end] for i, (start, end) in items if i not in dropped]

        old, declared = kept(self.parameters), [f"{name}: {type_}" for name, type_ in added]
        if not self.function.template.generic:
            direction = "in " * any(map(_DIRECTION.match, old))
            return [
                TextEdit(*self.parameters.span, _listed(old + [direction + d for d in declared]))
            ]
        types = TextEdit(*self.parameters.span, _listed(old + [each.type for each in added]))
        label = self.function.body.label
        if label is None:
            at = self.function.start + self.function.regions[0].offset + 1
            return [types, TextEdit(at, at, f"\n^entry{_listed(declared)}:")]
        start, end = op_span(label)
        opening = self.program.cleaned.find("(", start, end)
        named = kept(listing_at(self.program.cleaned, opening) if opening >= 0 else None) + declared
        listed = _listed(named) if named else ""
        return [types, TextEdit(start, end, f"{self.function.body.name}{listed}:")]

    def with_results(self, returned: Sequence[Typed]) -> list[TextEdit]:
        exit_ = self.exit
        assert exit_ is not None
        names, types = [each.name for each in returned], [each.type for each in returned]
        word = self.program.text[slice(*name_span(self.program.text, exit_))]
        if exit_.template.generic:
            statement = f"{word}{_listed(names)} : {_listed(types)} -> ()"
        else:
            statement = f"{word} {', '.join(names)} : {', '.join(types)}" if returned else word
        arrow = f" -> {types[0] if len(types) == 1 and types[0][0] != '(' else _listed(types)}"
        is_needed = bool(returned) or self.function.template.generic
        return [TextEdit(*self.results, arrow * is_needed), TextEdit(*op_span(exit_), statement)]


def _listed(items: Sequence[str]) -> str:
    return f"({', '.join(items)})"


def signature_of(program: Program, op: Op) -> Signature | None:
    """None unless the op has a body, and looks like a function."""
    if not (op.regions and op.regions[0].length) or (
        op.kind and not op.has(Trait.FUNCTION | Trait.IMPORTED)
    ):
        return None
    text, (start, end) = program.cleaned, next(own_text_spans(op))
    if not op.template.generic:
        head = _CUSTOM.match(text, start, end)
        if head is None or (parameters := listing_at(text, head.end() - 1)) is None:
            return None
        after = _AFTER_RESULTS.search(text, parameters.span.end, end)
        results = after and Span(parameters.span.end, after.start())
        return Signature(program, op, parameters, results) if results else None
    for start, end in own_text_spans(op):
        if head := _GENERIC.search(text, start, end):
            parameters = listing_at(text, head.end() - 1)
            dictionary = listing_at(text, text.find("{", start, end))
            items = dictionary.items if dictionary else []
            entry = next((item for item in items if item.start == head.start()), None)
            if parameters and entry:
                return Signature(program, op, parameters, Span(parameters.span.end, entry.end))
    return None
