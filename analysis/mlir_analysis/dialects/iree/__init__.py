"""The IREE ops that models and dispatches are made of. The rest of its dialects are opaque."""

from mlir_analysis.dialects.iree import (
    codegen,
    dispatch,
    globals_,
    hal,
    handles,
    host,
    linalg_ext,
    testing,
    util,
)

__all__ = [
    "codegen",
    "dispatch",
    "globals_",
    "hal",
    "handles",
    "host",
    "linalg_ext",
    "testing",
    "util",
]
