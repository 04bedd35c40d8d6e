"""Runs the user's command on versions of their file, several at a time."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, wait
from pathlib import Path

from mlir_analysis.errors import UserError
from mlir_analyzer import processes
from mlir_analyzer.files import TextFile
from mlir_analyzer.reducing.failures import Failure, NoFailure

# Gives the failure of a run, from how it ended, its input, and the file that its `-o` names.
Judge = Callable[[processes.Finished, Path, Path | None], Failure | NoFailure]
_POLL_SECONDS = 0.2
_PIECE = re.compile(r"""[^\s=,<>|;&'"(){}]+""")


class Trials:
    """Each run gets a copy in a folder of its own, which also takes the output of its `-o`."""

    def __init__(
        self, file: TextFile, command: Sequence[str], judge: Judge, pool: Executor, folder: Path
    ) -> None:
        self._file, self._command, self._judge = file, command, judge
        self._pool, self._folder = pool, folder
        self.calls = 0
        self.longest = 0.0  # Seconds.
        self.time_limit: float | None = None
        if self._words_for(folder / "input", None) == list(command):
            raise UserError(f"the command must name {file.name}, so that we can give it a copy")

    def run(self, texts: Sequence[str], poll: Callable[[], object]) -> list[Failure | NoFailure]:
        self.calls += len(texts)
        futures = [self._pool.submit(self._run_one, text) for text in texts]
        while wait(futures, _POLL_SECONDS).not_done:
            poll()
        poll()
        return [future.result() for future in futures]

    def _run_one(self, text: str) -> Failure | NoFailure:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        try:
            copy, output = folder / os.path.basename(self._file.name), folder / "output"
            copy.write_bytes(self._file.encode(text))
            output.mkdir()
            done = processes.run(self._words_for(copy, output), time_limit=self.time_limit)
            self.longest = max(self.longest, done.seconds)
            return self._judge(done, copy, next(output.iterdir(), None))
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _words_for(self, copy: Path, output: Path | None) -> list[str]:
        """The file may also be named in a flag's value, or inside the script of `sh -c`."""

        def is_the_file(name: str) -> bool:
            return os.path.isfile(name) and os.path.samefile(name, self._file.name)

        words = [self._command[0]]
        for before, word in zip(self._command, self._command[1:], strict=False):
            flag, equals, value = word.rpartition("=") if word.startswith("-") else ("", "", word)
            is_output = (flag or before) in ("-o", "--o") and value[:1] != "-"
            if is_output and output is not None:
                words.append(f"{flag}{equals}{output / os.path.basename(value)}")
            elif is_the_file(value):
                words.append(f"{flag}{equals}{copy}")
            else:
                words.append(_PIECE.sub(lambda m: str(copy) if is_the_file(m[0]) else m[0], word))
        return words
