"""Taking the op that fills the buffer out of a dispatch region that the user has forced.

The buffer then lies between two dispatches, where no limit applies to it.
"""

from __future__ import annotations

from collections.abc import Iterator

from mlir_analysis.findings import TextEdit
from mlir_analysis.history.blame import Blame
from mlir_analysis.history.cures.changes import Change, Ladder, Source
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import destination_indices, values_used
from mlir_analysis.ir.types import TensorType
from mlir_analysis.reader.spans import op_span

_REGION = "flow.dispatch.region"


def region_ladders(blame: Blame, source: Source) -> Iterator[Ladder]:
    op = source.op_at(blame.source) if _REGION in source.text else None
    inside = [op, *op.ancestors()] if op else []
    depth = next((n for n, each in enumerate(inside) if each.name == _REGION), None)
    if depth is None:
        return
    region = inside[depth]
    body = region.body.ops[:-1]
    computing = [each for each in body if _computes(each)]
    # First the op that fills the buffer, and then each other op, but for the last.
    suspects = _writers(inside[depth - 1], body)[-1:] if depth else []
    suspects += [each for each in computing[:-1] if each not in suspects and not _only_fills(each)]
    rungs = [_moved_out(source, region, body, suspect) for suspect in suspects]
    if rungs:
        yield Ladder(rungs)


def _computes(op: Op) -> bool:
    makes_tensor = any(isinstance(result.type, TensorType) for result in op.results)
    return (makes_tensor or op.has(Trait.UNMODELLED)) and not op.has(Trait.EMPTY | Trait.CONSTANT)


def _only_fills(op: Op) -> bool:
    """Whether it reads no tensor, so that IREE would clone it back into the region."""
    written = destination_indices(op)
    read = (value for index, value in enumerate(op.operands) if index not in written)
    return (
        bool(written)
        and not op.definition.loop
        and not any(isinstance(v.type, TensorType) for v in read)
    )


def _writers(op: Op, body: list[Op]) -> list[Op]:
    """From an empty tensor or a fill, on to the op that computes its contents."""
    chain = [op]
    while chain[-1].has(Trait.EMPTY) or _only_fills(chain[-1]):
        made = set(chain[-1].results)
        user = next((each for each in body if made & set(values_used(each))), None)
        if user is None:
            break
        chain.append(user)
    return chain


def _moved_out(source: Source, region: Op, body: list[Op], op: Op) -> Change:
    moved = {op}
    for each in reversed(body):
        if each in moved:
            moved.update(value.op for value in values_used(each) if value.op in body and value.op)
    lines, outer = source.document.lines, source.indent_of(region)
    edits, texts = [], []
    for each in (each for each in body if each in moved):
        start, end = op_span(each)
        last = lines.line_of(start + len(source.text[start:end].rstrip()))
        shares_a_line = each.next is not None and lines.line_of(each.next.start) == last
        if (
            not shares_a_line
            and source.text[lines.line_start(lines.line_of(start)) : start].isspace()
        ):
            start, end = lines.line_start(lines.line_of(start)), lines.line_start(last + 1)
        text = source.text[start:end].strip()
        texts.append(text.replace(f"\n{source.indent_of(each)}", f"\n{outer}"))
        edits.append(TextEdit(start, end, ""))
    above = "".join(f"{text}{source.newline}{outer}" for text in texts)
    title = f"Take the `{op.name}` of line {lines.line_of(op.start) + 1} out of the dispatch region"
    return Change(title, (TextEdit(region.start, region.start, above), *edits))
