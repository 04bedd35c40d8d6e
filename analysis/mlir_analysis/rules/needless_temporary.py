"""A tensor that gets a buffer of its own on its way to one that could have held it."""

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.findings import Fix
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import as_structured
from mlir_analysis.passes.eliminate_empty_tensors.cure import find_cure
from mlir_analysis.passes.eliminate_empty_tensors.routes import empties_behind, trace
from mlir_analysis.passes.eliminate_empty_tensors.search import (
    destination,
    judge,
    needed_values,
    statement_of,
)
from mlir_analysis.passes.framework import BUFFERIZE, ELIMINATE, parse_pipeline
from mlir_analysis.passes.one_shot.facts import Facts
from mlir_analysis.passes.one_shot.model import is_elementwise
from mlir_analysis.passes.one_shot.subsets import is_inserted_part
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support import destination_fixes as fixes
from mlir_analysis.rules.support.copies import Notes, explain_copy, is_for_iree, size_in_words
from mlir_analysis.rules.support.empties import missed_elimination, split_empty
from mlir_analysis.rules.support.stack import Stack
from mlir_analysis.rules.support.temporaries import (
    Chain,
    Move,
    chain_before,
    content_users,
    has_own_buffer,
    is_blank,
    is_in_destination,
    plan_move,
)
from mlir_analysis.settings import Severity


@rule("needless-temporary", Severity.INFO, Phase.BUFFERIZE)
def check(ctx: Context, function: Op) -> None:
    """A tensor is computed in one buffer, on its way to another that could have held it.

    Bufferization computes a result in its op's destination, and looks no further. `data.reason`
    says where the result goes next:

    - `wrong-destination`: it is inserted into another tensor, which costs a copy. A common slip
      is to slice a loop's initial value, and not its `iter_args` or `shared_outs` argument.
    - `consumer-output`: an elementwise op reads it and overwrites an output of the same type.
    - `still-copied`: its `tensor.empty` is eliminated, but a conflict brings the buffer back.

    ```mlir
    func.func @rows(%x: f32, %grid: tensor<8x32xf32>) -> tensor<8x32xf32> {
      %done = scf.forall (%i) in (8) shared_outs(%out = %grid) -> tensor<8x32xf32> {
        %row = tensor.extract_slice %grid[%i, 0] [1, 32] [1, 1] : tensor<8x32xf32> to tensor<32xf32>
        %new = linalg.fill ins(%x : f32) outs(%row : tensor<32xf32>) -> tensor<32xf32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %new into %out[%i, 0] [1, 32] [1, 1]
              : tensor<32xf32> into tensor<8x32xf32>
        }
      }
      return %done : tensor<8x32xf32>
    }
    ```

    The fixes compute the tensor in the destination's slice or in the consumer's output, and move
    its ops down to where that exists. The first two reasons are reported only with such a fix,
    and only if nothing else uses that buffer meanwhile. Slicing the argument of a sequential
    loop is unsafe if the old contents are read, since an earlier trip may have changed them.

    An elementwise op whose output is an empty tensor is reported only if a target is chosen or
    the RUN lines bufferize. Nothing is reported after passes other than elimination, or for IREE
    outside a dispatch.
    """
    facts = ctx.facts
    steps = [step.name for step in parse_pipeline(ctx.settings.pipeline)] + [BUFFERIZE]
    if facts.unknown_op or ctx.is_incomplete or set(steps[: steps.index(BUFFERIZE)]) - {ELIMINATE}:
        return
    for op, _ in facts.graph.ops:
        if op.definition.inserts and not is_in_destination(facts, op):
            checkpoint()
            if not ctx.shared(_is_for_iree) or ctx.shared(Stack).placement.is_kernel:
                _check_insert(ctx, facts, op)
        elif op.definition.structured and len(op.results) == 1:
            _check_consumer(ctx, facts, op)


def _is_for_iree(ctx: Context) -> bool:
    return is_for_iree(ctx.function, ctx.settings.target)


def _check_insert(ctx: Context, facts: Facts, insert: Op) -> None:
    written = insert.source
    if insert.made_by or any(_has_own_finding(ctx, e) for e in empties_behind(written.operands[0])):
        return
    chain = chain_before(insert.operands[0], insert, statement_of(insert))
    fix = chain and _better_destination(ctx, facts, chain, insert)
    if chain and fix:
        start = chain.in_source().start
        words = f"is computed in {show(start)} and then copied to {show(destination(written))}"
        _report(ctx, chain, insert, "wrong-destination", words, fix)
    else:
        _check_eliminated(ctx, facts, insert)


def _better_destination(ctx: Context, facts: Facts, chain: Chain, insert: Op) -> Fix | None:
    dest, written, in_source = destination(insert), insert.source, chain.in_source()
    is_writable = not is_tensor(dest) or facts.is_in_place(insert, 1)
    if not is_writable or is_inserted_part(written, in_source.start):
        return None
    move = plan_move(facts, chain, insert, 1, needed_values(written))
    if move is None:
        return None
    if move is Move.NONE and (fix := fixes.slice_the_loop_argument(ctx, in_source, written)):
        return fix
    # Contents that are updated where they are would only trade one copy for another.
    if in_source.needs_contents and facts.is_in_place(chain.first, chain.operand):
        return None
    return fixes.compute_in_slice(ctx, in_source, written, move)


def _has_own_finding(ctx: Context, empty: Op) -> bool:
    """Whether a rule about empty tensors has something better to say."""
    found = trace(empty)
    for target in ctx.settings.target.covered:
        blocked = judge(empty, found, target).blocked
        if any(not find_cure(empty, tried).plan.obstacle for tried in blocked[:8]):
            return True
    return missed_elimination(ctx, empty) is not None


def _check_eliminated(ctx: Context, facts: Facts, insert: Op) -> None:
    """No fix may leave a buffer behind in silence, so say what undoes an elimination."""
    for home in facts.homes(insert.operands[0]):
        op = home.root.op
        copies = (facts.copy_at(op, i) for i in range(len(op.operands))) if op else ()
        copy = next(filter(None, copies), None)
        if copy is None or not all(map(facts.model.covers, filter(None, (copy.write, copy.read)))):
            continue
        slice_ = copy.op if copy.op.made_by else copy.value.op
        if slice_ is None or slice_.made_by != ELIMINATE or not slice_.source.has(Trait.EMPTY):
            continue
        empty = slice_.source
        reason, notes = explain_copy(facts.model, copy)
        size, in_words = size_in_words(ctx, insert.operands[0], insert)
        message = (
            f"{show(empty.result)} is eliminated, but a buffer ({in_words}) comes back, because"
        )
        is_shared = (
            ctx.settings.target.toolchain.replaces_every_use
            and len(content_users(empty.result)) > 1
        )
        offered = [split_empty(ctx, empty)] if is_shared else []
        data = {"reason": "still-copied", "bytes": size}
        ctx.report(empty, f"{message} {reason}", notes, offered, data)


def _check_consumer(ctx: Context, facts: Facts, consumer: Op) -> None:
    operand = len(consumer.operands) - 1
    output = consumer.operands[operand]
    for index, value in enumerate(consumer.operands[:operand]):
        if (
            value.type is not output.type
            or value.op is None
            or not value.op.definition.destinations
        ):
            continue
        chain = chain_before(value, consumer, consumer)
        if chain is None or not has_own_buffer(facts, chain.first, chain.operand):
            continue
        if not _can_update(consumer, index) or facts.may_alias(value, output):
            continue
        move = None if ctx.shared(_is_for_iree) else _move_for_output(ctx, chain, consumer)
        if move and (fix := fixes.compute_in_output(ctx, chain.in_source(), consumer.source, move)):
            words = f"gets a buffer, though the {show(consumer)} only maps it to one of its type"
            _report(ctx, chain, consumer, "consumer-output", words, fix)
            return


def _can_update(consumer: Op, index: int) -> bool:
    """Whether it could write each element of its result over that of this input."""
    nest, output = as_structured(consumer), len(consumer.operands) - 1
    uses = (i for i, value in enumerate(consumer.operands) if value is consumer.operands[index])
    is_mapped = all(is_elementwise(consumer, i, output) for i in uses)
    return nest is not None and len(nest.outputs) == 1 and is_mapped and not nest.reads(output)


def _move_for_output(ctx: Context, chain: Chain, consumer: Op) -> Move | None:
    """None unless the consumer's updating the chain's result would save a buffer."""
    facts, settings, operand = ctx.facts, ctx.settings, len(consumer.operands) - 1
    output, written = consumer.operands[operand], consumer.source.operands[operand]
    # Upstream's elimination takes a copy for an insert, and so needs no help.
    is_eliminated = consumer.has(Trait.COPIES) and chain.start.made_with(Trait.EMPTY)
    if is_eliminated or chain.in_source().needs_contents:
        return None
    routes = trace(written.op).routes if written.op and written.op.has(Trait.EMPTY) else []
    if is_blank(output) and not routes:
        is_asked = len(settings.target.covered) == 1 or settings.bufferization is not None
        is_saved = (
            is_asked and written.made_with(Trait.EMPTY) and has_own_buffer(facts, consumer, operand)
        )
        return Move.NONE if is_saved else None
    is_view = output.op is not None and output.op.definition.extracts_from is not None
    if not facts.is_in_place(consumer, operand) or (
        output.op and is_view and not facts.is_in_place(output.op, 0)
    ):
        return None
    if not written.made_with(Trait.EMPTY):
        return plan_move(facts, chain, consumer, operand, [written])
    # Elimination made the output. It must be able to do the same for the chain's own empty.
    start = chain.in_source().start
    if is_blank(output) or not start.made_with(Trait.EMPTY) or len(start.users) > 1:
        return None
    needed = [value for route in routes for value in needed_values(route.insert)]
    return Move.NONE if plan_move(facts, chain, consumer, operand, needed) is Move.NONE else None


def _report(ctx: Context, chain: Chain, user: Op, reason: str, words: str, fix: Fix) -> None:
    computed = next(value for value in user.operands if value.op is chain.writers[-1])
    size, in_words = size_in_words(ctx, computed, user)
    notes: Notes = [(user, "it goes here")]
    data = {"reason": reason, "bytes": size}
    ctx.report(chain.first, f"{show(computed)} ({in_words}) {words}", notes, [fix], data)
