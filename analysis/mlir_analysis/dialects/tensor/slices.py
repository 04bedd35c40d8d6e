"""Ops that read or replace a strided box of a tensor."""

from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.dialects.shaped import slices
from mlir_analysis.ir.bufferization import READ, Alias, Bufferization, Role, update
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import constant_int, slice_of

_INSERT = f"$source into $dest {slices.FORMAT} @attrs : type($source) into type($dest)"


def _verify_insert(op: Op) -> None:
    slices.verify_slice(op, op.operand("dest").shaped, op.operand("source").shaped)


define(
    "tensor.extract_slice",
    "The part of a tensor at the given offsets, sizes and strides.",
    f"source:tensor {slices.OPERANDS}",
    "result:tensor",
    attrs=slices.ATTRS,
    format=f"$source {slices.FORMAT} @attrs : type($source) to type($result)",
    traits=Trait.PURE,
    verify=lambda op: slices.verify_slice(op, op.operand("source").shaped, op.result.shaped),
    view_of="source",
    extracts_from="source",
    result_sizes=slices.slice_sizes,
    bufferization=Bufferization(role=lambda op, *_: Role(False, False, (Alias(op.result, False),))),
)


def _insert_role(op: Op, index: int, upstream: bool) -> Role:
    if index == 0:
        return READ
    slice_, shape = slice_of(op), op.operands[1].shaped.shape
    whole = (
        slice_ is not None
        and all(constant_int(offset) == 0 for offset in slice_.offsets)
        and tuple(map(constant_int, slice_.sizes)) == shape
        and all(constant_int(stride) == 1 for stride in slice_.strides)
    )
    return update(op, is_read=not whole)


define(
    "tensor.insert_slice",
    "A tensor equal to the destination, but with the source at these offsets, sizes and strides.",
    f"source:tensor dest:tensor {slices.OPERANDS}",
    "result:tensor",
    attrs=slices.ATTRS,
    types={"result": "dest"},
    format=_INSERT,
    traits=Trait.PURE,
    verify=_verify_insert,
    destinations="dest",
    inserts=("source", "dest"),
    bufferization=Bufferization(role=_insert_role),
)


def _verify_shared(op: Op) -> None:
    loop, dest = op.parent and op.parent.parent, op.operand("dest")
    if loop and loop.kind == "scf.forall" and dest.block is not None:
        message = f"inserts into {dest.name}, which is not one of the loop's `shared_outs`"
        require(dest.owner_block is loop.body, message)


def _parallel_insert_role(op: Op, index: int, upstream: bool) -> Role:
    # The rest of the shared tensor is kept, which upstream overlooks.
    return Role(not upstream, True, (), not upstream) if index else READ


# It has no result, so declaring it free of effects would make it dead code.
define(
    "tensor.parallel_insert_slice",
    "Puts one thread's part into a shared result of the enclosing `scf.forall`.",
    f"source:tensor dest:tensor {slices.OPERANDS}",
    attrs=slices.ATTRS,
    format=_INSERT,
    verify=_verify_insert,
    verify_context=_verify_shared,
    parents=("scf.forall.in_parallel",),
    inserts=("source", "dest"),
    bufferization=Bufferization(role=_parallel_insert_role),
)
