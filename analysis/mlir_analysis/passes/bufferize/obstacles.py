"""What keeps the rewrite away from a function."""

from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import (
    INDEX,
    UNKNOWN,
    ComplexType,
    FloatType,
    FunctionType,
    IntegerType,
    TensorType,
    Type,
    VectorType,
)
from mlir_analysis.passes.bufferize.graph import TensorGraph
from mlir_analysis.passes.framework import Skip


def find_obstacle(graph: TensorGraph) -> Skip | None:
    """For a graph that was built with our own rewrite's model."""
    if graph.unknown_op is not None:
        return unknown_op(graph.unknown_op)
    for op, uses in graph.ops:
        if not graph.model.covers(op):
            return Skip(op, f"`{op.name}` on tensors can't be bufferized")
        if any(value.type is UNKNOWN for value in (*op.operands, *op.results)):
            return Skip(op, f"`{op.name}` uses a value whose type is not known")
        if op.kind == "tensor.bitcast" or (op.has(Trait.ELEMENTWISE) and uses and uses[0].reads):
            types = [value.shaped for value in (uses[0].tensor.value, *op.results)]
            if not all(t.ranked and not getattr(t.element, "sign", "") for t in types):
                return Skip(op, f"`{op.name}` is bufferized only on ranked, signless tensors")
    types: dict[Type, Value] = {value.type: value for value in reversed(graph.tensors)}
    signature = graph.function.attrs.get("function_type")
    for type_ in (
        *types,
        *(signature.inputs + signature.results if isinstance(signature, FunctionType) else ()),
    ):
        if isinstance(type_, TensorType) and not _has_buffer_type(type_):
            holder = types[type_].op if type_ in types else None
            return Skip(holder or graph.function, f"`{type_}` has no memref form")
    if graph.function.kind not in ("func.func", "builtin.module") and graph.function.has(
        Trait.FUNCTION
    ):
        arguments = graph.function.body.args if graph.tensors else ()
        if any(argument in graph.tensors for argument in arguments):
            return Skip(
                graph.function, f"the arguments of `{graph.function.name}` can't be bufferized"
            )
    return None


def unknown_op(op: Op) -> Skip:
    return Skip(op, f"`{op.name}` is an unknown op on tensors")


def _has_buffer_type(type_: TensorType) -> bool:
    element = type_.element
    is_sparse = type_.encoding is not None and "sparse" in type_.encoding.text
    is_plain = isinstance(element, IntegerType | FloatType | ComplexType | VectorType)
    return (is_plain or element is INDEX) and not is_sparse
