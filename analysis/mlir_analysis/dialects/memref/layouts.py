"""The types of views of a buffer, as MLIR infers them. Sizes may be `DYNAMIC` throughout."""

from collections.abc import Sequence

from mlir_analysis.dialects.shaped.checks import differ, shapes_agree, sizes_agree
from mlir_analysis.dialects.shaped.reshapes import Groups, collapsed_shape
from mlir_analysis.ir.base import DialectAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.interfaces import kept_dims, unmix
from mlir_analysis.ir.types import DYNAMIC, MemRefType, StridedLayout, row_major_strides
from mlir_analysis.ir.views import Slice

_SPACE_WORDS = ("space", "descriptor_type", "storage_class")


def _times(a: int, b: int) -> int:
    return 0 if 0 in (a, b) else DYNAMIC if DYNAMIC in (a, b) else a * b


def _plus(a: int, b: int) -> int:
    return DYNAMIC if DYNAMIC in (a, b) else a + b


def strides_of(type_: MemRefType) -> StridedLayout | None:
    """Like `MemRefType.strided`, but as in MLIR, strides outside an empty dimension are dynamic."""
    if type_.layout is None and 0 in type_.shape:
        return StridedLayout(row_major_strides([size or DYNAMIC for size in type_.shape]))
    return type_.strided()


def has_identity_layout(type_: MemRefType) -> bool:
    """MLIR counts `strided<[1]>` as the identity, although it makes a different type."""
    return type_.layout is None or type_.layout == StridedLayout([1])


def is_understood(*types: MemRefType) -> bool:
    """False where another dialect's attribute is, or for all we know may be, a layout."""
    for type_ in types:
        if isinstance(type_.layout, DialectAttr):
            return False
        space = type_.space
        may_be_layout = type_.layout is None and isinstance(space, DialectAttr)
        if may_be_layout and not any(word in str(space) for word in _SPACE_WORDS):
            return False
    return True


def subview_type(
    source: MemRefType, slice_: Slice, shape: Sequence[int] | None = None
) -> MemRefType:
    """The type of a `memref.subview` of a strided source. `shape` may drop sizes of 1."""
    layout = strides_of(source)
    assert layout is not None, f"{source} is not strided"
    offsets, sizes, steps = (unmix(indices)[0] for indices in slice_)
    offset = layout.offset
    for start, stride in zip(offsets, layout.strides, strict=True):
        offset = _plus(offset, _times(start, stride))
    kept = range(len(sizes)) if shape is None else kept_dims(sizes, shape)
    assert kept is not None, f"{shape} is no rank reduction of {sizes}"
    strided = StridedLayout((_times(layout.strides[dim], steps[dim]) for dim in kept), offset)
    return MemRefType([sizes[dim] for dim in kept], source.element, strided, source.space)


def subview_dims(op: Op) -> list[int]:
    """The dimension of a `memref.subview`'s source that each dimension of its result walks."""
    return kept_dims(op.ints("static_sizes"), op.result.shaped.shape) or []


def collapsed_type(source: MemRefType, groups: Groups, strict: bool = False) -> MemRefType | None:
    """None if a group is not contiguous; with `strict`, also if the type can't prove it is."""
    shape = collapsed_shape(source.shape, groups)
    if has_identity_layout(source):
        return MemRefType(shape, source.element, None, source.space)
    layout = strides_of(source)
    if layout is None or not all(groups):
        return None
    strides = []
    for group in groups:
        inner = next((dim for dim in reversed(group) if source.shape[dim] != 1), group[0])
        # A dynamic size may turn out to be 1, which makes its stride meaningless.
        is_sure = inner == group[0] or source.shape[inner] != DYNAMIC
        stride = layout.strides[inner] if is_sure else DYNAMIC
        strides.append(stride)
        for dim in reversed(group[1:]):
            stride, outer = _times(stride, source.shape[dim]), layout.strides[dim - 1]
            if strict and DYNAMIC in (stride, outer):
                return None
            if source.shape[dim - 1] != 1 and not sizes_agree(stride, outer):
                return None
    return MemRefType(shape, source.element, StridedLayout(strides, layout.offset), source.space)


def expanded_type(source: MemRefType, shape: Sequence[int], groups: Groups) -> MemRefType | None:
    """None if the source is not strided."""
    if has_identity_layout(source):
        return MemRefType(shape, source.element, None, source.space)
    layout = strides_of(source)
    if layout is None:
        return None
    strides = [1] * len(shape)
    for group, stride in zip(groups, layout.strides, strict=True):
        for dim in reversed(group):
            strides[dim], stride = stride, _times(stride, shape[dim])
    return MemRefType(shape, source.element, StridedLayout(strides, layout.offset), source.space)


def transposed_type(source: MemRefType, order: Sequence[int]) -> MemRefType:
    """Dimension `i` of the result is dimension `order[i]` of the strided source."""
    layout = strides_of(source)
    assert layout is not None, f"{source} is not strided"
    strided = StridedLayout((layout.strides[dim] for dim in order), layout.offset)
    return MemRefType([source.shape[dim] for dim in order], source.element, strided, source.space)


def with_identity_layout(type_: MemRefType) -> MemRefType:
    return MemRefType(type_.shape if type_.ranked else None, type_.element, None, type_.space)


def with_dynamic_layout(type_: MemRefType) -> MemRefType:
    """The type to which any strided buffer of this shape can be cast."""
    if not type_.ranked:
        return type_
    layout = StridedLayout([DYNAMIC] * type_.rank, DYNAMIC)
    return MemRefType(type_.shape, type_.element, layout, type_.space)


def cast_obstacle(source: MemRefType, result: MemRefType) -> str | None:
    """Why `memref.cast` can't turn one type into the other, if it can't."""
    if not (source.ranked or result.ranked or source is result):
        return "one of them must be ranked"
    if differ(source.element, result.element):
        return "their element types differ"
    if not shapes_agree(source, result):
        return "their shapes differ"
    if not is_understood(source, result):
        return None
    if source.space != result.space:
        return "their memory spaces differ"
    if not (source.ranked and result.ranked) or source.layout == result.layout:
        return None
    a, b = strides_of(source), strides_of(result)
    if a is None or b is None:
        return "their layouts differ and are not both strided"
    if not sizes_agree(a.offset, b.offset):
        return "their offsets differ"
    for dim, strides in enumerate(zip(a.strides, b.strides, strict=True)):
        if 1 not in (source.shape[dim], result.shape[dim]) and not sizes_agree(*strides):
            return "their strides differ"
    return None


def can_cast(source: MemRefType, result: MemRefType) -> bool:
    """Whether `memref.cast` verifies. It may still claim more than is true; see `always_casts`."""
    return cast_obstacle(source, result) is None


def always_casts(source: MemRefType, result: MemRefType) -> bool:
    """Whether every buffer of the first type has the offset and strides of the second."""
    if not can_cast(source, result) or source.space != result.space:
        return False
    if not result.ranked or (source.ranked and source.layout is None and result.layout is None):
        return True
    a, b = strides_of(source), strides_of(result)
    if not source.ranked or a is None or b is None:
        return source is result
    # The identity layout promises contiguity, which dynamic strides don't express.
    if result.layout is None and DYNAMIC in b.strides:
        return False
    pairs = zip((a.offset, *a.strides), (b.offset, *b.strides), strict=True)
    return all(wanted in (DYNAMIC, known) for known, wanted in pairs)
