"""Where ops and values stand in the text. Only ops store positions; the rest is found on demand.

Everything here takes ops of the user's text, not the copies that passes work on.
"""

from collections.abc import Iterator

from mlir_analysis.findings import Span
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.syntax.masking import VALUE, clean


def op_span(op: Op) -> Span:
    start = op.start
    return Span(start, start + op.length)


def own_text_spans(op: Op) -> Iterator[Span]:
    """The op's text before, between and after its regions."""
    start = position = op.start
    for region in sorted((r for r in op.regions if r.length), key=lambda r: r.offset):
        yield Span(position, start + region.offset)
        position = start + region.offset + region.length
    yield Span(position, start + op.length)


def slot_spans(text: str, op: Op) -> list[Span]:
    """Every value name in the op's own text."""
    return [
        Span(start + match.start(), start + match.end())
        for start, end in own_text_spans(op)
        for match in VALUE.finditer(clean(text[start:end]))
    ]


def unmask(text: str, pieces: Iterator[Span], masked_offset: int) -> int:
    """The place in the text of an offset into the masked form of these pieces."""
    end = 0
    for start, end in pieces:
        position = start
        for match in VALUE.finditer(clean(text[start:end])):
            gap = start + match.start() - position
            if masked_offset <= gap:
                break
            masked_offset -= gap + 1
            position = start + match.end()
        if masked_offset <= end - position:
            return position + masked_offset
        masked_offset -= end - position + 1
    return end


def real_span(text: str, op: Op, start: int, end: int) -> Span:
    """The span of a stretch of the op's masked text."""
    return Span(*(unmask(text, own_text_spans(op), offset) for offset in (start, end)))


def head_span(text: str, op: Op) -> Span:
    """From its first result through its name. An implied op has its region's `}`."""
    start = op.start
    if not op.length:
        return Span(start, min(start + 1, len(text)))
    end = unmask(text, own_text_spans(op), op.template.name_end)
    return Span(start, max(end, start + 1))


def name_span(text: str, op: Op) -> Span:
    return real_span(text, op, op.template.name_offset, op.template.name_end)


def operand_spans(text: str, op: Op) -> list[Span]:
    slots = slot_spans(text, op)
    return [slots[slot] for slot in op.template.operand_slots]


def value_span(text: str, value: Value) -> Span | None:
    """The name at its definition. The results of `%r:2` share one."""
    if value.op is not None:
        named = 0
        for slot, count in enumerate(value.op.template.result_counts):
            named += count
            if value.index < named:
                return slot_spans(text, value.op)[slot]
        return None
    owner = value.owner
    for statement in filter(None, (value.statement, owner)):
        template = statement.template
        used = set(template.operand_slots) if statement is owner else ()
        spans = slot_spans(text, statement)[len(template.result_counts) :]
        for slot, span in enumerate(spans, len(template.result_counts)):
            if slot not in used and text[span.start : span.end] == value.name:
                return span
    return None


def start_of_search(block: Block, offset: int) -> Op | None:
    """An op to search on from, for an offset relative to the block's op. Look-ups cluster."""
    mark = block.bookmark
    if mark is not None and mark.block is block and 0 < mark.length < offset - mark.offset:
        return mark
    return block.first


def child_at(parent: Op, offset: int) -> Op | None:
    """The statement directly inside `parent` that covers an offset; it may be a block's label."""
    offset -= parent.start
    for region in parent.regions:
        if region.offset <= offset <= region.offset + region.length:
            for block in region.blocks:
                label, op = block.label, start_of_search(block, offset)
                if label is not None and label.offset <= offset <= label.offset + label.length:
                    return label
                while op is not None and op.offset + op.length < offset:
                    op = op.next
                block.bookmark = block.last if op is None else op.prev
                if op is not None and op.length and op.offset <= offset:
                    return op
    return None


def statement_at(root: Op, offset: int) -> Op:
    """The innermost statement that covers an offset, or `root`."""
    while (child := child_at(root, offset)) is not None:
        root = child
    return root
