"""Ops that allocate and free memory around bufferization."""

from collections.abc import Sequence

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.dialects.shaped import checks
from mlir_analysis.ir.bufferization import IGNORES, READS
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import I1
from mlir_analysis.ir.views import Size
from mlir_analysis.wording import counted


def _verify_alloc_tensor(op: Op) -> None:
    if op.group("copy"):
        require(not op.group("dynamic_sizes"), "takes no sizes when it copies a tensor")
    else:
        checks.require_dynamic_sizes(op, "dynamic_sizes")


def _allocated_sizes(op: Op, index: int) -> Sequence[Size]:
    sizes = checks.sized_like("copy") if op.group("copy") else checks.sized_by("dynamic_sizes")
    return sizes(op, index)


define(
    "bufferization.alloc_tensor",
    "A tensor that always gets a new buffer, either undefined or a copy of another tensor.",
    "dynamic_sizes:index* copy:any_tensor? size_hint:index?",
    "result:any_tensor",
    attrs={"memory_space": kinds.optional(kinds.ANY)},
    types={"copy": "result"},
    format="~( $dynamic_sizes ) [| copy ~( $copy ) |] [| size_hint ~= ~$size_hint |] "
    "@spelt_out(memory_space) @attrs : type($result)",
    traits=Trait.ALLOCATES,
    verify=_verify_alloc_tensor,
    result_sizes=_allocated_sizes,
    bufferization=READS,
)
# Its effects stay unknown, since freeing a tensor would count as no effect at all.
define(
    "bufferization.dealloc_tensor",
    "Frees the storage behind a tensor.",
    "tensor:any_tensor",
    format="$tensor @attrs : type($tensor)",
    bufferization=IGNORES,
)
define(
    "bufferization.clone",
    "A new buffer with the contents of another.",
    "input:any_memref",
    "output:any_memref",
    format="$input @attrs : type($input) to type($output)",
    traits=Trait.ALLOCATES,
    reads=("input",),
    result_sizes=checks.sized_like("input"),
)


def _verify_dealloc(op: Op) -> None:
    memrefs, conditions, retained = op.segments
    message = f"needs {counted(memrefs, 'condition')}, one for each buffer, not {conditions}"
    require(memrefs == conditions, message)
    message = f"needs {counted(retained, 'result')}, one for each retained buffer"
    require(len(op.results) == retained, message)


define(
    "bufferization.dealloc",
    "Frees each buffer whose condition holds, unless it shares memory with a retained one.",
    "memrefs:any_memref* conditions:i1* retained:any_memref*",
    "updatedConditions:i1*",
    types={"updatedConditions": lambda types: [I1] * len(types.groups["retained"])},
    format="[| ( $memrefs : type($memrefs) ) if ( $conditions ) |] "
    "[| retain ( $retained : type($retained) ) |] @attrs",
    verify=_verify_dealloc,
    frees=("memrefs",),
    frees_if=("conditions", "retained"),
)
