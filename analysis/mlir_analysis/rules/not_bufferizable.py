"""An op on tensors that one-shot bufferization refuses."""

from functools import lru_cache
from typing import NamedTuple

from mlir_analysis.findings import Fix
from mlir_analysis.ir.bufferization import DERIVED, bufferization_of, is_tensor
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import OpDef, Trait
from mlir_analysis.ir.interfaces import has_no_effects
from mlir_analysis.passes.framework import BUFFERIZE, parse_pipeline
from mlir_analysis.passes.one_shot.obstacles import has_buffer_type, is_bufferizable_function
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.copies import is_for_iree, lowering_advice
from mlir_analysis.rules.support.moves import listed
from mlir_analysis.rules.support.restrict import add_restrict
from mlir_analysis.settings import BufferizationOptions, Severity, Target

_ELEMENTWISE_PASS = "convert-elementwise-to-linalg"
# The passes that leave every op which the rule reports as it is.
_NEUTRAL_PASSES = {"eliminate-empty-tensors", "empty-tensor-to-alloc-tensor", _ELEMENTWISE_PASS}


class Refusal(NamedTuple):
    cause: str
    words: str
    targets: list[Target]


@rule("not-bufferizable", Severity.WARNING, Phase.BUFFERIZE)
def check(ctx: Context, function: Op) -> None:
    """One-shot bufferization refuses an op, usually with only "op was not bufferized".

    The message names the pass or attribute that cures it. `data.cause` is one of:

    - `no-model`: the op must be lowered first. That holds for elementwise `arith` and `math` ops
      on tensors, `linalg.pack`, `tensor.gather` and `affine.for`, and on MLIR 19 `tensor.concat`.
    - `restrict`: a `to_tensor` doesn't promise that no other tensor shares its buffer.

    ```mlir
    func.func @gain(%signal: tensor<64xf32>, %factors: tensor<64xf32>) -> tensor<64xf32> {
      %louder = arith.mulf %signal, %factors : tensor<64xf32>
      return %louder : tensor<64xf32>
    }
    ```

    It is a warning if a target is chosen, or if `pipeline` or the RUN lines bufferize. It is only
    an info otherwise, or if the RUN lines first run a pass that may lower the op, or if only some
    releases refuse the op and no target says which. The RUN lines' `allow-unknown-ops` and
    `convert-elementwise-to-linalg` are honoured. IREE lowers these ops itself, so for its code
    only `restrict` is reported. A function with an unknown op on tensors is not judged.

    The fix adds `restrict`. It is unsafe, because it is a promise about all other code.
    """
    facts = ctx.facts
    if facts.unknown_op is not None or not is_bufferizable_function(function):
        return
    options, is_iree = ctx.settings.bufferization, None
    for op, _ in facts.graph.ops:
        if _is_always_accepted(op.definition):
            continue
        refusal = _missing_promise(ctx, op) or _missing_model(ctx, op, options)
        if refusal is None:
            continue
        is_iree = is_for_iree(function, ctx.settings.target) if is_iree is None else is_iree
        if is_iree and refusal.cause == "no-model":
            continue
        fixes: list[Fix] = add_restrict(ctx, op) if refusal.cause == "restrict" else []
        names = [str(target) for target in refusal.targets]
        message = f"one-shot bufferization refuses {show(op)} on {listed(names)}: {refusal.words}"
        data = {"cause": refusal.cause, "targets": names}
        ctx.report(op, message, (), fixes, data, _severity(ctx, refusal))


@lru_cache(maxsize=4096)
def _is_always_accepted(definition: OpDef) -> bool:
    """The common case, which its kind alone settles."""
    declared = definition.bufferization or DERIVED
    is_lacked = any(definition.name in target.toolchain.lacks_models for target in Target)
    if is_lacked or not declared.upstream or declared.needs_restrict or definition.operation:
        return False
    return bool(declared.role or definition.structured or definition.traits & Trait.CARRIES)


def _missing_promise(ctx: Context, op: Op) -> Refusal | None:
    if not bufferization_of(op).needs_restrict or "restrict" in op.attrs or not op.result.users:
        return None
    words = "it needs `restrict`, the promise that no other tensor is made from its buffer"
    return Refusal("restrict", words, list(ctx.settings.target.covered))


def _missing_model(ctx: Context, op: Op, options: BufferizationOptions | None) -> Refusal | None:
    is_masked_select = op.definition.operation == "select" and is_tensor(op.operands[0])
    has_model = ctx.facts.model.covers(op) and not is_masked_select
    targets = [
        target
        for target in ctx.settings.target.covered
        if (not has_model or op.kind in target.toolchain.lacks_models)
        and not target.toolchain.lowers_unmodelled_ops
    ]
    if not targets or op.has(Trait.TERMINATOR | Trait.UNMODELLED) or op.made_by is not None:
        return None
    tensors = [value for value in (*op.operands, *op.results) if is_tensor(value)]
    if not all(has_buffer_type(value.type) for value in tensors):
        return None  # Its own compiler lowers it, as for sparse tensors.
    if not any(result.users for result in op.results) and has_no_effects(op):
        return None
    if options is not None and not _must_bufferize(op, options):
        return None
    return Refusal("no-model", lowering_advice(op), targets)


def _must_bufferize(op: Op, options: BufferizationOptions) -> bool:
    if options.allow_unknown_ops or options.test_analysis_only:
        return False
    if op.has(Trait.ELEMENTWISE) and _ELEMENTWISE_PASS in options.earlier_passes:
        return False
    return options.bufferize_function_boundaries or not op.name.startswith("func.")


def _severity(ctx: Context, refusal: Refusal) -> Severity:
    settings = ctx.settings
    upstream = (t for t in settings.target.covered if not t.toolchain.lowers_unmodelled_ops)
    if not all(target in refusal.targets for target in upstream):
        return Severity.INFO
    if settings.bufferization is not None:
        is_meant = _NEUTRAL_PASSES.issuperset(settings.bufferization.earlier_passes)
    else:
        names_target = len(settings.target.covered) == 1 and not settings.target_is_implied
        steps = parse_pipeline(settings.pipeline)
        is_meant = not ctx.in_log and (names_target or any(s.name == BUFFERIZE for s in steps))
    return Severity.WARNING if is_meant else Severity.INFO
