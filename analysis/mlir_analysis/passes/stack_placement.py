"""Which allocations end up on the stack of a target."""

from functools import cached_property

from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import ShapedType, TensorType
from mlir_analysis.passes.eliminate_empty_tensors.search import survives
from mlir_analysis.settings import Target

TENSOR_ALLOCATIONS = ("tensor.empty", "bufferization.alloc_tensor")
STACK_ALLOCATIONS = ("memref.alloca", *TENSOR_ALLOCATIONS)


class Placement:
    def __init__(self, function: Op, target: Target) -> None:
        self._function = function
        self._target = target

    @cached_property
    def _is_dispatch(self) -> bool:
        ops = self._function.walk(skip=Trait.FUNCTION)
        return any(op.definition.name.startswith("hal.interface.") for op in ops)

    @cached_property
    def awaits_tiling(self) -> bool:
        """A dispatch with no loop and no workgroup id still works on whole tensors."""
        ops = self._function.walk(skip=Trait.FUNCTION)
        is_tiled = any(op.definition.loop or op.name == "hal.interface.workgroup.id" for op in ops)
        return not is_tiled and self._is_dispatch

    def is_on_stack(self, op: Op) -> bool:
        if not self.would_be_on_stack(op):
            return False
        return op.kind == "memref.alloca" or survives(op, self._target)

    def would_be_on_stack(self, op: Op) -> bool:
        """If elimination leaves it, which costs more to find out."""
        type_ = op.results[0].type if len(op.results) == 1 else None
        if not isinstance(type_, ShapedType) or not type_.ranked:
            return False
        if op.kind == "memref.alloca":
            return True
        if isinstance(type_, TensorType) and type_.encoding and "sparse" in type_.encoding.text:
            return False
        space = op.attrs.get("memory_space")
        return (space is None or space.text.startswith("0 : ")) and self.tensors_use_stack(op)

    def tensors_use_stack(self, op: Op) -> bool:
        """Whether the target gives a stack buffer to a tensor that this op allocates."""
        if self._target not in (Target.ANY, Target.IREE_3):
            return False
        parent = op.parent
        while parent is not None and not parent.definition.traits & Trait.FUNCTION:
            if parent.definition.traits & Trait.REPEATS:
                return True
            parent = parent.parent
        return self._is_dispatch
