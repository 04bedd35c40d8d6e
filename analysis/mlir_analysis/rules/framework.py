"""What a rule is, and what it is given."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from typing import TypeVar, cast

from mlir_analysis.findings import Finding, Fix, Related, Span
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import OpDef
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.template import ELIDED
from mlir_analysis.passes.framework import Symbols
from mlir_analysis.passes.one_shot.facts import Facts
from mlir_analysis.reader.spans import head_span, value_span
from mlir_analysis.rules.edits import SourceEdits
from mlir_analysis.settings import Settings, Severity

T = TypeVar("T")
MAX_RELATED = 24
# The ops that a rule is for: those with one of these traits, or whose definition passes a test.
Subject = int | Callable[[OpDef], bool]


class Phase(Enum):
    TEXT = auto()  # For each op of the user's text that may be in an old spelling.
    OP = auto()  # For each op that `on` selects, in the text and after each tensor pass.
    FUNCTION = auto()  # Likewise, but once for a whole function, and so a little later.
    BUFFERIZE = auto()  # Once for the function that `bufferize` is given, with its analysis.


@dataclass(frozen=True)
class Rule:
    name: str
    severity: Severity
    page: str  # Markdown. Its first line is the summary.
    phase: Phase
    on: Subject
    check: Callable[[Context, Op], None] | None  # None if validation or the engine reports it.
    # For an OP rule: more ops to check, which only a look at the whole function finds.
    also_on: Callable[[Context], Iterable[Op]] | None = None

    def is_for(self, definition: OpDef) -> bool:
        return self.on(definition) if callable(self.on) else bool(definition.traits & self.on)

    @property
    def summary(self) -> str:
        return " ".join(self.page.partition("\n\n")[0].split())


RULES: dict[str, Rule] = {}
Check = Callable[["Context", Op], None]


def rule(
    name: str,
    severity: Severity,
    phase: Phase,
    on: Subject = 0,
    also_on: Callable[[Context], Iterable[Op]] | None = None,
) -> Callable[[Check], Check]:
    """Register a check. Its docstring is the page that `explain` prints."""

    def register(check: Check) -> Check:
        RULES[name] = Rule(name, severity, inspect.getdoc(check) or "", phase, on, check, also_on)
        return check

    return register


def describe_rule(name: str, severity: Severity, page: str) -> None:
    RULES[name] = Rule(name, severity, inspect.cleandoc(page), Phase.TEXT, 0, None)


class Context:
    """One look at one function. It must not be changed; functions nested in it are not its own.

    After a pass, `function` is a copy, and `op.source` leads back to the text. `edits` works on
    the text alone, so a fix is offered only where it can be put in terms of source ops.
    """

    def __init__(
        self,
        text: str,
        function: Op,
        settings: Settings,
        symbols: Symbols,
        facts: Facts | None = None,
    ) -> None:
        self.text = text
        self.function = function
        self.settings = settings
        self.symbols = symbols
        self._facts = facts
        self.edits = SourceEdits(text)
        self.found: dict[tuple[str, Op], Finding] = {}
        self.rule: Rule | None = None
        self.is_incomplete = False  # The function has errors, or is a fragment.
        self.in_log = False  # The function is in a dump of a pass-dump log.
        self._shared: dict[object, object] = {}
        self.kept: dict[object, object] = {}  # The engine hands it on to looks at a few ops.

    @property
    def is_source(self) -> bool:
        return self.function.origin is None

    @property
    def facts(self) -> Facts:
        """One-shot bufferization's decisions, which only the BUFFERIZE phase has."""
        assert self._facts is not None
        return self._facts

    def for_copy(self, function: Op, facts: Facts | None = None) -> Context:
        """A look at what some passes have made of this function."""
        other = Context(self.text, function, self.settings, self.symbols, facts)
        other.is_incomplete, other.edits = self.is_incomplete, self.edits
        other.in_log = self.in_log
        return other

    def shared(self, analysis: Callable[[Context], T]) -> T:
        """An analysis that several rules or ops need, made once for this look."""
        if analysis not in self._shared:
            self._shared[analysis] = analysis(self)
        return cast(T, self._shared[analysis])

    def release(self) -> None:
        """Drop the analyses. They refer back to this look, and so would keep its text alive."""
        self._shared.clear()

    def lasting(self, analysis: Callable[[Context], T]) -> T:
        """An analysis of the whole function, which quick looks at an edit reuse as it was."""
        if analysis not in self.kept:
            self.kept[analysis] = analysis(self)
        return cast(T, self.kept[analysis])

    def report(
        self,
        op: Op,
        message: str,
        related: Iterable[tuple[Op | Value, str]] = (),
        fixes: Sequence[Fix] = (),
        data: Mapping[str, object] | None = None,
        severity: Severity | None = None,
        span: Span | None = None,
        code: str | None = None,
    ) -> None:
        """One rule reports one source op once; the first report stands."""
        reporter = RULES[code] if code else self.rule
        assert reporter is not None
        key = reporter.name, op.source
        if key in self.found:
            return
        notes = dict.fromkeys(
            Related(at, note)
            for place, note in islice(related, MAX_RELATED)
            if (at := self.span_of(place))
        )
        self.found[key] = Finding(
            reporter.name,
            severity or reporter.severity,
            span or head_span(self.text, op.source),
            message,
            tuple(notes),
            tuple(fixes),
            data or {},
        )

    def span_of(self, place: Op | Value) -> Span | None:
        if isinstance(place, Op):
            return head_span(self.text, place.source)
        original = source_value(place)
        if original is not None:
            return value_span(self.text, original)
        return head_span(self.text, place.owner.source) if place.owner else None


def source_value(value: Value) -> Value | None:
    """The value of the user's text that this one is a plain copy of."""
    owner = value.owner
    if owner is None or owner.made_by is not None:
        return None
    if owner.origin is None:
        return value
    source = owner.source
    defined = source.results + [a for r in source.regions for b in r.blocks for a in b.args]
    return next((v for v in defined if v.name == value.name and v.index == value.index), None)


def show(place: Op | Value) -> str:
    """How a message names a value or an op."""
    if isinstance(place, Op):
        name = symbol_name(place)
        return f"`@{name}`" if name else "`...`" if place.name == ELIDED else f"`{place.name}`"
    if place.op is not None and (place.op.made_by or not place.name):
        maker = f" that `{place.op.made_by}` makes" if place.op.made_by else ""
        return f"the `{place.op.name}`{maker}"
    return f"`{place.name}`" if place.name else "a block argument"
