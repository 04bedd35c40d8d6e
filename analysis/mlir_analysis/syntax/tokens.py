"""Tokens of a masked statement. A type or attribute with a `<...>` body is a single token."""

import re

from mlir_analysis.errors import ParseError
from mlir_analysis.syntax.masking import REGION, STRING

NAME = r"[A-Za-z_][A-Za-z0-9_$.]*+"
SUFFIX_NAME = r"(?:\d++|[A-Za-z$._-][A-Za-z0-9$._-]*+)"
NUMBER = r"0x[0-9a-fA-F]++|\d++(?:\.\d*+(?:[eE][-+]?\d++)?)?"
_BUILTIN = (
    "tensor|memref|vector|complex|tuple|dense_resource|dense|sparse|array|strided"
    "|affine_map|affine_set"
)
_TOKEN = re.compile(
    rf"""\s*+(
        (?:tensor|memref|vector)<[\w?*\[\]]*+>
      | (?P<body>(?:(?:{_BUILTIN})\s*+|[\#!]{SUFFIX_NAME})<)
      | {NAME} | {NUMBER} | (?<!\\){STRING} | [\#!^]{SUFFIX_NAME} | @(?:{NAME}|{STRING}|\d+)
      | -> | :: | \.\.\. | \S
    )""",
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


def tokenize(text: str, tolerant: bool = False) -> tuple[list[str], list[int]]:
    """The tokens and their offsets, ending in an empty token."""
    words: list[str] = []
    starts: list[int] = []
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
        starts.append(start)
    words.append("")
    starts.append(position)
    return words, starts
