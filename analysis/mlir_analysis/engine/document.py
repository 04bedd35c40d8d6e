"""One file under analysis: edits go in, findings come out.

A document is not thread-safe. `settle` and `findings` may be cancelled at any checkpoint and
resumed later; an edit must not run while they do.

An editor can open and edit `lazily`, to show the first findings sooner. It must then call
`finish_reading` before it looks at the IR.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.engine.call_graph import CallGraph
from mlir_analysis.engine.comments import Comments, mentions_keyword
from mlir_analysis.engine.placed import Placed, text_order
from mlir_analysis.engine.rule_set import RuleSet
from mlir_analysis.engine.run_settings import run_settings
from mlir_analysis.engine.unit import Unit
from mlir_analysis.findings import Finding
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.template import ELIDED
from mlir_analysis.passes.framework import BUFFERIZE, parse_pipeline, through_bufferization
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.source import SourceFile, difference, lines_around
from mlir_analysis.reader.splice import Change, Splice
from mlir_analysis.rules.validity import VALIDITY_RULES
from mlir_analysis.rules.validity.names import ANY_SYMBOL
from mlir_analysis.settings import Settings
from mlir_analysis.syntax.lines import LineIndex
from mlir_analysis.syntax.run_lines import mentions_directive

_READING_STEP = 5_000  # Characters, which take a few milliseconds.


class Document:
    def __init__(self, text: str, settings: Settings | None = None, lazily: bool = False) -> None:
        self._given = settings or Settings()
        self.comments = Comments(text)
        self.run_settings = run_settings(text)
        self.runs: Counter[str] = Counter()  # How often each pass has run.
        self.units: dict[Op, Unit] = {}  # By function, and by section root for what is left.
        self.reporting: dict[Unit, None] = {}  # Those that have had findings.
        self._unseen: dict[Unit, None] = {}
        self._unsettled: dict[Unit, None] = {}
        self._users: dict[tuple[Section, str], set[Unit]] = defaultdict(set)
        self.calls = CallGraph(Unit.callees)
        self.call_depth = 0  # How many analyses are waiting for a callee's.
        self._adopt_settings()
        self._read(text, lazily)

    def _read(self, text: str, lazily: bool = False) -> None:
        self.source: SourceFile = SourceFile(text, self.settings.registry, lazily)
        self._follow(Change([], [], [], self.source.sections))

    def read_on(self, budget: int = _READING_STEP, from_end: bool = False) -> None:
        """Do about `budget` characters of the reading that was put off."""
        self._follow(self.source.read_back(budget) if from_end else self.source.read_on(budget))

    def read_body(self, section: Section, function: Op) -> None:
        """Read a function out of turn, because another one looks into it."""
        self._add_units(section, section.read_body(function))

    def finish_reading(self) -> None:
        while not self.source.is_read:
            self.read_on()
            checkpoint()

    @property
    def text(self) -> str:
        return self.source.text

    @property
    def lines(self) -> LineIndex:
        return self.source.lines

    @property
    def is_settled(self) -> bool:
        return not self._unsettled and self.source.is_read

    def functions(self) -> list[Unit]:
        """Every unit in text order; a section's root comes before its functions."""
        return sorted(
            self.units.values(), key=lambda u: (u.function.start, bool(u.function.parent))
        )

    def unit_of(self, op: Op) -> Unit:
        """The unit that an op of the text belongs to."""
        return next(self.units[each] for each in (op, *op.ancestors()) if each in self.units)

    # Settings

    def configure(self, settings: Settings) -> None:
        parse_pipeline(settings.pipeline)
        self._given = settings
        self._adopt_settings()
        if settings.registry is not self.source.registry:
            self._remove_units(list(self.units))
            self.calls.forget()
            self._read(self.text)

    @property
    def target_origin(self) -> Literal["comment", "settings", "RUN lines", "default"]:
        if "target" in self.comments.overrides:
            return "comment"
        if self.settings.target is not self._given.target:
            return "RUN lines"
        return "default" if self.settings.target is Settings.target else "settings"

    def _adopt_settings(self) -> None:
        """`settings` are those given, completed by the RUN lines and overridden by comments."""
        old: Settings | None = getattr(self, "settings", None)
        new = self.comments.apply_to(self.run_settings.apply_to(self._given))
        if new == old:
            return
        self.settings: Settings = new
        self.steps = through_bufferization(parse_pipeline(new.pipeline))
        self.bufferize_position = [step.name for step in self.steps].index(BUFFERIZE)
        self.rules = RuleSet(new)
        for unit in self.units.values():
            # A new pipeline alone keeps the stages that it shares with the old one.
            if old is None or replace(old, pipeline=new.pipeline) != new:
                unit.invalidate(None)
                self._unseen[unit] = None
            self._unsettled[unit] = None

    # Edits

    def replace_text(self, text: str) -> None:
        if text != self.text:
            self.edit(*difference(self.text, text))

    def edit(self, start: int, end: int, replacement: str, lazily: bool = False) -> None:
        while self.source.unread:
            self.read_on(len(self.text))
        delta = len(replacement) - (end - start)
        statement = self.source.statement_at(start)
        for op in (statement, *statement.ancestors()):
            if op in self.units:
                self.units[op].follow_edit(start - op.start, end - op.start, delta)
        touched = lines_around(self.text, start, end)
        self._follow(self.source.edit(start, end, replacement))
        touched += "\n" + lines_around(self.text, start, start + len(replacement))
        if mentions_keyword(touched):
            self.comments = Comments(self.text)
        elif delta:
            self.comments.follow_edit(end, delta)
        if mentions_directive(touched):
            self.run_settings = run_settings(self.text)
        if mentions_keyword(touched) or mentions_directive(touched):
            self._adopt_settings()
        if not self.source.is_read:
            # The first users of a changed alias are renewed at once. A fault in it shows there.
            self._follow(self.source.read_on(_READING_STEP, may_overrun=False))
        while not lazily and not self.source.is_read:
            self.read_on(len(self.text))

    def _follow(self, change: Change) -> None:
        self.calls.forget()
        retired: list[Unit] = []
        for section in change.removed_sections:
            retired += self._remove_units(
                [op for op, u in self.units.items() if u.section is section]
            )
        added = [
            u for s in change.added_sections for u in self._add_units(s, [s.root, *s.functions])
        ]
        for section, function in change.read_functions:
            self._add_units(section, [function])
        for splice in change.splices:
            self._follow_splice(splice, retired, added)
        for op in change.patched:
            self._follow_patch(op)
        predecessors = {symbol_name(unit.function): unit for unit in retired}
        for unit in added if retired else ():
            if predecessor := predecessors.pop(symbol_name(unit.function), None):
                unit.inherit(predecessor)

    def _follow_patch(self, op: Op) -> None:
        unit = self.unit_of(op)
        self._invalidate(unit, [op])
        for inner in op.walk()[1:]:  # The attributes around a function may give its target.
            if inner in self.units:
                self._invalidate(self.units[inner], None)
        names = [name for each in (op, *op.ancestors()) if (name := symbol_name(each))]
        self._invalidate_users(unit.section, names)

    def _follow_splice(self, splice: Splice, retired: list[Unit], added: list[Unit]) -> None:
        unit = self.unit_of(splice.holder)
        gone, new = ([o for op in ops for o in op.walk()] for ops in (splice.removed, splice.added))
        retired += self._remove_units([op for op in gone if op in self.units])
        added += self._add_units(unit.section, [op for op in new if op.has(Trait.FUNCTION)])
        is_root = unit.function is unit.section.root
        # Where ops were only removed, their holder stands for the place.
        fallback = [] if splice.holder is unit.function else [splice.holder]
        self._invalidate(unit, None if is_root else splice.added or fallback)
        if is_root and any(op.template.broken or op.name == ELIDED for op in gone + new):
            # What we can't read may have been any symbol.
            names = [name for section, name in self._users if section is unit.section]
        else:
            holders = [splice.holder, *splice.holder.ancestors()]
            names = [name for op in gone + new + holders if (name := symbol_name(op))]
        if is_root and (gone or new):
            names += [ANY_SYMBOL]
        self._invalidate_users(unit.section, names)

    def _add_units(self, section: Section, functions: list[Op]) -> list[Unit]:
        units = [Unit(self, section, function) for function in functions]
        for unit in units:
            self.units[unit.function] = unit
            self._unseen[unit] = self._unsettled[unit] = None
        return units

    def _remove_units(self, functions: list[Op]) -> list[Unit]:
        units = [self.units.pop(function) for function in functions]
        for unit in units:
            self._unseen.pop(unit, None)
            self._unsettled.pop(unit, None)
            self.reporting.pop(unit, None)
            self._forget_uses(unit)
        return units

    def _invalidate(self, unit: Unit, touched: list[Op] | None) -> None:
        unit.invalidate(touched)
        self._forget_uses(unit)
        self._unseen[unit] = self._unsettled[unit] = None

    # Which function depends on which

    def record_use(self, unit: Unit, name: str) -> None:
        unit.asked_for.add(name)
        self._users[unit.section, name].add(unit)

    def _forget_uses(self, unit: Unit) -> None:
        for name in unit.asked_for:
            users = self._users.get((unit.section, name), set())
            users.discard(unit)
            if not users:
                self._users.pop((unit.section, name), None)
        unit.asked_for = set()

    def _invalidate_users(self, section: Section, names: list[str]) -> None:
        for name in names:
            for user in list(self._users.get((section, name), ())):
                self._invalidate(user, [])
                names += filter(None, [symbol_name(user.function)])

    # Findings

    def quick_findings(self) -> list[Finding]:
        """Local rules on what the edits touched, with the last results for everything else."""
        return [each.finding() for each in self.placed_findings(settled=False)]

    def placed_findings(self, settled: bool) -> list[Placed]:
        """The same objects come back for as long as the findings only move."""
        if settled:
            self.settle()
        self.look()
        return self._collect(self.reporting)

    def look(self) -> None:
        """Run the local rules on what is new or edited."""
        for unit in list(self._unseen):
            unit.look(exact=False)
            self._unseen.pop(unit, None)

    def settle(self, only: Unit | None = None) -> None:
        """Bring every function, or one, to what a cold run gives."""
        self.finish_reading()
        for unit in list(self._unsettled) if only is None else [only]:
            if unit in self._unsettled:
                unit.settle()
                del self._unsettled[unit]
                self._unseen.pop(unit, None)

    def findings(self) -> list[Finding]:
        return [each.finding() for each in self.placed_findings(settled=True)]

    def share_of_findings(self, share: int, shares: int) -> list[Finding]:
        """The findings of one shard of the functions, for linting on several cores."""
        units = list(self.units.values())[share::shares]
        for unit in units:
            self.settle(only=unit)
        return [each.finding() for each in self._collect(units, with_comments=share == 0)]

    def errors(self) -> list[Finding]:
        """What makes the IR invalid, whatever is selected, suppressed or announced."""
        for unit in self.units.values():
            unit.look(exact=True)
        found = (f for unit in self.units.values() for f in unit.findings())
        errors = (f for f in found if f.code in VALIDITY_RULES and f.code != "internal-error")
        return sorted(errors, key=lambda finding: finding.span)

    def _collect(self, units: Iterable[Unit], with_comments: bool = True) -> list[Placed]:
        settings = self.settings
        found = [each for unit in units for each in unit.placed()]
        if settings.select is not None or settings.ignore:
            found = [each for each in found if settings.enables(each.code)]
        found = self.comments.filter(self.source, found)
        if self.run_settings.is_test:
            # A test's checks and passes were written for exactly this IR, however it is spelt.
            found = [each if each.code == "outdated-syntax" else _unsafe(each) for each in found]
        for fault in self.comments.faults if with_comments else ():
            if settings.enables(fault.code):
                severity = settings.severity.get(fault.code, fault.severity)
                found.append(Placed(replace(fault, severity=severity)))
        return sorted(found, key=text_order)


def _unsafe(placed: Placed) -> Placed:
    finding = placed.relative()
    return Placed(finding.with_unsafe_fixes(), placed.anchor) if finding.fixes else placed
