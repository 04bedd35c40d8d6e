"""Which allocations end up on the stack of a target."""

from functools import cached_property

from mlir_analysis.devices import Device, Processor
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import OpDef, Trait
from mlir_analysis.ir.spaces import stated_space
from mlir_analysis.ir.types import ShapedType, TensorType
from mlir_analysis.passes import dispatch_stage as stage
from mlir_analysis.passes.eliminate_empty_tensors.search import survives
from mlir_analysis.settings import Target


def allocates_tensor(op: Op) -> bool:
    is_new = op.has(Trait.EMPTY | Trait.ALLOCATES) and not op.has(Trait.IMPORTED)
    return is_new and len(op.results) == 1 and is_tensor(op.result)


def may_use_stack(definition: OpDef) -> bool:
    """Whether an op of this kind allocates on the stack, or a tensor that may end up there."""
    makes_tensor = definition.traits & Trait.ALLOCATES and definition.bufferization
    return bool(makes_tensor or definition.traits & (Trait.ON_STACK | Trait.EMPTY))


class Placement:
    def __init__(self, function: Op, target: Target, device: Device, in_log: bool = False) -> None:
        self._function = function
        self._target = target
        self.device = device
        self._in_log = in_log
        self._tile_loops: dict[Op, bool] = {}

    def forget_ops(self) -> None:
        """After a small edit, keep only what was concluded about the function as a whole."""
        self._tile_loops.clear()
        for name in "ops", "allocations":
            self.__dict__.pop(name, None)

    @cached_property
    def ops(self) -> list[Op]:
        return self._function.walk(skip=Trait.FUNCTION)

    @cached_property
    def allocations(self) -> list[Op]:
        traits = Trait.ALLOCATES | Trait.EMPTY
        return [op for op in self.ops if op.definition.traits & traits and len(op.results) == 1]

    @cached_property
    def _is_dispatch(self) -> bool:
        return stage.has_dispatch_interface(self.ops)

    @cached_property
    def _is_kernel(self) -> bool:
        """Whether it is sure to be compiled for a device."""
        return stage.is_marked_as_dispatch(self._function) or self._is_dispatch

    @cached_property
    def processor(self) -> Processor:
        """What runs the function. One that shows no sign is taken for a CPU's."""
        if not self._is_kernel and stage.is_host_code(self._function, self.ops):
            return Processor.OTHER
        return self.device.processor or stage.processor_shown(self.ops) or Processor.CPU

    @property
    def is_for_cpu(self) -> bool:
        return self.processor is Processor.CPU

    @property
    def is_configured(self) -> bool:
        """Whether IREE has chosen a pipeline for it, which takes a target."""
        return "translation_info" in self._function.attrs

    @property
    def has_stack_limit(self) -> bool:
        is_checked = self._target.toolchain.checks_stack and self.device.checks_stack
        return is_checked and self.is_for_cpu

    @cached_property
    def is_compiling(self) -> bool:
        """Whether it is a step of a whole compilation, with more passes to come."""
        if self._in_log or stage.is_in_executable(self._function):
            return True
        return any(op.has(Trait.MARKER) for op in self.ops)

    @cached_property
    def _is_whole_dispatch(self) -> bool:
        return self._is_dispatch and stage.is_undivided(self.ops)

    @cached_property
    def awaits_tiling(self) -> bool:
        """Whether its tensors will shrink. On `iree-3`, a function by itself is judged as it is."""
        if not self._target.toolchain.may_overflow_stack and not self.is_compiling:
            return False
        return self._is_whole_dispatch or stage.has_tiles_to_come(self.ops)

    def is_checked(self, op: Op) -> bool:
        """Whether it is on a stack whose size matters, to IREE's check or at run time."""
        if not self.is_on_stack(op) or not self.device.checks_stack:
            return False
        may_be_upstream = self._target.toolchain.may_overflow_stack and not self._is_kernel
        return may_be_upstream or self.processor is not Processor.OTHER

    def is_on_stack(self, op: Op) -> bool:
        if not self.would_be_on_stack(op):
            return False
        if op.has(Trait.ON_STACK):
            return True
        if not survives(op, self._target) or not self.is_for_cpu:
            return False
        return not (self.is_compiling and self._is_whole_dispatch)

    def would_be_on_stack(self, op: Op) -> bool:
        """If elimination leaves it, which costs more to find out."""
        type_ = op.results[0].type if len(op.results) == 1 else None
        if not isinstance(type_, ShapedType) or not type_.ranked:
            return False
        if op.has(Trait.ON_STACK):
            return True
        if isinstance(type_, TensorType) and type_.encoding and "sparse" in type_.encoding.text:
            return False
        return stated_space(op) is None and self.tensors_use_stack(op)

    def tensors_use_stack(self, op: Op) -> bool:
        """Whether the target gives a stack buffer to a tensor that this op allocates."""
        if not self._target.toolchain.checks_stack:
            return False
        parent, loops = op.parent, []
        while parent is not None and not parent.definition.traits & Trait.FUNCTION:
            if parent.definition.traits & Trait.REPEATS:
                loops.append(parent)
            parent = parent.parent
        if not loops:
            return self._is_dispatch
        # A program's own loops stay on the host, which puts no tensor on a stack.
        if not stage.passes_tensors(self._function) or any(map(self._steps_over_tiles, loops)):
            return True
        return self._is_kernel

    def _steps_over_tiles(self, loop: Op) -> bool:
        if loop not in self._tile_loops:
            self._tile_loops[loop] = stage.steps_over_tiles(loop)
        return self._tile_loops[loop]
