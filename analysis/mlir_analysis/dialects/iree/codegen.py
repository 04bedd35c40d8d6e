"""What IREE 3 turns a dispatch's loads and stores into, before it tiles them."""

from mlir_analysis.assembly.declaration import define
from mlir_analysis.dialects.shaped import checks

define(
    "iree_codegen.load_from_buffer",
    "Reads the whole of a buffer as a tensor.",
    "buffer:any_memref",
    "tensor:tensor",
    format="$buffer @attrs : type($buffer) -> type($tensor)",
    result_sizes=checks.sized_like("buffer"),
    reads=("buffer",),
)
define(
    "iree_codegen.store_to_buffer",
    "Writes a tensor over the whole of a buffer.",
    "tensor:tensor buffer:any_memref",
    format="$tensor , $buffer @attrs : type($tensor) into type($buffer)",
    writes=("buffer",),
)
