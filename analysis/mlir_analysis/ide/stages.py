"""A pipeline, or a log's dumps, step by step: what each changed, and what it is to blame for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mlir_analysis.assembly.printer import print_op
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.dialects.releases import spellings_of
from mlir_analysis.engine.blame import blame
from mlir_analysis.engine.document import Document
from mlir_analysis.engine.memory import Totals, totals
from mlir_analysis.engine.optimize import Note, function_after, optimize
from mlir_analysis.engine.unit import Unit
from mlir_analysis.errors import UserError
from mlir_analysis.findings import Finding, Related, Span, TextEdit, apply_edits
from mlir_analysis.ide.functions import functions_with_bodies
from mlir_analysis.ide.outline import dump_title, marker_span
from mlir_analysis.ide.verdicts import unless_broken
from mlir_analysis.ide.words import words_in
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.template import ALIAS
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
    return [dump_title(dump) for dump in dumps_of(document)] or [s.text for s in document.steps]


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

    def add(sizes: list[int | None]) -> int | None:
        return None if None in sizes else sum(size or 0 for size in sizes)

    return Totals(
        sum(part.allocations for part in parts) + doomed,
        sum(part.copies for part in parts),
        add([part.stack_bytes for part in parts]),
        add([part.heap_bytes for part in parts]),
        add([part.copied_bytes for part in parts]),
    )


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
    dumps, lines = dumps_of(document), document.lines
    units: dict[Section, list[Unit]] = defaultdict(list)
    for unit in document.units.values():
        units[unit.section].append(unit)
    stages = {}
    for dump, before in zip(dumps, _texts_before(document, dumps), strict=True):
        assert dump.dump is not None
        header = marker_span(document, dump)
        figures = _add_up((unit, unit.function) for unit in units[dump] if unit.has_code())
        changed = before is not None and before.split() != _text_of(document, dump).split()
        stage = Stage(dump_title(dump), figures, changed, dump.dump.failed, header)
        stages[lines.line_of(header.start)] = stage
    report = blame((f"{line}\n" for line in document.text.split("\n")), document.settings)
    for history in report.histories:
        start, code = lines.line_start(history.line), lines.line_text(history.line)
        span = Span(start + len(code) - len(code.lstrip()), start + len(code))
        if stage_ := stages.get(history.first.line):
            stage_.findings.append(replace(history.finding, span=span, related=(), fixes=()))
            stage_.culprit = stage_.culprit or history.cause
    return list(stages.values())


def sides_of(document: Document, only: Unit | None, index: int) -> Sides:
    if dumps := dumps_of(document):
        *_, before = _texts_before(document, dumps[: index + 1])
        return Sides(dump_title(dumps[index]), before or "", _text_of(document, dumps[index]))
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


def _text_of(document: Document, dump: Section) -> str:
    return document.text[slice(*op_span(dump.root))].rstrip() + "\n"


def _texts_before(document: Document, dumps: list[Section]) -> Iterator[str | None]:
    """For each dump, the previous text of the same function or module, or None.

    A pass on a function dumps that function alone, and a pass on a module dumps all of them. So
    a module is its last dump, with each function as the latest dump has that.
    """
    text = document.text
    functions: dict[str | None, Op] = {}
    modules: dict[object, Section] = {}
    for dump in dumps:
        checkpoint()
        tops = [op for block in dump.region.blocks for op in block.ops if op.name != ALIAS]
        if len(tops) == 1 and tops[0].has(Trait.FUNCTION):
            earlier = functions.get(symbol_name(tops[0]))
            yield _with_functions(text, dump, {tops[0]: earlier}) if earlier else None
        else:
            key = tuple((op.name, symbol_name(op)) for op in tops[:1])
            last, modules[key] = modules.get(key), dump
            latest = {op: functions[symbol_name(op)] for op in last.functions} if last else {}
            newer = {op: other for op, other in latest.items() if _is_alone(other)}
            yield _with_functions(text, last, newer) if last else None
        functions.update((symbol_name(op), op) for op in dump.functions)


def _is_alone(function: Op) -> bool:
    return function.parent is not None and function.parent.block is None


def _with_functions(text: str, dump: Section, others: dict[Op, Op]) -> str:
    """A dump's text, with each key of `others` replaced by the text of its value."""
    start, end = op_span(dump.root)
    edits = []
    for own, other in others.items():
        moved = text[slice(*op_span(other))].replace(
            f"\n{_indent(text, other)}", f"\n{_indent(text, own)}"
        )
        edits.append(TextEdit(own.start - start, op_span(own).end - start, moved))
    return apply_edits(text[start:end], edits).rstrip() + "\n"


def _indent(text: str, op: Op) -> str:
    before = text[text.rfind("\n", 0, op.start) + 1 : op.start]
    return before if before.isspace() else ""
