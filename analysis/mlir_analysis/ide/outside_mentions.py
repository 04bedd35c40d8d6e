"""Mentions of a name that are no part of the IR's syntax: strings, ports, and a test's comments.

A rename changes those that surely mean the renamed thing. Any other one stops it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from mlir_analysis.findings import Span
from mlir_analysis.ide import symbols
from mlir_analysis.ide.words import words_in
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.source import SourceFile
from mlir_analysis.reader.spans import op_span, own_text_spans
from mlir_analysis.syntax.masking import clean, comments

_PREFIX_FLAG = re.compile(r"check-prefix(?:es)?[= ]+[\"']?([\w,-]+)")
_EXPECTATION = re.compile(r"expected-(?:error|warning|remark|note)[^{]*\{\{")
_COMMAND = re.compile(r"(?:RUN|DEFINE):")
_VARIABLE = re.compile(r"\[\[[$#]?\w+(?::|\]\])")  # FileCheck's, up to its pattern.
_WORD = re.compile(r'@"[^"]*"|[@%]?[\w$]+(?:[.-][\w$]+)*')
_OPEN_LOCATION = re.compile(r"\bloc\(")
# Names that MLIR's printer gives, whatever the source called the value.
_PRINTED_NAME = re.compile(r"%(?:\d+|arg\d+|cst(?:_\d+)?|c-?\d+(?:_\w+)?|true|false)")


class Doubt(NamedTuple):
    """Some text that may or may not mean the renamed thing."""

    span: Span
    kind: str  # Such as "a string".


class _TestWord(NamedTuple):
    span: Span
    text: str
    kind: str  # The kind of comment that holds it.
    is_label: bool


def _test_words(text: str) -> Iterator[_TestWord]:
    """The words of the comments that lit, FileCheck and `--verify-diagnostics` read."""
    prefixes = {"CHECK", *(p for found in _PREFIX_FLAG.findall(text) for p in found.split(","))}
    check = re.compile(rf"\b(?:{'|'.join(filter(None, prefixes))})[\w-]*(?:\{{LITERAL\}})?:")
    kinds = (_COMMAND, "a RUN line"), (check, "a CHECK line"), (_EXPECTATION, "an expected message")
    for comment in comments(text):
        for pattern, kind in kinds:
            if head := pattern.search(comment[0]):
                body = _VARIABLE.sub(lambda m: " " * len(m[0]), comment[0])
                for word in _WORD.finditer(body, head.end()):
                    span = Span(*(comment.start() + offset for offset in word.span()))
                    yield _TestWord(span, word[0], kind, "LABEL" in head[0])
                break


def symbol_in_strings(text: str, section: Section, name: str, known: set[Span]) -> Iterator[Doubt]:
    """Strings that hold the name whole, as a step of a path, or with its `@` outside prose."""
    spelt = re.escape(name)
    holds = re.compile(rf'["~|>/:=]{spelt}["|>/:]|(?<! )@{spelt}(?![\w$.])|@{spelt}\(')
    for word in words_in(text, *op_span(section.root)):
        if word.kind == "string" and word.span not in known and holds.search(word.text):
            line_start = text.rfind("\n", 0, word.span.start) + 1
            locations = list(_OPEN_LOCATION.finditer(text, line_start, word.span.start))
            inside = text[locations[-1].start() : word.span.start] if locations else ""
            if inside.count("(") <= inside.count(")"):
                yield Doubt(word.span, "a string")


def symbol_in_tests(
    source: SourceFile, section: Section, name: str, is_only_one: bool
) -> Iterator[Span | Doubt]:
    """Each `@name` of a test's comments that means the symbol, and each word that might.

    `is_only_one` says that no other symbol of the section has the name.
    """
    text = source.text
    # A pass may change a name's punctuation, or make the name from a string with other such marks.
    loosely = r"[\W_]+".join(map(re.escape, re.split(r"[\W_]+", name)))
    part = re.compile(rf"(?<![A-Za-z0-9]){loosely}(?![A-Za-z0-9])")
    code: dict[Section, set[str]] = {}

    def code_words(each: Section) -> set[str]:
        if each not in code:
            code[each] = set(_WORD.findall(clean(text[slice(*op_span(each.root))])))
        return code[each]

    def has_symbol(each: Section) -> bool:
        return not {f"@{name}", f'@"{name}"'}.isdisjoint(code_words(each))

    for span, word, kind, is_label in _test_words(text):
        bare = word.removeprefix("@").strip('"')
        is_piece = bare in name and (is_label or (word[0] == "@" and name.startswith(bare)))
        if not (is_piece or part.search(bare)):
            continue
        home = source.section_at(span.start)
        if kind == "a RUN line":
            if bare == name:
                yield Doubt(span, kind)
        elif home is not section and has_symbol(home):
            continue
        elif word[0] == "%":  # Printers name a loaded value after its global.
            if part.search(word):
                yield Doubt(span, kind)
        elif word[0] == "@" and bare == name:
            # A test may keep its checks apart from the section that they are about.
            is_sure = home is section or sum(map(has_symbol, source.sections)) == 1
            is_derived = any(
                part.fullmatch(w) and w[0].isalpha() for w in code_words(home) - {name}
            )
            yield span if is_only_one and is_sure and not is_derived else Doubt(span, kind)
        elif bare == name or code_words(home).isdisjoint({word, f"@{bare}"}):
            is_op_name = "." in bare and word[0] != "@" and text[span.start - 1] != '"'
            is_keyword = bare in ("func", "public", "private", "module")
            if not (is_op_name or is_keyword) and (home is section or not is_piece):
                yield Doubt(span, kind)


def value_in_tests(text: str, section: Section, name: str, may_be_kept: bool) -> Iterator[Doubt]:
    """Checks that spell a value's name. Some dialects keep names, also without their `%`."""
    if _PRINTED_NAME.fullmatch(name):
        return
    start, end = op_span(section.root)
    keywords = _WORD.findall(clean(text[start:end])) if may_be_kept else [name[1:]]
    spellings = {name} if name[1:] in keywords else {name, name[1:]}
    for span, word, kind, _ in _test_words(text):
        if word in spellings and start <= span.start < end and kind != "a RUN line":
            yield Doubt(span, kind)


def port_mentions(text: str, section: Section, owner: Op, name: str) -> Iterator[Doubt]:
    """Where the users of a symbol may call one of its arguments by name, as instances do ports."""
    first = next(symbols.mentions_in(text, owner), None)
    defined = symbol_name(owner) or (first.path[0] if first else None)
    port = re.compile(rf'(?<![\w$.%@#!^-]){re.escape(name[1:])}(?=\s*[:=])|"{re.escape(name[1:])}"')
    users = symbols.mentions_of(text, section, defined) if defined else []
    for op in dict.fromkeys(mention.op for mention in users if mention.op is not owner):
        for start, end in own_text_spans(op):
            if found := port.search(clean(text[start:end])):
                yield Doubt(Span(start + found.start(), start + found.end()), "a port's name")
