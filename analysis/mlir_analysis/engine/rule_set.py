"""Runs the enabled rules, and contains their faults."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.errors import describe_fault, log_swallowed
from mlir_analysis.findings import Finding
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import OpDef
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.passes.framework import BUFFERIZE, ELIMINATE
from mlir_analysis.passes.pipeline import FunctionPipeline
from mlir_analysis.rules.catalog import all_rules
from mlir_analysis.rules.framework import Context, Phase, Rule
from mlir_analysis.rules.support.old_structure import may_be_outdated
from mlir_analysis.settings import Settings

Key = tuple[str, Op]  # A rule and a source op.
Found = dict[Key, Finding]


def report_fault(ctx: Context, fault: Exception) -> None:
    """Analyses presume valid, whole IR. On anything less, failing only means no verdict."""
    if ctx.is_incomplete:
        log_swallowed(fault)
    else:
        ctx.report(ctx.function, describe_fault(fault), code="internal-error")


class RuleSet:
    def __init__(self, settings: Settings) -> None:
        self._by_phase: dict[Phase, list[Rule]] = {phase: [] for phase in Phase}
        self._by_definition: dict[OpDef, list[Rule]] = {}
        for rule in all_rules().values():
            if rule.check is not None and settings.enables(rule.name):
                self._by_phase[rule.phase].append(rule)
                if rule.also_on is not None:
                    whole = partial(_check_further_ops, rule)
                    self._by_phase[Phase.FUNCTION].append(replace(rule, check=whole))

        self._staged = {r.name for r in self._by_phase[Phase.OP] + self._by_phase[Phase.FUNCTION]}

    def check_ops(self, ctx: Context, ops: Iterable[Op]) -> None:
        known, textual = self._by_definition, self._by_phase[Phase.TEXT] if ctx.is_source else []
        for op in ops:
            rules = known.get(definition := op.definition)
            if rules is None:
                rules = known[definition] = [
                    r for r in self._by_phase[Phase.OP] if r.is_for(definition)
                ]
            if rules:
                _check(ctx, rules, op)
            if textual and may_be_outdated(op):
                _check(ctx, textual, op)

    def check_function(self, ctx: Context, phase: Phase = Phase.FUNCTION) -> None:
        _check(ctx, self._by_phase[phase], ctx.function)

    def follow_pipeline(
        self, ctx: Context, pipeline: FunctionPipeline, local: Iterable[Key]
    ) -> set[Key]:
        """Add to `ctx` what the passes bring about, and return what they cure.

        A finding counts if it still holds when bufferization starts. It is blamed on the pass
        after which it has held without a break.
        """
        last = [step.name for step in pipeline.steps].index(BUFFERIZE)
        in_source = {key for key in [*local, *ctx.found] if key[0] in self._staged}
        holding: dict[Key, Finding | None] = dict.fromkeys(in_source)
        for position in range(last if self._staged else 0):
            name = pipeline.steps[position].name
            # The rules foresee elimination, so there is nothing new to see after it.
            if name == ELIMINATE or not pipeline.stage(position).changed:
                continue
            after = ctx.for_copy(pipeline.stage(position).function)
            self.check_ops(after, after.function.walk())
            self.check_function(after)
            holding = {k: holding.get(k, _blame(f, name, position)) for k, f in after.found.items()}
        cured = in_source - holding.keys()
        for key in cured:
            ctx.found.pop(key, None)
        ctx.found.update({key: f for key, f in holding.items() if f is not None})
        options = ctx.settings.bufferization
        is_modelled = options is None or options.decides_as_by_default(symbol_name(ctx.function))
        if self._by_phase[Phase.BUFFERIZE] and is_modelled:
            final = ctx.for_copy(pipeline.before(last), pipeline.facts(last))
            self.check_function(final, Phase.BUFFERIZE)
            ctx.found.update({key: _blame(f, BUFFERIZE, last) for key, f in final.found.items()})
        return cured


def _check(ctx: Context, rules: list[Rule], op: Op) -> None:
    for rule in rules:
        checkpoint()
        assert rule.check is not None
        ctx.rule = rule
        try:
            rule.check(ctx, op)
        except Exception as fault:
            report_fault(ctx, fault)


def _check_further_ops(rule: Rule, ctx: Context, function: Op) -> None:
    for op in rule.also_on(ctx) if rule.also_on else ():
        _check(ctx, [rule], op)


def _blame(finding: Finding, pass_name: str, position: int) -> Finding:
    """The rules of bufferization say in their own words that it is the cause."""
    note = "" if pass_name == BUFFERIZE else f" (after `{pass_name}`)"
    data = {"pass": pass_name, "step": position, **finding.data}
    return replace(finding, message=finding.message + note, data=data)
