"""Views of the text in which only structure is left.

*Cleaning* blanks comments and hides the characters inside strings that look like structure. It
keeps every offset. *Masking* then cuts a statement's value names and regions out, so that
statements of one shape have one text and are parsed once.
"""

import re

STRING = r'"(?:[^"\\\n]++|\\.)*+"'
# A lone `%` matches too, so that each `%` of the masked text stands for one name.
VALUE = re.compile(r"(%(?:[0-9]++|[A-Za-z0-9$._-]*+)(?:\#[0-9]++)?)")
COLOUR_CODE = r"\x1b\[[0-9;]*[A-Za-z]"
COMMENT_LINES = re.compile(r"(?:[ \t\r]*+(?://[^\n]*+)?\n)*+[ \t]*+")

# Lone surrogates, which decoded text never holds in this range.
REGION = "\ud800"
_SLASH = "\ud804"
_HIDE = str.maketrans("%{}", "\ud801\ud802\ud803")
_REVEAL = str.maketrans("\ud801\ud802\ud803", "%{}")
_STRUCTURE = re.compile("[%{}]")

# It ends at another opener, and an escaped quote opens no string: both keep the search linear.
METADATA = r"\{-\#(?:[^\#{]++|\#(?!-\})|\{(?!-\#))*+\#-\}"
# Each alternative starts with one fixed character, which lets `re` skip quickly over all others.
_LEXEME = re.compile(
    rf'"(?<!\\"){STRING[1:]}|//[^\n]*+|{METADATA}|{COLOUR_CODE}|\0|\ufeff|{REGION}'
)


_BODY_OPENER = re.compile(r"[\#!][\w$.-]++<")
_ANGLE = re.compile(rf"{STRING}|->|[<>]")
_SPACED_NUMBER = re.compile(r"(%[\w$.-]++)([ \t]++)(\#[0-9]++)")
_ANY_SPACED_NUMBER = re.compile(r"\#(?<=[ \t]\#)[0-9]")
_MAX_BODY_LINE = 2000


def _comment_start(text: str, match: re.Match[str]) -> int:
    """Past any `//` inside a dialect's `<...>`, if that opens and closes on its line."""
    slashes, end = match.span()
    if ">" not in match[0]:
        return slashes
    position = max(text.rfind("\n", 0, slashes) + 1, slashes - _MAX_BODY_LINE)
    while opener := _BODY_OPENER.search(text, position, slashes):
        depth = 1
        for angle in _ANGLE.finditer(text, opener.end(), end):
            depth += (angle[0] == "<") - (angle[0] == ">")
            if not depth:
                break
        if depth:
            break
        position = angle.end()
        if position > slashes:
            rest = (m.start() for m in _LEXEME.finditer(text, position, end) if m[0][0] == "/")
            if (slashes := next(rest, end)) == end:
                break
    return slashes


def _clean_lexeme(match: re.Match[str]) -> str:
    word = match[0]
    if word[0] == '"':
        return word.translate(_HIDE) if _STRUCTURE.search(word) else word
    if word[0] == "/" and (kept := _comment_start(match.string, match) - match.start()):
        # Each `//` that is kept is hidden while the strings around it are cleaned.
        code = _LEXEME.sub(_clean_lexeme, word[:kept].replace("/", _SLASH))
        return code.replace(_SLASH, "/").ljust(len(word))
    return " " * len(word)


def clean(text: str) -> str:
    """`%r #1` becomes `%r#1 `, so that a value's name never holds a space."""
    cleaned = _LEXEME.sub(_clean_lexeme, text)
    return _SPACED_NUMBER.sub(r"\1\3\2", cleaned) if _ANY_SPACED_NUMBER.search(cleaned) else cleaned


def reveal(cleaned: str) -> str:
    """Restore the strings of cleaned text."""
    return cleaned if cleaned.isascii() else cleaned.translate(_REVEAL)


def comments(text: str, start: int = 0, end: int | None = None) -> list[re.Match[str]]:
    """The comments in a stretch of text that starts outside any string."""
    lexemes = _LEXEME.finditer(text, start, len(text) if end is None else end)
    found = (match for match in lexemes if text[match.start()] == "/")
    starts = ((_comment_start(text, match), match.end()) for match in found)
    return [comment for span in starts if (comment := _LEXEME.match(text, *span))]


def metadata(text: str) -> list[str]:
    """The `{-# ... #-}` blocks, which hold resources."""
    if "{-#" not in text:
        return []
    return [match[0] for match in _LEXEME.finditer(text) if text[match.start()] == "{"]
