"""Parses ODS's `assemblyFormat` into a tree of elements."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(r'`[^`]*`|"(?:[^"\\]|\\.)*"|\$?[\w-]+|\S')
_WITHOUT_ARGUMENTS = ("attr-dict", "attr-dict-with-keyword", "prop-dict")
# These directives stand for all the variables of a kind.
ALL_OPERANDS, ALL_RESULTS, ALL_REGIONS, ALL_SUCCESSORS = _ALL = (
    "*operands",
    "*results",
    "*regions",
    "*successors",
)


class Element(NamedTuple):
    """The kinds are literal, string, variable, optional, sequence, and the directives' names."""

    kind: str
    name: str = ""  # A literal's text, a variable's name or a custom directive's.
    children: tuple[Element, ...] = ()  # For an optional group or an oilist, these are sequences.
    is_anchor: bool = False
    is_qualified: bool = False

    def walk(self) -> Iterator[Element]:
        """This element and those inside it, less those that a `ref` only mentions."""
        yield self
        for child in self.children if self.kind != "ref" else ():
            yield from child.walk()


def parse_format(text: str) -> Element | None:
    """None for a format that uses something that we don't know."""
    words = ["", *reversed(_TOKEN.findall(text))]
    try:
        found = _sequence(words)
    except (ValueError, IndexError):
        return None
    return found if words == [""] else None


def _accept(words: list[str], word: str) -> bool:
    return words[-1] == word and bool(words.pop())


def _expect(words: list[str], word: str) -> None:
    if not _accept(words, word):
        raise ValueError(word)


def _sequence(words: list[str]) -> Element:
    elements: list[Element] = []
    while words[-1] not in ("", ")", "|"):
        element = _element(words)
        if elements[-1:] == [element] == [Element("literal", ":")]:
            element = elements.pop()._replace(name="::")  # Our tokens join them.
        elements.append(element._replace(is_anchor=True) if _accept(words, "^") else element)
    return Element("sequence", children=tuple(elements))


def _arguments(words: list[str], separator: str) -> tuple[Element, ...]:
    """One sequence for each stretch between separators, up to the closing parenthesis."""
    _expect(words, "(")
    items = []
    while not _accept(words, ")"):
        items.append(_sequence(words) if separator == "|" else _element(words))
        if words[-1] != ")":
            _expect(words, separator)
    return tuple(items)


def _element(words: list[str]) -> Element:
    if words[-1] == "(":
        present = _arguments(words, "|")
        absent = _arguments(words, "|") if _accept(words, ":") else ()
        _expect(words, "?")
        return Element("optional", children=(present[0], *(absent or [Element("sequence")])))
    word = words.pop()
    if word[0] in '`"':
        return Element("literal" if word[0] == "`" else "string", word[1:-1])
    if word[0] == "$" or f"*{word}" in _ALL:
        return Element("variable", word[1:] if word[0] == "$" else f"*{word}")
    if word in _WITHOUT_ARGUMENTS:
        return Element(word)
    if word == "custom":
        _expect(words, "<")
        name = words.pop()
        _expect(words, ">")
        return Element(word, name, _arguments(words, ","))
    arguments = _arguments(words, "|" if word == "oilist" else ",")
    if word == "qualified":
        return arguments[0]._replace(is_qualified=True)
    if word == "type":
        return Element(word, arguments[0].name)
    if word == "functional-type":
        return Element(word, children=tuple(Element("type", each.name) for each in arguments))
    if word not in ("ref", "oilist"):
        raise ValueError(word)
    return Element(word, children=arguments)
