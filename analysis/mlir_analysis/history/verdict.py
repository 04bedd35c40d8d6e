"""What a log says of its compile: the errors explained, or else the warnings that last."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from mlir_analysis.history.blame import Blame
from mlir_analysis.history.errors import read_errors
from mlir_analysis.history.explanations import Explainer
from mlir_analysis.history.failures import find_failures
from mlir_analysis.history.following import Follower
from mlir_analysis.history.log import Dump, Log
from mlir_analysis.history.snapshot import Snapshot, for_dumps
from mlir_analysis.history.tracking import History
from mlir_analysis.history.versions import Version
from mlir_analysis.rules.validity import VALIDITY_RULES
from mlir_analysis.settings import Settings, Severity, Target
from mlir_analysis.wording import counted

# IREE runs these only when every executable has passed its checks.
_AFTER_ALL_CHECKS = ("iree-hal-serialize-all-executables", "iree-vm-conversion")
# These say that bufferization will fail, and a good compile has passed it or doesn't use it.
_FORETELL_ERRORS = frozenset({"not-bufferizable", "yield-not-in-place"})


@dataclass
class Verdict:
    succeeded: bool | None  # None if the log doesn't show how the compile ended.
    blames: list[Blame] = field(default_factory=list)  # The gravest first.
    notes: list[str] = field(default_factory=list)  # What could not be read or judged.


def settings_for(log: Log, settings: Settings) -> Settings:
    """IREE's passes show that a log is IREE's. Other logs don't show their release."""
    flags = (dump.header.flag or "" for dump in log.dumps)
    if settings.target is Target.ANY and any(flag.startswith("iree-") for flag in flags):
        settings = replace(settings, target=Target.IREE_3)
    return for_dumps(settings)


def judge(
    history: History,
    settings: Settings,
    succeeded: bool | None = None,
    everything: bool = False,
    after_dump: Callable[[Dump], object] = lambda _: None,
) -> Verdict:
    """`succeeded` is the compiler's exit status, if that is known.

    `everything` adds the findings that are not needed to explain the outcome. A log that shows no
    outcome gets them anyway.
    """
    log, settings = history.log, settings_for(history.log, settings)
    verdict = Verdict(succeeded)
    if not succeeded:
        failures = find_failures(history, read_errors(log))
        verdict.blames = list(map(Explainer(history, settings).explain, failures))
        if failures:
            verdict.succeeded = False
    is_checked = any(dump.header.flag in _AFTER_ALL_CHECKS for dump in log.dumps)
    if verdict.succeeded is None and is_checked:
        verdict.succeeded = True
    if everything or verdict.succeeded is None:
        versions = [version for function in history.functions() for version in function.versions]
        found = Follower(history, settings).follow(versions, after_dump)
        verdict.blames += [blame for blame in found if _adds_to(verdict, blame)]
    elif verdict.succeeded and not is_checked:
        settings = replace(settings, ignore=settings.ignore | _FORETELL_ERRORS)
        verdict.blames = _lasting(history, settings, verdict.notes, after_dump)
    verdict.notes[:0] = _unread(history)
    verdict.blames.sort(key=lambda blame: list(Severity).index(blame.severity))
    return verdict


def _adds_to(verdict: Verdict, blame: Blame) -> bool:
    """A compiler verifies its IR, so beside its verdict a validity error is our misreading."""
    if verdict.succeeded is not None and blame.code in VALIDITY_RULES:
        return False
    return not any(
        (other.code, other.function) == (blame.code, blame.function) and blame.gone is None
        for other in verdict.blames
        if other.failed
    )


def _is_warning(code: str, severity: Severity) -> bool:
    return code not in VALIDITY_RULES and severity in (Severity.ERROR, Severity.WARNING)


def _lasting(
    history: History, settings: Settings, notes: list[str], after_dump: Callable[[Dump], object]
) -> list[Blame]:
    """Only a function that ends with a warning has its history analysed."""
    warned: list[Version] = []
    misread: list[str] = []
    for final in (function.latest for function in history.functions() if not function.gone):
        findings = Snapshot(final, settings).findings()
        if any(_is_warning(f.code, settings.severity.get(f.code, f.severity)) for f in findings):
            warned.append(final)
        misread += [
            f"@{final.part.name}: {f.message}" for f in findings if f.code in VALIDITY_RULES
        ][:1]
        after_dump(final.dump)
    if misread:
        count = counted(len(misread), "function")
        notes.append(f"{count} of the output could not be judged, such as {misread[0]}")
    follower = Follower(history, settings)
    follower.follow((version for final in warned for version in history.lineage(final)), after_dump)
    lasting = (blame for final in warned for blame in follower.live_in(final.symbol))
    return [blame for blame in lasting if _is_warning(blame.code, blame.severity)]


def _unread(history: History) -> list[str]:
    for dump, reason in history.unread.items():
        count = counted(len(history.unread), "dump")
        file, line = history.log.place(dump.line)
        return [f"{count} could not be read, first in {file or f'line {line + 1}'}: {reason}"]
    return []
