"""The linalg ops and spellings of other releases."""

from mlir_analysis.assembly.declaration import unmodelled

unmodelled("linalg", "map reduce scaled_contract")
