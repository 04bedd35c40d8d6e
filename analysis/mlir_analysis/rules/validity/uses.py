"""Checks each use of a value against its definition."""

from collections.abc import Iterator

from mlir_analysis.assembly.type_identity import surely_differ
from mlir_analysis.findings import Fix, Span
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import values_used
from mlir_analysis.ir.types import UNKNOWN, Type
from mlir_analysis.passes.hoisting import plan_hoist
from mlir_analysis.reader.guesses import has_guessed_type, is_guessed_use, may_be_rebound
from mlir_analysis.reader.spans import operand_spans
from mlir_analysis.rules.validity.review import Review

_MAX_MOVED_OPS = 100


def check_uses(review: Review, op: Op) -> bool:
    """Whether every operand has the type that the op states."""
    sound, block, types = True, op.block, op.template.operand_types
    for index, value in enumerate(op.operands):
        producer, stated = value.op, types[index]
        is_near = producer.block is block and producer.order < op.order if producer else False
        if not is_near and value.owner_block is not block:
            if value.block is None:
                _undefined(review, op, value)
            elif not review.is_available(value, op):
                _late(review, op, value)
        if value.type is not stated and stated is not UNKNOWN:
            sound = False
            _mismatch(review, op, value, stated)
    return sound


def _first_use(review: Review, op: Op, value: Value) -> Span:
    return operand_spans(review.ctx.text, op)[op.operands.index(value)]


def _is_guess(op: Op, value: Value) -> bool:
    """Whether it is only our guess that the op's mentions of this name mean this value."""
    uses = (index for index, operand in enumerate(op.operands) if operand is value)
    return may_be_rebound(value.name, op) or all(is_guessed_use(op, index) for index in uses)


def _undefined(review: Review, op: Op, value: Value) -> None:
    review.has_gaps = True
    if review.in_fragment(op) or _is_guess(op, value) or not review.is_first(value):
        return
    function = op.enclosing(Trait.FUNCTION)
    if any(u.template.broken and u.enclosing(Trait.FUNCTION) is function for u in value.users):
        return  # A broken statement that mentions the name may be its definition.
    if value.name[1:].partition("#")[0] in review.garbled_names:
        return
    sure = (use for use in value.uses() if not is_guessed_use(*use))
    uses = sorted(sure, key=lambda use: (use[0] is not op, use[0].start))
    spans = [operand_spans(review.ctx.text, user)[index] for user, index in uses]
    related = [(user, "also used here") for user, _ in uses if user is not op]
    message = f"`{value.name}` is not defined"
    review.misspelt(op, message, value.name, _names_in_scope(review, op), spans, related=related)


def _names_in_scope(review: Review, op: Op) -> Iterator[str]:
    for holder in (op, *op.ancestors()):
        if holder.has(Trait.ISOLATED) or holder.block is None or holder.block.region is None:
            break
        scope = holder.block.region.names or {}
        yield from (name for name, value in scope.items() if review.is_available(value, op))


def _late(review: Review, op: Op, value: Value) -> None:
    # Once the searches have run out, assume the worst.
    is_cyclic = not review.fix_searches_left or _depends_on(value, op)
    review.has_cycle |= is_cyclic
    holder = value.block.parent if value.block else None
    # What seems to be an unknown op's use of its own result may belong to an op after it.
    is_unsure = (
        op.template.broken or (op.template.guessed and value.op is op) or _is_guess(op, value)
    )
    if holder is None or holder.has(Trait.GRAPH | Trait.OPAQUE) or is_unsure:
        review.has_gaps = True
        return
    assert op.block is not None
    if not review.tree_around(op.block).is_reachable(op.block):  # MLIR exempts dead code.
        review.has_gaps = True
        return
    if not review.is_first(value):
        return
    ctx, fixes = review.ctx, []
    plan = plan_hoist([value], op) if review.may_seek_fix() and not is_cyclic else None
    if plan and plan.obstacle is None and 0 < len(plan.ops) <= _MAX_MOVED_OPS:
        title = f"Move the definition of `{value.name}` above its use"
        fixes.append(Fix(title, tuple(ctx.edits.move_before(plan.ops, plan.anchor))))
    ctx.report(
        op,
        f"`{value.name}` is used where its definition doesn't dominate the use",
        [(value, f"`{value.name}` is defined here")],
        fixes,
        span=_first_use(review, op, value),
        code="use-before-definition",
    )


def _depends_on(value: Value, op: Op) -> bool:
    pending, seen = [value], set[Op]()
    while pending:
        producer = pending.pop().op
        if producer is not None and producer not in seen:
            if producer.contains(op):
                return True
            seen.add(producer)
            pending += values_used(producer)
    return False


def _misstates(review: Review, op: Op, type_: Type) -> bool:
    """Whether the op has its own error for stating this type, which its result then took."""
    return any(
        stated is type_ is not value.type
        and value.block is not None
        and not has_guessed_type(value)
        and surely_differ(stated, value.type, review.section.registry)
        and (value.op is None or value.op.start < op.start)
        for value, stated in zip(op.operands, op.template.operand_types, strict=False)
    )


def _mismatch(review: Review, op: Op, value: Value, stated: Type) -> None:
    if has_guessed_type(value) or not surely_differ(stated, value.type, review.section.registry):
        review.has_gaps |= type(stated) is not type(value.type)
    elif may_be_rebound(value.name, op) or (value.op and _misstates(review, value.op, value.type)):
        review.has_gaps = True
    elif review.is_first(value, stated):
        review.ctx.report(
            op,
            f"`{value.name}` has type {value.type}, but is used as {stated}",
            [(value, f"`{value.name}` is defined here")],
            span=_first_use(review, op, value),
            code="type-mismatch",
        )
