"""Checks regions, blocks and where an op stands. Each check says whether it is safe to go on."""

from mlir_analysis.assembly.declaration import Declaration
from mlir_analysis.dialects import CORE_DIALECTS
from mlir_analysis.ir.core import Block, Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.template import ELIDED
from mlir_analysis.rules.validity.names import check_problems
from mlir_analysis.rules.validity.review import Review

_MAY_TERMINATE = Trait.TERMINATOR | Trait.OPAQUE


def _is_unreadable(op: Op) -> bool:
    return bool(op.template.broken) or op.name == ELIDED


def check_regions(review: Review, op: Op) -> bool:
    sound = True
    needs_terminator = op.kind and not op.definition.traits & Trait.NO_TERMINATOR
    for region in op.regions:
        if len(region.blocks) > 1 and op.has(Trait.SINGLE_BLOCK):
            review.invalid(op, "a region of this op can have only one block")
            sound = False
        for block in region.blocks:
            if block.label is not None and block.label.template.problems:
                check_problems(review, block.label)
                sound = False
            if block.last is not None and region.blocks[0] in block.last.successors and op.kind:
                review.invalid(block.last, "can't branch to the first block of a region")
                sound = False
            if needs_terminator:
                sound &= _is_terminated(review, op, block)
    return sound


def _is_terminated(review: Review, op: Op, block: Block) -> bool:
    last = block.last
    if last is not None and last.definition.traits & _MAY_TERMINATE:
        return bool(last.kind) or not _is_unreadable(last)
    # A terminator further up, or a statement that may have been one, has its own error.
    is_explained = any(o.has(Trait.TERMINATOR) or o.template.broken for o in block.ops)
    if not is_explained and not review.has_ellipsis:
        message = f"a block of `{op.name}` needs a terminator"
        review.ctx.report(last or block.label or op, message, code="invalid-op")
    return False


def check_placement(review: Review, op: Op, definition: Declaration) -> bool:
    parent, following = op.parent, op.next
    if parent is None or (parent is review.section.root and review.is_pasted):
        return False
    if not parent.kind:
        # An unknown op in generic form is surely not the op that a terminator belongs to.
        is_foreign = parent.template.generic and parent.name.partition(".")[0] not in CORE_DIALECTS
        is_known = parent.has(Trait.IMPORTED) and op.has(Trait.IMPORTED)
        if not (is_known or (is_foreign and definition.parents and op.has(Trait.TERMINATOR))):
            return False
    parents = definition.parents
    if parent.definition.traits & Trait.IMPORTED and not op.has(Trait.IMPORTED):
        # Our own list names only the parents that we model.
        twin = review.section.registry.imported(op.name)
        parents = twin.parents if isinstance(twin, Declaration) else ()
    if parents and parent.name not in parents:
        fault = "must be directly inside " + " or ".join(f"`{n}`" for n in parents)
    elif following is not None and following.length and op.has(Trait.TERMINATOR):
        fault = "" if _is_unreadable(following) else "must be the last op of its block"
    else:
        return True
    # Where braces don't match, the nesting is our guess.
    if fault and review.section.balanced:
        review.invalid(op, fault)
    return False


def report_missing_block(review: Review, op: Op) -> None:
    review.has_gaps = True
    found = {block.name for block in op.successors}
    name = next(name for name in op.template.successors if name not in found)
    assert op.block is not None and op.block.region is not None
    blocks = op.block.region.blocks
    if op.template.guessed or review.has_unreadable(op.block.region):
        return
    if not review.in_fragment(op) and review.is_first(name):
        span = review.word_at(op, op.template.text.rfind(name))
        known = (block.name for block in blocks)
        review.misspelt(op, f"the block `{name}` is not defined", name, known, [span])
