"""Pays for imports and first uses before the client is answered, so that no keystroke does."""

import importlib
from collections.abc import Iterable

from lsprotocol import types

from mlir_analysis.engine.document import Document
from mlir_analysis.ir.registry import all_definitions
from mlir_analyzer.lsp.diagnostics import DiagnosticCache
from mlir_analyzer.lsp.positions import Positions
from mlir_analyzer.lsp.protocol import converter

_SAMPLE = """\
#tail = affine_map<(d0)[s0] -> (s0 - d0, 4)>
func.func @sample(%n: index, %t: tensor<?xf32>, %x: f32) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %r = scf.for %i = %c0 to %n step %c4 iter_args(%a = %t) -> (tensor<?xf32>) {
    %size = affine.min #tail(%i)[%n]
    %rest = affine.apply affine_map<()[s0] -> (s0 - (s0 floordiv 4) * 4)>()[%n]
    %buffer = memref.alloca(%rest) : memref<?xf32>
    %e = tensor.empty(%size) : tensor<?xf32>
    %f = linalg.fill ins(%x : f32) outs(%e : tensor<?xf32>) -> tensor<?xf32>
    %at = arith.addi %i, %c0 : index
    %b = tensor.insert_slice %f into %a[%at] [%size] [1] : tensor<?xf32> into tensor<?xf32>
    scf.yield %b : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}
"""


def warm_up(methods: Iterable[str]) -> None:
    all_definitions()
    importlib.import_module("mlir_analysis.bounds.solver")
    for type_ in (
        *(types.METHOD_TO_TYPES[method][0] for method in methods),
        types.TextDocumentContentChangePartial,
    ):
        converter().get_structure_hook(type_)
    document = Document(_SAMPLE)
    positions = Positions(document.lines, types.PositionEncodingKind.Utf16)
    DiagnosticCache("", with_related_information=True).encode_all(
        document.placed_findings(settled=True), positions
    )
    document.replace_text(_SAMPLE.replace("affine.min", "affine.max"))
    document.quick_findings()
