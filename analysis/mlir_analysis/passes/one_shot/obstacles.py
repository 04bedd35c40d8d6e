"""What keeps the rewrite away from a function."""

from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.control import is_call
from mlir_analysis.ir.core import Op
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
from mlir_analysis.passes.one_shot.graph import TensorGraph
from mlir_analysis.passes.skip import Skip


def find_obstacle(graph: TensorGraph) -> Skip | None:
    """For a graph that was built with our own rewrite's model."""
    if graph.unknown_op is not None:
        return unknown_op(graph.unknown_op)
    for op, uses in graph.ops:
        if not graph.model.covers(op):
            return Skip(op, f"`{op.name}` on tensors can't be bufferized")
        if any(value.type is UNKNOWN for value in (*op.operands, *op.results)):
            return Skip(op, f"`{op.name}` uses a value whose type is not known")
        is_pointwise = op.definition.operation or op.has(Trait.ELEMENTWISE)
        if is_pointwise and uses and uses[0].reads:
            types = [value.shaped for value in (uses[0].tensor.value, *op.results)]
            if not all(t.ranked and not getattr(t.element, "sign", "") for t in types):
                return Skip(op, f"`{op.name}` is bufferized only on ranked, signless tensors")
    for op in graph.calls:
        if not is_call(op) and tensors_in(op.result.type):
            return Skip(op, "a function value on tensors can't be bufferized")
    return _type_obstacle(graph)


def tensors_in(signature: Attribute | None) -> list[Type]:
    types = signature.inputs + signature.results if isinstance(signature, FunctionType) else ()
    return [type_ for type_ in types if isinstance(type_, TensorType)]


def _type_obstacle(graph: TensorGraph) -> Skip | None:
    function = graph.function
    declared = tensors_in(function.attrs.get("function_type"))
    if declared and not is_bufferizable_function(function):
        return Skip(function, f"the signature of `{function.name}` can't be bufferized")
    holders = {value.type: value.op for value in reversed(graph.tensors)}
    for type_ in (*declared, *holders):
        if isinstance(type_, TensorType) and not has_buffer_type(type_):
            return Skip(holders.get(type_) or function, f"`{type_}` has no memref form")
    return None


def unknown_op(op: Op) -> Skip:
    return Skip(op, f"`{op.name}` is an unknown op on tensors")


def has_buffer_type(type_: Type) -> bool:
    element, encoding = type_.element, type_.encoding if isinstance(type_, TensorType) else None
    is_sparse = encoding is not None and "sparse" in encoding.text
    is_plain = isinstance(element, IntegerType | FloatType | ComplexType | VectorType)
    return (is_plain or element is INDEX) and not is_sparse


def is_bufferizable_function(op: Op) -> bool:
    return op.has(Trait.FUNCTION) and op.definition.bufferization is not None
