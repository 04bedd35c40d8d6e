"""How far IREE has got with a function, and for which kind of device."""

import re

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.interfaces import as_structured
from mlir_analysis.ir.views import DimOf

_GPU_DIALECTS = ("gpu.", "iree_gpu.", "nvgpu.", "amdgpu.", "spirv.")
_GPU_WORDS = re.compile(r"iree_gpu\.|LLVMGPU|SPIRV")
_CONFIGURATIONS = ("translation_info", "compilation_info", "lowering_config")
# A scalable size stands in brackets of its own.
_TILE_LIST = re.compile(r"(\w+\s*=\s*)?\[((?:(?:\d+|\[\d+\]),\s*)*(?:\d+|\[\d+\]))\]")
_NOT_TILES = ("interchange", "native_vector_size")


def is_for_gpu(ops: list[Op]) -> bool:
    for op in ops:
        if op.name.startswith(_GPU_DIALECTS):
            return True
        if any(_GPU_WORDS.search(op.attrs[key].text) for key in _CONFIGURATIONS if key in op.attrs):
            return True
    return False


def is_undivided(ops: list[Op]) -> bool:
    """With no loop and no workgroup id, a dispatch still works on whole tensors."""
    return not any(op.definition.loop or op.name == "hal.interface.workgroup.id" for op in ops)


def has_tiles_to_come(ops: list[Op]) -> bool:
    """Whether some op is still larger than a tile that its `lowering_config` asks for."""
    if any("compilation_info" in op.attrs for op in ops):  # IREE replaces it before it tiles.
        return True
    bounds = Bounds()
    return any(_exceeds_its_tiles(op, bounds) for op in ops if "lowering_config" in op.attrs)


def _exceeds_its_tiles(op: Op, bounds: Bounds) -> bool:
    nest = as_structured(op) if op.results else None
    if nest is None:
        return False
    extents = {
        loop: bounds.range(DimOf(operand, dim)).upper
        for operand, affine_map in zip(nest.inputs + nest.outputs, nest.maps, strict=False)
        for dim, loop in enumerate(affine_map.dim_positions() or [])
    }
    for key, sizes in _TILE_LIST.findall(op.attrs["lowering_config"].text):
        if not key.startswith(_NOT_TILES):
            for loop, tile in enumerate(map(int, re.findall(r"\d+", sizes))):
                extent = extents.get(loop, 0)
                if tile and (extent is None or extent > tile):
                    return True
    return False
