"""Which allocations end up on the stack of a target."""

from functools import cached_property

from mlir_analysis.bounds.stack import is_at_entry
from mlir_analysis.devices import Device, Processor
from mlir_analysis.ir.bufferization import bufferization_of, is_tensor
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import OpDef, Trait
from mlir_analysis.ir.spaces import stated_space
from mlir_analysis.ir.types import ShapedType, TensorType
from mlir_analysis.passes import dispatch_stage as stage
from mlir_analysis.passes.eliminate_empty_tensors.search import content_uses, survives
from mlir_analysis.settings import Target

_STACK_ALIGNMENT = 16


def allocates_tensor(op: Op) -> bool:
    is_new = op.has(Trait.EMPTY | Trait.ALLOCATES) and not op.has(Trait.IMPORTED)
    return is_new and len(op.results) == 1 and is_tensor(op.result)


def may_use_stack(definition: OpDef) -> bool:
    """Whether an op of this kind allocates on the stack, or a tensor that may end up there."""
    makes_tensor = definition.traits & Trait.ALLOCATES and definition.bufferization
    is_implied = definition.bufferization is not None and definition.bufferization.allocates
    return bool(makes_tensor or is_implied or definition.traits & (Trait.ON_STACK | Trait.EMPTY))


def bytes_per_trip(alloca: Op, size: int) -> int:
    """An alloca outside the entry block moves the stack pointer, which stays aligned."""
    return size + -size % max(alloca.int_attr("alignment"), _STACK_ALIGNMENT)


def _needs_its_buffer(op: Op) -> bool:
    """Not if it folds: to a constant, to a tensor that it pads by nothing, or into its readers."""
    if op.result.shaped.is_static and op.operands:
        is_constant = not op.regions and all(v.made_with(Trait.CONSTANT) for v in op.operands)
        if is_constant or op.operands[0].type is op.result.type:
            return False
    users = (user for user, _ in content_uses(op.result))
    return any(not user.results or any(map(is_tensor, user.results)) for user in users)


class Placement:
    def __init__(
        self, function: Op, target: Target, device: Device, is_midway: bool = False
    ) -> None:
        """`is_midway` says that more passes are to come, as in a log or a test of one pass."""
        self._function = function
        self._target = target
        self.device = device
        self._is_midway = is_midway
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
        return [
            op
            for op in self.ops
            if (op.definition.traits & traits or bufferization_of(op).allocates)
            and len(op.results) == 1
        ]

    @cached_property
    def _is_dispatch(self) -> bool:
        return stage.has_dispatch_interface(self.ops)

    @cached_property
    def is_kernel(self) -> bool:
        """Whether it is sure to be compiled for a device."""
        return stage.is_marked_as_dispatch(self._function) or self._is_dispatch

    @cached_property
    def processor(self) -> Processor:
        """What runs the function. One that shows no sign is taken for a CPU's."""
        if not self.is_kernel and stage.is_host_code(self._function, self.ops):
            return Processor.OTHER
        return self.device.processor or stage.processor_shown(self.ops) or Processor.CPU

    @property
    def is_for_cpu(self) -> bool:
        return self.processor is Processor.CPU

    @property
    def is_gpu_kernel(self) -> bool:
        return self.is_kernel and self.processor is Processor.GPU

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
        if self._is_midway or self.is_configured or stage.is_in_executable(self._function):
            return True
        return any(op.has(Trait.MARKER) for op in self.ops)

    @cached_property
    def _is_whole_dispatch(self) -> bool:
        is_dispatch = self._is_dispatch or stage.is_in_executable(self._function)
        return is_dispatch and stage.is_undivided(self.ops)

    @cached_property
    def awaits_tiling(self) -> bool:
        """Whether its tensors will shrink. On `iree-3`, a function by itself is judged as it is."""
        if not self._target.toolchain.may_overflow_stack and not self.is_compiling:
            return False
        return self._is_whole_dispatch or stage.has_tiles_to_come(self.ops)

    @cached_property
    def has_implied_buffers(self) -> bool:
        """Whether its pads and copies get buffers on the stack, as they stand.

        A pipeline that is still to run may fuse or vectorize them away.
        """
        if not self._target.toolchain.checks_stack or self.is_configured:
            return False
        if not (self._is_dispatch or (self.device.has_target and self.is_kernel)):
            return False
        is_early = self.awaits_tiling or (self.is_compiling and self._is_whole_dispatch)
        return self.has_stack_limit and not is_early

    def piles_up(self, op: Op) -> bool:
        """Whether each run of the op in a loop may take more stack, as upstream lowers it."""
        if not op.has(Trait.ON_STACK) or is_at_entry(op):
            return False
        is_upstream = self._target.toolchain.may_overflow_stack and not self.is_kernel
        return is_upstream and self.processor is not Processor.GPU

    def new_buffers_use_stack(self, op: Op) -> bool:
        """For an allocation that bufferization has made."""
        was_tensor = allocates_tensor(op) or allocates_tensor(op.source)
        if not was_tensor and (op.made_by is None or not self.is_kernel):
            return False
        return self.tensors_use_stack(op) and self.is_for_cpu

    def is_checked(self, op: Op) -> bool:
        """Whether it is on a stack whose size matters, to IREE's check or at run time."""
        if not self.is_on_stack(op) or not self.device.checks_stack:
            return False
        may_be_upstream = self._target.toolchain.may_overflow_stack and not self.is_kernel
        return may_be_upstream or self.processor is not Processor.OTHER

    def is_on_stack(self, op: Op) -> bool:
        if not self.would_be_on_stack(op):
            return False
        if op.has(Trait.ON_STACK):
            return True
        if bufferization_of(op).allocates:
            return _needs_its_buffer(op)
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
        if bufferization_of(op).allocates and not self.has_implied_buffers:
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
        if not stage.passes_tensors(self._function.source) or any(
            map(self._steps_over_tiles, loops)
        ):
            return True
        return self.is_kernel

    def _steps_over_tiles(self, loop: Op) -> bool:
        if loop not in self._tile_loops:
            self._tile_loops[loop] = stage.steps_over_tiles(loop)
        return self._tile_loops[loop]
