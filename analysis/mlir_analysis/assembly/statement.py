"""Parses and verifies one masked statement. Any text gives a template."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from mlir_analysis.assembly.attribute_reader import Aliases
from mlir_analysis.assembly.declaration import (
    OLD_SPELLINGS,
    OldSpelling,
)
from mlir_analysis.assembly.forms import (
    find_declaration,
    missing_aliases,
    next_statement,
    read_custom_form,
    read_generic_form,
)
from mlir_analysis.assembly.guessing import guess
from mlir_analysis.assembly.imported import Imported
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.errors import Invalid, ParseError, Unmodelled
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.registry import BUILT_IN, Registry, lookup
from mlir_analysis.ir.template import (
    ALIAS,
    ELIDED,
    LABEL,
    Problem,
    RegionShape,
    Template,
    opaque_definition,
)
from mlir_analysis.ir.types import DialectType

_GARBLED_RESULTS = re.compile(r'[^=\n]*+=\s*+"?[\w.]*+')
_OPEN_DIALECTS = ("arith.", "math.", "linalg.", "bufferization.")
_CLOSED = ("!async.", "!emitc.", "!gpu.", "!llvm.", "!pdl.", "!quant.", "!shape.", "!transform.")
_MAX_RESULTS = 1 << 16
_SPECIAL = {"^": LABEL, ".": ELIDED, "#": ALIAS, "!": ALIAS}  # By the first character.
_NAMELESS = opaque_definition("")


def parse_statement(
    text: str, aliases: Aliases, default_dialect: str | None = None, registry: Registry = BUILT_IN
) -> Template:
    """A name with no prefix is `default_dialect`'s: by default builtin's or func's, and an unknown
    dialect's if that is empty."""
    parser = Parser(text, aliases, registry)
    template, words = Template(_NAMELESS, text), parser.words
    if text.count("%") != words.count("%"):
        signs = (word != "%" for word in words for _ in range(word.count("%")))
        template.quoted_slots = tuple(slot for slot, is_quoted in enumerate(signs) if is_quoted)
    name, first, word = "", 0, words[0]
    try:
        if word == "%":
            template.result_counts = _result_counts(parser)
            word = words[first := parser.position]
        elif word[:1] in _SPECIAL:
            name, first, template.name_end = _SPECIAL[word[0]], 1, len(word)
            return _special(parser, template, name)
        template.name_offset = text.find(word, text.find("=") + 1 if first else 0)
        template.name_end = template.name_offset + len(word)
        if word.replace(".", "_").isidentifier():
            undotted = "." not in word
            if undotted and not first and words[1] == "=":
                parser.fail(f"the name of a value starts with '%': write %{word}")
            name, parser.position, template.undotted = word, first + 1, undotted
        elif word[:1] == '"' and parser.peek() == "(":
            template.generic, undotted = True, False
            name = parser.string()
        elif parser.accept("..."):
            return guess(parser, template, ELIDED, first + 1)
        elif word == "}":
            parser.fail("this '}' closes nothing")
        else:
            parser.expected("the name of an op")
        first += 1
        if undotted and default_dialect is None:
            name = _with_default_prefix(name)
        elif undotted and default_dialect and registry.lookup(f"{default_dialect}.{name}"):
            return _op(parser, template, f"{default_dialect}.{name}", first, True)
        return _op(parser, template, name, first, default_dialect is None or not undotted)
    except Unmodelled:
        return guess(parser, replace(template, generic=False), name, first)
    except ParseError as error:
        problem = Problem(error.code, error.message, error.offset)
    except Invalid as error:
        problem = Problem(error.code, f"`{name}`: {error.message}")
    except RecursionError:
        problem = Problem("syntax-error", "brackets nest too deeply")
    # An alias that we couldn't read may be the whole cause, and so may a `...`.
    problems = missing_aliases(parser) or (() if "..." in parser.words else (problem,))
    broken = Template(
        template.definition, text, template.name_offset, template.name_end, template.result_counts
    )
    broken.broken, broken.problems, broken.undotted = True, problems, template.undotted
    if not name and not first and (assigned := _GARBLED_RESULTS.match(text)):
        first = bisect_left(parser.starts, assigned.end())  # The op after them is no new statement.
    return guess(parser, broken, name, first)


@lru_cache(maxsize=256)
def _with_default_prefix(name: str) -> str:
    full = next((n for dialect in ("builtin", "func") if lookup(n := f"{dialect}.{name}")), name)
    return name if name in OLD_SPELLINGS else full


def _result_counts(parser: Parser) -> tuple[int, ...]:
    if parser.words[1] == "=":  # The usual case, for speed.
        parser.position = 2
        return (1,)
    counts = parser.separated(lambda: _result_count(parser))
    parser.expect("=")
    return tuple(counts)


def _result_count(parser: Parser) -> int:
    parser.operand()
    number = parser.integer() if parser.accept(":") else 1
    if not 0 < number <= _MAX_RESULTS:
        parser.fail(f"a name stands for 1 to {_MAX_RESULTS:,} results")
    return number


def _special(parser: Parser, template: Template, name: str) -> Template:
    template.definition = opaque_definition(name)
    if name == ELIDED:
        parser.expect("...")
        template.guessed = True
    elif name == LABEL:
        parser.successor()
        args = parser.enclosed("(", parser.argument) if parser.word == "(" else []
        parser.expect(":")
        template.regions = (RegionShape(None, tuple(args)),)
    else:
        alias = parser.advance()
        if "." in alias or len(alias) < 2:
            parser.fail("an alias needs a name, with no '.' in it")
        parser.expect("=")
        template.attrs = {"value": parser.type() if alias[0] == "!" else parser.attribute()}
    if name == ELIDED and parser.word:
        template.split = parser.offset
    else:
        template.split = next_statement(parser)
    template.problems = missing_aliases(parser)
    return template


def _op(parser: Parser, template: Template, name: str, first: int, may_be_known: bool) -> Template:
    current = find_declaration(parser, name, None) if may_be_known else None
    is_unmodelled = current and current.traits & Trait.IMPORTED  # The quicker test goes first.
    if is_unmodelled and isinstance(current, Imported) and not template.generic:
        return current.read_custom(parser, template)
    older = OLD_SPELLINGS.get(name, ()) if may_be_known else ()
    if older and not template.generic:
        return _best_spelling(parser, template, name, first, [None, *older] if current else older)
    try:
        if template.generic:
            renames = [] if current else [old for old in older if old.parse is None]
            return read_generic_form(parser, template, name, renames[0] if renames else None)
        if current:
            return read_custom_form(parser, template, current, name, None)
    except Invalid as error:
        _refuse_foreign_types(parser, name, error)
        raise
    return guess(parser, template, name, first)


def _best_spelling(
    parser: Parser,
    template: Template,
    name: str,
    first: int,
    spellings: Sequence[OldSpelling | None],
) -> Template:
    """A reading that leaves a line over is the last resort, then the error that got furthest."""
    leftovers: list[Template] = []
    errors: list[tuple[int, ParseError | Invalid, dict[str, int]]] = []
    for old in spellings:
        parser.restart(first)
        try:
            declaration = find_declaration(parser, name, old)
            assert declaration is not None
            found = read_custom_form(parser, template.copy(), declaration, name, old)
        except (ParseError, Invalid) as error:
            _refuse_foreign_types(parser, name, error)
            errors.append((parser.position, error, parser.missing_aliases))
            continue
        if found.split is None:
            return found
        leftovers.append(found)
    if leftovers:
        return leftovers[0]
    _, furthest, parser.missing_aliases = max(errors, key=lambda entry: entry[0])
    raise furthest


def _refuse_foreign_types(parser: Parser, name: str, error: Exception) -> None:
    """A project's own type may be a float or a shaped type, which is all that these ops ask."""
    if isinstance(error, Invalid) and name.startswith(_OPEN_DIALECTS):
        elements = (type_.element for types in parser.types.values() for type_ in types)
        if any(isinstance(t, DialectType) and not t.name.startswith(_CLOSED) for t in elements):
            raise Unmodelled
