"""The settings that a lit test's RUN lines imply: its target, device and bufferization."""

from __future__ import annotations

import re
from dataclasses import fields, replace
from typing import Any, NamedTuple

from mlir_analysis.settings import BufferizationOptions, Settings, Target
from mlir_analysis.syntax.run_lines import Command, read_run_lines

# LLVM 20 renamed `mlir-cpu-runner`. The new name fits several releases, so it tells nothing.
_TARGET_OF_PROGRAM = {
    Target.IREE_3: re.compile(r"(?:^|/)iree-(?:opt|compile|run-mlir)$"),
    Target.MLIR_19: re.compile(r"(?:^|/)(?:mlir-[a-z-]+-19|mlir-cpu-runner)$|llvm-19/bin/mlir-"),
    Target.MLIR_22: re.compile(r"(?:^|/)mlir-[a-z-]+-22$|llvm-22/bin/mlir-"),
}
# As a flag of its own, or inside `--pass-pipeline`.
_BUFFERIZE = re.compile(r"^--?one-shot-bufferize(?:=(.*))?$|[(,\s]one-shot-bufferize(?:\{(.*?)\})?")
_DRIVER_FLAG = re.compile(r"split-input|verify-|allow-unreg|mlir-|pass-pipeline|no-implicit|o$")


class RunSettings(NamedTuple):
    target: Target = Target.ANY
    bufferization: BufferizationOptions | None = None
    is_test: bool = False  # Some RUN line gives the file to a tool.
    iree_flags: tuple[str, ...] = ()
    deallocates: bool = False

    def apply_to(self, settings: Settings) -> Settings:
        """A target that the user chose wins over the RUN lines'."""
        target = self.target if settings.target is Target.ANY else settings.target
        bufferization = self.bufferization or settings.bufferization
        device = settings.device.with_flags(self.iree_flags)
        is_implied = settings.target_is_implied or target is not settings.target
        return replace(
            settings,
            target=target,
            target_is_implied=is_implied,
            bufferization=bufferization,
            device=device,
            deallocates=self.deallocates,
        )


def run_settings(text: str) -> RunSettings:
    return settings_of([command for line in read_run_lines(text) for command in line.commands])


def settings_of(commands: list[Command]) -> RunSettings:
    targets = {
        target
        for command in commands
        for target, program in _TARGET_OF_PROGRAM.items()
        if program.search(command.words[0])
    }
    target = targets.pop() if len(targets) == 1 else Target.ANY
    words = [word for command in commands for word in command.words]
    iree_flags = tuple(word for word in words if word.startswith("-") and "iree-" in word)
    deallocates = any("buffer-deallocation" in word for word in words)
    return RunSettings(target, _bufferization(commands), bool(commands), iree_flags, deallocates)


def _bufferization(commands: list[Command]) -> BufferizationOptions | None:
    """The first run's options, allowing whatever any run allows."""
    runs = [
        replace(_options(found[1] or found[2] or ""), earlier_passes=_passes_before(command))
        for command in commands
        for word in command.words
        if (found := _BUFFERIZE.search(word))
    ]
    if not runs:
        return None
    return replace(
        runs[0],
        allow_return_allocs_from_loops=any(run.allow_return_allocs_from_loops for run in runs),
        allow_unknown_ops=any(run.allow_unknown_ops for run in runs),
    )


def _passes_before(command: Command) -> tuple[str, ...]:
    """Those before `one-shot-bufferize`. Another command that feeds this one stands as `|`."""
    flags = " ".join(word for word in command.words[1:] if word.startswith("-"))
    flags = re.sub(r"\{[^{}]*\}", "", flags.partition("one-shot-bufferize")[0])
    names = re.findall(r"(?:(?<!\S)--?|[(,] ?)([a-z][\w-]*+)(?![.(])", flags)
    passes = tuple(name for name in names if not _DRIVER_FLAG.match(name))
    return passes if "%s" in command.files else ("|", *passes)


def _options(text: str) -> BufferizationOptions:
    pairs = (option.partition("=") for option in text.strip("{} ").split())
    given = {name.replace("-", "_"): value for name, _, value in pairs}
    values: dict[str, Any] = {}
    for field in fields(BufferizationOptions):
        if (value := given.get(field.name)) is None:
            continue
        if isinstance(field.default, bool):
            values[field.name] = value.lower() not in ("0", "false")
        else:
            values[field.name] = value if isinstance(field.default, str) else (*value.split(","),)
    return BufferizationOptions(**values)
