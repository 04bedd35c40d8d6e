"""The IREE ops that carry sizes and effects. The rest of its dialects are opaque."""

from mlir_analysis.dialects.iree import codegen, dispatch, hal, util

__all__ = ["codegen", "dispatch", "hal", "util"]
