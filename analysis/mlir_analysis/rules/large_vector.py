"""A vector that IREE's CPU backend refuses to unroll."""

import re
from math import prod

from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.types import FloatType, IntegerType, Type, VectorType
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.stack import Stack
from mlir_analysis.settings import Severity
from mlir_analysis.wording import counted

# The pipelines that don't vectorize, and so don't check.
_UNCHECKED = re.compile(r"pipeline<Default>|no_pipeline|\bCPUDefault\b|\bNone\b")


@rule("large-vector", Severity.WARNING, Phase.FUNCTION)
def check(ctx: Context, function: Op) -> None:
    """A vector is as large as 512 of the CPU's registers, which IREE refuses to compile.

    After vectorizing, IREE rejects each op with an operand or result that large, and each
    `vector.contract` whose loops together span that many bytes of its accumulator's type. The
    usual cause is a dimension with no tile size, often a reduction of a fused producer.

    The limit is 512 times the `native_vector_size` of the `llvm-cpu` target around the function,
    or 4,096 bytes if the target states none. A function with no target is not judged. The
    finding stands at the op that first makes such a vector; those that use it are related.

    ```mlir
    #avx2 = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {native_vector_size = 32}>
    func.func @clear(%image: memref<64x64xi32>) attributes {hal.executable.target = #avx2} {
      %c0 = arith.constant 0 : index
      %black = arith.constant dense<0> : vector<64x64xi32>
      vector.transfer_write %black, %image[%c0, %c0] : vector<64x64xi32>, memref<64x64xi32>
      return
    }
    ```

    Give the dimension that the message names a smaller vector tile size in `lowering_config`.
    """
    if not ctx.settings.target.toolchain.checks_stack:
        return
    stack = ctx.shared(Stack)
    limit, info = stack.device.vector_bytes, function.attrs.get("translation_info")
    if limit is None or (info is not None and _UNCHECKED.search(info.text)):
        return
    if not stack.placement.is_for_cpu:
        return
    # Each large vector, with the op to blame for it.
    makers: dict[Value, Op] = {}
    users: dict[Op, list[Op]] = {}
    shapes: dict[Op, VectorType] = {}
    for op in stack.placement.ops:
        large = [] if op.template.guessed else _large_shapes(op, limit)
        if not large:
            continue
        maker = next((makers[value] for value in op.operands if value in makers), op)
        shapes.setdefault(maker, large[0])
        users.setdefault(maker, []).append(op)
        arguments = (arg for region in op.regions for block in region.blocks for arg in block.args)
        for value in (*op.operands, *op.results, *arguments):
            if _is_large(value.type, limit):
                makers.setdefault(value, maker)
    for maker, shape in shapes.items():
        related = [(op, f"IREE rejects this {show(op)} too") for op in users[maker][1:]]
        data = {"bytes": _size(shape), "limit": limit, "targets": ["iree-3"]}
        ctx.report(maker, _message(maker, shape, limit), related, [], data, stack.severity)


def _size(vector: VectorType) -> int:
    """IREE packs bits, takes any other element for 64 of them, and `vscale` for 1."""
    element = vector.element
    bits = element.width if isinstance(element, IntegerType | FloatType) else 64
    return -(-prod(vector.shape) * bits // 8)


def _is_large(type_: Type, limit: int) -> bool:
    return isinstance(type_, VectorType) and _size(type_) >= limit


def _large_shapes(op: Op, limit: int) -> list[VectorType]:
    stated = (v for v in op.operands if v.op is None or not v.op.template.guessed)
    types = [value.type for value in (*op.results, *stated)]
    if op.definition.unrolled_shape:
        types.append(VectorType(op.definition.unrolled_shape(op), op.result.type.element))
    return [type_ for type_ in types if isinstance(type_, VectorType) and _size(type_) >= limit]


def _message(op: Op, shape: VectorType, limit: int) -> str:
    size = _size(shape)
    if any(value.type is shape for value in op.results):
        subject, axis = f"makes a `{shape}` of", "dimension"
    elif any(value.type is shape for value in op.operands):
        subject, axis = f"takes a `{shape}` of", "dimension"
    else:
        subject, axis = (
            f"unrolls to {'x'.join(map(str, shape.shape))} `{shape.element}`, or",
            "loop",
        )
    message = f"{show(op)} {subject} {counted(size, 'byte')}, and IREE's limit is under {limit:,}"
    longest = max(shape.shape, default=1)
    if (fits := (limit - 1) * longest // size) > 0:
        position = shape.shape.index(longest)
        message += f": {axis} {position} is {longest:,} long, where at most {fits:,} would fit"
    return message
