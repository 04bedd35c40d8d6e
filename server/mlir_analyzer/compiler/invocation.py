"""A compiler's command line, and the variants of it that we run."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

DEFAULT_TIMEOUT = 3600.0  # Seconds, for one run of a compiler.
_INPUT_SUFFIXES = (".mlir", ".mlirbc", ".ttir", ".ttgir", ".fir")
_OUTPUT = re.compile(r"--?o(?:=|$)")
_PRINTS_DUMPS = re.compile(r"--?mlir-print-ir-")
# How the IR is printed, and what else a compiler writes beside its output.
_PRINTS_OR_WRITES = re.compile(
    r"--?(?:mlir-(?:print-(?!op-on)|pretty-|elide-|pass-pipeline-|pass-stat|timing|generate-repro)"
    r"|emit-(?:mlir-)?bytecode|dump-|log-actions|profile-actions|[\w-]*-dump-|[\w-]*-source-listing"
    r"|iree-opt-(?:export|splat)-parameter|iree-parameter-(?:export|splat)|iree-llvmcpu-static-library-output)"
)
# Of those flags, the ones whose value may be the next word.
_TAKES_A_VALUE = re.compile(
    r"--?(?:o|mlir-print-ir-(?:after|before|tree-dir)|.*-(?:to|file|format|larger|path|listing)"
    r"|mlir-pass-pipeline-crash-reproducer|mlir-generate-reproducer)"
)


def _flag_name(word: str) -> str:
    return word.partition("=")[0].lstrip("-") if word.startswith("-") else ""


@dataclass(frozen=True)
class Invocation:
    words: tuple[str, ...]
    cwd: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: bytes = b""

    def __str__(self) -> str:
        return shlex.join(self.words)

    @property
    def _program_index(self) -> int:
        """Past a launcher, such as `env` or `bazel run`."""
        names = (re.search(r"(?:-opt|-compile)(?:-\d+)?$", word) for word in self.words)
        return next((n for n, found in enumerate(names) if found and self.words[n][0] != "-"), 0)

    @property
    def launcher(self) -> tuple[str, ...]:
        """The words that start the compiler."""
        return self.words[: self._program_index + 1]

    @property
    def program(self) -> str:
        return re.split("[/:]", self.words[self._program_index])[-1]

    @property
    def is_iree_compile(self) -> bool:
        return self.program.startswith("iree-compile")

    def _arguments(self) -> list[tuple[int, str]]:
        """The words that are neither flags nor their values."""
        numbered = list(enumerate(self.words))[self._program_index + 1 :]
        return [
            (index, word)
            for index, word in numbered
            if (word == "-" or not word.startswith("-"))
            and not _TAKES_A_VALUE.fullmatch(self.words[index - 1])
        ]

    @property
    def reads_stdin(self) -> bool:
        return all(word == "-" for _, word in self._arguments())

    @property
    def input(self) -> str | None:
        """The input file, as the command spells it."""
        files = [word for _, word in self._arguments() if self.path(word).is_file()]
        return min(files, key=lambda word: not word.endswith(_INPUT_SUFFIXES), default=None)

    @property
    def input_bytes(self) -> int:
        return self.path(self.input).stat().st_size if self.input else len(self.stdin)

    @property
    def output(self) -> str | None:
        for word, following in zip(self.words, [*self.words[1:], None], strict=True):
            if _OUTPUT.match(word):
                name = word.partition("=")[2] or following
                return None if name == "-" else name
        return None

    def path(self, name: str) -> Path:
        return (self.cwd or Path()) / name

    def has_flag(self, name: str) -> bool:
        return any(_flag_name(word) == name for word in self.words)

    def with_flags(self, *flags: str) -> Invocation:
        """Each flag replaces one of the same name."""
        names = "|".join(re.escape(_flag_name(flag)) for flag in flags if _flag_name(flag))
        kept = self._without(re.compile(rf"--?(?:{names})(?:=|$)")) if names else self
        return replace(kept, words=(*kept.words, *flags))

    def with_input(self, path: Path) -> Invocation:
        old = self.input or "-"
        indices = [index for index, word in self._arguments() if word == old]
        if not indices:
            return replace(self, words=(*self.words, str(path)), stdin=b"")
        words = (*self.words[: indices[0]], str(path), *self.words[indices[0] + 1 :])
        return replace(self, words=words, stdin=b"")

    def with_words(self, words: Iterable[str]) -> Invocation:
        return replace(self, words=tuple(words))

    def as_given(self) -> Invocation:
        """For the run that writes the user's files. Dumps on standard error would only slow it."""
        return self if self.has_flag("mlir-print-ir-tree-dir") else self._without(_PRINTS_DUMPS)

    def writing_to(self, output: Path) -> Invocation:
        """For every other run: it writes `output`, and none of the user's files."""
        return self._without(_PRINTS_OR_WRITES).with_flags(f"-o={output}")

    def _without(self, flags: re.Pattern[str]) -> Invocation:
        start = self._program_index + 1
        kept, words = list(self.words[:start]), iter(self.words[start:])
        for word in words:
            if not flags.match(word):
                kept.append(word)
            elif _TAKES_A_VALUE.fullmatch(word):
                next(words, None)
        return self.with_words(kept)
