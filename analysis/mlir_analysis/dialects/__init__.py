"""One declaration for each op. A dialect is imported when its first op is met."""

from mlir_analysis.ir.registry import register_dialect

CORE_DIALECTS = (
    "affine", "arith", "bufferization", "builtin", "cf", "func", "index", "linalg", "math",
    "memref", "scf", "tensor", "vector",
)  # fmt: skip
IREE_DIALECTS = ("flow", "hal", "iree_codegen", "iree_linalg_ext", "iree_tensor_ext", "util")

for _name in CORE_DIALECTS:
    register_dialect([_name], f"{__name__}.{_name}")
register_dialect([*IREE_DIALECTS, "check"], f"{__name__}.iree")
register_dialect(["gpu"], f"{__name__}.gpu")
register_dialect(["ub"], f"{__name__}.ub")
register_dialect(["triton_gpu", "ttg"], f"{__name__}.triton")
