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
_HIDE = str.maketrans("%{}", "\ud801\ud802\ud803")
_REVEAL = str.maketrans("\ud801\ud802\ud803", "%{}")
_STRUCTURE = re.compile("[%{}]")

# It ends at another opener, and an escaped quote opens no string: both keep the search linear.
METADATA = r"\{-\#(?:[^\#{]++|\#(?!-\})|\{(?!-\#))*+\#-\}"
_LEXEME = re.compile(
    rf'"(?<!\\"){STRING[1:]}|//[^\n]*+|{METADATA}|{COLOUR_CODE}|[\0\ufeff{REGION}]'
)


def _clean_lexeme(match: re.Match[str]) -> str:
    word = match[0]
    if word[0] != '"':
        return " " * len(word)
    return word.translate(_HIDE) if _STRUCTURE.search(word) else word


def clean(text: str) -> str:
    return _LEXEME.sub(_clean_lexeme, text)


def reveal(cleaned: str) -> str:
    """Restore the strings of cleaned text."""
    return cleaned if cleaned.isascii() else cleaned.translate(_REVEAL)


def comments(text: str, start: int = 0, end: int | None = None) -> list[re.Match[str]]:
    """The comments in a stretch of text that starts outside any string."""
    lexemes = _LEXEME.finditer(text, start, len(text) if end is None else end)
    return [match for match in lexemes if text[match.start()] == "/"]


def metadata(text: str) -> list[str]:
    """The `{-# ... #-}` blocks, which hold resources."""
    if "{-#" not in text:
        return []
    return [match[0] for match in _LEXEME.finditer(text) if text[match.start()] == "{"]
