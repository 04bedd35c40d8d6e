"""Terminals for the lark grammar. Shapes, dialect bodies and affine names depend on context."""

import re
from collections.abc import Callable, Iterator

from mlir_analysis.errors import ParseError
from mlir_analysis.ir.affine import Dim, Expr, Sym
from mlir_analysis.ir.base import Attribute, DialectAttr
from mlir_analysis.ir.types import DialectType
from mlir_analysis.syntax.masking import STRING, reveal
from mlir_analysis.syntax.scanner import MAX_NESTING
from mlir_analysis.syntax.tokens import NAME, NUMBER, SUFFIX_NAME, body_end

# A terminal's name or literal text, its value, and its offset.
Lexeme = tuple[str, object, int]

_NEXT = re.compile(
    rf"""\s*+(?:
        (?P<shaped>tensor|memref|vector)\s*+<
            (?P<dims>(?:\s*+(?:\d++|[?*]|\[\s*+\d++\s*+\])\s*+x)*+)
      | (?P<elements>dense|sparse)\s*+<
      | (?P<affine>affine_map|affine_set)\s*+<
      | (?P<opener>(?:complex|tuple|array|strided|dense_resource)\s*+<
            |distinct\s*+\[|(?:loc|callsite)\s*+\()
      | (?P<NAME>{NAME}) | (?P<NUMBER>(?:-\s*+)?(?:{NUMBER})) | (?P<STRING>{STRING})
      | (?P<SYMBOL>@(?:{NAME}|{STRING}|\d++)) | (?P<dialect>[\#!]{SUFFIX_NAME}) | (?P<QUESTION>\?)
      | (?P<mark>->|::|\S)
    )""",
    re.VERBOSE,
)
_NEXT_AFFINE = re.compile(
    rf"""\s*+(?:
        (?P<MULTIPLIER>\*) | (?P<NAME>{NAME})
      | (?P<NUMBER>{NUMBER}) | (?P<COMPARISON>[<>=]\s*+=) | (?P<mark>->|\S)
    )""",
    re.VERBOSE,
)
_BRACKET = re.compile(rf"{STRING}|[][(){{}}]")
# `#vector<kind<add>>` is another way to write `#vector.kind<add>`.
_ENUM_DIALECTS = ("#arith", "#linalg", "#vector")
_MNEMONIC = re.compile(r"(\w+) ?<(.*)>")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_SPACE_OUTSIDE_STRINGS = re.compile(rf"({STRING})|\s+")


def squeeze(text: str) -> str:
    """Cleaned text on one line, with its strings restored."""
    return reveal(_SPACE_OUTSIDE_STRINGS.sub(lambda m: m[1] or " ", text).strip())


def _check_balanced(text: str, start: int, end: int) -> None:
    """Whatever a dialect's body says, its brackets must pair up."""
    opened: list[re.Match[str]] = []
    for match in _BRACKET.finditer(text, start, end):
        if match[0] in _CLOSERS:
            opened.append(match)
        elif match[0][0] != '"' and (not opened or _CLOSERS[opened.pop()[0]] != match[0]):
            raise ParseError(f"this '{match[0]}' closes no bracket of its kind", match.start())
    if opened:
        raise ParseError(f"this '{opened[-1][0]}' is never closed", opened[-1].start())


def lex(text: str, resolve: Callable[[str], Attribute]) -> Iterator[Lexeme]:
    position, depth = 0, 0
    location_depth: int | None = None  # Of the outermost open `loc(`.
    while match := _NEXT.match(text, position):
        kind, position = match.lastgroup or "", match.end()
        word, start = match[kind], match.start(kind)
        depth += (kind in ("dims", "opener") or word in tuple("<[{(")) - (word in tuple(">]})"))
        if location_depth is not None and depth < location_depth:
            location_depth = None
        if depth > MAX_NESTING:
            raise ParseError(f"brackets nest more than {MAX_NESTING:,} deep", start)
        if kind == "dims":
            yield f"{match['shaped']}<", None, match.start("shaped")
            yield "SHAPE", word, start
        elif kind == "elements":
            position = body_end(text, position)
            yield word.upper(), text[match.end() : position - 1], start
        elif kind == "affine":
            yield f"{word}<", None, start
            for lexeme in _lex_affine(text, position):
                position = lexeme[2] + 1
                yield lexeme
            if not text.startswith(">", position - 1):
                return
        elif kind == "opener":
            if location_depth is None and word.startswith("loc"):
                location_depth = depth
            yield "".join(word.split()), None, start
        elif kind == "dialect":
            body = None
            if text.startswith("<", position):
                position = body_end(text, position + 1)
                _check_balanced(text, match.end() + 1, position - 1)
                body = squeeze(text[match.end() + 1 : position - 1])
                if word in _ENUM_DIALECTS and (inner := _MNEMONIC.fullmatch(body)):
                    word, body = f"{word}.{inner[1]}", inner[2]
            if word.startswith((".", "builtin."), 1):
                raise ParseError(
                    f"'{word}' doesn't start with a dialect that could define it", start
                )
            if body is None and "." not in word:
                yield "RESOLVED_TYPE" if word[0] == "!" else "RESOLVED_ATTR", resolve(word), start
            elif word[0] == "!":
                yield "RESOLVED_TYPE", DialectType(word, body), start
            else:
                yield "DIALECT_ATTR", DialectAttr(word, body), start
        elif kind == "mark" or (location_depth is not None and word in ("at", "to", "fused")):
            yield word, None, start
        else:
            yield kind, word, start


def _lex_affine(text: str, position: int) -> Iterator[Lexeme]:
    """Through the closing `>`. Each name carries the dim or symbol that it stands for."""
    names: dict[str, Expr] = {}
    declaring: type[Dim | Sym] | None = Dim
    after_operand = False
    while match := _NEXT_AFFINE.match(text, position):
        kind, position = match.lastgroup or "", match.end()
        word, start = match[kind], match.start(kind)
        # Anywhere else, these words are ordinary names.
        if after_operand and word in ("mod", "floordiv", "ceildiv"):
            kind = "MULTIPLIER"
        after_operand = kind in ("NAME", "NUMBER") or word == ")"
        if kind == "mark":
            declaring = None if word in ("->", ":") else Sym if word == "[" else declaring
            yield word, None, start
            if word == ">":
                return
        elif kind != "NAME":
            yield kind, "".join(word.split()), start
        else:
            if (word in names) == bool(declaring):
                fault = "is declared twice" if declaring else "is not a dim or symbol of this map"
                raise ParseError(f"'{word}' {fault}", start)
            if declaring:
                names[word] = declaring(sum(isinstance(e, declaring) for e in names.values()))
            yield kind, names[word], start
