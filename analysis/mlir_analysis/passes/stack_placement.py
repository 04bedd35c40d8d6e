"""Which allocations end up on the stack of a target."""

from functools import cached_property

from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import OpDef, Trait
from mlir_analysis.ir.types import ShapedType, TensorType
from mlir_analysis.passes.dispatch_stage import has_tiles_to_come, is_for_gpu, is_undivided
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
    def __init__(self, function: Op, target: Target, in_log: bool = False) -> None:
        self._function = function
        self._target = target
        self._in_log = in_log

    @cached_property
    def _ops(self) -> list[Op]:
        return self._function.walk(skip=Trait.FUNCTION)

    @cached_property
    def _is_dispatch(self) -> bool:
        return any(op.definition.name.startswith("hal.interface.") for op in self._ops)

    @cached_property
    def is_for_gpu(self) -> bool:
        """Its tensors go to registers or shared memory, and the CPU's limit is not its own."""
        return is_for_gpu([self._function, *self._ops])

    @cached_property
    def _is_compiling(self) -> bool:
        """Whether it is a step of a whole compilation, with more passes to come."""
        holders = self._function.source.ancestors()
        if self._in_log or any(op.name.startswith("hal.executable") for op in holders):
            return True
        return any(op.has(Trait.MARKER) for op in self._ops)

    @cached_property
    def _is_whole_dispatch(self) -> bool:
        return self._is_dispatch and is_undivided(self._ops)

    @cached_property
    def awaits_tiling(self) -> bool:
        """Whether its tensors will shrink. On `iree-3`, a function by itself is judged as it is."""
        if not self._target.toolchain.may_overflow_stack and not self._is_compiling:
            return False
        return self._is_whole_dispatch or has_tiles_to_come(self._ops)

    def is_on_stack(self, op: Op) -> bool:
        if not self.would_be_on_stack(op):
            return False
        if op.has(Trait.ON_STACK):
            return True
        if not survives(op, self._target) or self.is_for_gpu:
            return False
        return not (self._is_compiling and self._is_whole_dispatch)

    def would_be_on_stack(self, op: Op) -> bool:
        """If elimination leaves it, which costs more to find out."""
        type_ = op.results[0].type if len(op.results) == 1 else None
        if not isinstance(type_, ShapedType) or not type_.ranked:
            return False
        if op.has(Trait.ON_STACK):
            return True
        if isinstance(type_, TensorType) and type_.encoding and "sparse" in type_.encoding.text:
            return False
        space = op.attrs.get("memory_space")
        return (space is None or space.text.startswith("0 : ")) and self.tensors_use_stack(op)

    def tensors_use_stack(self, op: Op) -> bool:
        """Whether the target gives a stack buffer to a tensor that this op allocates."""
        if not self._target.toolchain.checks_stack:
            return False
        parent = op.parent
        while parent is not None and not parent.definition.traits & Trait.FUNCTION:
            if parent.definition.traits & Trait.REPEATS:
                return True
            parent = parent.parent
        return self._is_dispatch
