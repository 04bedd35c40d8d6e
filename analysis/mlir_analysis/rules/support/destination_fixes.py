"""Text edits that make a chain of ops compute in another destination."""

from __future__ import annotations

from collections.abc import Sequence

from mlir_analysis.findings import Fix, TextEdit
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import slice_of
from mlir_analysis.ir.types import TensorType
from mlir_analysis.passes.eliminate_empty_tensors.search import (
    destination,
    needed_values,
    statement_of,
)
from mlir_analysis.passes.hoisting import plan_hoist
from mlir_analysis.passes.index_forms import same_slice
from mlir_analysis.rules.framework import Context, show
from mlir_analysis.rules.support.empties import slice_statement
from mlir_analysis.rules.support.temporaries import Chain, Move, is_blank


def compute_in_slice(ctx: Context, chain: Chain, insert: Op, move: Move) -> Fix | None:
    """If the old destination's contents matter, they are first copied to the new one."""
    seeded = chain.needs_contents
    dest, start = destination(insert), chain.start
    name, statements = dest.name, []
    if slice_of(insert):
        name = ctx.edits.fresh_name("slice", insert)
        statements.append(slice_statement(name, insert))
    elif not isinstance(dest.type, TensorType):
        # Elimination puts a buffer that is `restrict` in the place of an empty tensor.
        if (
            is_blank(start)
            or seeded
            or "restrict" not in insert.attrs
            or not start.shaped.is_static
        ):
            return None
        name = ctx.edits.fresh_name("blank", insert)
        statements.append(f"{name} = tensor.empty() : {start.type}")
    elif dest.type is not start.type:
        return None
    if seeded:
        blank, name, type_ = name, ctx.edits.fresh_name("seed", insert), start.type
        statements.append(
            f"{name} = linalg.copy ins({start.name} : {type_}) outs({blank} : {type_}) -> {type_}"
        )
    edits = _redirect(
        ctx, chain, move, name, statements, needed_values(insert), statement_of(insert)
    )
    if edits is None:
        return None
    edits += [] if seeded else _remove_if_unused(ctx, start)
    place = f"its slice of {show(dest)}" if slice_of(insert) else show(dest)
    return Fix(f"Compute {show(insert.operands[0])} in {place}", tuple(edits))


def slice_the_loop_argument(ctx: Context, chain: Chain, insert: Op) -> Fix | None:
    """For a loop that takes the part from what it started with, and not from its own argument."""
    dest, extract = destination(insert), chain.start.op
    loop = dest.owner if dest.op is None else None
    if extract is None or not extract.definition.extracts_from or loop is None:
        return None
    if (
        not loop.has(Trait.CARRIES)
        or not loop.contains(extract)
        or dest.owner_block is not loop.body
    ):
        return None
    initial = loop.operands[len(loop.operands) - len(loop.body.args) + dest.index]
    is_same_part = extract.operands[0] is initial and same_slice(
        slice_of(extract), slice_of(insert)
    )
    if not is_same_part or len(chain.start.users) > 1:
        return None
    edit = ctx.edits.replace_operand(extract, 0, dest.name)
    # In a sequential loop, an earlier trip may have written that part.
    title = f"Take {show(chain.start)} from {show(dest)}, not from {show(initial)}"
    return Fix(title, (edit,), safe=loop.has(Trait.PARALLEL) or not chain.needs_contents)


def compute_in_output(ctx: Context, chain: Chain, consumer: Op, move: Move) -> Fix | None:
    """The chain writes the consumer's output, which the consumer then updates."""
    operand = len(consumer.operands) - 1
    output, computed = consumer.operands[operand], _result_for(chain, consumer)
    if output.made_with(Trait.EMPTY):
        edits: list[TextEdit] | None = _remove_if_unused(ctx, output)
        title = f"Let the {show(consumer)} update {show(computed)} in place"
    else:
        edits = _redirect(ctx, chain, move, output.name, [], [output], consumer)
        edits = edits and edits + _remove_if_unused(ctx, chain.start)
        title = f"Compute {show(computed)} in {show(output)}"
    if edits is None:
        return None
    return Fix(title, (*edits, ctx.edits.replace_operand(consumer, operand, computed.name)))


def _result_for(chain: Chain, user: Op) -> Value:
    return next(result for result in chain.writers[-1].results if user in result.users)


def _redirect(
    ctx: Context,
    chain: Chain,
    move: Move,
    name: str,
    statements: list[str],
    needed: Sequence[Value],
    user: Op,
) -> list[TextEdit] | None:
    """Give the chain the destination `name`, which the statements define from what is needed."""
    change = ctx.edits.replace_operand(chain.first, chain.operand, name)
    anchor = user if move is Move.SINK else chain.first
    declared = [ctx.edits.insert_before(anchor, statements)] if statements else []
    if move is Move.SINK:
        return [*declared, *ctx.edits.move_before(chain.writers, user, [change])]
    if move is Move.NONE:
        return [*declared, change]
    plan = plan_hoist(needed, anchor)
    if plan.obstacle or plan.anchor is not anchor:
        return None
    return [*ctx.edits.move_before(plan.ops, anchor), *declared, change]


def _remove_if_unused(ctx: Context, tensor: Value) -> list[TextEdit]:
    """For a destination that is about to lose one use."""
    op = tensor.op
    is_disposable = op is not None and (is_blank(tensor) or op.definition.extracts_from is not None)
    return [ctx.edits.remove(op)] if op and is_disposable and len(tensor.users) == 1 else []
