"""Computes a value where it is to be inserted, instead of in a `tensor.empty` of its own."""

from mlir_analysis.passes.eliminate_empty_tensors.rewrite import eliminate
from mlir_analysis.passes.framework import ELIMINATE, Pass

PASS = Pass(ELIMINATE, "Replace an empty tensor by the slice that it ends up in.", eliminate)
