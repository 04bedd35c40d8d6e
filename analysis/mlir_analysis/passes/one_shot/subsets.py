"""Which ops put a part into a tensor, and which value is that very part."""

from mlir_analysis.ir.bufferization import bufferization_of
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import slice_of
from mlir_analysis.passes.index_forms import same_slice


def inserts_part(op: Op) -> bool:
    """Whether its first operand overwrites a known part of its second."""
    return bool(op.definition.inserts or op.has(Trait.COPIES) or bufferization_of(op).written_slice)


def is_parallel_insert(op: Op) -> bool:
    """Such an op has no result, since its loop gathers the parts."""
    return op.definition.inserts is not None and not op.definition.results


def is_inserted_part(insert: Op, candidate: Value) -> bool:
    """Whether `candidate` is the very part of its destination that `insert` overwrites."""
    dest, extract = insert.operands[1], candidate.op
    if extract is None:
        return False
    if insert.has(Trait.COPIES):
        return candidate is dest
    if not extract.definition.extracts_from or extract.operands[0] is not dest:
        return False
    written_slice = bufferization_of(insert).written_slice or slice_of
    return same_slice(slice_of(extract), written_slice(insert))
