"""Smaller tiles in the `lowering_config` that the user gave an op of the failing dispatch."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import product
from math import isqrt, prod
from typing import NamedTuple

from mlir_analysis.findings import Span, TextEdit
from mlir_analysis.history.blame import Blame
from mlir_analysis.history.cures.changes import Change, Ladder, Source
from mlir_analysis.history.following import excess_of
from mlir_analysis.history.printed import locations_in, position_of
from mlir_analysis.reader.spans import op_span, own_text_spans
from mlir_analysis.syntax.masking import clean

_CONFIG = re.compile(r"\.lowering_config<(?:[^<>]++|->|<(?:[^<>]++|->|<[^<>]*+>)*+>)*+>")
_KEY_OR_LIST = re.compile(r"(?P<key>\w+)\s*=|\[\s*\d+(?:\s*,\s*\d+)*\s*\]")
_NO_SIZES = re.compile(r"promote|interchange|basis|order|dims|operands")
_ALIAS_USE = re.compile(r"#[\w$-]++(?![.<])")
_MAX_VARIED = 3  # Dimensions of one list.
_MAX_SIZE = 1 << 30


class _Level(NamedTuple):
    """One list of tile sizes."""

    key: str
    sizes: tuple[int, ...]
    span: Span


def tile_ladders(blame: Blame, source: Source) -> Iterator[Ladder]:
    """One for each list of sizes, first those that the buffers' shapes show."""
    if not blame.shares or "limit" not in blame.data or "lowering_config" not in source.text:
        return
    shape = blame.shares[0].type.shape
    dims = {size for share in blame.shares for size in share.type.shape} - {1}
    found = []
    for levels in _configs(blame, source):
        for index, level in enumerate(levels):
            sizes = _in_effect(level.sizes, shape)
            shown = [dim for dim, size in enumerate(sizes) if size in dims]
            varied = shown or [dim for dim, size in enumerate(sizes) if size > 1]
            found.append((len(shown), index, _rungs(levels[index:], sizes, varied)))
    # Of two levels with the same sizes, the inner one changes less.
    for _, _, rungs in sorted(found, key=lambda each: each[:2], reverse=True):
        fitting = (n for n, rung in enumerate(rungs) if rung.scale * _excess(blame) <= 1)
        if rungs:
            yield Ladder(rungs, next(fitting, len(rungs) - 1))


def _excess(blame: Blame) -> float:
    """A vector must stay under its limit, where a buffer may reach it."""
    return excess_of(blame) * (1 + 1e-9 * (blame.code == "large-vector"))


def _configs(blame: Blame, source: Source) -> Iterator[list[_Level]]:
    """Those that the function's source ops have, directly or through aliases."""
    assert blame.failed is not None
    versions = blame.failed, blame.failed.symbol.versions[0]
    positions = {position_of(place) for version in versions for place in locations_in(version.text)}
    ops = filter(None, (source.op_at(position) for position in sorted(filter(None, positions))))
    spans = [span for op in dict.fromkeys(ops) for span in own_text_spans(op)]
    for start, end in spans:
        text = clean(source.text[start:end])
        for config in _CONFIG.finditer(text):
            yield list(_levels(config[0], start + config.start()))
        for name in _ALIAS_USE.findall(text):
            pattern = re.compile(rf"^[ \t]*({re.escape(name)})\s*=", re.MULTILINE)
            for definition in list(pattern.finditer(source.text, 0, start))[-1:]:
                span = op_span(source.document.source.statement_at(definition.start(1)))
                spans += [span] * (span not in spans)


def _levels(config: str, offset: int) -> Iterator[_Level]:
    key = ""
    for found in _KEY_OR_LIST.finditer(config):
        if found["key"]:
            key = found["key"]
        elif not _NO_SIZES.search(key):
            sizes = tuple(map(int, re.findall(r"\d+", found[0])))
            yield _Level(key, sizes, Span(offset + found.start(), offset + found.end()))


def _in_effect(sizes: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    """A size of 0, or one above the loop's extent, makes a tile of the whole extent."""
    pairs = list(zip(sizes, shape, strict=False))
    if len(shape) > len(sizes) or not all(0 < dim <= (size or dim) for size, dim in pairs):
        return sizes
    if not any(size for size, _ in pairs) and any(sizes):
        return sizes
    return shape + sizes[len(shape) :]


def _rungs(levels: list[_Level], sizes: tuple[int, ...], varied: list[int]) -> list[Change]:
    """For each smaller tile volume, the squarest tile that has it."""
    level, inner = levels[0], [other for other in levels[1:] if len(other.sizes) == len(sizes)]
    varied = sorted(sorted(varied, key=lambda dim: -sizes[dim])[:_MAX_VARIED])
    if any(sizes[dim] > _MAX_SIZE for dim in varied):
        return []
    steps = [next((each.sizes[dim] for each in inner if each.sizes[dim]), 1) for dim in varied]
    tiles = product(*(_smaller(sizes[dim], step) for dim, step in zip(varied, steps, strict=True)))
    by_volume: dict[int, tuple[int, ...]] = {}
    for tile in sorted(tiles, key=lambda tile: (-prod(tile), max(tile, default=0), tile)):
        by_volume.setdefault(prod(tile), tile)
    whole = prod(sizes[dim] for dim in varied)
    rungs = []
    for volume, tile in by_volume.items():
        new = {dim: size for dim, size in zip(varied, tile, strict=True) if size < sizes[dim]}
        own = [new.get(dim, size) for dim, size in enumerate(level.sizes)]
        edits = [TextEdit(*level.span, str(own))]
        for other in inner:
            clamped = [min(size, new.get(dim, size)) for dim, size in enumerate(other.sizes)]
            edits += [TextEdit(*other.span, str(clamped))] * (tuple(clamped) != other.sizes)
        title = f"Change `{level.key}` from {list(level.sizes)} to {own}"
        title += ", and the tiles inside it to match" * (len(edits) > 1)
        rungs += [Change(title, tuple(edits), scale=volume / whole)] * bool(new)
    return rungs


def _smaller(size: int, step: int) -> set[int]:
    """Its divisors and the powers of two below it, where they hold whole inner tiles."""
    divisors = {d for n in range(1, isqrt(size) + 1) if size % n == 0 for d in (n, size // n)}
    options = divisors | {1 << bit for bit in range(size.bit_length())}
    return {n for n in options if n == size or n % step == 0 or step >= size}
