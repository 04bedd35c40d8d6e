"""`blame --results`: bisects a log's dumps for the first pass that changes what a program gives."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mlir_analysis.errors import UserError
from mlir_analysis.history.blame import Blame
from mlir_analysis.history.log import Log
from mlir_analysis.history.programs import Program, edit_between, programs_of
from mlir_analysis.history.snapshot import for_dumps
from mlir_analysis.history.tracking import History
from mlir_analysis.history.versions import pass_between
from mlir_analysis.settings import Severity
from mlir_analysis.wording import counted
from mlir_analyzer.compiler import tracing
from mlir_analyzer.compiler.driver import Options, Outcome
from mlir_analyzer.compiler.invocation import Invocation
from mlir_analyzer.compiler.workspace import workspace
from mlir_analyzer.runner.comparison import Change, Comparison, Judgement, Reference, Ruling
from mlir_analyzer.runner.job import Failure, FailureKind

RESULT_CHANGED = "result-changed"
MAX_INPUT_BYTES = 4 << 20  # Every dump holds the whole module, with its constants.
_WHOLE_MODULES = ("--mlir-print-debuginfo", "--mlir-print-ir-module-scope")
_BEFORE_DISPATCHES = "--compile-to=dispatch-creation"  # No later dump of IREE's can be run.


def add_changed_results(outcome: Outcome, options: Options, asked: Comparison) -> bool:
    """Adds findings and notes to the outcome, and says whether any two dumps were compared."""
    log = (
        outcome.log if outcome.command is None else _whole_dumps(outcome, outcome.command, options)
    )
    history = History(log.with_constants())
    if outcome.command is not None and not outcome.blames:
        outcome.history = history
    searches = []
    for programs in programs_of(history):
        named = next((p for p in programs if p.functions), programs[0])
        entries = named.entries() if asked.entry is None else [asked.entry.removeprefix("@")]
        for entry in entries:
            if entry in named.functions:
                searches.append(_Search(programs, entry, outcome, options, asked))
    if asked.inputs and len({search.entry for search in searches}) > 1:
        raise UserError("--input needs one entry, so choose it with --entry")
    for search in searches:
        search.run()
    if not searches:
        wanted = (
            f"a function @{asked.entry.removeprefix('@')}" if asked.entry else "a function to run"
        )
        outcome.notes.append(f"no results were compared: no dump holds {wanted}")
    elif log.dumps[0].header.when == "After":
        first = log.dumps[0].header.pass_name
        outcome.notes.append(f"the log lacks the IR before {first}, so that pass is not judged")
    return any(search.has_compared for search in searches)


def _whole_dumps(outcome: Outcome, command: Invocation, options: Options) -> Log:
    if command.input_bytes > MAX_INPUT_BYTES:
        raise UserError(
            f"--results dumps the whole input for each pass, so it takes at most "
            f"{MAX_INPUT_BYTES >> 20} MiB; give it a log of the passes that you suspect"
        )
    if command.is_iree_compile and not command.has_flag("compile-to"):
        command = command.with_flags(_BEFORE_DISPATCHES)
    with workspace(options.timeout, options.progress) as space:
        plain = space.compile_aside(command, f"Running {command.program}")
        flags = tracing.EVERY_PASS
        return tracing.trace_on_stderr(
            space, command, plain, outcome.settings, *flags, printing=_WHOLE_MODULES
        )


class _Search:
    """For one entry. Each distinct program is run at most once against each reference."""

    def __init__(
        self,
        programs: list[Program],
        entry: str,
        outcome: Outcome,
        options: Options,
        asked: Comparison,
    ) -> None:
        self.entry, self.has_compared = entry, False
        self._programs, self._outcome, self._options, self._asked = (
            programs,
            outcome,
            options,
            asked,
        )
        self._keys: dict[int, int] = {}
        self._judged: dict[int, Judgement] = {}
        self._refusals: dict[int, Failure] = {}  # By key.
        self._obstacles: dict[str, Failure] = {}  # By a pattern for an op or a type.

    def run(self) -> None:
        start: int | None = 0
        while start is not None:
            start = self._search_from(start)

    def _note(self, text: str) -> None:
        self._outcome.notes.append(f"@{self.entry} {text}")

    def _key(self, index: int) -> int:
        if index not in self._keys:
            self._keys[index] = self._programs[index].key(self.entry)
        return self._keys[index]

    def _title(self, index: int) -> str:
        header = self._programs[index].dump.header
        return f"{header.when.lower()} {header.pass_name}"

    def _refusal(self, index: int) -> Failure | None:
        """Why a program can't be run, if that is known without trying."""
        reached = self._programs[index].reach(self.entry)
        if not reached:
            return Failure(FailureKind.REFUSED, "it is gone, or is no longer a `func.func`")
        for pattern, failure in self._obstacles.items():
            if any(re.search(pattern, function.text) for function in reached):
                return failure
        return self._refusals.get(self._key(index))

    def _remember(self, index: int, failure: Failure) -> None:
        self._refusals[self._key(index)] = failure
        if failure.unknown_op:
            statement = rf'(?m)^\s*(?:%[^=\n]+= )?"?{re.escape(failure.unknown_op)}(?![\w.])'
            self._obstacles[statement] = failure
        if found := re.search(r"values of type (![\w.]+)", failure.message):
            self._obstacles[rf"{re.escape(found[1])}(?![\w.])"] = failure

    def _announce(self, index: int) -> str:
        self._options.progress(f"Running @{self.entry} {self._title(index)}")
        return self._programs[index].text()

    def _reference(self, start: int) -> tuple[int, Reference] | None:
        """The first program from here on that can be run."""
        settings = for_dumps(self._outcome.settings)
        for index in range(start, len(self._programs)):
            if self._refusal(index) is None:
                reference = Reference(self._announce(index), self.entry, settings, self._asked)
                if reference.is_compiled or reference.flaw is None:
                    if index > start:
                        title = self._title(index)
                        self._note(f"can be run only from the dump {title}: {self._why(start)}")
                    return index, reference
                self._remember(index, reference.flaw)
        self._note(f"can't be run in any dump: {self._why(start)}")
        return None

    def _why(self, index: int) -> str:
        failure = self._refusal(index)
        return failure.message if failure else ""

    def _judge(self, reference: Reference, index: int) -> Judgement | None:
        """None if it can't be run."""
        if self._refusal(index) is not None:
            return None
        if self._key(index) not in self._judged:
            judgement = reference.judge(self._announce(index))
            if judgement.failure is not None:
                self._remember(index, judgement.failure)
                return None
            self._judged[self._key(index)] = judgement
        return self._judged[self._key(index)]

    def _search_from(self, start: int) -> int | None:
        """Gives the place to go on from, if a pass has changed the entry's signature."""
        final = len(self._programs) - 1
        if self._key(start) == self._key(final):
            self.has_compared |= final > start
            return None
        if (found := self._reference(start)) is None:
            return None
        low, reference = found
        if (flaw := reference.flaw) is not None:
            if flaw.kind is FailureKind.REFUSED and self._asked.inputs:
                raise UserError(flaw.message)
            self._note(f"proves nothing, since it already fails {self._title(low)}: {flaw.message}")
            return None
        if not reference.is_sanitized:
            self._note("is too slow for the sanitizer, so a read of unwritten memory goes unseen")
        self._judged = {self._key(low): Judgement(Ruling.SAME)}
        first = low
        high, last = next(
            (i, j) for i in range(final, low - 1, -1) if (j := self._judge(reference, i))
        )
        self.has_compared |= self._key(high) != self._key(low)
        if last.ruling is Ruling.SAME:
            self._note_same(first, high, reference)
            return None
        while tried := next(
            ((i, j) for i in _from_middle(low, high) if (j := self._judge(reference, i))), None
        ):
            if tried[1].ruling is Ruling.SAME:
                low = tried[0]
            else:
                high, last = tried
        if last.change is not None:
            self._outcome.blames.insert(0, self._blame(low, high, last.change))
            return None
        cause = edit_between(self._programs[low], self._programs[high], self.entry).cause
        self._note(f"has other arguments or results after {cause}, so that pass is not judged")
        return high

    def _note_same(self, first: int, last: int, reference: Reference) -> None:
        if self._key(first) != self._key(last):
            inputs = counted(reference.sound_trials, "set of inputs", "sets of inputs")
            dumps = f"{self._title(first)} and {self._title(last)}"
            self._note(f"gives the same results {dumps}, on {inputs}")
        if last < len(self._programs) - 1:
            self._note(
                f"can't be run from the dump {self._title(last + 1)} on: {self._why(last + 1)}"
            )

    def _blame(self, low: int, high: int, change: Change) -> Blame:
        old, new = self._programs[low], self._programs[high]
        edit, message = edit_between(old, new, self.entry), change.message
        steps = [i for i in range(low + 1, high + 1) if self._key(i) != self._key(i - 1)]
        passes = list(
            dict.fromkeys(
                pass_between(self._programs[i - 1].dump, self._programs[i].dump) for i in steps
            )
        )
        data = {"entry": self.entry, "inputs": change.inputs, **change.data}
        cause = edit.cause
        if len(passes) > 1:
            cause = f"a pass between {passes[0]} and {passes[-1]}"
            data |= {"passes": passes, "reason": self._why(low + 1)}
        line = edit.after[0].line if edit.after else edit.function.line
        return Blame(
            RESULT_CHANGED,
            Severity.ERROR,
            message,
            function=edit.function.part.name or "",
            data=data,
            source=edit.source,
            line=line,
            cause=cause,
            first=new.dump,
            before=edit.before,
            after=edit.after,
        )


def _from_middle(low: int, high: int) -> Iterator[int]:
    """The numbers strictly between two, nearest their middle first."""
    return iter(sorted(range(low + 1, high), key=lambda index: abs(2 * index - low - high)))
