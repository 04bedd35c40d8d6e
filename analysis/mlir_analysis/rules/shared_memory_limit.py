"""A GPU function whose workgroup buffers add up to more than the target has."""

from mlir_analysis.bounds.stack import Fault, dynamic_sizes, packed_bytes
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.devices import DEFAULT_WORKGROUP_BYTES, Processor
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.spaces import WORKGROUP, stated_space
from mlir_analysis.ir.terms import value_of
from mlir_analysis.rules.framework import MAX_RELATED, Context, Phase, rule, show
from mlir_analysis.rules.support.stack import Stack, show_peaks, show_size, why_large, why_unbounded
from mlir_analysis.settings import Severity
from mlir_analysis.wording import show_bytes


@rule("shared-memory-limit", Severity.WARNING, Phase.FUNCTION)
def check(ctx: Context, function: Op) -> None:
    """A function's workgroup buffers take more shared memory than its GPU target has.

    IREE adds up every `memref.alloc` in `#gpu.address_space<workgroup>`, whether or not they are
    in use together, and its error names only the function. It first pads each dynamic dimension
    to its bound, and fails if it finds none. An `alloc_tensor` with that `memory_space` counts
    too. The related locations give each buffer and its share.

    The limit is `max_workgroup_memory_bytes` in the `#iree_gpu.target` around the function. On
    `iree-3`, a function that never had a target gets the check's own default, 65,536 bytes.

    ```mlir
    #gpu = #iree_gpu.target<arch = "sm_60", features = "", wgp = <
      compute = fp32, storage = b32, subgroup = none, subgroup_size_choices = [32],
      max_workgroup_sizes = [1024, 1024, 64], max_thread_count_per_workgroup = 1024,
      max_workgroup_memory_bytes = 49152, max_workgroup_counts = [65535, 65535, 65535]>>
    #cuda = #hal.executable.target<"cuda", "cuda-nvptx-fb", {iree_codegen.target_info = #gpu}>
    !tile = memref<96x96xf32, #gpu.address_space<workgroup>>
    func.func @stage(%x: f32) attributes {hal.executable.target = #cuda} {
      %keys = memref.alloc() : !tile
      %values = memref.alloc() : !tile
      linalg.fill ins(%x : f32) outs(%keys : !tile)
      linalg.copy ins(%keys : !tile) outs(%values : !tile)
      return
    }
    ```

    Use smaller workgroup tiles or a narrower type, or promote fewer operands. There is no fix,
    because letting two buffers share memory takes barriers. Later passes may add to the total,
    by padding against bank conflicts or by multi-buffering.
    """
    if not ctx.settings.target.toolchain.checks_stack:
        return
    stack = ctx.shared(Stack)
    ops = [op for op in stack.placement.allocations if _is_counted(op)]
    limit = _limit(ctx, stack) if ops else None
    if limit is None:
        return
    model, sizes = stack.model, dict[Op, int]()
    for op in ops:
        checkpoint()
        elements = model.seen_elements(op)
        if elements is None and _report_unbounded(ctx, stack, op, limit):
            return
        # Padding makes a new allocation, without the old one's alignment.
        alignment = 0 if dynamic_sizes(op) else op.int_attr("alignment")
        sizes[op] = packed_bytes(op.result, elements or 0, alignment, stack.device.index_bits)
    total = sum(sizes.values())
    if total <= limit:
        return
    ops.sort(key=lambda op: -sizes[op])

    def describe(op: Op) -> str:
        padded = f" (with {show_peaks(model, op)})" if dynamic_sizes(op) else ""
        return f"{show(op.result)} counts for {show_bytes(sizes[op])}{padded}"

    message = (
        f"IREE's limit of {limit:,} bytes of shared memory is exceeded by {total - limit:,}: "
        f"{describe(ops[0])}"
    )
    if len(ops) > 1:
        message += f", the most of {len(ops):,} buffers that total {total:,} bytes"
    if culprit := why_large(model, ops[0], limit):
        message += f"; {culprit.words}"
    related = [
        (op, f"{describe(op)}: {sizes[op] / total:.0%} of the total") for op in ops[:MAX_RELATED]
    ]
    stack.report_total(ops[0], message, related, total, limit)


def _is_counted(op: Op) -> bool:
    if op.has(Trait.ON_STACK | Trait.IMPORTED) or stated_space(op) != WORKGROUP:
        return False
    return bool(op.result.users) or not is_tensor(op.result)


def _limit(ctx: Context, stack: Stack) -> int | None:
    device, placement = stack.device, stack.placement
    if placement.processor is not Processor.GPU or device.reuses_workgroup_memory:
        return None
    if device.workgroup_bytes is not None:
        return device.workgroup_bytes
    had_target = device.has_target or placement.is_compiling
    may_be_upstream = ctx.settings.target.toolchain.may_overflow_stack
    return None if had_target or may_be_upstream else DEFAULT_WORKGROUP_BYTES


def _report_unbounded(ctx: Context, stack: Stack, op: Op, limit: int) -> bool:
    verdict = stack.model.judge(op)
    if verdict is None:
        return False
    size, upper = verdict.blamed[0].size, verdict.blamed[0].upper
    if verdict.fault is Fault.UNBOUNDED:
        cause, related = why_unbounded(stack.model, op, size)
    else:
        cause = f"{show_size(size)} is at most {upper:,}, but no `affine.min` says so"
        related = [(value_of(size), f"{show_size(size)} is at most {upper:,}")]
    message = f"IREE finds no static size for {show(op.result)} in shared memory: {cause}"
    stack.report_total(op, message, [(op, "it is allocated here"), *related], None, limit)
    return True
