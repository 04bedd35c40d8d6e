"""Ops that make and free buffers."""

from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.dialects.memref.checks import (
    ALIGNMENT,
    memref_type,
    require_identity_layout,
    require_same_space,
)
from mlir_analysis.dialects.memref.layouts import is_understood
from mlir_analysis.dialects.shaped import checks
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.bufferization import OUR_YIELDS, OURS_ONLY
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import DYNAMIC, MemRefType, StridedLayout, show_types
from mlir_analysis.wording import counted


def layout_symbols(type_: MemRefType) -> int:
    """How many values an allocation needs to fix this type's layout."""
    layout = type_.layout
    if isinstance(layout, StridedLayout):
        return (layout.offset, *layout.strides).count(DYNAMIC)
    return layout.num_symbols if isinstance(layout, AffineMap) else 0


def _verify_allocation(op: Op) -> None:
    checks.require_dynamic_sizes(op, "dynamicSizes")
    type_, given = memref_type(op.result), len(op.group("symbolOperands"))
    wanted = counted(layout_symbols(type_), "symbol")
    require(
        given == layout_symbols(type_) or not is_understood(type_),
        f"the layout of {type_} needs {wanted} in brackets, but gets {given}",
    )


def _define_allocation(name: str, summary: str, traits: int = 0) -> None:
    define(
        name,
        summary,
        "dynamicSizes:index* symbolOperands:index*",
        "memref:memref",
        attrs={"alignment": ALIGNMENT},
        format="~( $dynamicSizes ) [| ~[ $symbolOperands ] |] @spelt_out(alignment) @attrs "
        ": type($memref)",
        traits=Trait.ALLOCATES | traits,
        verify=_verify_allocation,
        result_sizes=checks.sized_by("dynamicSizes"),
    )


_define_allocation("memref.alloc", "A new buffer on the heap, with undefined contents.")
_define_allocation(
    "memref.alloca",
    "A new buffer on the stack, which lives until its function or allocation scope ends.",
    Trait.ON_STACK,
)
define(
    "memref.dealloc",
    "Frees a buffer that was allocated on the heap.",
    "memref:any_memref",
    format="$memref @attrs : type($memref)",
    frees=("memref",),
)


def _verify_realloc(op: Op) -> None:
    source, result = memref_type(op.operand("source")), memref_type(op.result)
    for type_ in (source, result):
        require(type_.rank == 1, f"{type_} must have one dimension", "type-mismatch")
    require_identity_layout(source, result)
    require_same_space(source, result)
    checks.require_same_element(source, result)
    checks.require_dynamic_sizes(op, "dynamicResultSize")


define(
    "memref.realloc",
    "Replaces a flat buffer by one of another size that starts with the same elements.",
    "source:memref dynamicResultSize:index?",
    "result:memref",
    attrs={"alignment": ALIGNMENT},
    format="$source [| ~( $dynamicResultSize ) |] @spelt_out(alignment) @attrs "
    ": type($source) to type($result)",
    traits=Trait.ALLOCATES,
    verify=_verify_realloc,
    reads=("source",),
    frees=("source",),
    result_sizes=checks.sized_by("dynamicResultSize"),
)


def _verify_scope(op: Op) -> None:
    body = checks.only_block(op)
    if body is None:
        return
    require(not body.args, "the body takes no arguments")
    last = body.last
    if last is None or not last.kind or not last.has(Trait.TERMINATOR):
        return
    if not last.length and last.prev is not None and not last.prev.kind:
        return  # It is implied, and the unknown op before it may be the real terminator.
    message = f"the body must end in `memref.alloca_scope.return`, not `{last.name}`"
    require(last.kind == "memref.alloca_scope.return", message)
    wanted, given = [v.type for v in op.results], [v.type for v in last.operands]
    require(
        len(wanted) == len(given) and not any(map(checks.differ, wanted, given)),
        f"the body returns ({show_types(given)}), but the results are ({show_types(wanted)})",
        "type-mismatch",
    )


define(
    "memref.alloca_scope",
    "Runs its body, then releases the stack buffers allocated in it.",
    results="results*",
    regions=("bodyRegion",),
    format="@results($results) $bodyRegion @attrs",
    traits=Trait.RECURSIVE | Trait.SINGLE_BLOCK | Trait.CHOICE | Trait.STACK_SCOPE,
    verify_context=_verify_scope,
    terminator="memref.alloca_scope.return",
    releases_stack=True,
    bufferization=OURS_ONLY,
)
define(
    "memref.alloca_scope.return",
    "Ends a `memref.alloca_scope` and gives its results.",
    "results*",
    format="@attrs [| $results : type($results) |]",
    traits=Trait.PURE | Trait.TERMINATOR,
    parents=("memref.alloca_scope",),
    bufferization=OUR_YIELDS,
)
