from itertools import groupby

from mlir_analysis.findings import Fix
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.control import is_call
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import is_defined_outside
from mlir_analysis.ir.interfaces import Truth
from mlir_analysis.ir.views import DimOf
from mlir_analysis.passes.index_forms import provably_equal
from mlir_analysis.passes.one_shot.facts import Facts, RejectedYield
from mlir_analysis.rules.framework import Context, Phase, rule, show, source_value
from mlir_analysis.rules.support.copies import (
    Notes,
    Reordering,
    explain_copy,
    shared_bounds,
    size_in_words,
)
from mlir_analysis.settings import Severity


@rule("yield-not-in-place", Severity.WARNING, Phase.BUFFERIZE)
def check(ctx: Context, function: Op) -> None:
    """A loop yields a tensor that is not in the buffer of its iter_arg.

    One-shot bufferization keeps each tensor of a loop in one buffer. Otherwise it fails with
    "Yield operand is not equivalent to the corresponding iter bbArg", unless
    `allow-return-allocs-from-loops` is set, as a RUN line may show. That error points at the
    yield. The cause is usually further up: a result computed into a `tensor.empty`, or a copy that
    a later read of the iter_arg forces.

    ```mlir
    func.func @twice(%t: tensor<64xf32>, %n: index) -> tensor<64xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %t) -> tensor<64xf32> {
        %e = tensor.empty() : tensor<64xf32>
        %sum = linalg.add ins(%acc, %acc : tensor<64xf32>, tensor<64xf32>)
            outs(%e : tensor<64xf32>) -> tensor<64xf32>
        scf.yield %sum : tensor<64xf32>
      }
      return %r : tensor<64xf32>
    }
    ```

    Where a late read is the cause and can move above the write, the fix moves it, which costs
    nothing. Otherwise it materializes the tensor in the iter_arg, which costs a copy in each
    iteration. That is unsafe if the two can't be shown to have the same sizes.
    """
    facts, options = ctx.facts, ctx.settings.bufferization
    if options is not None and options.allow_return_allocs_from_loops:
        return
    certain = (found for found in facts.rejected_yields if _is_certain(facts, found))
    if facts.rejected_yields and any(op.has(Trait.HOST) for op in function.walk()):
        return
    loops: set[Op | None] = set()
    for terminator, group in groupby(certain, key=lambda found: found.op):
        if terminator.parent in loops:
            continue  # Like upstream, one finding for the two regions of a `while`.
        loops.add(terminator.parent)
        rejected = list(group)
        first, value = rejected[0], terminator.operands[rejected[0].operand]
        reason, notes = _explain(facts, first)
        for other in rejected[1:]:
            notes += _explain(facts, other)[1]
        place = show(first.argument) if first.argument else "a matching argument"
        message = (
            f"one-shot bufferization rejects this loop: {show(value)} is not in the buffer of "
            f"{place}, because {reason}"
        )
        fixes = ctx.shared(Reordering).fixes(first.copy) if first.copy else []
        size, _ = size_in_words(ctx, value, terminator)
        data = {"operands": [found.operand for found in rejected], "bytes": size}
        ctx.report(terminator, message, notes, fixes + _materialize(ctx, facts, rejected), data)


def _is_certain(facts: Facts, found: RejectedYield) -> bool:
    """An op that must be lowered before bufferization may turn out to work in place."""
    if facts.covers_every_op:
        return True
    loop = found.op.parent
    return loop is not None and all(
        facts.model.covers(op) or not any(map(is_tensor, op.operands + op.results))
        for op in loop.walk()
    )


def _explain(facts: Facts, found: RejectedYield) -> tuple[str, Notes]:
    root, maker, loop = found.root, found.root.op, found.op.parent
    assert loop is not None
    if found.copy is not None:
        reason, notes = explain_copy(facts.model, found.copy)
        made = (found.copy.op, f"{show(found.copy.op)} gets a new buffer here")
        notes = notes if found.copy.op is found.copy.write else [made, *notes]
        return f"{show(found.copy.op)} gets a new one: {reason}", notes
    if found.argument is None:
        reason = "the region has no argument in that position"
    elif is_defined_outside(root, loop):
        reason = f"it is in that of {show(root)}, from outside the loop"
    elif maker is None:
        reason = f"it is in that of {show(root)}, another argument"
    elif maker.has(Trait.CARRIES):
        reason = f"the inner loop that gives {show(root)} does not keep its buffer either"
    elif maker.has(Trait.CHOICE) or maker.definition.operation == "select":
        reason = f"{show(maker)} may give another buffer"
    elif maker.definition.extracts_from:
        reason = f"{show(root)} is a slice"
    elif is_call(maker):
        reason = "the callee is not known to return the buffer that it is given"
    else:
        reason = f"it is in the new buffer that {show(maker)} makes"
    return reason, [(root, f"the yielded buffer starts with {show(root)}")]


def _materialize(ctx: Context, facts: Facts, rejected: list[RejectedYield]) -> list[Fix]:
    terminator = rejected[0].op
    if terminator.made_by is not None:
        return []
    source, statements, edits, costs, safe = terminator.source, [], [], [], True
    for found in rejected:
        value, argument = terminator.operands[found.operand], found.argument
        target = argument and source_value(argument)
        if argument is None or target is None or _starts_in_inner_loop(found):
            return []
        if not facts.can_materialize(found):
            return []
        written, type_ = source.operands[found.operand], value.type
        name = ctx.edits.fresh_name(f"{target.name}_next", source)
        signature = f"({type_}, {type_}) -> {type_}"
        operands = f"{written.name} in {target.name} : {signature}"
        statements.append(f"{name} = bufferization.materialize_in_destination {operands}")
        edits.append(ctx.edits.replace_operand(source, found.operand, name))
        costs.append(
            f"{show(value)} in {show(argument)} ({size_in_words(ctx, value, terminator)[1]})"
        )
        safe &= _have_same_sizes(ctx, value, argument, terminator)
    title = f"Materialize {' and '.join(costs)}, at a copy in each iteration"
    return [Fix(title, (ctx.edits.insert_before(source, statements), *edits), safe)]


def _starts_in_inner_loop(found: RejectedYield) -> bool:
    """Then the fix belongs in that loop."""
    maker, loop = found.root.made_with(Trait.CARRIES), found.op.parent
    return maker is not None and found.copy is None and loop is not None and loop.contains(maker)


def _have_same_sizes(ctx: Context, a: Value, b: Value, at: Op) -> bool:
    pairs = [(DimOf(a, dim), DimOf(b, dim)) for dim in a.shaped.dynamic_dims]
    return a.shaped.ranked and all(
        provably_equal(x, y) or ctx.shared(shared_bounds).compare(x, "==", y, at) is Truth.YES
        for x, y in pairs
    )
