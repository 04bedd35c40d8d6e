"""A dispatch's loads, stores and workload sizes, under both of their prefixes."""

import re

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.dialects.shaped import slices
from mlir_analysis.dialects.shaped.checks import require_filled
from mlir_analysis.ir.bufferization import Bufferization, ignores, reads
from mlir_analysis.ir.builder import Builder
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import mix
from mlir_analysis.ir.types import DYNAMIC, DialectType, Type
from mlir_analysis.ir.views import Index
from mlir_analysis.wording import counted

_SHAPE = re.compile(r"\w+:(?:tensor<)?((?:(?:\d+|\?)x)*)(?:[a-z]+\d|index|complex)")
_SLICE = " ".join(f", {group} = @mixed(${group},$static_{group})" for group in slices.GROUPS)


def bound_shape(type_: Type) -> list[int] | None:
    """The shape inside a type such as `!flow.dispatch.tensor<readonly:tensor<?x4xf32>>`."""
    if not isinstance(type_, DialectType) or not type_.name.endswith(".dispatch.tensor"):
        return None
    match = _SHAPE.match("".join((type_.body or "").split()))
    return match and [DYNAMIC if n == "?" else int(n) for n in match[1].split("x")[:-1]]


def _verify(op: Op, binding: Value, dims: list[Value]) -> None:
    for group in slices.GROUPS:
        require_filled(op, group)
    shape = bound_shape(binding.type)
    # The first releases gave no dims here.
    if shape is not None and (dims or not op.name.startswith("flow.")):
        wanted = counted(shape.count(DYNAMIC), "dynamic size")
        require(shape.count(DYNAMIC) == len(dims), f"{binding.type} has {wanted}, not {len(dims)}")


def _loaded_sizes(op: Op, index: int) -> list[Index]:
    if op.ints("static_sizes"):
        return slices.slice_sizes(op, index)
    # With no slice, it loads the whole binding.
    shape, dims = op.result.shaped.shape, op.group("source_dims")
    return mix(shape, dims) if shape.count(DYNAMIC) == len(dims) else []


def _load_back(b: Builder, store: Op) -> Value:
    value, target = store.operands[:2]
    name, dims = store.name.replace("store", "load"), store.group("target_dims")
    groups = {group: store.group(group) for group in slices.GROUPS}
    return b.op(name, [value.type], store.attrs, source=target, source_dims=dims, **groups).result


for _dialect in "flow", "iree_tensor_ext":
    define(
        f"{_dialect}.dispatch.tensor.load",
        "Reads a slice of a dispatch's binding as a tensor.",
        f"source:dialect source_dims:index* {slices.OPERANDS}",
        "result:tensor",
        attrs=slices.ATTRS,
        format=f"$source {_SLICE} @attrs : type($source) [| ~{{ ~$source_dims ~}} |]"
        " -> type($result)",
        verify=lambda op: _verify(op, op.operand("source"), op.group("source_dims")),
        result_sizes=_loaded_sizes,
        reads=("source",),
        bufferization=Bufferization(
            role=ignores,
            writable=lambda op: "readonly" not in op.operands[0].type.text,
            external=True,
        ),
        traits=Trait.LOADS_BINDING,
    )
    define(
        f"{_dialect}.dispatch.tensor.store",
        "Writes a tensor to a slice of a dispatch's binding.",
        f"value:tensor target:dialect target_dims:index* {slices.OPERANDS}",
        attrs=slices.ATTRS,
        format=f"$value , $target {_SLICE} @attrs : type($value) -> type($target)"
        " [| ~{ ~$target_dims ~} |]",
        verify=lambda op: _verify(op, op.operand("target"), op.group("target_dims")),
        writes=("target",),
        bufferization=Bufferization(role=reads, load_back=_load_back),
    )
    define(
        f"{_dialect}.dispatch.workload.ordinal",
        "Passes a size through, marking it as one that the workgroup count is computed from.",
        "operand:index",
        "result:index",
        attrs={"ordinal": kinds.INDEX},
        format="$operand , $ordinal @attrs : type($operand)",
        traits=Trait.PURE | Trait.MARKER,
    )
