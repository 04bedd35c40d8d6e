"""Ops that have moved to the bufferization dialect."""

from mlir_analysis.assembly.declaration import old_spelling
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.dialects.bufferization.conversions import (
    parse_old_to_buffer,
    parse_old_to_tensor,
    read_buffer_type,
)
from mlir_analysis.ir.attributes import UNIT


def _parse_tensor_store(p: Parser) -> None:
    """`%tensor, %buffer : memref<4xf32>`"""
    p.operands["source"] = [p.operand()]
    p.expect(",")
    comma = p.stretch(p.position - 1)
    p.rewrite(comma, " in writable" + " " * (comma[1] == p.offset))
    p.operands["dest"] = [p.operand()]
    p.attr_dict()
    p.attrs["writable"] = UNIT
    buffer, tensor, written = read_buffer_type(p)
    p.types.update(source=[tensor], dest=[buffer], result=[])
    p.rewrite(written, f"({tensor}, ", written, ") -> ()")


old_spelling(
    "memref.tensor_store", "bufferization.materialize_in_destination", 18, _parse_tensor_store
)
old_spelling("memref.tensor_load", "bufferization.to_tensor", 14, parse_old_to_tensor)
old_spelling("memref.buffer_cast", "bufferization.to_buffer", 14, parse_old_to_buffer)
old_spelling("memref.clone", "bufferization.clone", 14)
