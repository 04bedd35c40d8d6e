"""What to say about the word under the cursor, in Markdown."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from mlir_analysis.engine.document import Document
from mlir_analysis.engine.unit import Unit
from mlir_analysis.findings import Span
from mlir_analysis.ide import imported_ops, verdicts
from mlir_analysis.ide.markdown import code, code_block, prose, shorten
from mlir_analysis.ide.names import AliasName, BlockName, SymbolName, ValueName, name_at
from mlir_analysis.ide.values import argument_of, defining_statement, result_group
from mlir_analysis.ide.words import word_at
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import as_loop
from mlir_analysis.ir.registry import Registry
from mlir_analysis.ir.types import UNKNOWN, TensorType
from mlir_analysis.ods.op import ImportedOp
from mlir_analysis.passes.one_shot.facts import Facts
from mlir_analysis.reader.guesses import has_guessed_type, is_guessed_argument
from mlir_analysis.reader.spans import name_span, own_text_spans
from mlir_analysis.rules.framework import show
from mlir_analysis.syntax.masking import reveal
from mlir_analysis.wording import counted

# The analysis of `bufferize` for a function, or None if it can't be had in time.
FactsOf = Callable[[Unit], Any]
_MAX_QUOTED = 400  # Characters of a statement.


class Hover(NamedTuple):
    span: Span
    markdown: str


def bufferization_facts(unit: Unit) -> Facts | None:
    pipeline = unit.pipeline()
    return pipeline.facts(unit.document.bufferize_position) if pipeline else None


def hover(document: Document, offset: int, facts_of: FactsOf = bufferization_facts) -> Hover | None:
    word, name = word_at(document.text, offset), name_at(document, offset)
    if word is None:
        return None
    if isinstance(name, ValueName):
        paragraphs = _value(name, facts_of)
    elif isinstance(name, SymbolName):
        target = name.target
        paragraphs = [code_block(head_text(document.text, target))] if target else []
    elif isinstance(name, AliasName):
        paragraphs = _alias(name)
    elif isinstance(name, BlockName):
        paragraphs = _block(name)
    else:
        op = op_named_at(document, offset)
        paragraphs = _op(op, document.source.registry) if op else []
    return Hover(word.span, "\n\n".join(paragraphs)) if paragraphs else None


def op_named_at(document: Document, offset: int) -> Op | None:
    """The op whose name is under the cursor."""
    if word := word_at(document.text, offset):
        op = document.source.statement_at(word.span.start + 1)
        if op.block is not None and name_span(document.text, op) == word.span:
            return op
    return None


def head_text(text: str, op: Op) -> str:
    """The statement up to its first region, on one line."""
    start, end = next(own_text_spans(op))
    return shorten(" ".join(text[start : min(end, start + 4 * _MAX_QUOTED)].split()), _MAX_QUOTED)


def _value(name: ValueName, facts_of: FactsOf) -> list[str]:
    value, unit = name.value, name.document.unit_of(name.statement)
    if value is None:
        return []
    is_definition = name.definition() == name.word.span
    group = result_group(value) if is_definition else [value]
    typed = (f"{v.name}: {v.type}" if is_type_stated(v) else v.name for v in group)
    paragraphs = [code_block("\n".join(typed)), _origin(name.document, value)]
    paragraphs += (
        f"The type of {code(v.name)} is not stated; our guess is {code(str(v.type))}."
        for v in group
        if v.type is not UNKNOWN and not is_type_stated(v)
    )
    if not is_definition and value.op is not None:
        paragraphs.append(code_block(head_text(name.text, value.op)))
    if len(group) > 1 or not is_type_stated(value):
        return paragraphs
    with verdicts.unless_broken(unit):
        paragraphs += verdicts.describe_range(value, None if is_definition else name.statement)
        paragraphs += verdicts.describe_memref(value)
        if isinstance(value.type, TensorType) and (facts := facts_of(unit)) is not None:
            paragraphs += verdicts.describe_tensor(value, facts)
    return paragraphs


def is_type_stated(value: Value) -> bool:
    """Whether its definition, or a use by an op that we can read, gives its type."""
    stated = (user.template.operand_types[index] for user, index in value.uses())
    is_sure = not has_guessed_type(value) or any(type_ is not UNKNOWN for type_ in stated)
    return is_sure and value.type is not UNKNOWN


def _origin(document: Document, value: Value) -> str:
    found, block = defining_statement(value), value.owner_block
    if found is None:
        return "It is not defined in this text."
    line = f"line {document.lines.line_of(found[0].start) + 1}"
    if value.op is not None:
        which = "Result" if len(value.op.results) == 1 else f"Result {value.index}"
        return f"{which} of {code(value.op.name)}, {line}."
    owner = argument_of(value)
    assert block is not None and owner is not None
    if is_guessed_argument(value):
        return f"Probably an argument of {code(owner.name)}, {line}, whose syntax we don't know."
    loop = as_loop(owner) if owner.kind and owner.body is block and not block.label else None
    if loop is not None and value in loop.variables:
        return f"Induction variable of {code(owner.name)}, {line}."
    if loop is not None:
        return f"Carried by {code(owner.name)}, {line}."
    is_parameter = owner.has(Trait.FUNCTION) and owner.body is block
    holder = prose(show(owner)) if is_parameter or not block.name else code(block.name)
    return f"Argument {value.index} of {holder}, {line}."


def _alias(name: AliasName) -> list[str]:
    aliases, spelt = name.section.aliases, name.word.text
    if spelt not in aliases.texts:
        return []
    expanded = aliases.value(spelt)
    return [
        code_block(f"{spelt} = {reveal(aliases.texts[spelt]) if expanded is None else expanded}")
    ]


def _block(name: BlockName) -> list[str]:
    block = next((b for b in name.region.blocks if b.name == name.word.text), None)
    if block is None or block.label is None:
        return []
    branches = sum(not each.is_definition for each in name.occurrences())
    is_entry = block is name.region.blocks[0]
    summary = (
        "The entry block."
        if is_entry
        else f"{counted(branches, 'branch leads', 'branches lead')} here."
    )
    return [code_block(head_text(name.text, block.label)), summary]


def _op(op: Op, registry: Registry) -> list[str]:
    # A statement that can't be read is opaque, yet its name still has a meaning.
    definition = op.definition if op.kind else registry.lookup(op.name)
    if definition is None:
        opaque = "This op is not modelled: its values are followed, but it may do anything."
        return [code_block(op.name), opaque] if "." in op.name else []
    paragraphs = [code_block(definition.name), prose(definition.summary)]
    if isinstance(definition, ImportedOp):
        return [*filter(None, paragraphs), *imported_ops.describe(definition.model)]
    if outdated := op.template.outdated:
        paragraphs.append(f"This spelling was replaced in MLIR {outdated.changed_in}.")
    for title, groups in ("Operands", definition.operands), ("Results", definition.results):
        if groups:
            paragraphs.append(f"**{title}:** {', '.join(code(g.name + g.arity) for g in groups)}")
    return paragraphs
