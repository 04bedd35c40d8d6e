"""Reads an op in its custom or generic form, after its name, and verifies it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from mlir_analysis.assembly import verifier
from mlir_analysis.assembly.constraints import constraint
from mlir_analysis.assembly.declaration import (
    OLD_SPELLINGS,
    Declaration,
    OldSpelling,
    Signature,
    require,
)
from mlir_analysis.assembly.format import compile_format
from mlir_analysis.assembly.guessing import NEXT_OP
from mlir_analysis.assembly.imported import Imported
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.attributes import DictAttr, as_ints
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Group
from mlir_analysis.ir.registry import lookup
from mlir_analysis.ir.template import (
    PROPERTIES,
    Outdated,
    Problem,
    Template,
    opaque_definition,
)
from mlir_analysis.ir.types import FunctionType, Type
from mlir_analysis.wording import counted

END_OF_STATEMENT = "the end of the statement"
_BARE_OP = re.compile(
    r'[A-Za-z_]\w*\.\w|(?:return|module|call(?:_indirect)?|func)\b|"[^"]*"\s*\(|\^|[#!]\S+\s*='
)


def find_declaration(parser: Parser, name: str, old: OldSpelling | None) -> Declaration | None:
    """An import can't take the place of an op that we know by an earlier name."""
    wanted = old.now if old else name
    found = lookup(wanted) or (None if name in OLD_SPELLINGS else parser.registry.lookup(wanted))
    return found if isinstance(found, Declaration) else None


def read_custom_form(
    parser: Parser, template: Template, declaration: Declaration, name: str, old: OldSpelling | None
) -> Template:
    parse = (old and old.parse) or declaration.parse
    (parse or compile_format(declaration, declaration.format).parse)(parser)
    if parser.words[parser.position]:
        template.location = parser.location()
        template.split = next_statement(parser)
    if declaration.attrs:
        verifier.check_attributes(declaration, parser.attrs)
    unchecked: Mapping[str, Sequence[Type]] = {}
    if declaration.groups:
        # Inference presumes that the written types are sound.
        verifier.check_constraints(declaration, parser.types)
        unchecked = _infer_types(declaration, parser)
    return _finish(parser, template, declaration, name, old, unchecked)


def _infer_types(declaration: Declaration, parser: Parser) -> dict[str, list[Type]]:
    """Add the types that the text omits, and return them."""
    types, derivations = parser.types, declaration.types
    derived: dict[str, list[Type]] = {}
    pending: Sequence[Group] = declaration.groups
    while pending:  # One type may follow from another that is inferred after it.
        waiting = []
        for group in pending:
            name = group.name
            if name in types:
                continue
            count = len(parser.operands.get(name, ())) if name in declaration.group_index else None
            if count == 0:
                types[name] = derived[name] = []
            elif name in derivations:
                signature = Signature(types, parser.attrs)
                try:
                    types[name] = derived[name] = verifier.derive(
                        derivations[name], signature, count
                    )
                except KeyError:
                    waiting.append(group)
            elif count is None and group.arity:
                types[name] = derived[name] = []
            elif (only := constraint(group.constraint).only) is not None:
                types[name] = derived[name] = [only] * (count or 1)
            else:
                waiting.append(group)
        if len(waiting) == len(pending):
            raise Invalid(f"the type of '{waiting[0].name}' can't be inferred")
        pending = waiting
    return derived


def read_generic_form(
    parser: Parser, template: Template, name: str, old: OldSpelling | None
) -> Template:
    slots = parser.enclosed("(", parser.operand)
    if parser.word == "[":
        parser.enclosed("[", parser.successor)
    properties = None
    if parser.accept("<"):
        properties = DictAttr(parser.dictionary()) if parser.word == "{" else parser.attribute()
        parser.expect(">")
    if parser.word == "(":
        parser.enclosed("(", parser.region)
    parser.attr_dict()
    parser.expect(":")
    signature = parser.type()
    if not isinstance(signature, FunctionType):
        parser.fail("expected a function type")
    if len(signature.inputs) != len(slots):
        parser.fail(f"the type lists {len(signature.inputs)} operands, but there are {len(slots)}")
    template.location = parser.location()
    template.split = next_statement(parser)
    declaration = find_declaration(parser, name, old)
    if isinstance(declaration, Imported):
        parser.attrs |= {PROPERTIES: properties} if properties else {}
        return declaration.read_generic(parser, template, slots, signature)
    if declaration is None:
        require(name, "an op needs a name")
        template.definition = opaque_definition(name, bool(signature.results))
        template.attrs = parser.attrs | ({PROPERTIES: properties} if properties else {})
        template.operand_slots, template.operand_types = tuple(slots), signature.inputs
        return complete(parser, template, signature.results)
    if isinstance(properties, DictAttr):
        parser.attrs.update(properties.entries)
    sizes = _segments(declaration, parser, len(slots))
    for group, size in zip(declaration.operands, sizes, strict=True):
        taken = sum(map(len, parser.operands.values()))
        parser.operands[group.name] = slots[taken : taken + size]
        parser.types[group.name] = list(signature.inputs[taken : taken + size])
    results = list(signature.results)
    spare = len(results) - sum(not group.arity for group in declaration.results)
    variable = any(group.arity for group in declaration.results)
    require(spare == 0 or (spare > 0 and variable), f"can't have {len(results)} results")
    for group in declaration.results:
        size, spare = (spare, 0) if group.arity else (1, spare)
        parser.types[group.name], results = results[:size], results[size:]
    if declaration.implied_region:
        parser.regions = []
    if not any(region.endswith("*") for region in declaration.regions):
        wanted = len(declaration.regions)
        require(len(parser.regions) == wanted, f"has {wanted} regions, not {len(parser.regions)}")
    if declaration.normalize:
        declaration.normalize(parser)
    verifier.check_attributes(declaration, parser.attrs)
    return _finish(parser, template, declaration, name, old, parser.types)


def _segments(declaration: Declaration, parser: Parser, count: int) -> tuple[int, ...]:
    listed = parser.attrs.pop("operandSegmentSizes", None)
    listed = parser.attrs.pop("operand_segment_sizes", listed)
    groups = len(declaration.operands)
    if listed and len(declaration.variable_groups) < 2 and len(as_ints(listed) or ()) > groups:
        # An op that needs no sizes may carry those of the op that it replaced.
        parser.attrs["operandSegmentSizes"], listed = listed, None
    sizes = declaration.segments_for(count) if listed is None else as_ints(listed)
    if declaration.even_groups:
        sizes = (count // groups,) * groups
    if sizes is None and listed is None and len(declaration.variable_groups) > 1:
        raise Invalid("needs the attribute 'operandSegmentSizes'")
    if sizes is None or sum(sizes) != count or min(sizes, default=0) < 0 or any(sizes[groups:]):
        raise Invalid(f"can't have {count} operands" + f", split as {listed}" * bool(listed))
    # Older releases lack the last optional groups.
    return (sizes + (0,) * groups)[:groups]


def _finish(
    parser: Parser,
    template: Template,
    declaration: Declaration,
    name: str,
    old: OldSpelling | None,
    unchecked: Mapping[str, Sequence[Type]],
) -> Template:
    types = parser.types
    if declaration.operands:
        _list_operands(parser, template, declaration)
    if unchecked:
        verifier.check_constraints(declaration, unchecked)
    if declaration.types:
        verifier.check_derived_types(declaration, Signature(types, parser.attrs))
    results: tuple[Type, ...] = ()
    for group in declaration.results:
        results += tuple(types[group.name])
    if declaration.verify:
        operands = map(Value, template.operand_types)
        declaration.verify(Op(declaration, operands, results, parser.attrs, template.segments))
    for region in declaration.regions[len(parser.regions) :]:
        if not region.endswith("*"):
            parser.absent_region()
    if old:
        if old.now != name:
            spelt = f'"{old.now}"' if template.generic else old.now
            parser.rewrite((template.name_offset, template.name_end), spelt)
        rewrites = None if parser.rewrites is None else tuple(parser.rewrites)
        template.outdated = Outdated(name, old.changed_in, old.advice, rewrites)
    template.definition, template.attrs = declaration, parser.attrs
    return complete(parser, template, results)


def _list_operands(parser: Parser, template: Template, declaration: Declaration) -> None:
    slots: list[int] = []
    stated: list[Type] = []
    segments = []
    for name in declaration.group_index:
        given, listed = parser.operands.get(name, ()), parser.types[name]
        if len(given) != len(listed):
            raise Invalid(f"'{name}' has {len(given)} values but {len(listed)} types")
        slots += given
        stated += listed
        segments.append(len(given))
    template.segments, template.operand_slots = tuple(segments), tuple(slots)
    template.operand_types = tuple(stated)


def complete(parser: Parser, template: Template, results: tuple[Type, ...]) -> Template:
    named = sum(template.result_counts)
    if named and named != len(results):
        raise Invalid(f"has {counted(len(results), 'result')}, but the text names {named}")
    template.result_types = results
    template.regions, template.successors = tuple(parser.regions), tuple(parser.successors)
    if parser.missing_aliases:
        template.problems = missing_aliases(parser)
    return template


def next_statement(parser: Parser) -> int | None:
    if not parser.words[parser.position]:
        return None
    text, offset = parser.text, parser.offset
    on_new_line = "\n" in text[parser.stretch(parser.position - 1)[1] : offset]
    if not (on_new_line or NEXT_OP.match(text, offset) or _BARE_OP.match(text, offset)):
        parser.expected(END_OF_STATEMENT)
    return offset


def missing_aliases(parser: Parser) -> tuple[Problem, ...]:
    return tuple(
        Problem("undefined-value", f"the alias `{name}` is not defined", offset, name)
        for name, offset in parser.missing_aliases.items()
    )
