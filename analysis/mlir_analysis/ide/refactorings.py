"""One pass, applied to one op of the text."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from mlir_analysis.engine.document import Document
from mlir_analysis.errors import UserError
from mlir_analysis.findings import TextEdit
from mlir_analysis.ide.fixes import statement_near
from mlir_analysis.ide.reprinting import edits_for
from mlir_analysis.ir.builder import clone_isolated
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.passes.hoist_pad import can_hoist_pad, hoist_pad
from mlir_analysis.passes.peel import can_peel, peel
from mlir_analysis.passes.tile import can_tile, tile

_DEFAULT_TILE_SIZES = (8, 8)
_MAX_HOISTED_LOOPS = 3


class Refactoring(NamedTuple):
    title: str
    op: Op
    apply: Callable[[Op], bool]  # To a copy of the op.


def refactorings_at(document: Document, offset: int) -> list[Refactoring]:
    op = statement_near(document, offset)
    if op.kind not in ("scf.for", "tensor.pad") and not op.definition.structured:
        return []
    unit = document.unit_of(op)
    if unit.pipeline() is None or unit.has_gaps or unit.function is unit.section.root:
        return []
    found = []
    if can_peel(op):
        found.append(Refactoring("Peel this loop", op, peel))
        keeping = "Peel this loop, keeping the remainder's bounds stated"
        found.append(Refactoring(keeping, op, lambda copy: peel(copy, keep_bounds=True)))
    for depth, holder in zip(range(1, _MAX_HOISTED_LOOPS + 1), op.ancestors(), strict=False):
        if holder.kind != "scf.for" or not can_hoist_pad(op, depth):
            break
        found.append(_hoisting(op, depth))
    tilings = (dict(step.options)["sizes"] for step in document.steps if step.name == "tile")
    sizes = next(tilings, _DEFAULT_TILE_SIZES)
    if can_tile(op, sizes) and not any(inner.has(Trait.UNMODELLED) for inner in op.walk()):
        title = f"Tile this op with sizes {','.join(map(str, sizes))}"
        found.append(Refactoring(title, op, lambda copy: tile(copy, sizes)))
    return found


def _hoisting(pad: Op, depth: int) -> Refactoring:
    loops = "its loop" if depth == 1 else f"{depth} loops"
    return Refactoring(f"Hoist this pad out of {loops}", pad, lambda copy: hoist_pad(copy, depth))


def edits_of(document: Document, refactoring: Refactoring) -> list[TextEdit]:
    unit = document.unit_of(refactoring.op)
    function = clone_isolated(unit.function, skip=Trait.FUNCTION)
    if not refactoring.apply(next(op for op in function.walk() if op.source is refactoring.op)):
        raise UserError(f"'{refactoring.title}' changes nothing here")
    line = document.lines.line_text(document.lines.line_of(refactoring.op.start))
    indent = "\t" if line.startswith("\t") else "  "
    release = document.settings.target.toolchain.syntax_version
    return edits_for(document.text, function, unit.section.alias_names(), indent, release)
