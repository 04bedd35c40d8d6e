"""What may be typed at the cursor, best first."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from mlir_analysis.assembly.constraints import constraint
from mlir_analysis.dialects import CORE_DIALECTS
from mlir_analysis.engine.document import Document
from mlir_analysis.findings import Span
from mlir_analysis.ide.hover import is_type_stated
from mlir_analysis.ide.markdown import shorten
from mlir_analysis.ide.snippets import snippet_for
from mlir_analysis.ide.symbols import name_spelt, symbols_in_reach
from mlir_analysis.ide.values import region_at, values_in_scope
from mlir_analysis.ide.words import SYMBOL, is_code, line_around
from mlir_analysis.ir.attributes import SymbolRefAttr, show_name
from mlir_analysis.ir.core import Op, Region
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import INDEX, UNKNOWN, FunctionType, Type
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.spans import op_span, slot_spans
from mlir_analysis.syntax.masking import clean, reveal

MAX_ITEMS = 200  # A longer list is cut and marked incomplete, and typing on narrows it.
_MAX_RANKED = 2000
_MAX_DETAIL = 100
_TYPED = re.compile(r"(?:%[\w$.-]*#\d*|[%@#!^][\w$.-]*|[\w$.]*)\Z")
_BEFORE_OP = re.compile(r"(?:^|\{)\s*(?:%[^=(]*=\s*)?\Z")
_BEFORE_TYPE = re.compile(r"(?::|->|\bto|\binto)\s*\(?\Z")
_OUTER_SYMBOLS = re.compile(rf"(?:{SYMBOL}::)+\Z")
_TYPES = ("index", "i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64")
_CONTAINERS = ("tensor", "memref", "vector")
Fits = Callable[[Type], bool]


class Kind(Enum):
    OP = auto()
    VALUE = auto()
    SYMBOL = auto()
    ALIAS = auto()
    BLOCK = auto()
    TYPE = auto()


class Item(NamedTuple):
    label: str
    kind: Kind
    detail: str = ""
    snippet: str | None = None


class Completions(NamedTuple):
    replaced: Span
    items: list[Item]
    is_complete: bool = True


def complete(document: Document, offset: int) -> Completions:
    text = document.text
    line = line_around(text, offset)
    typed = _TYPED.search(text, max(line.start, offset - 200), offset)
    assert typed is not None
    replaced, prefix = Span(*typed.span()), typed[0]
    before = text[line.start : replaced.start]
    is_generic = before.endswith('"') and _BEFORE_OP.match(before[:-1]) is not None
    if not is_code(text, replaced.start - 1 if is_generic else offset):
        return Completions(replaced, [])
    section, statement = document.source.section_at(offset), document.source.statement_at(offset)
    region = region_at(statement, offset)
    if is_generic:
        ops = _ops(document, section, replaced, "=" in before.rpartition("{")[2], False)
        items = list(islice((op for op in ops if "." in op.label), MAX_ITEMS + 1))
    elif prefix[:1] == "%":
        items = _values(document, statement, region, replaced)
    elif prefix[:1] == "@":
        items = _symbols(section, statement, before)
    elif prefix[:1] in ("#", "!"):
        aliases = (each for each in section.aliases.texts.items() if each[0][0] == prefix[0])
        items = [Item(name, Kind.ALIAS, reveal(value[:_MAX_DETAIL])) for name, value in aliases]
    elif prefix[:1] == "^":
        blocks = region.blocks[1:] if region else []
        items = [
            Item(block.name, Kind.BLOCK, ", ".join(a.type.text for a in block.args))
            for block in blocks
        ]
    elif _BEFORE_OP.search(before):
        has_rest = bool(clean(text[offset : line.end]).strip(" \t\r}"))
        has_results = "=" in before.rpartition("{")[2]
        ops = _ops(document, section, replaced, has_results, with_snippets=not has_rest)
        items = list(islice(ops, MAX_ITEMS + 1))
    elif _BEFORE_TYPE.search(before):
        return Completions(replaced, _types(region, offset))
    else:
        items = []
    matching = [item for item in items if matches(prefix, item.label)]
    return Completions(replaced, matching[:MAX_ITEMS], len(matching) <= MAX_ITEMS)


def matches(prefix: str, label: str) -> bool:
    """Whether the typed letters appear in the label in order, which is how editors match."""
    letters = iter(label.lower())
    return all(letter in letters for letter in prefix.lower())


def _ops(
    document: Document, section: Section, typed: Span, has_results: bool, with_snippets: bool
) -> Iterator[Item]:
    """The ops that match, best first. They include unknown ops that the section uses."""
    prefix, registry = document.text[typed.start : typed.end], section.registry
    templates = section.templates.known.values()
    dialects = {template.definition.name.partition(".")[0] for template in templates}
    unknown = {t.definition.name for t in templates if t.guessed and t.operand_slots}
    # An unknown op of a dialect that we know in full is a typo.
    names = {name for name in unknown if "." in name and not _is_known_dialect(section, name)}
    names.update(registry.op_names(), [] if has_results else ["return"])

    def rank(name: str) -> tuple[bool, bool, bool, str]:
        is_foreign = "." in name and name.partition(".")[0] not in dialects
        return not name.startswith(prefix), prefix not in name, is_foreign, name

    for name in sorted((name for name in names if matches(prefix, name)), key=rank):
        if definition := registry.lookup(name):
            if definition.results or not has_results:
                snippet = snippet_for(definition) if with_snippets else None
                yield Item(name, Kind.OP, definition.summary, snippet)
        elif name == "return":
            yield Item(name, Kind.OP, "Short for func.return.")
        elif _is_used_elsewhere(document, section, name, typed):
            yield Item(name, Kind.OP)


def _is_known_dialect(section: Section, name: str) -> bool:
    dialect = name.partition(".")[0]
    return dialect in CORE_DIALECTS or section.registry.has_imported(dialect)


def _is_used_elsewhere(document: Document, section: Section, name: str, typed: Span) -> bool:
    """Templates outlive their statements, so each stage of a half-typed name leaves one behind."""
    uses = re.compile(rf"{re.escape(name)}(?![\w.$])").finditer(
        document.text, *op_span(section.root)
    )
    return any(
        use.start() != typed.start and document.source.statement_at(use.start()).name == name
        for use in uses
    )


def _types(region: Region | None, offset: int) -> list[Item]:
    """Common types, after those of the nearest values."""
    nearest = zip(range(MAX_ITEMS), values_in_scope(region, offset), strict=False)
    names = dict.fromkeys([*(v.type.text for _, v in nearest if v.type is not UNKNOWN), *_TYPES])
    shaped = [Item(name, Kind.TYPE, "", f"{name}<${{1:4}}x${{2:f32}}>") for name in _CONTAINERS]
    return [Item(name, Kind.TYPE) for name in names] + shaped


def _symbols(section: Section, statement: Op, before: str) -> list[Item]:
    if outer := _OUTER_SYMBOLS.search(before):
        path = map(name_spelt, re.findall(SYMBOL, outer[0]))
        table = section.resolve(SymbolRefAttr(*path), statement)
        found = section.symbols_in(table) if table else {}
    else:
        found = symbols_in_reach(section, statement)
    wants_function = "call" in statement.name
    ranked = sorted(
        found.items(), key=lambda s: (s[1].has(Trait.FUNCTION) != wants_function, s[1].order)
    )
    return [
        Item(f"@{show_name(name)}", Kind.SYMBOL, _signature(op))
        for name, op in ranked
        if op is not statement
    ]


def _signature(op: Op) -> str:
    type_ = op.attrs.get("function_type") or op.attrs.get("type")
    return shorten(type_.text if type_ else op.name, _MAX_DETAIL)


def _values(document: Document, statement: Op, region: Region | None, typed: Span) -> list[Item]:
    prefix = document.text[typed.start : typed.end]
    seen, found = set[str](), []
    for value in values_in_scope(region, typed.start):
        # The half-typed name is itself a use of an undefined value.
        is_typed_here = value.block is None and all(user is statement for user in value.users)
        if (
            value.name
            and value.name not in seen
            and not is_typed_here
            and matches(prefix, value.name)
        ):
            seen.add(value.name)
            found.append(value)
            if len(found) == _MAX_RANKED:
                break
    tests = list(_expectations(document, statement, typed))
    ranks = {t: [not fits(t) for fits in tests] for t in {value.type for value in found}}
    found.sort(key=lambda value: ranks[value.type])
    return [Item(v.name, Kind.VALUE, v.type.text if is_type_stated(v) else "") for v in found]


def _expectations(document: Document, op: Op, typed: Span) -> Iterable[Fits]:
    """Tests for the type that an operand should have, the surest first."""
    if op.block is None:
        return
    text, template = document.text, op.template
    starts = [span.start for span in slot_spans(text, op)]
    slot = starts.index(typed.start) if typed.start in starts else None
    if slot not in template.operand_slots:
        return
    stated = template.operand_types[template.operand_slots.index(slot)]
    if stated is not UNKNOWN:
        yield _same_as(stated)
    before = text[max(op.start, typed.start - 2000) : typed.start]
    if before.rfind("[") > before.rfind("]") or (op.name.startswith("affine.") and "(" in before):
        yield _same_as(INDEX)
    position = sorted(template.operand_slots).index(slot)
    wanted = _listed_types(document, op)
    if position < len(wanted):
        yield _same_as(wanted[position])
    definition = document.source.registry.lookup(op.name)
    if definition is not None and definition.operands and not op.kind:
        fixed = next((i for i, g in enumerate(definition.operands) if g.arity == "*"), position)
        group = definition.operands[min(position, fixed, len(definition.operands) - 1)]
        yield constraint(group.constraint).holds
        if definition.traits & Trait.ELEMENTWISE:
            known = (v.type for v in op.operands + op.results if v.type is not UNKNOWN)
            yield _same_as(next(known, UNKNOWN))


def _listed_types(document: Document, op: Op) -> list[Type]:
    """The types that a call must pass, or that a terminator must hand on."""
    holder = op.parent
    if op.name.endswith("yield") and holder is not None:
        return [result.type for result in holder.results]
    if "call" in op.name and (callee := re.search(SYMBOL, op.template.text)):
        section = document.source.section_at(op.start)
        holder = section.resolve(SymbolRefAttr(name_spelt(callee[0])), op)
    elif not op.name.endswith("return"):
        return []
    signature = holder and holder.attrs.get("function_type")
    if not isinstance(signature, FunctionType):
        return []
    return list(signature.inputs if "call" in op.name else signature.results)


def _same_as(wanted: Type) -> Fits:
    return lambda type_: type_ is wanted
