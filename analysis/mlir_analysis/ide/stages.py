"""A pipeline, or a log's dumps, step by step: what each changed, and what it is to blame for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from mlir_analysis.assembly.printer import print_op
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.dialects.releases import spellings_of
from mlir_analysis.engine.document import Document
from mlir_analysis.engine.memory import Totals, add_totals, totals
from mlir_analysis.engine.optimize import Note, function_after, optimize
from mlir_analysis.engine.unit import Unit
from mlir_analysis.errors import UserError
from mlir_analysis.findings import Finding, Related, Span
from mlir_analysis.ide.functions import functions_with_bodies
from mlir_analysis.ide.log_view import LogView, log_view
from mlir_analysis.ide.verdicts import unless_broken
from mlir_analysis.ide.words import words_in
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.passes.eliminate_empty_tensors.search import content_uses, survives
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.spans import op_span

_ELIMINATION = "eliminate-empty-tensors"
_ELIMINATION_RULES = ("no-dominating-insertion-point", "missed-empty-elimination")


@dataclass
class Stage:
    name: str
    totals: Totals  # After it.
    changed: bool = False
    failed: bool = False
    header: Span | None = None  # Of a dump.
    stops: list[Related] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # Those that first appear here.
    culprit: str | None = None  # In a log, the pass that brought those in, if one is known.


class Sides(NamedTuple):
    name: str
    before: str
    after: str


def dumps_of(document: Document) -> list[Section]:
    return [section for section in document.source.sections if section.dump is not None]


def step_names(document: Document) -> list[str]:
    if dumps_of(document):
        return [step.dump.title for step in log_view(document).steps]
    return [step.text for step in document.steps]


def find_step(names: list[str], wanted: int | str, occurrence: int = 0) -> int:
    """The index of a step. `occurrence` chooses among the steps of one name, from 0."""
    if isinstance(wanted, int):
        found = [wanted % len(names)] if -len(names) <= wanted < len(names) else []
    else:
        spellings = ((name, name.partition("{")[0], name.partition(" ")[2]) for name in names)
        found = [index for index, spelt in enumerate(spellings) if wanted in spelt][occurrence:]
    if not found:
        listed = ", ".join(names[:20]) + ", ..." * (len(names) > 20)
        which = f" number {occurrence + 1}" if occurrence else ""
        raise UserError(f"there is no step {wanted!r}{which}; the {len(names)} steps are {listed}")
    return found[0]


def _add_up(units: Iterable[tuple[Unit, Op]], before_elimination: bool = False) -> Totals:
    """Sum the functions' totals. Before elimination, count the empties that it will remove."""
    parts, doomed = [], 0
    for unit, function in units:
        checkpoint()
        with unless_broken(unit):
            target = unit.document.settings.target
            parts.append(totals(function, target))
            for op in function.walk(skip=Trait.FUNCTION) if before_elimination else ():
                if op.kind == "tensor.empty" and content_uses(op.result):
                    doomed += not survives(op, target)
    total = add_totals(parts)
    return total._replace(allocations=total.allocations + doomed)


def pipeline_stages(document: Document, only: Unit | None) -> tuple[Totals, list[Stage]]:
    """The totals before the first pass, and a stage for each pass."""
    units = [only] if only else [unit for unit in document.functions() if unit.has_code()]
    document.settle(only)
    given = [unit.function for unit in units]
    names = [step.name for step in document.steps]
    start = current = _add_up(zip(units, given, strict=True), _ELIMINATION in names)
    stages, noted = [], set[Note]()
    for position, step in enumerate(document.steps):
        notes: list[Note] = []
        made = [function_after(unit, document.steps[: position + 1], notes)[0] for unit in units]
        changed = any(new is not old for new, old in zip(made, given, strict=True))
        if changed or step.name == _ELIMINATION:
            current = _add_up(zip(units, made, strict=True), _ELIMINATION in names[position + 1 :])
        fresh = [note for note in dict.fromkeys(notes) if note not in noted]
        noted.update(fresh)
        stops = [Related(note.span, note.message) for note in fresh]
        stages.append(
            Stage(step.text, current, changed, any(n.is_fault for n in fresh), None, stops)
        )
        given = made
    first, last = op_span(only.function) if only else (0, len(document.text))
    for finding in document.quick_findings():
        if not first <= finding.span.start <= last:
            continue
        if isinstance(blamed := finding.data.get("step"), int) and blamed < len(stages):
            stages[blamed].findings.append(finding)
        elif finding.code in _ELIMINATION_RULES and _ELIMINATION in names:
            stages[names.index(_ELIMINATION)].stops.append(Related(finding.span, finding.message))
    return start, stages


def log_stages(document: Document) -> list[Stage]:
    view = log_view(document)
    return [
        Stage(
            step.dump.title,
            step.totals() or add_totals([]),
            step.changed,
            step.failed,
            view.header(step),
            findings=view.findings(step),
            culprit=view.culprit(step),
        )
        for step in view.steps
    ]


def sides_in(log: LogView, index: int) -> Sides:
    step = log.steps[index]
    return Sides(step.dump.title, step.before() or "", step.after())


def sides_of(document: Document, only: Unit | None, index: int) -> Sides:
    if dumps_of(document):
        return sides_in(log_view(document), index)
    if only is not None and only.has_code() and only.pipeline() is None:
        raise UserError("the passes leave this function alone, since it has errors")
    before, after = (ir_after(document, only, count) for count in (index, index + 1))
    return Sides(document.steps[index].text, before, after)


def ir_after(document: Document, only: Unit | None, passes: int) -> str:
    steps = document.steps[:passes]
    if only is None:
        if not any(map(_is_unprintable, document.units.values())):
            return optimize(document, steps).text
        return "\n".join(
            ir_after(document, unit, passes) for unit in functions_with_bodies(document)
        )
    if _is_unprintable(only):
        return document.text[slice(*op_span(only.function))] + "\n"
    function, new_globals = function_after(only, steps, [])
    names = only.section.alias_names()
    spellings = spellings_of(document.settings.target.toolchain.syntax_version)
    printed = "".join(f"{print_op(op, names, spellings)}\n" for op in (*new_globals, function))
    used = {word.text for word in words_in(printed, 0, len(printed)) if word.kind == "alias"}
    defined = [f"{name} = {value}\n" for value, name in reversed(names.items()) if name in used]
    return "".join(defined) + printed


def _is_unprintable(unit: Unit) -> bool:
    """Whether a function has errors. No pass runs on it, so its text stands for every stage."""
    unit.look(exact=True)
    return unit.has_errors
