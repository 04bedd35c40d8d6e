"""The memory space that a buffer is in, by the name that users know it by."""

import re

from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import MemRefType

STACK, HEAP, WORKGROUP, PRIVATE = "stack", "heap", "workgroup", "private"
_GPU_SPACE = re.compile(r"#(?:gpu\.address_space|spirv\.storage_class)< ?(\w+) ?>")
_NAMES = {"workgroup": WORKGROUP, "private": PRIVATE, "function": PRIVATE}


def stated_space(allocation: Op) -> str | None:
    """`workgroup`, `private`, or any other space as it is written. None for the default one."""
    type_ = allocation.result.type
    space = type_.space if isinstance(type_, MemRefType) else allocation.attrs.get("memory_space")
    return space_named(space)


def space_named(space: Attribute | None) -> str | None:
    if space is None or space.text.startswith("0 : "):
        return None
    known = _GPU_SPACE.fullmatch(space.text)
    return _NAMES.get(known[1].lower() if known else "", space.text.removesuffix(" : i64"))
