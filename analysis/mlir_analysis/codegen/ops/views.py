"""Views of buffers, and questions about their shapes. Each view is checked as it is made."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlir_analysis.codegen import numeric
from mlir_analysis.codegen.buffers import (
    Buffer,
    Unranked,
    address,
    capacity_in_elements,
    dense_strides,
    forget_rank,
    is_empty,
    layout_of,
    position,
    reach,
    refine,
    with_rank,
)
from mlir_analysis.codegen.builder import Code, Variable
from mlir_analysis.codegen.index_math import divided
from mlir_analysis.codegen.lowering import Lowering, Results, lowers
from mlir_analysis.codegen.program import MAX_RANK
from mlir_analysis.codegen.values import Int, Val, as_val, constant, element_of
from mlir_analysis.dialects.shaped.reshapes import reassociation
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.interfaces import mix, mixed
from mlir_analysis.ir.types import DYNAMIC, I64, MemRefType


def _result_type(op: Op) -> MemRefType:
    assert isinstance(op.result.type, MemRefType)
    return op.result.type


def _source(code: Lowering, op: Op) -> Buffer | Unranked:
    source = code.get(op.operands[0])
    assert not isinstance(source, Val)
    return source


def _whole(code: Lowering, op: Op) -> Buffer:
    """The first operand, whose shape is about to be replaced."""
    source = _source(code, op)
    if isinstance(source, Buffer):
        return source
    return with_rank(code, source, op.operands[0].type.element, 0)


def _within_memory(code: Code, view: Buffer) -> Buffer:
    for size in view.sizes:
        code.check(code.compare("sge", size, 0), "the view has a dimension of size {}", size)
    low, high = reach(code, view)
    count = capacity_in_elements(code, view)
    inside = code.all([code.compare("ult", low, count), code.compare("ult", high, count)])
    message = "out-of-bounds view: it covers elements {} to {} of memory that holds {}"
    code.check(code.any([is_empty(code, view.sizes), inside]), message, low, high, count)
    return view


@lowers("memref.subview")
def _subview(code: Lowering, op: Op) -> Results:
    source, type_ = code.buffer(op.operands[0]), _result_type(op)
    offsets, sizes, steps = (code.indices(mixed(op, g)) for g in ("offsets", "sizes", "strides"))
    empty = is_empty(code, sizes)
    for dim, (first, size, step) in enumerate(zip(offsets, sizes, steps, strict=True)):
        last, limit = code.add(first, code.mul(code.sub(size, 1), step)), source.sizes[dim]
        ends = [code.compare("ult", first, limit), code.compare("ult", last, limit)]
        fits = code.any([empty, code.all([code.compare("sgt", size, 0), *ends])])
        message = (
            f"out-of-bounds slice: indices {{}} to {{}} in dimension {dim}, whose size is {{}}"
        )
        code.check(fits, message, first, last, limit)
    strides = [code.mul(a, b) for a, b in zip(source.strides, steps, strict=True)]
    kept = _kept_dims(op.ints("static_sizes"), strides, type_)
    offset = position(code, source, offsets)
    return refine(source.view(offset, [sizes[d] for d in kept], [strides[d] for d in kept]), type_)


def _kept_dims(sizes: Sequence[int], strides: Sequence[Int], type_: MemRefType) -> list[int]:
    """Which unit dimension stays is plain only from its stride, if at all."""
    wanted = layout_of(type_).strides
    kept: list[int] = []
    for dim, size in enumerate(sizes):
        if len(kept) == type_.rank or (size == 1 and type_.shape[len(kept)] != 1):
            continue
        can_drop = _leading_units(sizes[dim:]) > _leading_units(type_.shape[len(kept) :])
        if not (can_drop and wanted[len(kept)] != strides[dim]):
            kept.append(dim)
    return kept


def _leading_units(sizes: Sequence[int]) -> int:
    return next((dim for dim, size in enumerate(sizes) if size != 1), len(sizes))


@lowers("memref.cast")
def _cast(code: Lowering, op: Op) -> Results:
    source, type_ = _source(code, op), _result_type(op)
    if not type_.ranked:
        return forget_rank(code, source)
    failure = f"can't cast to {type_}:".replace("{", "{{").replace("}", "}}")
    if isinstance(source, Unranked):
        rank = source.rank
        code.check(code.compare("eq", rank, type_.rank), f"{failure} the rank is {{}}", rank)
        source = with_rank(code, source, type_.element, type_.rank)
    stated = refine(source, type_)
    for dim, (actual, size) in enumerate(zip(source.sizes, stated.sizes, strict=True)):
        message = f"{failure} dimension {dim} has size {{}}"
        code.check(code.compare("eq", actual, size), message, actual)
    empty = is_empty(code, source.sizes)
    for dim, (actual, stride) in enumerate(zip(source.strides, stated.strides, strict=True)):
        harmless = [empty, code.compare("eq", source.sizes[dim], 1)]
        message = f"{failure} dimension {dim} has stride {{}}"
        code.check(code.any([code.compare("eq", actual, stride), *harmless]), message, actual)
    fits = code.any([code.compare("eq", source.offset, stated.offset), empty])
    code.check(fits, f"{failure} the offset is {{}}", source.offset)
    return stated


@lowers("memref.reinterpret_cast")
def _reinterpret_cast(code: Lowering, op: Op) -> Results:
    [offset], sizes, strides = (code.indices(mixed(op, g)) for g in ("offsets", "sizes", "strides"))
    view = _whole(code, op).view(offset, sizes, strides)
    return _within_memory(code, refine(view, _result_type(op)))


@lowers("memref.view")
def _view(code: Lowering, op: Op) -> Results:
    source, type_ = code.buffer(op.operands[0]), _result_type(op)
    shift = code.add(source.offset, code.index(op.operands[1]))
    message = "out-of-bounds view: it starts at byte {} of memory that holds {}"
    code.check(code.compare("ule", shift, source.capacity), message, shift, source.capacity)
    sizes = code.indices(mix(type_.shape, op.operands[2:]))
    data, capacity = code.advance(source.data, shift, 1), code.sub(source.capacity, shift)
    view = source.view(0, sizes, dense_strides(code, sizes))
    return _within_memory(code, replace(view, element=type_.element, data=data, capacity=capacity))


@lowers("vector.type_cast")
def _type_cast(code: Lowering, op: Op) -> Results:
    source, type_ = code.buffer(op.operands[0]), _result_type(op)
    capacity = code.sub(source.capacity, code.mul(source.offset, source.item_bytes))
    view = source.view(0, type_.shape, dense_strides(code, type_.shape))
    return replace(view, element=type_.element, data=address(code, source), capacity=capacity)


@lowers("memref.transpose")
def _transpose(code: Lowering, op: Op) -> Results:
    source = code.buffer(op.operands[0])
    order = op.attr("permutation", AffineMap).dim_positions() or []
    sizes, strides = [source.sizes[d] for d in order], [source.strides[d] for d in order]
    return source.view(source.offset, sizes, strides)


@lowers("memref.expand_shape")
def _expand_shape(code: Lowering, op: Op) -> Results:
    source, type_ = code.buffer(op.operands[0]), _result_type(op)
    given = op.group("output_shape")
    has_sizes = len(given) == op.ints("static_output_shape").count(DYNAMIC) > 0
    sizes = code.indices(mixed(op, "output_shape") if has_sizes else type_.shape)
    strides: list[Int] = [1] * type_.rank
    for dim, group in enumerate(reassociation(op)):
        whole, stride = source.sizes[dim], source.strides[dim]
        for inner in group:
            if sizes[inner] == DYNAMIC:  # The old spelling leaves it to be worked out.
                others = code.product(sizes[d] for d in group if d != inner)
                sizes[inner] = divided(code, "floordiv", whole, others)
        for inner in reversed(group):
            strides[inner], stride = stride, code.mul(stride, sizes[inner])
        count = code.product(sizes[inner] for inner in group)
        natural = code.all(code.compare("sge", sizes[inner], 0) for inner in group)
        message = f"can't expand dimension {dim}, whose size is {{}}, to {{}} elements"
        code.check(code.all([natural, code.compare("eq", count, whole)]), message, whole, count)
    return refine(source.view(source.offset, sizes, strides), type_)


@lowers("memref.collapse_shape")
def _collapse_shape(code: Lowering, op: Op) -> Results:
    source = code.buffer(op.operands[0])
    sizes, strides = [], []
    for group in reassociation(op):
        size, stride = source.sizes[group[-1]], source.strides[group[-1]]
        for dim in reversed(group[:-1]):
            # A unit dimension's stride means nothing.
            is_first = code.compare("eq", size, 1)
            if isinstance(is_first, Val) and stride != 1:
                stride = code.select(is_first, source.strides[dim], stride)
            elif is_first is True and source.sizes[dim] != 1:
                stride = source.strides[dim]
            adjoins = code.compare("eq", source.strides[dim], code.mul(size, stride))
            harmless = [code.compare("eq", source.sizes[dim], 1), is_empty(code, source.sizes)]
            message = f"can't collapse dimension {dim}: its elements are not contiguous"
            code.check(code.any([adjoins, *harmless]), message)
            size = code.mul(size, source.sizes[dim])
        sizes.append(size)
        strides.append(stride)
    return refine(source.view(source.offset, sizes, strides), _result_type(op))


@lowers("memref.reshape")
def _reshape(code: Lowering, op: Op) -> Results:
    source, shape, type_ = _whole(code, op), code.buffer(op.operands[1]), _result_type(op)

    def size_at(dim: Int) -> Val:
        return code.resize(code.load(address(code, shape, [dim]), element_of(shape.element)), I64)

    if type_.ranked:
        sizes = [size_at(dim) if n == DYNAMIC else n for dim, n in enumerate(type_.shape)]
        view = source.view(source.offset, sizes, dense_strides(code, sizes))
        return _within_memory(code, refine(view, type_))
    rank = as_val(shape.sizes[0])
    code.require(code.test("ule", rank, MAX_RANK), f"the rank {{}} is over {MAX_RANK}", rank)
    table = constant(0, I64, MAX_RANK)
    all_sizes, all_strides, count = (Variable(code, like) for like in (table, table, rank))
    all_sizes.set(table)
    all_strides.set(table)
    count.set(constant(1))
    with code.loop(0, rank) as step:
        dim = code.sub(code.sub(rank, 1), step)
        size = size_at(dim)
        all_sizes.set(code.insert(all_sizes.get(), size, dim))
        all_strides.set(code.insert(all_strides.get(), count.get(), dim))
        count.set(code.binary("mul", count.get(), size))
    flat = forget_rank(code, _within_memory(code, source.view(source.offset, [count.get()], [1])))
    return replace(flat, rank=rank, sizes=all_sizes.get(), strides=all_strides.get())


@lowers("memref.dim")
def _dim(code: Lowering, op: Op) -> Results:
    source, dim = _source(code, op), code.index(op.operands[1])
    if isinstance(source, Buffer) and isinstance(dim, int) and 0 <= dim < source.rank:
        return source.sizes[dim]
    array = forget_rank(code, source)
    message = "there is no dimension {} in a buffer of rank {}"
    code.check(code.compare("ult", dim, array.rank), message, dim, array.rank)
    return numeric.freeze(code, code.extract(array.sizes, dim))


@lowers("memref.rank")
def _rank(code: Lowering, op: Op) -> Results:
    return _source(code, op).rank


@lowers("memref.extract_strided_metadata")
def _metadata(code: Lowering, op: Op) -> Results:
    source = code.buffer(op.operands[0])
    return [source.view(0, (), ()), source.offset, *source.sizes, *source.strides]


@lowers("memref.extract_aligned_pointer_as_index")
def _pointer(code: Lowering, op: Op) -> Results:
    return code.cast("ptrtoint", _source(code, op).data, I64)
