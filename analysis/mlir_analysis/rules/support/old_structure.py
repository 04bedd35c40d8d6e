"""Old spellings that no single statement shows, because they depend on the ops around it."""

from typing import NamedTuple

from mlir_analysis.findings import Span, TextEdit
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.reader.spans import name_span, op_span
from mlir_analysis.rules.edits import SourceEdits
from mlir_analysis.syntax.masking import comments


class OldStructure(NamedTuple):
    advice: str
    changed_in: int
    edits: list[TextEdit]  # Empty if we can't upgrade it.


def may_be_outdated(op: Op) -> bool:
    """Whether its spelling may have changed, alone or with the ops around it."""
    if op.template.outdated or op.kind == "scf.parallel":
        return True
    return op.template.undotted and not op.definition.traits & Trait.TERMINATOR


def old_structure(text: str, op: Op) -> OldStructure | None:
    if op.kind == "scf.parallel":
        return _old_parallel(text, op)
    if op.template.undotted and op.kind.startswith("func.") and _is_nested(op):
        advice = f"inside another op's region, write `{op.name}` in full"
        return OldStructure(advice, 15, [TextEdit(*name_span(text, op), op.name)])
    return None


def _is_nested(op: Op) -> bool:
    """Whether it is in a region whose op is known to have no default dialect."""
    parent = op.parent
    if parent is None or not parent.kind or parent.template.generic or op.has(Trait.TERMINATOR):
        return False
    return not parent.has(Trait.FUNCTION | Trait.SYMBOL_TABLE)


def _old_parallel(text: str, loop: Op) -> OldStructure | None:
    """Its body once held a `scf.reduce` for each result, anywhere, and ended in `scf.yield`."""
    ops = [op for block in loop.regions[0].blocks[:1] for op in block.ops if op.length]
    yields = [ops.pop()] if ops and ops[-1].kind == "scf.yield" and not ops[-1].operands else []
    reduces = [op for op in ops if op.name == "scf.reduce" and not (op.kind or op.template.broken)]
    if reduces:
        edits = _merge_reduces(text, reduces) if reduces[-1] is ops[-1] else []
        edits += [SourceEdits(text).remove(op) for op in yields if edits]
    elif yields:
        edits = [TextEdit(*name_span(text, yields[0]), _spelt(yields[0], "scf.reduce"))]
    else:
        return None
    return OldStructure("the body now ends in one `scf.reduce` of all the results", 18, edits)


def _spelt(op: Op, name: str) -> str:
    return f'"{name}"' if op.template.generic else name


def _merge_reduces(text: str, reduces: list[Op]) -> list[TextEdit]:
    """The last one takes the operands and regions of all."""
    heads, regions = [], []
    for op in reduces:
        if len(op.operands) != 1 or len(op.regions) != 1:
            return []
        start = op.start + op.regions[0].offset
        heads.append(Span(op.start, start))
        regions.append(text[start : start + op.regions[0].length])
    if any(comments(text, *head) for head in heads):
        return []
    names = ", ".join(op.operands[0].name for op in reduces)
    types = ", ".join(text[slice(*head)].partition(":")[2].strip() for head in heads)
    earlier = "".join(f"{region}, " for region in regions[:-1])
    edits = [TextEdit(*_with_line(text, op_span(op)), "") for op in reduces[:-1]]
    return [*edits, TextEdit(*heads[-1], f"scf.reduce({names} : {types}) {earlier}")]


def _with_line(text: str, span: Span) -> Span:
    """With the space up to the next statement or comment, which then takes its place."""
    end = span.end
    while text[end : end + 1].isspace():
        end += 1
    return Span(span.start, end)
