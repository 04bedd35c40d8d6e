"""Reads the commonest types and attributes without lark, which is several times slower.

A shortcut only ever gives what the grammar would. It leaves all else, errors included, to that.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

from mlir_analysis.assembly.literals import dense_attribute
from mlir_analysis.assembly.semantics import as_type, combine, keyword_attribute, layout_and_space
from mlir_analysis.errors import ParseError
from mlir_analysis.ir import types as ty
from mlir_analysis.ir.affine import AffineMap, Const, Dim, Expr, Sym
from mlir_analysis.ir.attributes import UNIT, ArrayAttr, DictAttr, IntegerAttr, StringAttr
from mlir_analysis.ir.base import Attribute, DialectAttr
from mlir_analysis.syntax.tokens import NAME, token_starts, tokenize

Read = Callable[[str], Attribute]

_SIZE = r"(?:[0-9]{1,18}+|\?)"
_EXTRA = r'(?:,\s*+([#\w.]++(?:<(?:[^<>"-]++|->?+)*+>)?))?'  # A layout, space or encoding.
_SHAPED = re.compile(
    rf"(tensor|memref|vector)<(\*x|(?:{_SIZE}x|\[[0-9]{{1,18}}+\]x)*+)([a-z]\w*+){_EXTRA * 2}>",
    re.ASCII,
)
_STRIDED = re.compile(rf"strided<\[({_SIZE}(?:, ?{_SIZE})*+)\](?:, ?offset: ?({_SIZE}))?>")
_NAMES = r"((?:[a-z]\w*+(?:, ?(?=[a-z]))?)*+)"
_MAP = re.compile(rf"affine_map<\({_NAMES}\)(?:\[{_NAMES}\])? ?-> ?\(([\w ,*+-]*+)\)>", re.ASCII)
_MULTIPLIERS = ("*", "mod", "floordiv", "ceildiv")
_ENUM = re.compile(r"(#(?!builtin\.)[a-z]\w*+\.[\w.]++)<(\w++)>", re.ASCII)
_DENSE = re.compile(r"dense<([\w ,.+\[\]-]*+)> : ((?:tensor|vector)<\w++>)", re.ASCII)
_PLAIN_STRING = re.compile(r'"[ !#-\[\]-~]*+"')
_KEY = re.compile(NAME)
_DEPTH = {"[": 1, "{": 1, "(": 1, ")": -1, "}": -1, "]": -1}
_MAX_BRACKETS = 100  # Each level reads its text again, so deep nests are left to the grammar.


def read_common(text: str, read: Read) -> Attribute | None:
    """`read` reads the parts of a type, list, dictionary or literal."""
    try:
        if shaped := _SHAPED.fullmatch(text):
            keyword, dims, name, *extras = shaped.groups()
            return _shaped(keyword, dims, name, [*map(read, filter(None, extras))])
        if text[:1] in ("[", "{"):
            return _container(text, read)
        if affine := _MAP.fullmatch(text):
            return _affine_map(*affine.groups(""))
        if dense := _DENSE.fullmatch(text):
            return dense_attribute(dense[1], as_type(read(dense[2])))
    except ParseError:
        return None
    if strided := _STRIDED.fullmatch(text):
        return ty.StridedLayout(_sizes(strided[1].split(",")), *_sizes([strided[2] or "0"]))
    if enum := _ENUM.fullmatch(text):
        return DialectAttr(enum[1], enum[2])
    if _PLAIN_STRING.fullmatch(text):
        return StringAttr(text[1:-1])
    return IntegerAttr(int(text), ty.I64) if _is_small_number(text) else None


def _is_small_number(word: str) -> bool:
    return word.isdecimal() and word.isascii() and len(word) <= 18


def _affine_map(dim_list: str, symbol_list: str, results: str) -> AffineMap | None:
    """One whose results have no parentheses, and a space on both sides of each operator."""
    dims, symbols = dim_list.replace(",", " ").split(), symbol_list.replace(",", " ").split()
    names: dict[str, Expr] = {name: Dim(at) for at, name in enumerate(dims)}
    names |= {name: Sym(at) for at, name in enumerate(symbols)}
    if len(names) < len(dims) + len(symbols):
        return None
    sums = [_sum(each.split(), names) for each in results.split(",")] if results else []
    return AffineMap(len(dims), len(symbols), sums)


def _sum(words: list[str], names: dict[str, Expr]) -> Expr:
    if len(words) % 2 == 0:
        raise ParseError("not a plain sum")
    signs, terms = [], [_factor(words[0], names)]
    for operator, word in zip(words[1::2], words[2::2], strict=True):
        if operator in _MULTIPLIERS:
            terms[-1] = combine(operator, terms[-1], _factor(word, names))
        elif operator in ("+", "-"):
            signs.append(operator)
            terms.append(_factor(word, names))
        else:
            raise ParseError("not a plain sum")
    total = terms[0]
    for sign, term in zip(signs, terms[1:], strict=True):
        total = total + term if sign == "+" else total - term
    return total


def _factor(word: str, names: dict[str, Expr]) -> Expr:
    bare = word.removeprefix("-")
    if bare not in names and not _is_small_number(bare):
        raise ParseError("not a plain factor")
    found = names.get(bare) or Const(int(bare))
    return found if bare == word else -found


def _sizes(words: list[str]) -> list[int]:
    return [ty.DYNAMIC if "?" in word else int(word) for word in words]


@lru_cache(maxsize=256)
def _element(name: str) -> ty.Type | None:
    found = keyword_attribute(name)
    return found if isinstance(found, ty.Type) and ty.bit_width(found) else None


def _shaped(keyword: str, dims: str, name: str, extras: list[Attribute]) -> ty.Type | None:
    words, element = dims.split("x")[:-1], _element(name)
    if element is None:
        return None
    if keyword == "vector":
        if extras or "?" in words or "*" in words:
            return None
        sizes = [int(word.strip("[]")) for word in words]
        return None if 0 in sizes else ty.VectorType(sizes, element, ["[" in w for w in words])
    if "[" in dims:
        return None
    shape = None if "*" in words else _sizes(words)
    if keyword == "memref":
        return ty.MemRefType(shape, element, *layout_and_space(shape, extras))
    may_be_encoded = shape is not None and len(extras) == 1
    return ty.TensorType(shape, element, *extras) if may_be_encoded or not extras else None


def _container(text: str, read: Read) -> Attribute | None:
    if text.count("[") + text.count("{") > _MAX_BRACKETS:
        return None
    words = tokenize(text)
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
    starts = token_starts(text, words)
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
