"""Writes out every element of a result that a run kept as a NumPy file."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from mlir_analysis.errors import UserError

MAX_ELEMENTS = 1 << 22  # About 50 MB of text, which is as much as an editor opens.


def write_as_text(kept: Path) -> Path:
    """Write a text file beside it, with one innermost row on each line, after its indices."""
    array = np.atleast_1d(np.load(kept, mmap_mode="r"))
    if array.size > MAX_ELEMENTS:
        raise UserError(f"{array.size:,} elements are too many to show; save the result instead")
    path = kept.with_suffix(".txt")
    with path.open("w") as file:
        for index in np.ndindex(array.shape[:-1]):
            label = ", ".join([*map(str, index), ":"])
            print(f"[{label}]", *array[index].astype(str).tolist(), file=file)
    return path
