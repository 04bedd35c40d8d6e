"""Builders for the loop nests into which the rewrite expands ops that have no buffer form."""

from collections.abc import Sequence

from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.dialects.iterators import PARALLEL
from mlir_analysis.dialects.linalg.generic import generic_attrs
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.attributes import IntegerAttr
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.types import INDEX, VectorType
from mlir_analysis.ir.views import Index


def generic(
    b: Emitter,
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    maps: Sequence[AffineMap],
    loops: Sequence[str],
) -> tuple[Op, Emitter]:
    """A `linalg.generic` on buffers, and an emitter for its payload, which the caller ends."""
    op = b.op("linalg.generic", (), generic_attrs(maps, loops), inputs=inputs, outputs=outputs)
    body = op.add_region().add_block(Block(value.type.element for value in op.operands))
    return op, b.at(body)


def pointwise(b: Emitter, inputs: Sequence[Value], outputs: Sequence[Value]) -> tuple[Op, Emitter]:
    rank = outputs[0].shaped.rank
    maps = [AffineMap.identity(rank)] * (len(inputs) + len(outputs))
    return generic(b, inputs, outputs, maps, [PARALLEL] * rank)


def loop_indices(payload: Emitter, rank: int) -> list[Value]:
    dims = ({"dim": IntegerAttr(dim)} for dim in range(rank))
    return [payload.op("linalg.index", [INDEX], attrs).result for attrs in dims]


def fill(b: Emitter, element: Value, memref: Value) -> None:
    if isinstance(element.type, VectorType):
        pointwise(b, [], [memref])[1].op("linalg.yield", values=[element])
    else:
        b.op("linalg.fill", inputs=[element], outputs=[memref])


def counted_loops(b: Emitter, sizes: Sequence[Index]) -> tuple[Emitter, list[Value]]:
    """A nest of `scf.for`, as an emitter for its innermost body and its variables."""
    limits, variables = [b.index(size) for size in sizes], []
    zero, one = (b.index(0), b.index(1)) if limits else (0, 1)
    for limit in limits:
        body = b.for_loop(zero, limit, one).body
        b = b.at(body, b.at(body).yield_())
        variables.append(body.args[0])
    return b, variables


def load(b: Emitter, memref: Value, indices: Sequence[Index]) -> Value:
    at = [b.index(index) for index in indices]
    return b.op("memref.load", [memref.type.element], memref=memref, indices=at).result


def store(b: Emitter, element: Value, memref: Value, indices: Sequence[Index]) -> None:
    b.op("memref.store", value=element, memref=memref, indices=[b.index(i) for i in indices])
