"""Runs passes over one function on demand, and keeps what each produced."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.builder import clone_isolated
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.passes.framework import PassContext, Step, Symbols, find_pass
from mlir_analysis.passes.one_shot.facts import Facts
from mlir_analysis.passes.skip import Skip
from mlir_analysis.settings import Settings


@dataclass(frozen=True)
class Stage:
    """A function after a pass. Never change it: later stages and requests share it."""

    step: Step
    function: Op
    changed: bool
    skips: tuple[Skip, ...]
    new_globals: tuple[Op, ...]


class FunctionPipeline:
    def __init__(
        self, source: Op, settings: Settings, symbols: Symbols, runs: Counter[str]
    ) -> None:
        self.source = source
        self.steps: tuple[Step, ...] = ()
        self._settings = settings
        self._symbols = symbols
        self._runs = runs
        self._stages: list[Stage] = []
        self._facts: dict[int, Facts] = {}

    def use(self, steps: tuple[Step, ...]) -> None:
        """Switch to another pipeline, keeping the results of the passes that both start with."""
        pairs = zip(self.steps, steps, strict=False)
        shared = next((i for i, (old, new) in enumerate(pairs) if old != new), len(steps))
        self.steps = steps
        del self._stages[shared:]
        self._facts = {i: facts for i, facts in self._facts.items() if i < shared}

    def before(self, position: int) -> Op:
        """What the pass at this position is given; past the last pass, the final result."""
        return self.stage(position - 1).function if position else self.source

    def stage(self, position: int) -> Stage:
        while len(self._stages) <= position:
            self._stages.append(self._run(len(self._stages)))
        return self._stages[position]

    def facts(self, position: int) -> Facts:
        """The analysis of the `bufferize` at this position, without the cost of its rewrite."""
        if position not in self._facts:
            function, context = self.before(position), self._context(position)
            self._runs[f"{context.name} analysis"] += 1
            self._facts[position] = context.analyze(function)
        return self._facts[position]

    def has_facts(self, position: int) -> bool:
        return position in self._facts

    def _context(self, position: int) -> PassContext:
        checkpoint()
        step = self.steps[position]
        return PassContext(self._settings, step.name, dict(step.options), self._symbols, position)

    def _run(self, position: int) -> Stage:
        given, context = self.before(position), self._context(position)
        function = clone_isolated(given, skip=Trait.FUNCTION)
        self._runs[context.name] += 1
        changed = find_pass(context.name).run(context, function)
        return Stage(
            self.steps[position],
            function if changed else given,
            changed,
            tuple(context.skips),
            tuple(context.new_globals),
        )
