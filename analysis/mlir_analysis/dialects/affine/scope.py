"""Which values may be an affine map's dims and symbols.

A value is refused only if no release accepts it, and we understand all that it depends on.
"""

from collections.abc import Sequence

from mlir_analysis.errors import Invalid
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import constant_int, size_of
from mlir_analysis.ir.types import INDEX, UNKNOWN

_SCOPE = Trait.FUNCTION | Trait.SYMBOL_TABLE | Trait.UNMODELLED
_LOOPS = ("affine.for", "affine.parallel")
_MAP_LIKE = ("affine.apply", "affine.delinearize_index", "affine.linearize_index")
_MAX_STEPS = 64


def check_operands(op: Op, values: Sequence[Value], num_dims: int) -> None:
    for position, value in enumerate(values):
        is_dim = position < num_dims
        if not _may_be_valid(value, is_dim, op):
            role = "dim" if is_dim else "symbol"
            origin = "an affine loop's variable, " if is_dim else ""
            raise Invalid(
                f"{value.name} can't be an affine {role}: it must come from {origin}a constant or "
                "a value at the top level of the function"
            )


def _may_be_valid(value: Value, is_dim: bool, user: Op) -> bool:
    pending = [(value, is_dim)]
    for _ in range(_MAX_STEPS):
        if not pending:
            break
        value, is_dim = pending.pop()
        source, owner = value.op, _owner(value)
        if value.type is UNKNOWN or owner is None:
            continue
        if value.type is not INDEX:
            return False
        if owner.definition.traits & _SCOPE or (is_dim and not source and owner.kind in _LOOPS):
            continue
        if source and source.has(Trait.UNMODELLED | Trait.CONSTANT):
            continue
        if _is_outside_scope(owner, user):
            continue
        if source is None:
            return False
        if source.kind in ("memref.dim", "tensor.dim"):
            sizes = _sizes_behind(source, user)
            if sizes is None:
                return False
            pending += [(size, False) for size in sizes]
        elif source.has(Trait.PURE | Trait.RECURSIVE):
            pending += [(v, is_dim and source.kind in _MAP_LIKE) for v in source.operands]
        else:
            return False
    return True


def _owner(value: Value) -> Op | None:
    return None if value.block is None else value.block.parent


def _is_outside_scope(owner: Op, user: Op) -> bool:
    """Whether what `owner` holds may lie outside the user's scope, or there is no scope."""
    passed = False
    for ancestor in user.ancestors():
        if ancestor.definition.traits & _SCOPE:
            # In a pasted fragment, the function and what it defines are out of sight.
            return not passed
        passed |= ancestor is owner
    return True


def _sizes_behind(dim: Op, user: Op) -> list[Value] | None:
    """The values that must be symbols for this `dim` to be one; None if it can't be."""
    shaped = dim.operands[0]
    owner = _owner(shaped)
    if owner is None or owner.has(_SCOPE) or _is_outside_scope(owner, user):
        return []
    source, index = shaped.op, constant_int(dim.operands[1])
    if source is None or not (source.has(Trait.UNMODELLED) or source.kind.startswith("memref.")):
        return None
    if source.kind != "memref.alloc" or index is None:
        return []
    size = size_of(shaped, index)
    return [size] if isinstance(size, Value) else []
