"""Memrefs at run time, and their flattening into LLVM values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.program import MAX_RANK, CannotLower
from mlir_analysis.codegen.values import (
    NULL,
    POINTER,
    Int,
    Val,
    as_val,
    constant,
    element_of,
    lanes_of,
    scalar_bytes,
)
from mlir_analysis.ir.types import (
    DYNAMIC,
    I64,
    MemRefType,
    StridedLayout,
    TensorType,
    Type,
    VectorType,
    row_major_strides,
)


@dataclass(frozen=True, slots=True)
class Buffer:
    """A ranked memref. What is known while compiling stays a number, even through casts."""

    element: Type
    owner: Val  # The heap block to free, or null. Under the sanitizer, its record of the memory.
    data: Val
    capacity: Int  # The bytes from `data` to the end of the underlying memory.
    offset: Int
    sizes: tuple[Int, ...]
    strides: tuple[Int, ...]

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def item_bytes(self) -> int:
        return bytes_of(self.element)

    def view(self, offset: Int, sizes: Sequence[Int], strides: Sequence[Int]) -> Buffer:
        return replace(self, offset=offset, sizes=tuple(sizes), strides=tuple(strides))


@dataclass(frozen=True, slots=True)
class Unranked:
    """Sizes and strides are vectors of `MAX_RANK` lanes, so that it is a plain value too."""

    owner: Val
    data: Val
    capacity: Val
    offset: Val
    rank: Val
    sizes: Val
    strides: Val


Lowered: TypeAlias = Val | Buffer | Unranked
AnyBuffer = TypeVar("AnyBuffer", Buffer, Unranked)


def bytes_of(type_: Type) -> int:
    """The size of a memref's element. Vectors are not padded."""
    if isinstance(type_, MemRefType):
        return sum(8 * (part.lanes or 1) for part in part_types(type_))
    return scalar_bytes(type_) * (lanes_of(type_) or 1)


def layout_of(type_: MemRefType) -> StridedLayout:
    layout = type_.strided()
    if layout is None:
        raise CannotLower(f"the layout of {type_} is not strided")
    return layout


def part_types(type_: Type) -> list[Val]:
    """Placeholders for the LLVM values that stand for one of this type."""
    if isinstance(type_, TensorType):
        raise CannotLower(f"{type_} was not bufferized")
    if not isinstance(type_, MemRefType):
        return [Val("poison", element_of(type_), lanes_of(type_))]
    word, table = constant(0), constant(0, I64, MAX_RANK)
    shape = [word] * (2 * type_.rank) if type_.ranked else [word, table, table]
    return [NULL, NULL, word, word, *shape]


def flatten(value: Lowered) -> list[Val]:
    if isinstance(value, Val):
        return [value]
    head = [value.owner, value.data, as_val(value.capacity), as_val(value.offset)]
    if isinstance(value, Unranked):
        return [*head, value.rank, value.sizes, value.strides]
    return [*head, *map(as_val, value.sizes + value.strides)]


def unflatten(type_: Type, source: Iterator[Val]) -> Lowered:
    parts = [next(source) for _ in part_types(type_)]
    if not isinstance(type_, MemRefType):
        return parts[0]
    if not type_.ranked:
        return Unranked(*parts)
    owner, data, capacity, offset, *shape = parts
    sizes, strides = tuple(shape[: type_.rank]), tuple(shape[type_.rank :])
    return refine(Buffer(type_.element, owner, data, capacity, offset, sizes, strides), type_)


def unflatten_all(types: Iterable[Type], parts: Iterable[Val]) -> list[Lowered]:
    source = iter(parts)
    return [unflatten(type_, source) for type_ in types]


def refine(buffer: Buffer, type_: MemRefType) -> Buffer:
    """Take from the type whatever it states."""

    def stated(static: Sequence[int], actual: Sequence[Int]) -> list[Int]:
        return [a if s == DYNAMIC else s for s, a in zip(static, actual, strict=True)]

    layout = layout_of(type_)
    [offset] = stated([layout.offset], [buffer.offset])
    sizes, strides = stated(type_.shape, buffer.sizes), stated(layout.strides, buffer.strides)
    return replace(buffer.view(offset, sizes, strides), element=type_.element)


def forget_rank(code: Code, buffer: Buffer | Unranked) -> Unranked:
    if isinstance(buffer, Unranked):
        return buffer
    if buffer.rank > MAX_RANK:
        raise CannotLower(f"its rank is over {MAX_RANK}")

    def table(numbers: Sequence[Int]) -> Val:
        vector = constant(0, I64, MAX_RANK)
        for dim, number in enumerate(numbers):
            vector = code.insert(vector, as_val(number), dim)
        return vector

    owner, data, capacity, offset, *_ = flatten(buffer)
    sizes, strides = table(buffer.sizes), table(buffer.strides)
    return Unranked(owner, data, capacity, offset, constant(buffer.rank), sizes, strides)


def with_rank(code: Code, buffer: Unranked, element: Type, rank: int) -> Buffer:
    sizes, strides = (
        tuple(code.extract(table, dim) for dim in range(rank))
        for table in (buffer.sizes, buffer.strides)
    )
    return Buffer(
        element, buffer.owner, buffer.data, buffer.capacity, buffer.offset, sizes, strides
    )


def dense_strides(code: Code, sizes: Sequence[Int]) -> tuple[Int, ...]:
    strides: list[Int] = [1] if sizes else []
    for size in reversed(sizes[1:]):
        strides.append(code.mul(strides[-1], size))
    return tuple(reversed(strides))


def dense_buffer(data: Val, element: Type, shape: Sequence[int]) -> Buffer:
    """Over memory that is not on the heap."""
    count, *strides = row_major_strides([1, *shape])
    capacity = count * bytes_of(element)
    return Buffer(element, NULL, data, capacity, 0, tuple(shape), tuple(strides))


def of_scalars(code: Code, buffer: Buffer) -> Buffer:
    """A buffer of vectors, seen with their dimensions after its own."""
    vector = buffer.element
    if not isinstance(vector, VectorType):
        return buffer
    offset, *strides = (code.mul(n, lanes_of(vector)) for n in (buffer.offset, *buffer.strides))
    sizes = (*buffer.sizes, *vector.shape)
    flat = buffer.view(offset, sizes, (*strides, *row_major_strides(vector.shape)))
    return replace(flat, element=vector.element)


def position(code: Code, buffer: Buffer, indices: Sequence[Int]) -> Int:
    """In elements from `data`."""
    return code.dot(indices, buffer.strides, buffer.offset)


def address(code: Code, buffer: Buffer, indices: Sequence[Int] | None = None) -> Val:
    """Of the first element by default."""
    at = buffer.offset if indices is None else position(code, buffer, indices)
    return code.advance(buffer.data, at, buffer.item_bytes)


def checked_address(code: Code, buffer: Buffer, indices: Sequence[Int]) -> Val:
    for dim, (index, size) in enumerate(zip(indices, buffer.sizes, strict=True)):
        message = f"out-of-bounds access: index {{}} in dimension {dim}, whose size is {{}}"
        code.check(code.compare("ult", index, size), message, index, size)
    return address(code, buffer, indices)


def require_same_sizes(code: Code, source: Buffer, target: Buffer) -> None:
    if source.rank != target.rank:
        raise CannotLower("its operands differ in rank")
    for dim, (a, b) in enumerate(zip(source.sizes, target.sizes, strict=True)):
        message = (
            f"shape mismatch: dimension {dim} has size {{}} in the input and {{}} in the output"
        )
        code.check(code.compare("eq", a, b), message, a, b)


def capacity_in_elements(code: Code, buffer: Buffer) -> Int:
    if isinstance(buffer.capacity, int):
        return buffer.capacity // buffer.item_bytes
    return code.binary("udiv", buffer.capacity, buffer.item_bytes)


def reach(code: Code, buffer: Buffer) -> tuple[Int, Int]:
    """The positions of the lowest and highest elements of a buffer that has any."""
    low = high = buffer.offset
    for size, stride in zip(buffer.sizes, buffer.strides, strict=True):
        span = code.mul(code.sub(size, 1), stride)
        low, high = code.add(low, code.least(span, 0)), code.add(high, code.greatest(span, 0))
    return low, high


def is_empty(code: Code, sizes: Sequence[Int]) -> Int:
    return code.any(code.compare("eq", size, 0) for size in sizes)


def load_item(code: Code, pointer: Val, type_: Type) -> Lowered:
    parts = []
    for like in part_types(type_):
        parts.append(code.load(pointer, like.element, like.lanes))
        pointer = _after(code, pointer, like) if isinstance(type_, MemRefType) else pointer
    return unflatten(type_, iter(parts))


def store_item(code: Code, pointer: Val, value: Lowered) -> None:
    for part in flatten(value):
        code.store(pointer, part)
        pointer = pointer if isinstance(value, Val) else _after(code, pointer, part)


def _after(code: Code, pointer: Val, part: Val) -> Val:
    return code.advance(pointer, part.lanes or 1, scalar_bytes(POINTER))
