"""Unified diffs that `patch` and `git apply` accept."""

import difflib
import re

_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def unified_diff(name: str, old: str, new: str) -> bytes:
    rows = difflib.unified_diff(_LINE.findall(old), _LINE.findall(new), name, name)
    ended = (
        row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in rows
    )
    return "".join(ended).encode("utf-8", "surrogateescape")
