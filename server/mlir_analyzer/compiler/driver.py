"""From a compiler's command, or its log, to findings, cures and steps.

Everything here blocks, and may be called from any thread. To cancel it, call it under
`cancellation.cancel_when`. What keeps the job from being done is raised as a `UserError`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from mlir_analysis.engine.document import Document
from mlir_analysis.engine.run_settings import settings_of
from mlir_analysis.errors import UserError
from mlir_analysis.findings import apply_edits
from mlir_analysis.history.blame import Blame
from mlir_analysis.history.cures.changes import Change, Source
from mlir_analysis.history.cures.search import CureSearch
from mlir_analysis.history.errors import CompilerError, read_errors
from mlir_analysis.history.explanations import COMPILER_ERROR
from mlir_analysis.history.log import Dump, Log
from mlir_analysis.history.steps import Step, Steps
from mlir_analysis.history.tracking import History
from mlir_analysis.history.verdict import judge
from mlir_analysis.settings import Settings, Severity, Target
from mlir_analysis.syntax.run_lines import Command
from mlir_analysis.wording import counted
from mlir_analyzer import processes
from mlir_analyzer.compiler import dispatches, logs, tracing
from mlir_analyzer.compiler.invocation import DEFAULT_TIMEOUT, Invocation
from mlir_analyzer.compiler.workspace import Compile, Progress, Workspace, workspace
from mlir_analyzer.files import TextFile, read_file

DEFAULT_MAX_COMPILES = 16
_ASKING_SECONDS = 10
_PATIENCE = 60  # Seconds that a cure may take, beyond ten times what the failing compile took.
LARGE_INPUT = 64 << 10  # Bytes. Above this, only what the outcome needs is dumped.
# Reading this loads the grammar, the rules and the usual dialects.
_SAMPLE = """func.func @f(%n: index, %x: f32) {
  %c = arith.constant 0 : index
  scf.for %i = %c to %n step %n {
    %size = affine.min affine_map<(i) -> (i, 4)>(%i)
    %e = tensor.empty(%size) : tensor<?xf32>
    %m = memref.alloca(%size) : memref<?xf32>
    linalg.fill ins(%x : f32) outs(%m : memref<?xf32>)
  }
  return
}"""
_OUTPUT_HEADER = b"// -----// IR Dump After the last pass //----- //\n"


@dataclass(frozen=True)
class Options:
    settings: Settings = field(default_factory=Settings)  # The target `any` is inferred.
    steps: bool = False  # Dump every pass, so that `Outcome.steps` lists them all.
    everything: bool = False  # Add the findings that a later pass cures, and those below warnings.
    cures: bool = False
    max_compiles: int = DEFAULT_MAX_COMPILES  # For cures.
    timeout: float | None = DEFAULT_TIMEOUT  # Seconds, for each run of the compiler.
    progress: Progress = lambda _message: None  # Called about once a second.
    after_dump: Callable[[], object] = lambda: None  # Called when a dump's IR can be freed.


@dataclass
class Outcome:
    """It keeps its log in a file without a name, so steps can be asked for at any later time."""

    history: History
    settings: Settings
    succeeded: bool | None  # None for a log that doesn't show how its compile ended.
    blames: list[Blame]
    notes: list[str]  # What could not be read, judged or tried.
    command: Invocation | None = None
    run_line: int | None = None  # The RUN line that the command is from, counting from 0.
    is_meant_to_fail: bool = False  # It stands after `not`.
    is_incomplete: bool = False  # Another RUN line could not be run.
    stdout: bytes = b""  # What the command printed, if a later command of its pipe needs it.

    @property
    def log(self) -> Log:
        return self.history.log

    @property
    def has_warnings(self) -> bool:
        grave = (b for b in self.blames if b.severity in (Severity.ERROR, Severity.WARNING))
        return any(self.succeeded is None or blame.gone is None for blame in grave)

    @cached_property
    def _steps(self) -> Steps:
        return Steps(self.history, self.settings, self.blames)

    def steps(self, function: str | None = None) -> list[Step]:
        return self._steps.of_passes(function)


def explain_log(log: Log, options: Options, succeeded: bool | None = None) -> Outcome:
    def after_dump(dump: Dump) -> None:
        options.progress(f"Reading dump {dump.index + 1:,} of {len(log.dumps):,}")
        options.after_dump()

    history = History(log)
    verdict = judge(history, options.settings, succeeded, options.everything, after_dump)
    return Outcome(history, options.settings, verdict.succeeded, verdict.blames, verdict.notes)


def explain_command(command: Invocation, options: Options, keep_stdout: bool = False) -> Outcome:
    """The command is first run as it is, which gives the verdict and the user's files."""
    with workspace(options.timeout, options.progress) as space:
        plain = space.compile(command.as_given(), f"Running {command.program}")
        options = replace(options, settings=_settings_for(command, options.settings))
        space.meanwhile.append(lambda: Document(_SAMPLE, options.settings).findings())
        explain = _explain_iree if command.is_iree_compile else _explain_other
        outcome = explain(space, command, plain, options)
        outcome.command = command
        outcome.stdout = plain.stdout.read_bytes() if keep_stdout else b""
        if plain.succeeded:
            outcome.blames[:0] = _errors_in_passing(plain)
        else:
            _account_for_failure(outcome, command, plain)
            if options.cures:
                _add_cures(space, command, plain, outcome, options)
        return outcome


def _settings_for(command: Invocation, given: Settings) -> Settings:
    """A tool of an LLVM release that we don't model is judged as the nearest one that we do."""
    words = command.words[len(command.launcher) - 1 :]
    settings = settings_of([Command(words, ())]).apply_to(given)
    if settings.target is not Target.ANY:
        return settings
    said = _ask(command, "--version")
    release = re.search(rb"LLVM version (\d+)", said)
    target = Target.MLIR_19 if release and int(release[1]) <= 20 else Target.MLIR_22
    return replace(settings, target=Target.IREE_3 if b"IREE" in said else target)


def _ask(command: Invocation, flag: str) -> bytes:
    words = [*command.launcher, flag]
    return processes.run(words, cwd=command.cwd, env=command.env, time_limit=_ASKING_SECONDS).stdout


def _has_crashed(plain: Compile) -> bool:
    """A launcher script reports its child's signal as a status above 128."""
    status = plain.finished.status
    return status < 0 or status > 128


def _explain_iree(
    space: Workspace, command: Invocation, plain: Compile, options: Options
) -> Outcome:
    messages, is_large = plain.stderr.read_bytes(), command.input_bytes > LARGE_INPUT
    if options.steps or options.everything:
        flags = tracing.EVERY_PASS if options.steps and not is_large else tracing.CHANGES[:1]
        dumps = tracing.dumps_to_folder(space, command, *flags)[1]
    elif plain.succeeded:
        # IREE has checked all that our warnings foretell.
        return Outcome(History(Log(b"")), options.settings, True, [], [])
    elif _has_crashed(plain):
        log = tracing.trace_on_stderr(space, command, plain, options.settings, *tracing.NAMES_ONLY)
        return replace(explain_log(log, options, False), notes=[])
    elif is_large:
        return _explain_large_iree(space, command, messages, options)
    else:
        dumps = tracing.dumps_to_folder(space, command, *tracing.CHANGES)[1]
    return explain_log(logs.join([*dumps, messages]), options, plain.succeeded)


def _explain_large_iree(
    space: Workspace, command: Invocation, messages: bytes, options: Options
) -> Outcome:
    dumps = dispatches.dumps_of_failing_dispatches(space, command, messages)
    outcome = explain_log(logs.join([*dumps, messages]), options, False)
    if any(blame.first and blame.cause is None for blame in outcome.blames):
        # A buffer has its size when its dispatch is formed, so the earlier passes are needed too.
        earlier = dispatches.dumps_before_dispatches(space, command)
        outcome = explain_log(logs.join([*earlier, *dumps, messages]), options, False)
    if untraced := sum(blame.last is None for blame in outcome.blames) if dumps else 0:
        outcome.notes.append(
            f"{counted(untraced, 'error')} could not be traced; at most "
            f"{dispatches.MAX_TRACED_DISPATCHES} dispatches of a large input are"
        )
    return outcome


def _explain_other(
    space: Workspace, command: Invocation, plain: Compile, options: Options
) -> Outcome:
    def explain_output() -> Outcome | None:
        output = command.path(command.output) if command.output else plain.stdout
        log = logs.join([_OUTPUT_HEADER, output]) if output.is_file() else None
        outcome = explain_log(log, options, True) if log else None
        return None if outcome is None or outcome.history.unread else outcome

    is_large = command.input_bytes > LARGE_INPUT
    if plain.succeeded and is_large and not (options.steps or options.everything):
        outcome = explain_output()
        if outcome and not outcome.blames:
            return outcome
    log = tracing.trace_on_stderr(space, command, plain, options.settings)
    if log.dumps or not plain.succeeded:
        return explain_log(log, options, plain.succeeded)
    outcome = explain_output()
    if outcome is None and b"--mlir-print-ir-after-all" in _ask(command, "--help"):
        outcome = explain_log(log, options, True)
    if outcome is None:
        raise UserError(
            f"{command.program} printed neither dumps nor IR, so there is nothing to judge; "
            "blame needs a compiler that runs MLIR passes and takes --mlir-print-ir-after-all"
        )
    return replace(outcome, history=History(log), notes=[*outcome.notes, "no pass was run"])


def _errors_in_passing(plain: Compile) -> list[Blame]:
    """LLVM's backends report some errors without failing, such as a GPU kernel's huge stack."""
    errors = read_errors(logs.open_log(str(plain.stderr)))
    return [Blame(COMPILER_ERROR, Severity.ERROR, e.message, source=e.position) for e in errors]


def _account_for_failure(outcome: Outcome, command: Invocation, plain: Compile) -> None:
    """A compile that has failed never ends without an error of ours."""
    outcome.succeeded = False
    if not any(blame.severity is Severity.ERROR for blame in outcome.blames):
        last = next(reversed(outcome.log.dumps), None) if _has_crashed(plain) else None
        said = "" if last else plain.first_words()
        message = f"{command.program} {plain.finished.describe()}{f': {said}' if said else ''}"
        cause = last.header.pass_name if last and last.header.when == "Before" else None
        outcome.blames.insert(0, Blame(COMPILER_ERROR, Severity.ERROR, message, cause=cause))


def _add_cures(
    space: Workspace, command: Invocation, plain: Compile, outcome: Outcome, options: Options
) -> None:
    file = _source_file(command, outcome)
    source = Source(command.input or "", file.text, options.settings) if file else None
    copy = space.new_folder() / command.path(command.input or "input").name

    def attempt(change: Change) -> list[CompilerError]:
        changed = command
        if file is not None and change.edits:
            copy.write_bytes(file.encode(apply_edits(file.text, change.edits)))
            changed = command.with_input(copy)
        changed = changed.writing_to(copy.parent / "output").with_flags(*change.flags)
        doing = f"Trying cures: compile {search.compiles + 1} of at most {options.max_compiles}"
        done = space.compile(changed, doing, patience=_PATIENCE + 10 * plain.finished.seconds)
        if done.succeeded:
            return []
        errors = read_errors(logs.open_log(str(done.stderr)))
        return [e for e in errors if not e.is_consequence] or [
            CompilerError(done.finished.describe())
        ]

    search = CureSearch(source, attempt, options.max_compiles)
    search.add_cures(outcome.blames)
    tried = counted(search.compiles, "compile")
    if search.ran_out:
        outcome.notes.append(f"the search for cures stopped at its limit of {tried}")
    elif not any(blame.cures for blame in outcome.blames):
        outcome.notes.append(
            f"no cure was found in {tried}" if search.compiles else "no cure is known for this"
        )


def _source_file(command: Invocation, outcome: Outcome) -> TextFile | None:
    try:
        return read_file(str(command.path(command.input))) if command.input else None
    except UserError as error:
        outcome.notes.append(f"no edits are tried, since {error}")
        return None
