"""Markdown in which the user's text stays text."""

import re

_MAX_SHOWN = 2000  # Characters.
_CODE_SPAN = re.compile(r"(`[^`\n]+`)")
_PUNCTUATION = re.compile(r"[\\`*_\[\]<>&!|~$#]")
_MARKUP = re.compile(
    r"^(?P<fence>`{3,})mlir\n(?P<block>(?s:.*?))\n(?P=fence)$"
    r"|\\(?P<escaped>.)|(?P<ticks>`+)(?P<span>.+?)(?P=ticks)|\*\*",
    re.MULTILINE,
)


def shorten(text: str, limit: int = _MAX_SHOWN) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def _fence(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def code_block(text: str) -> str:
    text = shorten(text)
    fence = _fence(text, 3)
    return f"{fence}mlir\n{text}\n{fence}"


def code(text: str) -> str:
    text = shorten(" ".join(text.split()), 200)
    fence, space = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{space}{text}{space}{fence}"


def prose(message: str) -> str:
    """One of our messages, which may quote the user: only its code spans are kept as markup."""
    parts = _CODE_SPAN.split(" ".join(shorten(message).split()))
    parts[::2] = [_PUNCTUATION.sub(r"\\\g<0>", part) for part in parts[::2]]
    # Two spans in a row would read as one longer fence.
    parts[2:-1:2] = [part or " " for part in parts[2:-1:2]]
    return "".join(parts)


def as_plain_text(markdown: str) -> str:
    """Remove the markup that we write, for a client that shows none. Code keeps its text."""

    def unwrap(found: re.Match[str]) -> str:
        if found["span"] is not None:
            return f"`{found['span'].strip()}`"
        return found["block"] or found["escaped"] or ""

    return _MARKUP.sub(unwrap, markdown)
