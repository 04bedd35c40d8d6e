"""Reads the commonest types and attributes without lark, which is several times slower.

A shortcut only ever gives what the grammar would. It leaves all else, errors included, to that.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

from mlir_analysis.assembly.semantics import keyword_attribute
from mlir_analysis.errors import ParseError
from mlir_analysis.ir import types as ty
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.attributes import UNIT, ArrayAttr, DictAttr, IntegerAttr, StringAttr
from mlir_analysis.ir.base import Attribute
from mlir_analysis.syntax.tokens import NAME, tokenize

Read = Callable[[str], Attribute]

_SIZE = r"(?:[0-9]{1,18}+|\?)"
_SHAPED = re.compile(
    rf"(tensor|memref|vector)<((?:{_SIZE}x)*+)([a-z]\w*+)"
    rf"(?:, ?strided<\[({_SIZE}(?:, ?{_SIZE})*+)\](?:, ?offset: ?({_SIZE}))?>)?"
    r"(?:, ?([0-9]{1,9}+))?>",
    re.ASCII,
)
_NAMES = r"\(((?:[a-z]\w*+(?:, ?(?=[a-z]))?)*+)\)"
_PROJECTION = re.compile(rf"affine_map<{_NAMES} ?-> ?{_NAMES}>", re.ASCII)
_PLAIN_STRING = re.compile(r'"[ !#-\[\]-~]*+"')
_KEY = re.compile(NAME)
_DEPTH = {"[": 1, "{": 1, "(": 1, ")": -1, "}": -1, "]": -1}
_MAX_BRACKETS = 100  # Each level reads its text again, so deep nests are left to the grammar.


def read_common(text: str, read: Read) -> Attribute | None:
    """`read` reads the items of a list or dictionary."""
    if text[:1] in ("[", "{"):
        try:
            return _container(text, read)
        except ParseError:
            return None
    if shaped := _SHAPED.fullmatch(text):
        return _shaped(*shaped.groups())
    if projection := _PROJECTION.fullmatch(text):
        dims, results = (names.replace(",", " ").split() for names in projection.groups())
        is_sound = len(set(dims)) == len(dims) and set(results) <= set(dims)
        return AffineMap.of_dims(len(dims), map(dims.index, results)) if is_sound else None
    if _PLAIN_STRING.fullmatch(text):
        return StringAttr(text[1:-1])
    if text.isdecimal() and text.isascii() and len(text) <= 18:
        return IntegerAttr(int(text), ty.I64)
    return None


def _sizes(words: list[str]) -> list[int]:
    return [ty.DYNAMIC if "?" in word else int(word) for word in words]


@lru_cache(maxsize=256)
def _element(name: str) -> ty.Type | None:
    found = keyword_attribute(name)
    return found if isinstance(found, ty.Type) and ty.bit_width(found) else None


def _shaped(
    keyword: str, dims: str, name: str, strides: str | None, offset: str | None, space: str | None
) -> ty.Type | None:
    shape, element = _sizes(dims.split("x")[:-1]), _element(name)
    if element is None:
        return None
    if keyword == "memref":
        steps = _sizes(strides.split(",")) if strides else None
        if steps is not None and len(steps) != len(shape):
            return None
        layout = ty.StridedLayout(steps, *_sizes([offset or "0"])) if steps else None
        return ty.MemRefType(shape, element, layout, IntegerAttr(int(space)) if space else None)
    if strides or space:
        return None
    if keyword == "tensor":
        return ty.TensorType(shape, element)
    return ty.VectorType(shape, element) if min(shape, default=1) > 0 else None


def _container(text: str, read: Read) -> Attribute | None:
    if text.count("[") + text.count("{") > _MAX_BRACKETS:
        return None
    words, starts = tokenize(text)
    last = len(words) - 2
    if words[0] + words[last] not in ("[]", "{}") or last < 2:
        return None
    cuts, depth = [0], 0
    for position in range(1, last):
        depth += _DEPTH.get(words[position], 0)
        if depth < 0:
            return None
        if not depth and words[position] == ",":
            cuts.append(position)
    items = [(before + 1, stop) for before, stop in pairwise([*cuts, last])]

    def item(first: int, stop: int) -> Attribute:
        return read(text[starts[first] : starts[stop]].rstrip())

    if words[0] == "[":
        return ArrayAttr([item(*each) for each in items])
    entries: dict[str, Attribute] = {}
    for first, stop in items:
        key, is_flag = words[first], stop == first + 1
        if key in entries or not _KEY.fullmatch(key) or not (is_flag or words[first + 1] == "="):
            return None
        entries[key] = UNIT if is_flag else item(first + 2, stop)
    return DictAttr(entries)
