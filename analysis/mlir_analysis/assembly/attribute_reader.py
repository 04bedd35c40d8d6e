"""Reads a type or attribute with lark, once for each distinct text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from lark import Lark, Token, UnexpectedInput
from lark.lexer import Lexer

from mlir_analysis.assembly.lexer import lex
from mlir_analysis.assembly.semantics import Semantics, as_type
from mlir_analysis.assembly.shortcuts import read_common
from mlir_analysis.errors import ParseError
from mlir_analysis.ir.attributes import LocationAttr
from mlir_analysis.ir.base import Attribute, DialectAttr
from mlir_analysis.ir.types import DialectType, Type
from mlir_analysis.syntax.grammar import GRAMMAR
from mlir_analysis.syntax.tokens import ALIAS_OR_DIALECT_NAME

MAX_CACHED_TEXT = 8192
MAX_CACHE_ENTRIES = 20_000
# Call sites and fusions nest, so spelling every alias out would grow without bound.
_MAX_INLINED_LOCATION = 1000
# So do aliases of aliases. One that grows by more than this stands for itself, as an opaque value.
_MAX_EXPANSION = 50_000
_PLAIN_LOCATION = re.compile(r'loc\("[ !#-\[\]-~]*+":[0-9]{1,9}:[0-9]{1,9}\)')
_ALIAS_NAME = re.compile(r"[#!](?:\d|[\w$-]*+(?![.<]))", re.ASCII)
_DESCRIPTIONS = {
    "NAME": "a name", "NUMBER": "a number", "STRING": "a string", "QUESTION": "'?'",
    "SYMBOL": "a symbol", "COMPARISON": "'>=' or '=='", "MULTIPLIER": "an operator",
}  # fmt: skip

# With the aliases that it names but the section doesn't define.
Reading = tuple[Attribute, tuple[str, ...]]


class _PassThrough(Lexer):
    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, tokens: Iterable[Token]) -> Iterator[Token]:  # type: ignore[override]
        return iter(tokens)


@cache
def _parser() -> tuple[Lark, dict[str, str]]:
    """With the name of the terminal for each literal."""
    parser = Lark(GRAMMAR, parser="lalr", lexer=_PassThrough, transformer=Semantics())
    return parser, {terminal.pattern.value: terminal.name for terminal in parser.terminals}


def _parse(text: str, resolve: Callable[[str], Attribute]) -> Attribute:
    parser, terminals = _parser()

    def tokens() -> Iterator[Token]:
        for kind, value, offset in lex(text, resolve):
            token = Token(terminals.get(kind, kind), kind, offset)
            token.value = value
            yield token

    try:
        found: Any = parser.parse(tokens())
    except UnexpectedInput as error:
        raise _explain(error, text, terminals) from None
    assert isinstance(found, Attribute)
    return found


def _explain(error: Any, text: str, terminals: dict[str, str]) -> ParseError:
    literal_of = {name: f"'{literal}'" for literal, name in terminals.items()} | _DESCRIPTIONS
    accepted = error.accepts or error.expected
    if "DENSE" in accepted or "RESOLVED_TYPE" in accepted:
        wanted = "an attribute" if "DENSE" in accepted else "a type"
    elif "FUSED" in accepted:
        wanted = "a location"
    else:
        wanted = " or ".join(sorted({literal_of.get(n, "nothing more") for n in accepted}))
    if error.token.type == "$END":
        return ParseError(f"expected {wanted}", len(text))
    offset = error.token.start_pos
    return ParseError(f"expected {wanted}, found '{text[offset : offset + 12].split()[0]}'", offset)


_alias_free: dict[str, Reading] = {}
PLAIN_TYPES: dict[str, Type] = {}  # The types that name no alias, which every section reads alike.


def may_name_alias(text: str) -> bool:
    """If not, it means the same in every section. A dialect's names have a `.` or a body."""
    return ("#" in text or "!" in text) and _ALIAS_NAME.search(text) is not None


def remember(table: dict[str, Any], key: str, value: object) -> None:
    """Cache within limits, so that a long editing session doesn't grow without end."""
    if len(table) >= MAX_CACHE_ENTRIES:
        table.clear()
    if len(key) <= MAX_CACHED_TEXT:
        table[key] = value


class Aliases:
    """The `#name` and `!name` definitions of one section, read when first used."""

    def __init__(self, texts: dict[str, str] | None = None) -> None:
        self.texts = texts or {}  # Cleaned text.
        self._readings: dict[str, Reading] = {}  # By text.
        self._values: dict[str, Reading] = {}  # By the alias's name.
        self._resolving: set[str] = set()

    def read(self, text: str) -> Reading:
        table = self._readings if may_name_alias(text) else _alias_free
        found = table.get(text)
        if found is None:
            if _PLAIN_LOCATION.fullmatch(text):  # Debug info has one for nearly every op.
                return LocationAttr(text), ()
            remember(table, text, found := self._read_anew(text))
        return found

    def _read_anew(self, text: str) -> Reading:
        missing: list[str] = []

        def read_item(item: str) -> Attribute:
            value, inner = self.read(item)
            missing.extend(name for name in inner if name not in missing)
            return value

        if text in self.texts and "." not in text:
            found = self._resolve(text, missing)
        else:
            common = read_common(text, read_item)
            found = common or _parse(text, lambda name: self._resolve(name, missing))
        return found, tuple(missing)

    def value(self, name: str) -> Attribute | None:
        """None if it is undefined or unreadable."""
        missing: list[str] = []
        found = self._resolve(name, missing)
        return None if name in missing else found

    def with_definitions(self, text: str) -> str | None:
        """The text and the aliases that it names, which together mean the same in any section.

        None if one of them is long or names another, as a chain of locations does.
        """
        if not may_name_alias(text):
            return text
        names = dict.fromkeys(ALIAS_OR_DIALECT_NAME.findall(text))
        definitions = [(name, self.texts[name]) for name in names if name in self.texts]
        if any(len(each) > MAX_CACHED_TEXT or may_name_alias(each) for _, each in definitions):
            return None
        return f"{text} {definitions}"

    def _has_outgrown_its_text(self, name: str, value: Attribute) -> bool:
        written = self.texts[name]
        return len(value.text) > _MAX_EXPANSION + 8 * len(written) and written not in self.texts

    def _resolve(self, name: str, missing: list[str]) -> Attribute:
        if name in self.texts and name not in self._resolving:
            self._resolving.add(name)
            try:
                if name not in self._values:
                    self._values[name] = self.read(self.texts[name])
                found, inner = self._values[name]
                missing += (each for each in inner if each not in missing)
                if isinstance(found, LocationAttr) and len(found.text) > _MAX_INLINED_LOCATION:
                    return LocationAttr(f"loc({name})")
                if self._has_outgrown_its_text(name, found):
                    return DialectType(name) if name[0] == "!" else DialectAttr(name)
                return as_type(found) if name[0] == "!" else found
            except ParseError:
                pass  # Its own definition reports it.
            finally:
                self._resolving.discard(name)
        missing.append(name)
        return DialectType(name) if name[0] == "!" else DialectAttr(name)


def parse_attribute(text: str) -> Attribute:
    return Aliases().read(text)[0]


def parse_type(text: str) -> Type:
    return as_type(parse_attribute(text))
