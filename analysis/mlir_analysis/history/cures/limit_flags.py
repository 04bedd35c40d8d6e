"""The last resort: raising the compiler's limit. A GPU's shared memory has no such flag."""

from __future__ import annotations

import re
from collections.abc import Iterable

from mlir_analysis.findings import TextEdit
from mlir_analysis.history.blame import Blame
from mlir_analysis.history.cures.changes import Change, Source

_STATED_LIMIT = re.compile(r"\bmax_stack_allocation_size\s*=\s*(\d+)")
_MAX_STACK = 1 << 26  # No thread has a stack this large, so such a program would only crash later.


def raised_limits(blames: Iterable[Blame], source: Source | None) -> Change | None:
    """What lets all these findings pass; None if there is no such thing."""
    titles, flags, edits, stack = [], [], list[TextEdit](), 0
    codes = set()
    for blame in blames:
        size = blame.data.get("bytes")
        codes.add(blame.code)
        if blame.code == "stack-limit" and isinstance(size, int) and 0 < size <= _MAX_STACK:
            stack = max(stack, 1 << (size - 1).bit_length())  # IREE takes only powers of two.
        elif blame.code != "large-vector":
            return None
    if stack:
        titles.append(f"raise the stack limit to {stack:,} bytes")
        # A target in the source overrides the flag.
        stated = list(_STATED_LIMIT.finditer(source.text)) if source else []
        edits = [TextEdit(*found.span(1), str(stack)) for found in stated if int(found[1]) < stack]
        flags += [f"--iree-llvmcpu-stack-allocation-limit={stack}"] * (not edits)
    if "large-vector" in codes:
        titles.append("allow vectors of any size, which are slow to compile")
        flags.append("--iree-llvmcpu-fail-on-large-vector=false")
    title = ", and ".join(titles)
    return Change(title[0].upper() + title[1:], tuple(edits), tuple(flags)) if titles else None
