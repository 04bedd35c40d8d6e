"""The ways to shrink a program, in the order in which they are tried."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Generic, TypeVar

from mlir_analysis.findings import TextEdit, apply_edits
from mlir_analysis.ir.core import Block, Op, Region
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import UNKNOWN
from mlir_analysis.reader.spans import op_span
from mlir_analysis.reduction import cutting, trimming
from mlir_analysis.reduction.cutting import Cut
from mlir_analysis.reduction.lists import listing_at
from mlir_analysis.reduction.program import Program, ends_block
from mlir_analysis.reduction.signatures import Signature, Typed, signature_of
from mlir_analysis.syntax.tokens import SUFFIX_NAME

T = TypeVar("T")
_RADII = (None, 16, 4, 2, 1, 0)  # The search starts from a list's end.
_SUCCESSOR = re.compile(rf"\^{SUFFIX_NAME}")


@dataclass(frozen=True)
class Step(Generic[T]):
    name: str
    items: Callable[[Program], Sequence[T]]  # What could go, in text order.
    without: Callable[[Program, Sequence[T]], str | Cut | None]
    in_groups: bool = True  # Several items can go at once.


def steps(current: Callable[[], tuple[Program, int | None]]) -> Iterator[Step[Any]]:
    """`current` gives the best program so far, and the offset that its error points at."""
    yield _edits("parts", trimming.parts)
    yield _edits("comments", trimming.remarks)
    yield Step("constants' data", trimming.constant_data, trimming.without_data)
    yield _edits("locations", trimming.locations)
    yield _edits("unused aliases", trimming.unused_definitions)
    yield Step(
        "ops far from the error",
        lambda _: _RADII if current()[1] is not None else (),
        lambda program, radii: _around(program, current()[1], radii[0]),
        in_groups=False,
    )
    for depth in count():
        if not any(_depth(op) >= depth for op in current()[0].ops):
            break
        yield _ops_at(depth)
    yield Step("regions", _nested_regions, lambda _, r: cutting.flattened(r[0]), in_groups=False)
    yield Step("branches", _branching, lambda _, r: cutting.straightened(r[0]), in_groups=False)
    yield Step("branches", _single_targets, _applied, in_groups=False)
    yield Step("blocks", _unreachable_blocks, lambda _, blocks: cutting.without_blocks(blocks))
    yield Step("results", _results, _without_results)
    yield Step("parameters", _parameters, _without_parameters)
    yield Step("unknown ops", _doubtful_ops, _applied, in_groups=False)
    yield Step("attributes", trimming.attributes, trimming.without_attributes)
    yield _edits("unused aliases", trimming.unused_definitions)


def _applied(program: Program, edits: Sequence[TextEdit]) -> str:
    return apply_edits(program.text, edits)


def _edits(name: str, items: Callable[[Program], Sequence[TextEdit]]) -> Step[TextEdit]:
    return Step(name, items, _applied)


# Ops


def _depth(op: Op) -> int:
    return sum(1 for _ in op.ancestors()) - 1


def _ops_at(depth: int) -> Step[Op]:
    def items(program: Program) -> list[Op]:
        return [op for op in program.ops if _depth(op) == depth and not ends_block(op)]

    return Step("ops" if depth else "top-level ops", items, cutting.without_ops)


def _around(program: Program, offset: int | None, radius: int | None) -> Cut | None:
    """Keep the op at the offset, and those within so many uses of it: with None, its producers."""
    blamed = program.document.source.statement_at(offset or 0)
    if offset is None or blamed.parent is None:
        return None
    kept = set(edge := blamed.walk())
    for _ in count() if radius is None else range(radius):
        near = [value.op for op in edge for value in op.operands if value.op]
        if radius is not None:
            near += (user for op in edge for value in op.results for user in value.users)
        edge = [inner for op in dict.fromkeys(near) if op not in kept for inner in op.walk()]
        if not edge:
            break
        kept.update(edge)
    kept.update([holder for op in kept for holder in op.ancestors()])
    others = (op for op in program.ops if op not in kept and not ends_block(op))
    return cutting.without_ops(
        program, [op for op in others if op.parent in kept or not _depth(op)]
    )


def _doubtful_ops(program: Program) -> list[TextEdit]:
    """Unknown ops that were spared because they looked like a terminator or a definition."""
    spared = (op for op in program.ops if not op.kind and not op.results and not op.regions)
    return [
        TextEdit(*op_span(op), "") for op in spared if not op.name.endswith(("return", "yield"))
    ]


# Regions and blocks


def _regions(program: Program) -> Iterator[Region]:
    return (region for op in program.ops for region in op.regions if region.length)


def _nested_regions(program: Program) -> list[Region]:
    single = (region for region in _regions(program) if len(region.blocks) == 1)
    return [region for region in single if region.op and not region.op.has(Trait.FUNCTION)]


def _branching(program: Program) -> list[Region]:
    return [region for region in _regions(program) if len(region.blocks) > 1]


def _single_targets(program: Program) -> list[TextEdit]:
    """In place of a branch with several targets, its dialect's `br` to each of them."""
    found = []
    for op in program.ops:
        if len(op.template.successors) > 1 and not op.template.generic:
            for name in _SUCCESSOR.finditer(program.cleaned, *op_span(op)):
                has_operands = program.cleaned.startswith("(", name.end())
                listing = listing_at(program.cleaned, name.end()) if has_operands else None
                target = program.text[name.start() : listing.span.end if listing else name.end()]
                found.append(TextEdit(*op_span(op), f"{op.name.partition('.')[0]}.br {target}"))
    return found


def _unreachable_blocks(program: Program) -> list[Block]:
    found = []
    for region in _branching(program):
        reached, pending = set(), [region.blocks[0]]
        while pending:
            if (block := pending.pop()) not in reached:
                reached.add(block)
                pending += block.last.successors if block.last else ()
        found += [block for block in region.blocks if block not in reached]
    # A block inside another of them goes with that one.
    inner = {op for block in found for top in block.ops for op in top.walk()}
    return [block for block in found if block.parent not in inner]


# Signatures

Position = tuple[Signature, int]


def _open_signatures(program: Program) -> Iterator[Signature]:
    """Those of the functions that no op names."""
    functions = (op for op in program.ops if op.regions and op not in program.symbol_users)
    return filter(None, (signature_of(program, op) for op in functions))


def _by_function(positions: Sequence[Position]) -> list[tuple[Signature, set[int]]]:
    found: dict[Op, tuple[Signature, set[int]]] = {}
    for signature, index in positions:
        found.setdefault(signature.function, (signature, set()))[1].add(index)
    return list(found.values())


def _results(program: Program) -> list[Position]:
    return [
        (signature, index)
        for signature in _open_signatures(program)
        if (exit_ := signature.exit) and all(v.type is not UNKNOWN for v in exit_.operands)
        for index in range(len(exit_.operands))
    ]


def _without_results(program: Program, positions: Sequence[Position]) -> str:
    edits = []
    for signature, dropped in _by_function(positions):
        returned = enumerate(signature.exit.operands if signature.exit else ())
        kept = [Typed(value.name, str(value.type)) for i, value in returned if i not in dropped]
        edits += signature.with_results(kept)
    return apply_edits(program.text, edits)


def _parameters(program: Program) -> list[Position]:
    return [
        (each, index) for each in _open_signatures(program) for index in each.unused_parameters()
    ]


def _without_parameters(program: Program, positions: Sequence[Position]) -> str:
    changes = (each.with_parameters(dropped, ()) for each, dropped in _by_function(positions))
    return apply_edits(program.text, [edit for edits in changes for edit in edits])
