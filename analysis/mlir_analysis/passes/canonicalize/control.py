"""Removes branches and loops whose course is known."""

from __future__ import annotations

from collections.abc import Sequence

from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import constant_int
from mlir_analysis.ir.types import I1
from mlir_analysis.passes.canonicalize.driver import Pattern, Rewriter


def simplify_if(rewriter: Rewriter, op: Op) -> None:
    condition = constant_int(op.operands[0])
    if condition is not None:
        taken = op.regions[0 if condition else 1 :][:1]
        if taken and taken[0].blocks:
            _inline(rewriter, op, taken[0].blocks[0], [])
        else:
            rewriter.erase(op)
    elif op.results:
        first, second = (region.blocks[0].terminator for region in op.regions)
        if first.has(Trait.TERMINATOR) and first.kind == second.kind:
            for result, a, b in zip(op.results, first.operands, second.operands, strict=True):
                if a is b and result.users:
                    rewriter.redirect(result, a)
                    rewriter.touch(op)


def simplify_for(rewriter: Rewriter, op: Op) -> None:
    lower, upper, step = map(constant_int, op.operands[:3])
    inits = op.operands[3:]
    is_signed = "unsignedCmp" not in op.attrs and op.operands[0].type is not I1
    length = upper - lower if is_signed and upper is not None and lower is not None else None
    if op.operands[0] is op.operands[1] or (length is not None and length <= 0):
        rewriter.replace(op, inits)
    elif length is not None and step is not None and length <= step:
        _inline(rewriter, op, op.body, [op.operands[0], *inits])
    elif op.body.terminator.kind == op.definition.terminator:
        for slot in reversed(range(len(inits))):
            _drop_if_idle(rewriter, op, slot)


def _drop_if_idle(rewriter: Rewriter, loop: Op, slot: int) -> None:
    """Stop carrying a value that never changes, or that nothing looks at."""
    body, end = loop.body, loop.body.terminator
    init, argument, result = loop.operands[3 + slot], body.args[1 + slot], loop.results[slot]
    yielded = end.operands[slot]
    if yielded is not argument and yielded is not init and (argument.users or result.users):
        return
    end.set_group("results", end.operands[:slot] + end.operands[slot + 1 :])
    inits = loop.group("initArgs")
    loop.set_group("initArgs", inits[:slot] + inits[slot + 1 :])
    rewriter.redirect(argument, init)
    rewriter.redirect(result, init)
    del body.args[1 + slot], loop.results[slot]
    for values in (body.args, loop.results):
        for index, value in enumerate(values):
            value.index = index
    for value in loop.results:
        value.name = value.name.replace("#", "_") if value.name[1:2].isalpha() else ""
    rewriter.revisit([yielded.op, loop])


def _inline(rewriter: Rewriter, op: Op, block: Block, arguments: Sequence[Value]) -> None:
    end = block.terminator
    if end.kind != op.definition.terminator:
        return
    for argument, value in zip(block.args, arguments, strict=True):
        rewriter.redirect(argument, value)
    for inner in block.ops[:-1]:
        inner.move_before(op)
    rewriter.replace(op, list(end.operands))


PATTERNS: dict[str, Pattern] = {"scf.if": simplify_if, "scf.for": simplify_for}
