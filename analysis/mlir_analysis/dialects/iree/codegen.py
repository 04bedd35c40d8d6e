"""What IREE 3 turns a dispatch's loads and stores into, before it tiles them."""

from mlir_analysis.assembly.declaration import define
from mlir_analysis.dialects.iree.hal import is_writable_binding
from mlir_analysis.dialects.shaped import checks
from mlir_analysis.ir.bufferization import Bufferization, ignores, reads
from mlir_analysis.ir.builder import Builder
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait

define(
    "iree_codegen.load_from_buffer",
    "Reads the whole of a buffer as a tensor.",
    "buffer:any_memref",
    "tensor:tensor",
    format="$buffer @attrs : type($buffer) -> type($tensor)",
    result_sizes=checks.sized_like("buffer"),
    reads=("buffer",),
    bufferization=Bufferization(
        role=ignores, writable=lambda op: is_writable_binding(op.operands[0]), external=True
    ),
    traits=Trait.LOADS_BINDING,
)


def _load_back(b: Builder, store: Op) -> Value:
    tensor, buffer = store.operands
    return b.op("iree_codegen.load_from_buffer", [tensor.type], buffer=buffer).result


define(
    "iree_codegen.store_to_buffer",
    "Writes a tensor over the whole of a buffer.",
    "tensor:tensor buffer:any_memref",
    format="$tensor , $buffer @attrs : type($tensor) into type($buffer)",
    writes=("buffer",),
    bufferization=Bufferization(role=reads, load_back=_load_back),
)
