"""The analysis of one function, or of all that a section holds outside functions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.engine.call_graph import CallGraph
from mlir_analysis.engine.placed import Anchor, Placed
from mlir_analysis.engine.rule_set import Found, Key, RuleSet, report_fault
from mlir_analysis.findings import Finding, Span
from mlir_analysis.ir.attributes import SymbolRefAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbols_used
from mlir_analysis.passes.framework import BUFFERIZE, Step
from mlir_analysis.passes.one_shot.facts import Facts
from mlir_analysis.passes.one_shot.obstacles import unknown_op
from mlir_analysis.passes.pipeline import FunctionPipeline
from mlir_analysis.passes.skip import Skip
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.source import SourceFile
from mlir_analysis.rules.framework import Context
from mlir_analysis.rules.validity.checker import check_op
from mlir_analysis.rules.validity.review import Review
from mlir_analysis.settings import Settings
from mlir_analysis.syntax.lines import LineIndex

_SMALL_FUNCTION = 6000  # Characters. Looking at all of it takes about a millisecond.
_MAX_NEIGHBOURS = 40
_MAX_TOUCHED = 500  # Beyond this many ops, looking at all is quicker than finding their neighbours.
_MAX_CALL_DEPTH = 8  # Analyses that wait for a callee's, each holding some of Python's stack.


class Owner(Protocol):
    """What a unit needs of its document."""

    source: SourceFile
    settings: Settings
    steps: tuple[Step, ...]
    bufferize_position: int
    rules: RuleSet
    runs: Counter[str]
    units: dict[Op, Unit]
    reporting: dict[Unit, None]
    calls: CallGraph[Unit]
    call_depth: int

    @property
    def text(self) -> str: ...

    @property
    def lines(self) -> LineIndex: ...

    def record_use(self, unit: Unit, name: str) -> None: ...

    def read_body(self, section: Section, function: Op) -> None: ...

    def settle(self, only: Unit | None = None) -> None: ...


class Unit:
    """Findings are stored relative to the function's start, so edits elsewhere leave them alone.

    *Local* findings come from looking at one op at a time, and are ready at once. *Deep* ones
    need the whole function or the pipeline; until `settle` renews them, the last ones stand.
    """

    def __init__(self, document: Owner, section: Section, function: Op) -> None:
        self.document = document
        self.section = section
        self.function = function
        self.has_errors = False
        self.has_gaps = False  # It is a fragment, so passes may not cope with it.
        self.has_cycle = False
        self.local_is_exact = False
        self.touched: list[Op] | None = None  # Since the last look; None stands for every op.
        self.asked_for: set[str] = set()
        self._anchor = Anchor()
        self._local: dict[Key, Placed] = {}
        self._deep: dict[Key, Placed] = {}
        self._cured: set[Key] = set()  # Local findings that the pipeline removes.
        self._shown: list[Placed] = []
        self._kept: dict[object, object] = {}  # For `Context.lasting`.
        self._pipeline: FunctionPipeline | None = None

    # What other functions this one depends on

    def symbol(self, name: str) -> Op | None:
        self.depend_on(name)
        inside = self.function if self.function.parent else self.function.body.first
        found = inside and self.section.resolve(SymbolRefAttr(name), inside)
        if found and found in self.section.headers:
            self.document.read_body(self.section, found)
        return found

    def depend_on(self, name: str) -> None:
        self.document.record_use(self, name)

    def alias(self, name: str) -> str | None:
        return self.section.aliases.texts.get(name)

    def facts(self, name: str, position: int) -> Facts | None:
        callee = self.symbol(name)
        unit = self.document.units.get(callee) if callee else None
        if unit is None or self.document.calls.are_recursive(self, unit):
            return None
        steps = self._pipeline.steps if self._pipeline else self.document.steps
        if self.document.call_depth == _MAX_CALL_DEPTH:
            # A long chain of calls is analysed from its far end, so that nothing waits.
            for each in self.document.calls.callees_first(unit, lambda u: u._has(steps, position)):
                with suppress(Exception):  # Whoever needs these facts meets the fault again.
                    each._own_facts(steps, position)
        return unit._own_facts(steps, position)

    def _own_facts(self, steps: tuple[Step, ...], position: int) -> Facts | None:
        pipeline = self.pipeline(steps) if self.has_code() else None
        self.document.call_depth += 1
        try:
            return None if pipeline is None else pipeline.facts(position)
        finally:
            self.document.call_depth -= 1

    def _has(self, steps: tuple[Step, ...], position: int) -> bool:
        """Whether `_own_facts` would run nothing."""
        pipeline = self._pipeline
        if pipeline is None:
            return self.local_is_exact and (self.has_errors or self.has_cycle)
        return pipeline.steps == steps and pipeline.has_facts(position)

    def callees(self) -> list[Unit]:
        """The functions whose symbols it uses."""
        ops, units = self.function.walk(skip=Trait.FUNCTION), self.document.units
        names = dict.fromkeys(ref.path[0] for op in ops if op.attrs for ref in symbols_used(op))
        return [units[op] for op in map(self.symbol, names) if op in units]

    # Keeping up with edits

    def invalidate(self, touched: list[Op] | None) -> None:
        if touched is None or self.touched is None or len(self.touched) > _MAX_TOUCHED:
            self.touched = None
        else:
            self.touched += touched
        self.local_is_exact, self._pipeline = False, None

    def follow_edit(self, start: int, end: int, delta: int) -> None:
        """Keep stored findings on their text. Offsets are relative to the function."""
        for found in self._local, self._deep:
            for key, placed in list(found.items()):
                if start < placed.end and end > placed.start:
                    del found[key]
                elif placed.end >= end:
                    placed.start += delta if placed.start >= end else 0
                    placed.end += delta
        if delta and (self._local or self._deep):
            self._anchor.moves.append((end, delta))
        self._note_new_findings()

    def inherit(self, other: Unit) -> None:
        """Show the deep findings of the function that this one replaces, until its own are in."""
        self._deep = {key: Placed(old.relative(), self._anchor) for key, old in other._deep.items()}
        self._note_new_findings()

    def _note_new_findings(self) -> None:
        if self._local or self._deep or self._shown:
            self._shown = [each for key, each in self._local.items() if key not in self._cured]
            self._shown += self._deep.values()
            self.document.reporting[self] = None

    def placed(self) -> list[Placed]:
        self._anchor.origin = self.function.start
        return self._shown

    def findings(self) -> list[Finding]:
        return [each.finding() for each in self.placed()]

    # Local findings

    def look(self, exact: bool) -> None:
        """Renew the local findings: of every op, or only of those near the edits."""
        if self.local_is_exact:
            return
        whole = exact or self.touched is None or self.function.length < _SMALL_FUNCTION
        ops = self.function.walk(skip=Trait.FUNCTION) if whole else self._near(self.touched or [])
        ctx = self._context()
        ctx.kept = self._kept = {} if whole else self._kept
        review = Review(ctx, self.section, [] if whole else ops)
        try:
            for op in ops:
                if op.regions:
                    checkpoint()
                check_op(review, op)
        except Exception as fault:
            report_fault(ctx, fault)
        if (refusal := self.section.refusal) and self.function is self.section.root:
            at = self.function.start + refusal.offset
            ctx.report(self.function, refusal.message, span=Span(at, at + 1), code=refusal.code)
        # A partial look can find new faults, but can't tell that the old ones are gone.
        self.has_errors = bool(ctx.found) or (self.has_errors and not whole)
        self.has_gaps = review.has_gaps or (self.has_gaps and not whole)
        self.has_cycle = review.has_cycle or (self.has_cycle and not whole)
        ctx.is_incomplete = self.has_errors or self.has_gaps
        if not self.has_cycle:
            self.document.rules.check_ops(ctx, ops)
        found = self._place(ctx.found, self._local)
        if not whole:
            seen, is_live = set(ops), self.function.contains
            kept = {k: f for k, f in self._local.items() if k[1] not in seen and is_live(k[1])}
            found = kept | found
        self._local = found
        self._note_new_findings()
        self.touched, self.local_is_exact = [], whole
        ctx.release()
        if self.function.length < _SMALL_FUNCTION:
            self._kept.clear()

    def _near(self, touched: list[Op]) -> list[Op]:
        """The edited ops, those around them, and a bounded number of their users and producers."""
        live = [op for op in touched if self.function.contains(op)]
        edited = [inner for op in live for inner in op.walk(skip=Trait.FUNCTION)]
        near = {*_spread(edited, _users), *_spread(edited, _producers)}
        for op in live:
            near.update(
                op.ancestors(), filter(None, (op.prev, op.block.last if op.block else None))
            )
        return sorted((op for op in near if self._owns(op)), key=lambda op: op.start)

    def _owns(self, op: Op) -> bool:
        owner = op if op.has(Trait.FUNCTION) else op.enclosing(Trait.FUNCTION)
        return (owner or self.section.root) is self.function

    # Deep findings

    def pipeline(self, steps: tuple[Step, ...] | None = None) -> FunctionPipeline | None:
        """None if errors keep the passes away. By default it has the document's steps."""
        self.look(exact=True)
        if self.has_errors or self.has_cycle:
            return None
        if self._pipeline is None:
            document = self.document
            self._pipeline = FunctionPipeline(self.function, document.settings, self, document.runs)
        self._pipeline.use(self.document.steps if steps is None else steps)
        return self._pipeline

    def known_facts(self) -> Facts | None:
        """The analysis of `bufferize`, if it is there without running anything; else None."""
        pipeline, position = self._pipeline, self.document.bufferize_position
        is_there = pipeline is not None and self._has(self.document.steps, position)
        return pipeline.facts(position) if pipeline and is_there else None

    def skips(self) -> list[tuple[str, Skip]]:
        """The ops that stopped a pass, with its name, up to and including bufferization."""
        pipeline, last = self.pipeline(), self.document.bufferize_position
        if pipeline is None or not self.has_code():
            return []
        stages = [pipeline.stage(position) for position in range(last)]
        found = [(stage.step.name, skip) for stage in stages for skip in stage.skips]
        if unknown := pipeline.facts(last).unknown_op:
            found.append((BUFFERIZE, unknown_op(unknown.source)))
        return found

    def settle(self) -> None:
        pipeline, ctx, cured = self.pipeline(), self._context(), set[Key]()
        if pipeline is not None and self.has_code():
            ctx.is_incomplete = self.has_gaps
            self.document.rules.check_function(ctx)
            try:
                cured = self.document.rules.follow_pipeline(ctx, pipeline, self._local)
            except Exception as fault:
                report_fault(ctx, fault)
        deep = {key: finding for key, finding in ctx.found.items() if key not in self._local}
        self._deep = self._place(deep, self._deep)
        self._anchor.apply_moves([*self._local.values(), *self._deep.values()])
        self._cured = cured
        self._note_new_findings()

    def has_code(self) -> bool:
        if self.function is not self.section.root:
            return any(region.blocks for region in self.function.regions)
        return any(op.results and op.kind for op in self.function.walk(skip=Trait.FUNCTION))

    def _context(self) -> Context:
        ctx = Context(self.document.text, self.function, self.document.settings, self)
        ctx.in_log = self.section.in_log
        return ctx

    def _place(self, found: Found, earlier: dict[Key, Placed]) -> dict[Key, Placed]:
        """What points outside the function is dropped: edits there would not move it."""
        if not found:
            return {}
        start = self.function.start
        end = start + self.function.length

        severities = self.document.settings.severity

        def confine(finding: Finding) -> Finding:
            related = tuple(r for r in finding.related if start <= r.span.start <= end)
            severity = severities.get(finding.code, finding.severity)
            return replace(finding, related=related, severity=severity).shifted(-start)

        placed = {}
        for key, finding in found.items():
            old, new = earlier.get(key), confine(finding)
            placed[key] = old if old and old.relative() == new else Placed(new, self._anchor)
        return placed


def _spread(ops: list[Op], neighbours: Callable[[Op], list[Op]]) -> list[Op]:
    """The ops, and the nearest few that `neighbours` leads to."""
    found, limit = list(ops), len(ops) + _MAX_NEIGHBOURS
    seen = set(ops)
    for op in found:
        for other in neighbours(op):
            if len(found) >= limit:
                return found
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def _users(op: Op) -> list[Op]:
    args = [arg for region in op.regions for block in region.blocks for arg in block.args]
    return [user for value in op.results + args for user in value.users[:_MAX_NEIGHBOURS]]


def _producers(op: Op) -> list[Op]:
    return [value.op for value in op.operands if value.op is not None]
