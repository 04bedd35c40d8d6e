"""Makes shapes as static as they are known to be, and removes slices and casts that do nothing."""

from __future__ import annotations

from collections.abc import Sequence

from mlir_analysis.ir.affine import Dim
from mlir_analysis.ir.attributes import DenseArrayAttr
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import (
    constant_int,
    kept_dims,
    mix,
    mixed,
    queried_dim,
    same_index,
    slice_of,
    tied_destination,
    unmix,
)
from mlir_analysis.ir.types import DYNAMIC, ShapedType, TensorType, Type
from mlir_analysis.ir.views import DimOf, Index, Slice
from mlir_analysis.passes.canonicalize.driver import Pattern, Rewriter
from mlir_analysis.passes.index_forms import known_size, same_slice
from mlir_analysis.passes.one_shot.subsets import is_inserted_part
from mlir_analysis.passes.tile import on_tensors


def fold_dim(rewriter: Rewriter, op: Op) -> None:
    source, dim = op.operands[0], constant_int(op.operands[1])
    if dim is None or not isinstance(source.type, ShapedType) or not 0 <= dim < source.type.rank:
        return
    size = known_size(source, dim)
    if size != DimOf(source, dim):
        rewriter.replace(op, [rewriter.before(op).size(size)])


def fold_cast(rewriter: Rewriter, op: Op) -> None:
    source, wanted = op.operands[0], op.result.type
    inner = source.defined_by(op.kind)
    if source.type is wanted:
        rewriter.replace(op, [source])
    elif inner and inner.operands[0].type is wanted:
        rewriter.replace(op, inner.operands)
    elif inner and _refines(inner.operands[0].type, source.type, wanted):
        rewriter.replace(op, [rewriter.before(op).cast(inner.operands[0], wanted)])


def _refines(exact: Type, *loose: Type) -> bool:
    """Whether the first tensor type says all that the others do."""
    return isinstance(exact, TensorType) and all(
        isinstance(other, TensorType)
        and other.ranked
        and other.rank == exact.rank
        and other.with_shape(exact.shape) is exact
        and all(b in (a, DYNAMIC) for a, b in zip(exact.shape, other.shape, strict=True))
        for other in loose
    )


def _uncast(value: Value) -> Value:
    """The value before a cast that only forgets sizes."""
    cast = value.made_with(Trait.CAST)
    return cast.operands[0] if cast and _refines(cast.operands[0].type, value.type) else value


def _literal(indices: Sequence[Index]) -> list[Index]:
    """Negative constants stay operands, since the verifier would reject them as numbers."""
    return [i if (n := constant_int(i)) is None or n < 0 else n for i in indices]


def fold_empty(rewriter: Rewriter, op: Op) -> None:
    type_ = op.result.type
    if not isinstance(type_, TensorType) or type_.encoding is not None:
        return
    sizes = mix(type_.shape, op.operands)
    if (known := _literal(sizes)) != sizes:
        emit = rewriter.before(op)
        rewriter.replace(op, [emit.cast(emit.empty(known, type_.element), type_)])


def _static_slice(op: Op, whole: Type, part: Type) -> tuple[Slice, TensorType] | None:
    """The slice with its constants written in, and its type then, if the verifier allows it."""
    written = slice_of(op)
    if written is None or not isinstance(whole, TensorType) or not isinstance(part, TensorType):
        return None
    slice_ = Slice(*map(_literal, written))
    kept = kept_dims(written.sizes, part.shape)
    if kept is None or not _is_in_bounds(slice_, whole) or 0 in slice_.strides:
        return None
    static = unmix(slice_.sizes)[0]
    return slice_, part.with_shape(static[dim] for dim in kept)


def _is_in_bounds(slice_: Slice, whole: TensorType) -> bool:
    for extent, offset, size, stride in zip(whole.shape, *slice_, strict=True):
        if extent == DYNAMIC or not isinstance(offset, int):
            continue
        span = (size - 1) * stride if isinstance(size, int) and isinstance(stride, int) else 0
        if offset >= extent or not 0 <= offset + span < extent:
            return False
    return True


def _is_whole(op: Op, whole: Value, part: Value) -> bool:
    slice_ = slice_of(op)
    if slice_ is None or whole.type is not part.type:
        return False
    for dim, (offset, size, stride) in enumerate(zip(*slice_, strict=True)):
        if constant_int(offset) != 0 or constant_int(stride) != 1:
            return False
        extent = known_size(whole, dim)
        if isinstance(extent, DimOf):
            if not isinstance(size, Value) or queried_dim(size) != extent:
                return False
        elif not same_index(size, extent):
            return False
    return True


def fold_extract_slice(rewriter: Rewriter, op: Op) -> None:
    source, type_ = op.operands[0], op.result.type
    insert = source.op if source.op and source.op.definition.inserts else None
    if _is_whole(op, source, op.result):
        rewriter.replace(op, [source])
    elif insert and insert.operands[0].type is type_ and same_slice(slice_of(op), slice_of(insert)):
        rewriter.replace(op, insert.operands[:1])
    elif found := _static_slice(op, _uncast(source).type, type_):
        slice_, exact = found
        if slice_ != slice_of(op) or _uncast(source) is not source:
            emit = rewriter.before(op)
            smaller = emit.extract_slice(_uncast(source), slice_, exact)
            rewriter.replace(op, [emit.cast(smaller, type_)])


def fold_insert_slice(rewriter: Rewriter, op: Op) -> None:
    source, dest = op.operands[:2]

    if op.results and is_inserted_part(op, source):
        rewriter.replace(op, [dest])
    elif op.results and _is_whole(op, dest, source) and _may_change_buffer(op):
        rewriter.replace(op, [source])
    elif (found := _static_slice(op, dest.type, source.type)) and found[0] != slice_of(op):
        place = op if op.results else op.parent
        assert place is not None
        op.set_operand(0, rewriter.before(place).cast(source, found[1]))
        rewriter.revisit(value.op for value in op.operands)
        for group, indices in found[0]._asdict().items():
            static, dynamic = unmix(indices)
            op.set_attr(f"static_{group}", DenseArrayAttr(static))
            op.set_group(group, dynamic)
        rewriter.touch(op)


def _may_change_buffer(insert: Op) -> bool:
    """In a loop, inserting a whole tensor may be what keeps the yield in its iter_arg's buffer."""
    value = insert.operands[0]
    while value is not insert.operands[1] and value.op and value.op.block is insert.block:
        if (tied := tied_destination(value)) is None:
            break
        value = value.op.operands[tied]
    return value is insert.operands[1] or insert.enclosing(Trait.REPEATS) is None


def fold_pad(rewriter: Rewriter, op: Op) -> None:
    source, type_ = op.operands[0], op.result.type
    amounts = mixed(op, "low") + mixed(op, "high")
    if "nofold" in op.attrs or any(constant_int(amount) != 0 for amount in amounts):
        return
    if _refines(source.type, type_) or _refines(type_, source.type):
        rewriter.replace(op, [rewriter.before(op).cast(source, type_)])


def fold_reshape(rewriter: Rewriter, op: Op) -> None:
    source, type_ = op.operands[0], op.result.type
    inner = source.made_with(Trait.RESHAPE)
    original = inner.operands[0] if inner else source
    if original.type is type_ and isinstance(type_, TensorType) and type_.is_static:
        rewriter.replace(op, [original])


def fold_extract(rewriter: Rewriter, op: Op) -> None:
    source, indices = op.operands[0], [constant_int(index) for index in op.operands[1:]]
    if splat := source.defined_by("tensor.splat"):
        rewriter.replace(op, splat.operands[:1])
    elif listed := source.defined_by("tensor.from_elements"):
        flat = 0
        for index, extent in zip(indices, source.shaped.shape, strict=True):
            if index is None or not 0 <= index < extent:
                return
            flat = flat * extent + index
        rewriter.replace(op, [listed.operands[flat]])


def absorb_casts(rewriter: Rewriter, op: Op) -> None:
    """Let a linalg op use its operands' static types, where those agree with each other."""
    exact = [_uncast(value) for value in op.operands]
    view = on_tensors(op) if exact != op.operands else None
    if view is None or not all(m.is_projected_permutation() for m in view.maps):
        return
    lengths: dict[int, int] = {}
    unknown: set[int] = set()
    for value, indexing in zip(exact, view.maps, strict=True):
        for position, expr in enumerate(indexing.results):
            size = value.shaped.shape[position]
            assert isinstance(expr, Dim)
            if size != DYNAMIC and lengths.setdefault(expr.position, size) != size:
                return
            if size == DYNAMIC:
                unknown.add(expr.position)
    if op.has(Trait.SHAPES_ALIKE) and unknown & lengths.keys():
        return
    rewriter.revisit(value.op for value in op.operands)
    for index, value in enumerate(exact):
        op.set_operand(index, value)
    for result, output in zip(op.results, exact[len(view.inputs) :], strict=True):
        uses, loose = result.uses(), result.type
        result.type = output.type
        as_before = rewriter.after(op).cast(result, loose)
        for user, index in uses:
            user.set_operand(index, as_before)
        rewriter.revisit([as_before.op, *as_before.users])
    rewriter.touch(op)


PATTERNS: dict[str, Pattern] = {"tensor.extract": fold_extract, "tensor.pad": fold_pad}
