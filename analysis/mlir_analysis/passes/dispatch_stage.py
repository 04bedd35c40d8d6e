"""How far IREE has got with a function, and for which kind of device."""

import re
from dataclasses import replace

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.devices import Device, Processor
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import as_loop, as_structured, constant_int
from mlir_analysis.ir.spaces import PRIVATE, WORKGROUP, stated_space
from mlir_analysis.ir.types import ShapedType
from mlir_analysis.ir.views import DimOf, Loop
from mlir_analysis.passes.framework import Symbols
from mlir_analysis.settings import Settings

# Most of these ops are opaque, so their names are all that we have.
_VARIANT = "hal.executable.variant"
_EXECUTABLES = ("hal.executable", "flow.executable", "stream.executable")
_DISPATCH_INTERFACE = "hal.interface."
_WORKGROUP_ID = "hal.interface.workgroup.id"
_HOST_DIALECTS = (
    "flow.", "stream.", "hal.", "check.", "util.func",
    "stablehlo.", "chlo.", "tosa.", "torch.",
)  # fmt: skip
_GPU_DIALECTS = ("gpu.", "iree_gpu.", "nvgpu.", "amdgpu.", "spirv.")
_GPU_WORDS = re.compile(r"gpu\.|LLVMGPU|SPIRV")
_VMVX_WORDS = re.compile(r"vmvx_pipeline|VMVX")
_TARGET = "hal.executable.target"
_HOST_ATTRS = ("hal.device.targets", "stream.affinity.default", "iree.abi.stub")
_MAX_INDEX_USERS = 200
_CONFIGURATIONS = ("translation_info", "compilation_info", "lowering_config", "mapping")
# A scalable size stands in brackets of its own.
_TILE_LIST = re.compile(r"(\w+\s*=\s*)?\[((?:(?:\d+|\[\d+\]),\s*)*(?:\d+|\[\d+\]))\]")
_NOT_TILES = ("interchange", "native_vector_size")


def device_of(function: Op, settings: Settings, symbols: Symbols) -> Device:
    """By the nearest target around the function, as IREE looks it up, and the user's own limit."""
    device, source = settings.device, function.source
    for holder in (source, *source.ancestors()):
        if (text := _target_text(holder)) is not None:
            device = device.with_target(text, symbols.alias)
            break
    if settings.stack_limit is None:
        return device
    return replace(device, stack_bytes=settings.stack_limit)


def _target_text(holder: Op) -> str | None:
    if _TARGET in holder.attrs:
        return holder.attrs[_TARGET].text
    head = holder.template.text
    has_one = holder.name == _VARIANT or (holder.template.guessed and f"{_TARGET} =" in head)
    return head if has_one else None


def is_in_executable(function: Op) -> bool:
    return any(op.name.startswith(_EXECUTABLES) for op in function.source.ancestors())


def has_dispatch_interface(ops: list[Op]) -> bool:
    return any(op.definition.name.startswith(_DISPATCH_INTERFACE) for op in ops)


def is_marked_as_dispatch(function: Op) -> bool:
    holders = (function.source, *function.source.ancestors())
    has_target = any(_target_text(holder) is not None for holder in holders)
    return has_target or "translation_info" in function.attrs or is_in_executable(function)


def is_host_code(function: Op, ops: list[Op]) -> bool:
    """For a function that shows no sign of being a dispatch."""
    holders = (function.source, *function.source.ancestors())
    if any(key in holder.attrs for holder in holders for key in _HOST_ATTRS):
        return True
    # A fragment of a dispatch may have its loads without its bindings.
    is_host = any(op.has(Trait.HOST) or op.name.startswith(_HOST_DIALECTS) for op in ops)
    return is_host and (function.name.startswith("util.") or not _loads_bindings(ops))


def _loads_bindings(ops: list[Op]) -> bool:
    return any(
        op.has(Trait.LOADS_BINDING) and not op.enclosing(Trait.UNMODELLED | Trait.HOST)
        for op in ops
    )


def processor_shown(ops: list[Op]) -> Processor | None:
    """What a function's own ops and attributes say that it runs on."""
    for op in ops:
        if op.name.startswith(_GPU_DIALECTS):
            return Processor.GPU
        if op.has(Trait.ALLOCATES) and op.results and stated_space(op) in (WORKGROUP, PRIVATE):
            return Processor.GPU
        for key in _CONFIGURATIONS if op.attrs else ():
            if key in op.attrs and _GPU_WORDS.search(op.attrs[key].text):
                return Processor.GPU
            if key in op.attrs and _VMVX_WORDS.search(op.attrs[key].text):
                return Processor.OTHER
    return None


def passes_tensors(function: Op) -> bool:
    """Whether it takes or returns one, as an entry point of a whole program does."""
    if not function.has(Trait.FUNCTION) or not function.regions or not function.regions[0].blocks:
        return False
    ends = [block.last for block in function.regions[0].blocks if block.last]
    return any(map(is_tensor, [*function.body.args, *(v for end in ends for v in end.operands)]))


def steps_over_tiles(op: Op) -> bool:
    """Whether a loop cuts tensors into tiles, rather than repeating work or walking a sequence."""
    loop = as_loop(op)
    if loop is None:
        return False
    if loop.parallel or op.source.definition.loop is None:  # The pipeline made it.
        return True
    reached = list(loop.variables)
    for value in reached:
        for user in value.users[:_MAX_INDEX_USERS]:
            if any(isinstance(v.type, ShapedType) for v in (*user.operands, *user.results)):
                if _places_a_tile(loop, value, user):
                    return True
            elif len(reached) < _MAX_INDEX_USERS:
                reached += (result for result in user.results if result not in reached)
    return False


def _places_a_tile(loop: Loop, index: Value, user: Op) -> bool:
    if user.has(Trait.EMPTY | Trait.ALLOCATES):
        return True
    if "offsets" not in user.definition.group_index:
        return False
    takes_each = index in loop.variables and constant_int(loop.steps[0]) == 1
    return index in user.group("sizes") or not takes_each


def is_undivided(ops: list[Op]) -> bool:
    """With no loop and no workgroup id, a dispatch still works on whole tensors."""
    return not any(op.definition.loop or op.name == _WORKGROUP_ID for op in ops)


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
