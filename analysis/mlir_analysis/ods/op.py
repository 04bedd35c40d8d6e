"""An imported op: reads a statement as far as its definition allows, and checks what it read."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from mlir_analysis.assembly.forms import END_OF_STATEMENT, complete, next_statement
from mlir_analysis.assembly.guessing import guess
from mlir_analysis.assembly.imported import UNREAD, Imported
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.errors import Invalid, ParseError, Unmodelled
from mlir_analysis.ir.attributes import DictAttr, StringAttr
from mlir_analysis.ir.definition import Group
from mlir_analysis.ir.template import PROPERTIES, RegionShape, Slot, Template
from mlir_analysis.ir.types import UNKNOWN, DialectType, FunctionType, MemRefType, Type
from mlir_analysis.ods.checks import check_reading, types_of
from mlir_analysis.ods.conventions import usual_format
from mlir_analysis.ods.format import ALL_OPERANDS, ALL_REGIONS, ALL_RESULTS, Element
from mlir_analysis.ods.inference import check_count, only_type, settle_types, share_out
from mlir_analysis.ods.interfaces import opaque_fields, whole_fields
from mlir_analysis.ods.matching import Matcher
from mlir_analysis.ods.model import OpModel, Reading, Variable
from mlir_analysis.syntax.masking import reveal

_ABSENT = RegionShape(None, None, present=False)


def declare(name: str, model: OpModel, whole: bool = True, effects: bool = True) -> ImportedOp:
    def groups(variables: Sequence[Variable]) -> tuple[Group, ...]:
        return tuple(Group(each.name, "any", each.arity[:1]) for each in variables if whole)

    return ImportedOp(
        name=name,
        model=model,
        summary=model.entry.get("summary", ""),
        default_dialect=model.entry.get("default_dialect", ""),
        operands=groups(model.operands),
        results=groups(model.results),
        **(whole_fields(model, effects) if whole else opaque_fields(name, model, effects)),
    )


@dataclass(eq=False, kw_only=True)
class ImportedOp(Imported):
    model: OpModel
    _variants: dict[tuple[bool, bool], ImportedOp] = field(default_factory=dict)

    def _variant(self, whole: bool, effects: bool) -> ImportedOp:
        if (whole, effects) not in self._variants:
            found = self if whole and effects else declare(self.name, self.model, whole, effects)
            self._variants[whole, effects] = found
        return self._variants[whole, effects]

    def read_generic(
        self, parser: Parser, template: Template, slots: list[Slot], signature: FunctionType
    ) -> Template:
        model, reading = self.model, Reading(attrs=dict(parser.attrs))
        properties = parser.attrs.get(PROPERTIES)
        if isinstance(properties, DictAttr):
            reading.attrs |= properties.entries
        elif properties is not None:
            reading.unread |= {each.name for each in model.attributes}
        check_count(model.regions, len(parser.regions), "region")
        check_count(model.successors, len(parser.successors), "successor")
        is_sized = "AttrSizedOperandSegments" in model.traits and not reading.unread
        has_sizes = not reading.attrs.keys().isdisjoint(_SIZES)
        if is_sized and not has_sizes and share_out(model, "operand", slots, {}) is None:
            raise Invalid("needs the attribute 'operandSegmentSizes'")
        reading.operands[ALL_OPERANDS] = slots
        reading.types = {ALL_OPERANDS: list(signature.inputs), ALL_RESULTS: list(signature.results)}
        reading.regions[ALL_REGIONS], reading.successors = parser.regions, tuple(parser.successors)
        found = self._template(parser, template, reading)
        if not found.definition.operands:  # The generic form lists every type, even so.
            found.operand_slots, found.operand_types = tuple(slots), signature.inputs
        return found

    @cached_property
    def _format(self) -> Element | None:
        return (
            self.model.format
            if "format" in self.model.entry
            else usual_format(self.name, self.model)
        )

    def read_custom(self, parser: Parser, template: Template) -> Template:
        first = parser.position
        try:
            # A name inside a dialect's `<...>` may be an operand or only text.
            if self._format is not None and not template.quoted_slots:
                return self._read_by(self._format, parser, template, first)
        except Unmodelled:
            pass
        return self._guess(parser, template, first)

    def _guess(self, parser: Parser, template: Template, first: int) -> Template:
        parser.restart(first)
        found = guess(parser, replace(template), self.name, first, self._variant(False, False))
        text = template.text[template.name_end : found.split]
        if "%" not in text:  # A parser may use one value for several operands, but needs one.
            check_count(self.model.operands, 0, "operand")
        if template.result_counts:
            check_count(self.model.results, sum(template.result_counts), "result")
        # A second line may be another op, which has no prefix and was not told apart.
        if not (found.unsure or found.regions or "\n" in text.strip()):
            found.definition = self._variant(False, True)
        found.attrs = {**found.attrs, UNREAD: self._unread(found)}
        types = [each.arity or only_type(each.constraint) for each in self.model.results]
        is_plain = not (found.operand_slots or found.regions or found.successors)
        if is_plain and found.result_counts and all(isinstance(each, Type) for each in types):
            found.guessed, found.result_types = (
                False,
                tuple(t for t in types if isinstance(t, Type)),
            )
        return found

    def _read_by(
        self, format_: Element, parser: Parser, template: Template, first: int
    ) -> Template:
        """Raises `Unmodelled` where the statement may be valid, but can't be told apart."""
        matcher = Matcher(self.model, parser)
        found: list[Template] = []
        faults: list[Invalid] = []
        for reading in matcher.readings(format_, first):
            try:
                location, split = parser.location(), _end_of_statement(parser)
                ended = replace(template, location=location, split=split)
                if matcher.relied_on_directives and not self._ends_as_guessed(parser, ended, first):
                    continue
                found.append(self._template(parser, ended, reading))
            except ParseError as error:
                matcher.reject(error)
            except Invalid as fault:
                faults.append(fault)
            else:
                if split is None and not matcher.relied_on_directives:
                    return found[-1]
        if found and not matcher.relied_on_directives:
            return max(found, key=lambda each: each.split or 0)
        if found:
            return self._agreement(found)
        # With a C++ parser, a variadic op's type may leave some operands out.
        is_loose = "format" not in self.model.entry and self.variable_groups
        if faults and not (is_loose and faults[0].code == "invalid-op"):
            raise faults[0]
        if matcher.relied_on_directives and (
            "format" not in self.model.entry or self._fits_loosely(format_, parser, first)
        ):
            raise Unmodelled
        if matcher.error is None or self._is_from_another_release(parser, matcher.error):
            raise Unmodelled
        raise matcher.error

    def _is_from_another_release(self, parser: Parser, error: ParseError) -> bool:
        """A project builds with its own LLVM, where an upstream op's attribute may have moved out
        of the dictionary and into a clause that starts with its name."""
        word = parser.words[min(bisect_left(parser.starts, error.offset), len(parser.words) - 1)]
        variable = self.model.variables.get(word)
        is_placed = f"${word}" in self.model.entry.get("format", "")
        return (
            bool(self.model.release and variable and variable.role == "attribute") and not is_placed
        )

    def _ends_as_guessed(self, parser: Parser, template: Template, first: int) -> bool:
        """Text that we skip could run on into the next op, or stop a line short."""
        as_unknown = guess(parser, replace(template, split=None), self.name, first)
        guessed, template.unsure = as_unknown.split, as_unknown.unsure
        if template.split is not None and (guessed is None or template.split < guessed):
            raise Unmodelled
        return template.split == guessed

    def _fits_loosely(self, format_: Element, parser: Parser, first: int) -> bool:
        for _ in Matcher(self.model, parser, lenient=True).readings(format_, first):
            try:
                parser.location()
                _end_of_statement(parser)
            except ParseError:
                continue
            return True
        return False

    def _agreement(self, templates: list[Template]) -> Template:
        """What all the ways of reading a statement have in common."""
        first = templates[0]
        outlines = {
            (t.operand_slots, t.operand_types, t.segments, t.result_types) for t in templates
        }
        if len({(t.regions, t.successors, len(t.result_types)) for t in templates}) > 1:
            raise Unmodelled
        if len(outlines) == 1:
            return first
        stated = [dict(zip(t.operand_slots, t.operand_types, strict=True)) for t in templates]
        first.operand_slots, first.segments = tuple(sorted(stated[0])), ()
        first.operand_types = tuple(
            _common([s[slot] for s in stated]) for slot in sorted(stated[0])
        )
        first.result_types = tuple(
            map(_common, zip(*(t.result_types for t in templates), strict=True))
        )
        first.unsure = tuple({name for t in templates for name in t.unsure})
        first.definition = self._variant(False, not first.unsure)
        first.attrs = {**first.attrs, UNREAD: self._unread(first)}
        return first

    def _unread(self, template: Template) -> StringAttr:
        return StringAttr(self.name + reveal(template.text[template.name_end : template.split]))

    def _template(self, parser: Parser, template: Template, reading: Reading) -> Template:
        model, named = self.model, sum(template.result_counts)
        settle_types(model, reading, named, parser.registry)
        check_reading(model, reading, parser.registry)
        results = reading.types.get(ALL_RESULTS) or types_of(model.results, reading)
        if results is None and named:
            check_count(model.results, named, "result")
        parser.regions, parser.successors = self._regions(reading), list(reading.successors)
        stated = {
            slot: type_
            for group in model.operands
            for slot, type_ in zip(
                reading.operands.get(group.name, ()),
                reading.types.get(group.name, ()),
                strict=False,
            )
        }
        defined = {argument.slot for region in parser.regions for argument in region.args or ()}
        mentioned = range(len(template.result_counts), template.text.count("%", 0, template.split))
        others = [s for s in mentioned if s not in stated and s not in defined]
        others = [] if template.generic else others
        if others and model.is_function:
            raise Unmodelled  # They are the parameters of a function with no body.
        is_whole = results is not None and not others and self._is_whole(reading)
        template.unsure = tuple(name for name in template.unsure if name.slot in others)
        has_effects = self._has_buffers(reading) if is_whole else not template.unsure
        template.definition = self._variant(is_whole, has_effects)
        template.operand_slots = (*stated, *others)
        template.operand_types = (*stated.values(), *[UNKNOWN] * len(others))
        if is_whole:
            template.segments = tuple(len(reading.operands[g.name]) for g in model.operands)
        template.attrs = reading.attrs
        if not (is_whole and reading.exact):
            template.attrs = reading.attrs | {UNREAD: self._unread(template)}
        if "sym_name" in reading.unread and "sym_name" not in reading.attrs:
            raise Unmodelled  # A guess at the name serves navigation.
        return complete(parser, template, tuple([UNKNOWN] * named if results is None else results))

    def _regions(self, reading: Reading) -> list[RegionShape]:
        """In the order of the text, which is all that matters of regions with no known meaning."""
        if any(region.name in reading.unread for region in self.model.regions):
            raise Unmodelled
        found = [shape for shapes in reading.regions.values() for shape in shapes]
        fixed = sum(not region.arity for region in self.model.regions)
        return found + [_ABSENT] * (fixed - len(found))

    def _is_whole(self, reading: Reading) -> bool:
        model = self.model
        if any(each.name in reading.unread for each in model.successors):
            raise Unmodelled
        if model.is_function and not (
            isinstance(reading.attrs.get("function_type"), FunctionType)
            and isinstance(reading.attrs.get("sym_name"), StringAttr)
            and len(model.regions) == 1
        ):
            return False
        return all(each.name in reading.operands for each in model.operands)

    def _has_buffers(self, reading: Reading) -> bool:
        """Whether its declared effects fall on memory that the analyses can name."""
        names = (name for group in self.model.entry.get("effects", {}).values() for name in group)
        lists = [reading.types.get(name) for name in names]
        return all(
            types and all(isinstance(each, MemRefType | DialectType) for each in types)
            for types in lists
        )


_SIZES = ("operandSegmentSizes", "operand_segment_sizes")


def _common(types: Sequence[Type]) -> Type:
    return types[0] if len(set(types)) == 1 else UNKNOWN


def _end_of_statement(parser: Parser) -> int | None:
    if parser.word and not (parser.word[0].isalpha() or parser.word[0] in '_%"^#!.'):
        parser.expected(END_OF_STATEMENT)
    return next_statement(parser)
