"""Arguments for the entry, from `iree-run-module`'s notation or from a seeded generator."""

from __future__ import annotations

import re
from collections.abc import Sequence
from math import prod
from pathlib import Path

import numpy as np

from mlir_analysis.codegen.encoding import Array, decode, encode, storage_dtype
from mlir_analysis.codegen.program import MAX_RANK, CannotLower
from mlir_analysis.codegen.values import element_of, scalar_bytes, width_of
from mlir_analysis.errors import UserError
from mlir_analysis.ir.types import (
    DYNAMIC,
    I1,
    INDEX,
    FloatType,
    IntegerType,
    KeywordType,
    ShapedType,
    Type,
    VectorType,
)
from mlir_analyzer.runner.job import Job

_TYPED = re.compile(r"((?:\d{1,18}x)*)(index|bf16|f\d+|[su]?i\d+)(?:=(.*))?", re.DOTALL)
_RANDOM = "random"


def scalar_of(type_: Type) -> Type:
    """What the host's array for a value of this type holds."""
    scalar = type_.element.element if isinstance(type_.element, VectorType) else type_.element
    if not isinstance(scalar, IntegerType | FloatType | KeywordType):
        raise CannotLower(f"values of type {type_} can't be passed to or from the entry")
    element_of(scalar)
    return scalar


def _shape_of(type_: Type) -> tuple[int, ...] | None:
    """None if it is unranked."""
    if not isinstance(type_, ShapedType):
        return ()
    inner = type_.element.shape if isinstance(type_.element, VectorType) else ()
    return type_.shape + inner if type_.ranked else None


def make_arguments(job: Job, types: Sequence[Type], entry: str) -> tuple[list[Array], list[str]]:
    """Arrays in their stored form, and a note for each one that was made up."""
    if len(job.inputs) > len(types):
        raise UserError(f"too many inputs: got {len(job.inputs)} for {entry}")
    arrays, notes = list[Array](), []
    for number, type_ in enumerate(types):
        room = job.memory_limit - sum(array.nbytes for array in arrays)
        source = _Source(job, type_, np.random.default_rng([job.seed, number]), room)
        if number >= len(job.inputs):
            arrays.append(source.made_up())
            notes.append(f"argument {number} is {_describe(arrays[-1], type_)} (seed {job.seed})")
            continue
        try:
            arrays.append(source.read(job.inputs[number].strip()))
        except UserError as error:
            raise UserError(f"input {number} {error}; the entry is {entry}") from None
    return arrays, notes


def _spell(shape: Sequence[int], element: object) -> str:
    return "x".join([*map(str, shape), str(element)])


def _describe(array: Array, type_: Type) -> str:
    element = scalar_of(type_)
    shown = _spell(array.shape, element)
    return (
        f"a random {shown}" if array.ndim else f"a random {shown}, {decode(array, element)[()]!s}"
    )


class _Source:
    def __init__(self, job: Job, type_: Type, random: np.random.Generator, room: int) -> None:
        self._room = room  # The bytes that the arguments before it have left.
        self._job, self._type, self._random = job, type_, random
        self._element = scalar_of(type_)

    def made_up(self) -> Array:
        shape = _shape_of(self._type)
        sizes = (DYNAMIC,) if shape is None else shape
        return self._at_random([self._job.dynamic_size if n == DYNAMIC else n for n in sizes])

    def _at_random(self, shape: Sequence[int]) -> Array:
        """Integers are small and positive, since they are often sizes, offsets or divisors."""
        self._require_room(shape)
        if isinstance(self._element, FloatType):
            return encode(self._random.uniform(-1, 1, shape), self._element)
        low, high = (0, 2) if self._element is I1 else (1, 4 if self._element is INDEX else 10)
        if self._job.signed_integers and self._element is not I1:
            low, high = (0, 12) if self._element is INDEX else (-9, 10)
        return encode(self._random.integers(low, high, shape), self._element)

    def read(self, spec: str) -> Array:
        if spec.startswith("@"):
            return self._from_npy(spec[1:])
        match = _TYPED.fullmatch(spec)
        if match is None:
            if _shape_of(self._type) != ():
                raise UserError(f"is '{spec[:40]}', which is neither like 4x4xf32=1 nor @a.npy")
            return self._from_text(spec, ())
        shape, contents = tuple(map(int, match[1].split("x")[:-1])), (match[3] or "0").strip()
        self._require_fit(shape, self._is_called(match[2]), match[2])
        if contents == _RANDOM:
            return self._at_random(shape)
        if contents.startswith("@"):
            return self._from_raw(contents[1:], shape)
        return self._from_text(contents, shape)

    def _is_called(self, name: str) -> bool:
        if self._element is INDEX:
            return name in ("index", "i32", "i64")
        return name.lstrip("su") == self._element.text.lstrip("su")

    def _require_fit(self, shape: Sequence[int], has_element: bool, element: object) -> None:
        wanted = _shape_of(self._type)
        has_shape = wanted is None or (
            len(wanted) == len(shape)
            and all(a in (b, DYNAMIC) for a, b in zip(wanted, shape, strict=True))
        )
        if not (has_shape and has_element):
            wrong = "element type" if has_shape else "shape"
            raise UserError(f"has the wrong {wrong}: {_spell(shape, element)} for {self._type}")
        self._require_room(shape)

    def _require_room(self, shape: Sequence[int]) -> None:
        size = prod(shape) * scalar_bytes(self._element)
        if size > self._room or len(shape) > MAX_RANK:
            raise UserError(f"{_spell(shape, self._element)} is too large for the memory limit")

    def _from_text(self, text: str, shape: tuple[int, ...]) -> Array:
        words = re.findall(r"[^\s,\[\]]+", text)
        if len(words) not in (1, prod(shape)):
            raise UserError(f"has {len(words)} values, but its shape holds {prod(shape)}")
        stored = encode([self._number(word) for word in words], self._element)
        return np.full(shape, stored[0]) if len(words) == 1 else stored.reshape(shape)

    def _number(self, word: str) -> int | float:
        try:
            if isinstance(self._element, FloatType):
                return float(word)
            spelt = {"true": "1", "false": "0"}.get(word, word)
            number = int(spelt, 16 if "x" in spelt else 10)
            width = width_of(self._element)
            if -(1 << (width - 1)) <= number < 1 << width:
                return number
        except ValueError:
            pass
        raise UserError(f"holds '{word[:40]}', which is not a value of {self._element}")

    def _from_raw(self, path: str, shape: tuple[int, ...]) -> Array:
        if path.endswith(".npy"):
            array = self._from_npy(path)
            if array.shape != shape:
                raise UserError(f"names the shape {shape}, but {path} has {array.shape}")
            return array
        dtype = storage_dtype(self._element)
        try:
            size, wanted = Path(path).stat().st_size, prod(shape) * dtype.itemsize
            if size != wanted:
                raise UserError(f"needs {wanted:,} bytes, but {path} has {size:,}")
            return np.fromfile(path, dtype).reshape(shape)
        except OSError as error:
            raise UserError(f"can't be read from {path}: {error.strerror}") from None

    def _from_npy(self, path: str) -> Array:
        try:
            array = np.lib.format.open_memmap(path, "r")
        except OSError as error:
            raise UserError(f"can't be read from {path}: {error.strerror}") from None
        except (ValueError, EOFError):
            raise UserError(
                f"can't be read from {path}: it is not a .npy file of numbers"
            ) from None
        natural = decode(np.zeros(1, storage_dtype(self._element)), self._element).dtype
        kinds = "iu" if natural.kind in "iu" else natural.kind
        fits = array.dtype.kind in kinds and array.dtype.itemsize == natural.itemsize
        self._require_fit(array.shape, fits, array.dtype)
        return encode(np.array(array), self._element)
