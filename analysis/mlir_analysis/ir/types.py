"""The builtin types. They are interned, so compare them with `is`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from operator import attrgetter
from typing import Self, cast
from weakref import WeakValueDictionary

from mlir_analysis.ir.affine import AffineMap, Dim, Sym
from mlir_analysis.ir.base import Attribute, DialectAttr

DYNAMIC = -(2**63)  # A `?` size, stride or offset, as MLIR's generic form writes it.

FLOAT_WIDTHS = {
    "f16": 16, "bf16": 16, "tf32": 19, "f32": 32, "f64": 64, "f80": 80, "f128": 128,
    "f4E2M1FN": 4, "f6E2M3FN": 6, "f6E3M2FN": 6, "f8E3M4": 8, "f8E4M3": 8, "f8E4M3FN": 8,
    "f8E4M3FNUZ": 8, "f8E4M3B11FNUZ": 8, "f8E5M2": 8, "f8E5M2FNUZ": 8, "f8E8M0FNU": 8,
    "f8E5M3FNU": 8,
}  # fmt: skip

_TEXT, _IS_EXACT = attrgetter("text"), attrgetter("exact")
_interned: WeakValueDictionary[tuple[object, ...], Type] = WeakValueDictionary()


def show_size(size: int) -> str:
    return "?" if size == DYNAMIC else str(size)


class Type(Attribute):
    # `exact` is false when another dialect's text is inside, which may have several spellings.
    __slots__ = ("__weakref__", "exact")
    exact: bool

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @classmethod
    def _intern(cls, *key: object) -> tuple[Self, bool]:
        """The one instance for this key, and whether it is new and must be filled in."""
        found = _interned.get(key := (cls, key))
        if found is not None:
            return cast(Self, found), False
        made = _interned[key] = object.__new__(cls)
        made.exact = True
        return made, True

    @property
    def element(self) -> Type:
        """A shaped type's element type. Any other type is its own element."""
        return self

    def with_element(self, element: Type) -> Type:
        return element


class KeywordType(Type):
    """`index`, `none`, and the type of a value whose type could not be read."""

    __slots__ = ()

    def __new__(cls, text: str) -> Self:
        self, _ = cls._intern(text)
        self.text, self.exact = text, text != "?"
        return self


class IntegerType(Type):
    __slots__ = ("sign", "width")
    width: int
    sign: str  # "" for signless, "s" or "u".

    def __new__(cls, width: int, sign: str = "") -> Self:
        self, _ = cls._intern(width, sign)
        self.width, self.sign, self.text = width, sign, f"{sign}i{width}"
        return self


class FloatType(Type):
    __slots__ = ("width",)
    width: int

    def __new__(cls, name: str) -> Self:
        self, _ = cls._intern(name)
        self.text, self.width = name, FLOAT_WIDTHS[name]
        return self


class ComplexType(Type):
    __slots__ = ("part",)
    part: Type

    def __new__(cls, part: Type) -> Self:
        self, _ = cls._intern(part)
        self.part, self.text = part, f"complex<{part}>"
        return self


class TupleType(Type):
    __slots__ = ("members",)
    members: tuple[Type, ...]

    def __new__(cls, members: Sequence[Type]) -> Self:
        self, _ = cls._intern(*members)
        self.members, self.text = tuple(members), f"tuple<{show_types(members)}>"
        self.exact = all(t.exact for t in members)
        return self


class FunctionType(Type):
    __slots__ = ("inputs", "results")
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def __new__(cls, inputs: Iterable[Type], results: Iterable[Type]) -> Self:
        inputs, results = tuple(inputs), tuple(results)
        self, new = cls._intern(inputs, results)
        if new:
            self.inputs, self.results = inputs, results
            self.text = f"({show_types(inputs)}) -> {show_results(results)}"
            self.exact = all(map(_IS_EXACT, inputs + results))
        return self


class DialectType(Type):
    __slots__ = ("body", "name")
    name: str  # With its `!`.
    body: str | None

    def __new__(cls, name: str, body: str | None = None) -> Self:
        self, new = cls._intern(DialectAttr(name, body))
        if new:
            self.name, self.body, self.exact = name, body, False
            self.text = name if body is None else f"{name}<{body}>"
        return self


class ShapedType(Type):
    """An unranked type has `ranked` false and an empty shape."""

    __slots__ = ("_element", "ranked", "shape")
    shape: tuple[int, ...]
    ranked: bool
    _element: Type

    def _fill(
        self, keyword: str, shape: Sequence[int] | None, element: Type, *more: Attribute | None
    ) -> None:
        self.shape, self.ranked, self._element = tuple(shape or ()), shape is not None, element
        self.exact, tail = element.exact, ""
        for extra in filter(None, more):
            tail += f", {extra.text.removesuffix(' : i64')}"
            self.exact &= not isinstance(extra, DialectAttr)
        self.text = f"{keyword}<{self._dims() if self.ranked else '*x'}{element.text}{tail}>"

    def _dims(self) -> str:
        return "".join(["?x" if n == DYNAMIC else f"{n}x" for n in self.shape])

    @property
    def element(self) -> Type:
        return self._element

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_static(self) -> bool:
        return self.ranked and DYNAMIC not in self.shape

    @property
    def num_elements(self) -> int | None:
        return prod(self.shape) if self.is_static else None

    @property
    def dynamic_dims(self) -> list[int]:
        return [i for i, n in enumerate(self.shape) if n == DYNAMIC]

    @property
    def _known_shape(self) -> tuple[int, ...] | None:
        return self.shape if self.ranked else None


class TensorType(ShapedType):
    __slots__ = ("encoding",)
    encoding: Attribute | None

    def __new__(
        cls, shape: Iterable[int] | None, element: Type, encoding: Attribute | None = None
    ) -> Self:
        shape = None if shape is None else tuple(shape)
        self, new = cls._intern(shape, element, encoding)
        if new:
            self.encoding = encoding
            self._fill("tensor", shape, element, encoding)
        return self

    def with_element(self, element: Type) -> TensorType:
        return TensorType(self._known_shape, element, self.encoding)

    def with_shape(self, shape: Iterable[int]) -> TensorType:
        return TensorType(shape, self.element, self.encoding)


class StridedLayout(Attribute):
    __slots__ = ("offset", "strides")

    def __init__(self, strides: Iterable[int], offset: int = 0) -> None:
        self.strides, self.offset = tuple(strides), offset
        tail = f", offset: {show_size(offset)}" if offset else ""
        self.text = f"strided<[{', '.join(map(show_size, self.strides))}]{tail}>"


class MemRefType(ShapedType):
    __slots__ = ("layout", "space")
    layout: Attribute | None  # None is the identity.
    space: Attribute | None  # None is the default memory space.

    def __new__(
        cls,
        shape: Iterable[int] | None,
        element: Type,
        layout: Attribute | None = None,
        space: Attribute | None = None,
    ) -> Self:
        shape = None if shape is None else tuple(shape)
        if isinstance(layout, AffineMap) and layout.is_identity():
            layout = None
        if space is not None and space.text.startswith("0 : "):
            space = None
        self, new = cls._intern(shape, element, layout, space)
        if new:
            self.layout, self.space = layout, space
            self._fill("memref", shape, element, layout, space)
        return self

    def with_element(self, element: Type) -> MemRefType:
        return MemRefType(self._known_shape, element, self.layout, self.space)

    def strided(self) -> StridedLayout | None:
        """The layout as strides and an offset, if it can be put that way."""
        if self.layout is None:
            return StridedLayout(row_major_strides(self.shape))
        if isinstance(self.layout, AffineMap):
            return _map_as_strides(self.layout, self.shape)
        return self.layout if isinstance(self.layout, StridedLayout) else None


class VectorType(ShapedType):
    __slots__ = ("scalable",)
    scalable: tuple[bool, ...]

    def __new__(cls, shape: Iterable[int], element: Type, scalable: Iterable[bool] = ()) -> Self:
        shape = tuple(shape)
        flags = tuple(scalable) or (False,) * len(shape)
        self, new = cls._intern(shape, element, flags)
        if new:
            self.scalable = flags
            self._fill("vector", shape, element)
        return self

    def _dims(self) -> str:
        sizes = zip(self.shape, self.scalable, strict=True)
        return "".join(f"[{n}]x" if scalable else f"{n}x" for n, scalable in sizes)

    def with_element(self, element: Type) -> VectorType:
        return VectorType(self.shape, element, self.scalable)


def row_major_strides(shape: Sequence[int]) -> list[int]:
    strides, running = [], 1
    for size in reversed(shape):
        strides.append(running)
        running = DYNAMIC if DYNAMIC in (size, running) else running * size
    return strides[::-1]


def _map_as_strides(layout: AffineMap, shape: Sequence[int]) -> StridedLayout | None:
    if len(layout.results) != 1:
        return None
    terms, offset = layout.results[0].terms()
    strides = [0] * len(shape)
    for term, coefficient in terms.items():
        dims = term.dims()
        if not dims:
            offset = DYNAMIC
        elif isinstance(term, Dim):
            if strides[term.position] != DYNAMIC:
                strides[term.position] = coefficient
        elif len(dims) == 1 and all(
            isinstance(e, Dim | Sym) or getattr(e, "kind", "*") in "+*" for e in term.walk()
        ):
            strides[dims.pop()] = DYNAMIC
        else:
            return None
    return StridedLayout(strides, offset)


def show_types(types: Iterable[Type]) -> str:
    return ", ".join(map(_TEXT, types))


def show_results(types: Sequence[Type]) -> str:
    """Types as they stand after an arrow."""
    bare = len(types) == 1 and not isinstance(types[0], FunctionType)
    return types[0].text if bare else f"({show_types(types)})"


def bit_width(type_: Type) -> int | None:
    """The width of a scalar, complex number or fixed vector. `index` has 64 bits."""
    if isinstance(type_, IntegerType | FloatType):
        return type_.width
    if isinstance(type_, ComplexType):
        return 2 * (bit_width(type_.part) or 0)
    if isinstance(type_, VectorType) and not any(type_.scalable):
        return prod(type_.shape) * (bit_width(type_.element) or 0) or None
    return 64 if type_ is INDEX else None


INDEX = KeywordType("index")
NONE = KeywordType("none")
UNKNOWN = KeywordType("?")
I1, I8, I32, I64 = (IntegerType(width) for width in (1, 8, 32, 64))
F16, BF16, F32, F64 = (FloatType(name) for name in ("f16", "bf16", "f32", "f64"))
