"""Tokens of a masked statement. A type or attribute with a `<...>` body is a single token."""

import re
from itertools import pairwise

from mlir_analysis.errors import ParseError
from mlir_analysis.syntax.masking import REGION, STRING

NAME = r"[A-Za-z_][A-Za-z0-9_$.]*+"
SUFFIX_NAME = r"(?:\d++|[A-Za-z$._-][A-Za-z0-9$._-]*+)"
NUMBER = r"0x[0-9a-fA-F]++|\d++(?:\.\d*+(?:[eE][-+]?\d++)?)?"
ALIAS_OR_DIALECT_NAME = re.compile(rf"[#!]{SUFFIX_NAME}")
_BUILTIN = (
    "tensor|memref|vector|complex|tuple|dense_resource|dense|sparse|array|strided"
    "|affine_map|affine_set"
)
_BUILTIN_WORDS = frozenset(_BUILTIN.split("|"))
_SIMPLE_TOKEN = rf"""{NAME} | {NUMBER} | (?<!\\){STRING} | [\#!^]{SUFFIX_NAME}
    | @(?:{NAME}|{STRING}|\d+) | -> | :: | \.\.\. | \S"""
_TOKEN = re.compile(
    rf"""\s*+(
        (?:tensor|memref|vector)<[\w?*\[\]]*+>
      | (?P<body>(?:(?:{_BUILTIN})\s*+|[\#!]{SUFFIX_NAME})<)
      | {_SIMPLE_TOKEN}
    )""",
    re.VERBOSE,
)
# A body with no string, region or comparison in it, and only so much nesting, needs no search.
_PLAIN, _OPEN, _CLOSE = rf'[^<>"{REGION}-]++|->?+', r"<(?!\s*+=)", r">(?!\s*+=)"
_PLAIN_BODY = rf"{_OPEN}(?:{_PLAIN})*+{_CLOSE}"
for _ in range(2):
    _PLAIN_BODY = rf"{_OPEN}(?:{_PLAIN}|{_PLAIN_BODY})*+{_CLOSE}"
# The first alternatives repeat the commonest cases of the later ones, in forms that match sooner.
_PLAIN_TOKEN = re.compile(
    rf"""\s*+([%,=()\[\]{{}}] | :(?!:) | {NAME}(?!<) | (?:tensor|memref|vector)<[\w?]*+{_CLOSE}
      | (?:{_BUILTIN}|[\#!]{SUFFIX_NAME}){_PLAIN_BODY} | {_SIMPLE_TOKEN})""",
    re.VERBOSE,
)
_NESTING = re.compile(rf"{STRING}|->|[<>]\s*=(?=\s*[-\w(])|[<>{REGION}]")


def body_end(text: str, position: int) -> int:
    """The offset after the `>` that closes the `<` just before `position`."""
    depth, parentheses, opening = 1, 0, position - 1
    for match in _NESTING.finditer(text, position):
        word = match[0]
        if word == REGION:
            break
        # `>=` compares only inside parentheses: `memref<4xf32> = dense<0.0>` closes a type.
        if word[0] in "<>" and len(word) > 1:
            passed, position = text[position : match.start()], match.start()
            parentheses += passed.count("(") - passed.count(")")
        if word[0] in "<>" and not (len(word) > 1 and parentheses > 0):
            depth += 1 if word[0] == "<" else -1
            if depth == 0:
                return match.start() + 1
    raise ParseError("this '<' has no closing '>'", opening)


def tokenize(text: str, tolerant: bool = False) -> list[str]:
    """The tokens, ending in an empty one."""
    # Trailing space would be searched again from each of its characters.
    words: list[str] = _PLAIN_TOKEN.findall(text.rstrip())
    if "<" in words and _has_open_body(words):
        return _tokenize_slowly(text, tolerant)
    words.append("")
    return words


def token_starts(text: str, words: list[str]) -> list[int]:
    """The offset of each token. Only space lies between them, so a search can't go astray."""
    starts, position = [], 0
    for word in words:
        starts.append(position := text.find(word, position))
        position += len(word)
    return starts


def _has_open_body(words: list[str]) -> bool:
    return any(b == "<" and (a in _BUILTIN_WORDS or a[0] in "#!") for a, b in pairwise(words))


def _tokenize_slowly(text: str, tolerant: bool) -> list[str]:
    words: list[str] = []
    position, next_token, has_unclosed = 0, _TOKEN.match, False
    while match := next_token(text, position):
        start, position = match.span(1)
        if match["body"] and not has_unclosed:
            try:
                position = body_end(text, position)
            except ParseError:
                if not tolerant:
                    raise
                has_unclosed = True  # Searching again from each later `<` would be quadratic.
        words.append(text[start:position])
    return [*words, ""]
