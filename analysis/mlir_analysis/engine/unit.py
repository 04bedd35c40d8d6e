"""The analysis of one function, or of all that a section holds outside functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.errors import describe_fault
from mlir_analysis.findings import Finding
from mlir_analysis.ir.attributes import SymbolRefAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.passes.framework import BUFFERIZE, ELIMINATE, Skip, Step
from mlir_analysis.passes.pipeline import FunctionPipeline
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.spans import head_span
from mlir_analysis.rules.framework import Context, Phase
from mlir_analysis.rules.validity import VALIDITY_RULES, Validator
from mlir_analysis.settings import Severity

if TYPE_CHECKING:
    from mlir_analysis.engine.document import Document

Found = dict[tuple[str, Op], Finding]


class Unit:
    """Findings are stored relative to the function's start, so edits elsewhere leave them alone.

    *Local* findings come from looking at one op at a time, and are ready at once. *Deep* ones
    need the whole function or the pipeline; until `settle` renews them, the last ones stand.
    """

    def __init__(self, document: Document, section: Section, function: Op) -> None:
        self.document = document
        self.section = section
        self.function = function
        self.has_errors = False
        self.has_gaps = False  # It is a fragment, so passes may not cope with it.
        self.local_is_exact = False
        self.touched: list[Op] | None = None  # Since the last look; None stands for every op.
        self.asked_for: set[str] = set()
        self._local: Found = {}
        self._deep: Found = {}
        self._cured: set[tuple[str, Op]] = set()  # Local findings that the pipeline removes.
        self._placed: tuple[int, list[Finding]] | None = None
        self._pipeline: FunctionPipeline | None = None

    # What other functions this one depends on

    def symbol(self, name: str) -> Op | None:
        self.document.record_use(self, name)
        inside = self.function if self.function.parent else self.function.body.first
        return inside and self.section.resolve(SymbolRefAttr(name), inside)

    def facts(self, name: str, position: int) -> Any:
        callee = self.symbol(name)
        unit = callee and self.document.units.get(callee)
        if unit is None or not unit.function.regions or not unit.function.regions[0].blocks:
            return None
        if self.document.may_reach(unit, self):
            return None
        pipeline = unit.pipeline(self._pipeline.steps if self._pipeline else None)
        return None if pipeline is None else pipeline.facts(position)[0]

    # Keeping up with edits

    def invalidate(self, touched: list[Op] | None) -> None:
        both = touched is not None and self.touched is not None
        self.touched = [*(self.touched or ()), *(touched or ())] if both else None
        self.local_is_exact, self._pipeline = False, None

    def follow_edit(self, start: int, end: int, delta: int) -> None:
        """Keep stored findings on their text. Offsets are relative to the function."""
        for found in self._local, self._deep:
            for key, finding in list(found.items()):
                if start < finding.span.end and end > finding.span.start:
                    del found[key]
                elif delta:
                    found[key] = finding.shifted(delta, after=end)
        self._placed = None

    def inherit(self, other: Unit) -> None:
        """Show the deep findings of the function that this one replaces, until its own are in."""
        self._deep = other._deep

    def findings(self) -> list[Finding]:
        if not self._local and not self._deep:
            return []
        start = self.function.start
        if self._placed is None or self._placed[0] != start:
            shown = [f for key, f in self._local.items() if key not in self._cured]
            self._placed = start, [f.shifted(start) for f in [*shown, *self._deep.values()]]
        return self._placed[1]

    # Local findings

    def look(self, exact: bool) -> None:
        """Renew the local findings: of every op, or only of those near the edits."""
        if self.local_is_exact:
            return
        whole = exact or self.touched is None or self.function.length < 20_000
        ops = self.function.walk(skip=Trait.FUNCTION) if whole else self._near(self.touched or [])
        ctx = self._context(self.function)
        validator = Validator(ctx, self.section)
        self._guarded(ctx, lambda: self._each(ops, validator.check), tolerated=False)
        if self.section.refusal and self.function is self.section.root:
            ctx.report(self.function, self.section.refusal.message, code="syntax-error")
        has_errors = any(code in VALIDITY_RULES for code, _ in ctx.found)
        self._run_op_rules(
            ctx, ops, has_errors or validator.has_gaps or (self.has_gaps and not whole)
        )
        seen = set() if whole else set(ops)
        kept = {
            key: finding
            for key, finding in ({} if whole else self._local).items()
            if key[1] not in seen and self.function.contains(key[1])
        }
        self._local, self._placed = kept | self._relative(ctx.found), None
        self.touched, self.local_is_exact = [], whole
        if whole:
            self.has_errors, self.has_gaps = has_errors, validator.has_gaps

    def _near(self, touched: list[Op]) -> list[Op]:
        """The edited ops, those around them, and a bounded number of their users and producers."""
        live = [op for op in touched if self.function.contains(op)]
        edited = [inner for op in live for inner in op.walk(skip=Trait.FUNCTION)]
        near = dict.fromkeys(edited)
        for neighbours in (_users, _producers):
            queue = list(edited)
            for op in queue:
                if len(queue) > len(edited) + 40:
                    break
                queue += [other for other in neighbours(op)[:20] if other not in near]
                near.update(dict.fromkeys(queue[-20:]))
        for op in live:
            near.update(dict.fromkeys(filter(self.function.contains, op.ancestors())))
            near.update(dict.fromkeys(filter(None, (op.prev, op.block and op.block.last))))
        return sorted((op for op in near if self._owns(op)), key=lambda op: op.start)

    def _owns(self, op: Op) -> bool:
        owner = op if op.has(Trait.FUNCTION) else op.enclosing(Trait.FUNCTION)
        return (owner or self.section.root) is self.function

    # Deep findings

    def pipeline(self, steps: tuple[Step, ...] | None = None) -> FunctionPipeline | None:
        """None if errors keep the passes away. By default it has the document's steps."""
        self.look(exact=True)
        if self.has_errors:
            return None
        if self._pipeline is None:
            document = self.document
            self._pipeline = FunctionPipeline(self.function, document.settings, self, document.runs)
        self._pipeline.use(self.document.steps if steps is None else steps)
        return self._pipeline

    def known_facts(self) -> Any:
        """The analysis of `bufferize`, if it is there without running anything; else None."""
        pipeline, position = self._pipeline, self.document.bufferize_position
        is_current = pipeline is not None and pipeline.steps == self.document.steps
        if pipeline is None or not is_current or not pipeline.has_facts(position):
            return None
        return pipeline.facts(position)[0]

    def skips(self) -> list[tuple[str, Skip]]:
        """The ops that stopped a pass, with its name, up to and including bufferization."""
        pipeline, last = self.pipeline(), self.document.bufferize_position
        if pipeline is None or not self.has_code():
            return []
        stages = [pipeline.stage(position) for position in range(last)]
        found = [(stage.step.name, skip) for stage in stages for skip in stage.skips]
        return found + [(BUFFERIZE, skip) for skip in pipeline.facts(last)[1]]

    def settle(self) -> None:
        pipeline = self.pipeline()
        deep: Found = {}
        cured: set[tuple[str, Op]] = set()
        if pipeline is not None and self.has_code():
            ctx = self._context(self.function)
            self._run_rules(ctx, Phase.FUNCTION)
            self._guarded(
                ctx, lambda: cured.update(self._run_pipeline(ctx, pipeline)), self.has_gaps
            )
            deep = {k: f for k, f in self._relative(ctx.found).items() if k not in self._local}
        self._deep, self._cured, self._placed = deep, cured, None

    def has_code(self) -> bool:
        if self.function is not self.section.root:
            return any(region.blocks for region in self.function.regions)
        return any(op.results and op.kind for op in self.function.walk(skip=Trait.FUNCTION))

    def _run_pipeline(self, ctx: Context, pipeline: FunctionPipeline) -> set[tuple[str, Op]]:
        """Leave in `ctx` what still holds when bufferization starts; return what no longer does."""
        rules, last = self.document.rules, self.document.bufferize_position
        staged = {rule.name for rule in rules.by_phase[Phase.OP] + rules.by_phase[Phase.FUNCTION]}
        in_source = {key for key in [*self._local, *ctx.found] if key[0] in staged}
        holding: dict[tuple[str, Op], Finding | None] = dict.fromkeys(in_source)
        for position in range(last if staged else 0):
            # The rules foresee elimination, so there is nothing new to see after it.
            if pipeline.steps[position].name == ELIMINATE or not pipeline.stage(position).changed:
                continue
            after = self._context(pipeline.stage(position).function)
            self._run_op_rules(after, after.function.walk(), self.has_gaps)
            self._run_rules(after, Phase.FUNCTION)
            name = pipeline.steps[position].name
            holding = {k: holding.get(k, _blame(f, name)) for k, f in after.found.items()}
        cured = in_source - holding.keys()
        for key in cured:
            ctx.found.pop(key, None)
        ctx.found.update({key: f for key, f in holding.items() if f is not None})
        if rules.by_phase[Phase.BUFFERIZE]:
            final = self._context(pipeline.before(last), pipeline.facts(last)[0])
            self._run_rules(final, Phase.BUFFERIZE)
            ctx.found.update(
                {k: _blame(f, BUFFERIZE, quietly=True) for k, f in final.found.items()}
            )
        return cured

    # Running rules

    def _context(self, function: Op, facts: Any = None) -> Context:
        return Context(self.document.text, function, self.document.settings, self, facts)

    def _run_op_rules(self, ctx: Context, ops: list[Op], tolerated: bool) -> None:
        rules = self.document.rules
        by_kind, textual = rules.by_kind, rules.by_phase[Phase.TEXT] if ctx.is_source else ()
        for op in ops:
            for ctx.rule in by_kind.get(op.kind, ()):
                self._check(ctx, op, tolerated)
            if textual and (op.template.outdated or op.template.undotted or op.regions):
                for ctx.rule in textual:
                    self._check(ctx, op, tolerated)

    def _run_rules(self, ctx: Context, phase: Phase) -> None:
        for ctx.rule in self.document.rules.by_phase[phase]:
            self._check(ctx, ctx.function, self.has_gaps)

    def _check(self, ctx: Context, op: Op, tolerated: bool) -> None:
        checkpoint()
        assert ctx.rule is not None and ctx.rule.check is not None
        try:
            ctx.rule.check(ctx, op)
        except Exception as fault:
            self._report_fault(ctx, fault, tolerated)

    def _each(self, ops: Iterable[Op], visit: Callable[[Op], None]) -> None:
        for op in ops:
            if op.regions:
                checkpoint()
            visit(op)

    def _guarded(self, ctx: Context, work: Callable[[], object], tolerated: bool) -> None:
        try:
            work()
        except Exception as fault:
            self._report_fault(ctx, fault, tolerated)

    def _report_fault(self, ctx: Context, fault: Exception, tolerated: bool) -> None:
        """Analyses presume valid, whole IR. On anything less, failing means no verdict."""
        if not tolerated:
            span = head_span(self.document.text, self.function)
            finding = Finding("internal-error", Severity.ERROR, span, describe_fault(fault))
            ctx.found.setdefault(("internal-error", self.function), finding)

    def _relative(self, found: Found) -> Found:
        """What points outside the function is dropped: edits there would not move it."""
        if not found:
            return {}
        start = self.function.start
        end = start + self.function.length

        def confine(finding: Finding) -> Finding:
            related = tuple(r for r in finding.related if start <= r.span.start <= end)
            return replace(finding, related=related).shifted(-start)

        return {key: confine(finding) for key, finding in found.items()}


def _users(op: Op) -> list[Op]:
    args = [arg for region in op.regions for block in region.blocks for arg in block.args]
    return [user for value in op.results + args for user in value.users[:20]]


def _producers(op: Op) -> list[Op]:
    return [value.op for value in op.operands if value.op is not None]


def _blame(finding: Finding, pass_name: str, quietly: bool = False) -> Finding:
    if finding.code == "internal-error":
        return finding
    message = finding.message if quietly else f"{finding.message} (after `{pass_name}`)"
    return replace(finding, message=message, data={"pass": pass_name, **finding.data})
