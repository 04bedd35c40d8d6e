"""Triton's op that takes shared memory. The rest of its dialects are opaque."""

import re
from collections.abc import Callable
from math import prod

from mlir_analysis.assembly.declaration import define
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.spaces import WORKGROUP
from mlir_analysis.ir.views import Reserved

_DESCRIPTOR = re.compile(r"\.memdesc< ?((?:\d{1,9} ?x ?)*)(!tt\.ptr|(?:[su]?i|b?f)(\d{1,3}))")
_ALIAS = re.compile(r"#[\w$-]++(?![.<])")
_PADDING = re.compile(r"(\d{1,9}) ?: ?\+(\d{1,9})")


def _shared_bytes(op: Op, alias: Callable[[str], str | None]) -> Reserved:
    """As Triton sizes it for one block, if no cluster of blocks splits it."""
    text = op.result.type.text
    found = _DESCRIPTOR.search(text)
    layouts = [alias(name) for name in _ALIAS.findall(text)]
    if found is None or None in layouts:
        return Reserved(WORKGROUP, None)
    layout = " ".join(filter(None, [text, *layouts]))
    count = prod(map(int, re.findall(r"\d+", found[1])))
    if re.search(r"fp4Padded\s*=\s*true", layout):
        count *= 2
    # Padding follows each full interval but the last element's.
    gaps = ((int(interval), int(pad)) for interval, pad in _PADDING.findall(layout))
    count += sum(max(count - 1, 0) // max(interval, 1) * pad for interval, pad in gaps)
    return Reserved(WORKGROUP, -(-count * int(found[3] or 64) // 8))


for _dialect in "ttg", "triton_gpu":
    define(
        f"{_dialect}.local_alloc",
        "A new buffer in the block's shared memory, filled from a tensor if one is given.",
        "src?",
        "result",
        format="[| $src |] @attrs : @signature($src,$result)",
        traits=Trait.IMPORTED,  # Only its syntax and its memory are declared.
        reserves=_shared_bytes,
    )
