"""Re-indents and normalises spacing. Tokens and line breaks stay, so the IR can't change."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from mlir_analysis.errors import ParseError
from mlir_analysis.syntax.masking import COLOUR_CODE, METADATA, STRING, VALUE, clean
from mlir_analysis.syntax.scanner import RESULTS, Statement, scan
from mlir_analysis.syntax.sections import split_sections
from mlir_analysis.syntax.tokens import NAME, NUMBER, SUFFIX_NAME, body_end

_TOKEN = re.compile(
    rf"""(?P<comment>//[^\n]*+) | {METADATA} | {COLOUR_CODE} | {STRING} | "[^\n]*+
      | (?P<body>(?:tensor|memref|vector|complex|tuple|dense|sparse|array|strided|affine_map
                    |affine_set|[\#!]{SUFFIX_NAME})<)
      | {VALUE.pattern} | [\#!^]{SUFFIX_NAME} | @(?:{NAME}|{STRING}) | {NAME} | {NUMBER}
      | -> | :: | [<>=!]= | [^ \t\r\n]""",
    re.VERBOSE,
)
_TYPE_START = re.compile(r"[!(]|(?:[su]?i|b?f)\d|index$|(?:tensor|memref|vector|complex|tuple)<")
_TAB_WIDTH = 8
_OP_NAME = r"[a-z_][\w$]*+\.[\w$.]++"
_TOP_LEVEL = re.compile(
    rf"""{RESULTS}\s*+[\w"] | "{_OP_NAME}"\s*+\( | {_OP_NAME}(?![ \t]*+[=:,(]\s*+[^%\s])
       | (?:module|func|return)\b | [\#!]{SUFFIX_NAME}\s*+= | \^{SUFFIX_NAME} | \.\.\.""",
    re.VERBOSE,
)
_DUMP_HEADER = re.compile(rf"(?:{COLOUR_CODE})*+(?://\s-----|(?://\s)?\*\*\*\sIR\sDump)")
# No other language has a line that starts like this.
_SURELY_MLIR = re.compile(
    rf"""^[ \t]*+(?:{RESULTS}\s*+(?:"?{_OP_NAME}) | "{_OP_NAME}"\( | {_OP_NAME}(?:\ [a-z]++)*+\ [@%]
       | (?:builtin\.)?module(?:\ @\S++)?(?:\ attributes)?\ ?\{{ | [\#!]{SUFFIX_NAME}\ =\ \S)""",
    re.VERBOSE | re.MULTILINE,
)


class _Token(NamedTuple):
    start: int
    text: str
    is_comment: bool


class _Layout:
    """Where statements and regions start and end, with their depth."""

    def __init__(self, statements: list[Statement]) -> None:
        self.starts: dict[int, int] = {}
        self.opens: set[int] = set()
        self.closes: dict[int, int] = {}
        pending = [(statement, 0) for statement in statements]
        while pending:
            statement, depth = pending.pop()
            self.starts[statement.start] = depth
            for region in statement.regions or ():
                self.opens.add(region.start)
                self.closes[region.end - 1] = depth
                pending += [(inner, depth + 1) for inner in region.statements]


def format_text(text: str, indent: str = "  ") -> str:
    """A section whose braces don't match is left as it is, and so is a log's other output."""
    parts, position = [], 0
    for section in split_sections(text):
        parts += [
            text[position : section.start],
            _format_section(text[section.start : section.end], indent),
        ]
        position = section.end
    formatted = "".join(parts) + text[position:]
    if formatted and not formatted.endswith("\n"):
        formatted += "\r\n" if "\r\n" in formatted else "\n"
    return formatted


def foreign_text(text: str, may_be_broken: bool) -> int | None:
    """The offset of what shows that a text is not MLIR, or None if it is MLIR or a log of it.

    MLIR must have a line that no other language has, and only ops and aliases at its top level
    unless it `may_be_broken`.
    """
    sections = split_sections(text)
    for each in sections:
        if each.dump and not _DUMP_HEADER.match(text, each.marker):
            return each.marker  # A program that prints or checks a log.
    parts = [(each.start, clean(text[each.start : each.end])) for each in sections]
    code = [(start, part) for start, part in parts if part.strip()]
    if not code:
        return None if may_be_broken or not text.strip() else 0
    if not any(_SURELY_MLIR.search(part) for _, part in code):
        start, part = code[0]
        return start + len(part) - len(part.lstrip())
    for start, part in () if may_be_broken else code:
        try:
            statements = scan(part).statements
        except ParseError:
            continue
        for statement in statements:
            if not _TOP_LEVEL.match(part, statement.start):
                return start + statement.start
    return None


def _format_section(text: str, indent: str) -> str:
    cleaned = clean(text)
    try:
        found = scan(cleaned)
    except ParseError:
        return text
    if not found.balanced:
        return text
    return _Formatter(text, _Layout(found.statements), indent).run(list(_tokens(text, cleaned)))


def _tokens(text: str, cleaned: str) -> Iterator[_Token]:
    position, has_unclosed = 0, False
    while match := _TOKEN.search(text, position):
        position = match.end()
        if match["body"] and not has_unclosed:
            try:
                end = body_end(cleaned, position)
            except ParseError:
                end, has_unclosed = position, True
            # A `<` that a typo left open must not swallow the statements below it.
            position = position if "%" in cleaned[position:end] else end
        word = text[match.start() : position].rstrip(" \t\r")
        yield _Token(match.start(), word, bool(match["comment"]))


class _Formatter:
    def __init__(self, text: str, layout: _Layout, indent: str) -> None:
        self.text, self.layout, self.indent = text, layout, indent
        self.margin = ""  # Of the statement being written.
        self.old_margin = 0
        self.head = ""  # Its first token.
        self.brackets: list[str] = []  # For each open bracket, the token before it.
        self.outer: list[tuple[str, int, str, list[str]]] = []
        self.shift = 0  # How far the current line has moved.

    def run(self, tokens: list[_Token]) -> str:
        code = [token for token in tokens if not token.is_comment]
        parts, end, passed = [], 0, 0
        for token in tokens:
            gap = self.text[end : token.start]
            upcoming = code[passed] if passed < len(code) else None
            if "\n" in gap or not end:
                lead = self._comment_margin(upcoming) if token.is_comment else self._margin(token)
                self.shift = _width(lead) - self._old_margin(token)
                parts.append(_line_ends(gap) + lead)
            elif token.is_comment:
                parts.append(gap or " ")
            else:
                nearby = [
                    code[i].text if 0 <= i < len(code) else "" for i in (passed - 1, passed + 1)
                ]
                parts.append(self._space(nearby[0], token, nearby[1], gap))
            parts.append(self._shifted(token.text))
            if not token.is_comment:
                self._pass(token, code[passed - 1].text if passed else "", "\n" in gap or not end)
                passed += 1
            end = token.start + len(token.text)
        return "".join(parts) + _line_ends(self.text[end:])

    def _old_margin(self, token: _Token) -> int:
        return _width(self.text[self.text.rfind("\n", 0, token.start) + 1 : token.start])

    def _margin(self, token: _Token) -> str:
        depth = self.layout.starts.get(token.start)
        if depth is not None:
            return self.indent * (depth - token.text.startswith("^"))
        if token.start in self.layout.closes:
            return self.indent * self.layout.closes[token.start]
        if token.text.startswith("{-#"):
            return ""
        # A continuation keeps the alignment that its author chose.
        extra = self._old_margin(token) - self.old_margin
        if extra > 0:
            return self.margin + " " * extra
        return self.margin + ("" if token.text in (")", "]", "}", ">", "{") else self.indent)

    def _comment_margin(self, upcoming: _Token | None) -> str:
        if upcoming is None:
            return ""
        return self._margin(upcoming) + self.indent * (upcoming.start in self.layout.closes)

    def _shifted(self, word: str) -> str:
        """The later lines of a literal move with its first. Another dialect's text stays."""
        if "\n" not in word or word[0] in "#!{" or "#" in word or "!" in word or not self.shift:
            return word
        first, *rest = word.split("\n")
        moved = (
            " " * max(0, _width(line[: len(line) - len(code)]) + self.shift) * bool(code.strip())
            + code
            for line in rest
            for code in [line.lstrip(" \t")]
        )
        return "\n".join([first, *moved])

    def _pass(self, token: _Token, previous: str, starts_line: bool) -> None:
        if token.start in self.layout.starts:
            self.head, self.brackets = token.text, []
            if starts_line:
                self.margin, self.old_margin = self._margin(token), self._old_margin(token)
        if token.start in self.layout.opens:
            self.outer.append((self.margin, self.old_margin, self.head, self.brackets))
        elif token.start in self.layout.closes and self.outer:
            self.margin, self.old_margin, self.head, self.brackets = self.outer.pop()
        elif token.text in ("(", "[", "{"):
            self.brackets.append(previous)
        elif token.text in (")", "]", "}") and self.brackets:
            self.brackets.pop()

    def _space(self, before: str, token: _Token, after: str, gap: str) -> str:
        word = token.text
        if word in (",", ")", "]") or before in ("(", "["):
            return ""
        if word == ":":
            return self._space_before_colon(before, after, gap)
        if before == ":" and _TYPE_START.match(word):
            return " "
        is_spaced = (
            before in (",", "=", "->") or word in ("=", "->") or token.start in self.layout.opens
        )
        # `< =` is `<=` spelt apart, and `= =` is `==`.
        is_comparison = word == "=" and before in ("<", ">", "=")
        return " " if gap or (is_spaced and not is_comparison) else ""

    def _space_before_colon(self, before: str, after: str, gap: str) -> str:
        opener = self.brackets[-1] if self.brackets else None
        is_label = self.head[:1] == "^"
        is_signature = self.head.endswith("func") and (opener or "")[:1] == "@"
        declares_argument = before[:1] == "%" and (
            is_signature or (is_label and opener == self.head)
        )
        if declares_argument or (is_label and opener is None and before[:1] in "^)"):
            return ""
        if opener in (None, "ins", "outs") and _TYPE_START.match(after):
            return " "
        return " " if gap else ""


def _width(margin: str) -> int:
    return len(margin.expandtabs(_TAB_WIDTH))


def _line_ends(gap: str) -> str:
    return "".join(re.findall(r"\r?\n", gap))
