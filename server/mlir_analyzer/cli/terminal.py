"""Colour and safe text for terminals."""

import os
import re
import sys
from typing import TextIO

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}


def printable(text: str) -> str:
    """One line of a user's text, with nothing in it that a terminal would obey."""
    return _CONTROL.sub("\ufffd", text)


class Palette:
    def __init__(self, stream: TextIO, choice: str = "auto") -> None:
        wanted = bool(os.environ.get("FORCE_COLOR")) or (
            stream.isatty() and os.environ.get("TERM") != "dumb"
        )
        automatic = wanted and not os.environ.get("NO_COLOR")
        self.enabled = automatic if choice == "auto" else choice == "always"

    def __call__(self, text: str, *styles: str) -> str:
        if not self.enabled or not text:
            return text
        return f"\x1b[{';'.join(str(_CODES[style]) for style in styles)}m{text}\x1b[0m"


def complain(message: str, label: str = "error") -> None:
    paint = Palette(sys.stderr)
    lines = "\n".join(map(printable, message.split("\n")))
    colour = "red" if label == "error" else "cyan"
    print(f"{paint(label + ':', 'bold', colour)} {lines}", file=sys.stderr)


def plural(count: int, noun: str, several: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else several or noun + 's'}"
