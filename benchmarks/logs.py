"""Measures how soon the passes of a large log are listed, beside Python reading its lines.

    python benchmarks/logs.py [--log PATH] [--megabytes N]

Every figure is processor time, and the least of three runs.
"""

import argparse
import itertools
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from varied import varied

from mlir_analysis.ide.log_view import LogView
from mlir_analysis.settings import Settings
from mlir_analysis.syntax.lines import LineIndex

READ_LINES = "import sys\nfor line in open(sys.argv[1], encoding='utf-8'): pass"


def write_log(path: Path, size: int) -> None:
    """As a compiler's: each pass dumps some functions one by one, and now and then the module."""
    aliases, *functions = varied(3000).split("func.func")
    functions = [f"func.func{text}" for text in functions]
    rng = random.Random(0)
    with open(path, "w") as log:
        for number in itertools.count():
            header = f"// -----// IR Dump After Pass{number} (pass-{number}) //----- //\n"
            for index in rng.sample(range(len(functions)), 4):
                functions[index] = functions[index].replace("%v", f"%v{number % 10}")
                log.write(f"{header}{functions[index]}\n")
            body = "".join(functions).replace("\n", "\n  ").rstrip()
            log.write(f"{header}{aliases}module {{\n  {body}\n}}\n\n")
            if log.tell() >= size:
                return


def least(work: Callable[[], object]) -> float:
    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    times = []
    for _ in range(3):
        started = used()
        work()
        times.append(used() - started)
    return min(times)


def measure(path: Path) -> None:
    def command(*words: object) -> Callable[[], object]:
        quiet = subprocess.DEVNULL
        return lambda: subprocess.run(
            [sys.executable, *map(str, words)], stdout=quiet, stderr=quiet
        )

    def read_lines() -> None:
        with open(path, encoding="utf-8") as lines:
            for _ in lines:
                pass

    def open_view() -> LogView:
        return LogView(LineIndex(text), Settings())

    def diff(step: int) -> object:
        chosen = open_view().steps[step]
        return chosen.before(), chosen.after()

    text = path.read_text(encoding="utf-8")
    dumps, in_process = len(open_view().steps), least(read_lines)
    listing = command("-m", "mlir_analyzer", "blame", path, "--steps")
    rows = [
        (
            "`blame LOG --steps`, with start-up",
            least(listing),
            least(command("-c", READ_LINES, path)),
        ),
        ("The editor's list", least(open_view), in_process),
        ("The editor's list, and the diff of the last dump", least(lambda: diff(-1)), in_process),
    ]
    print(f"\n{os.path.getsize(path) / 1e6:.0f} MB, {dumps:,} dumps\n")
    print("| Work | Ours | Reading the lines | Ratio |\n|---|---:|---:|---:|")
    for work, ours, peer in rows:
        print(f"| {work} | {ours * 1000:,.0f} ms | {peer * 1000:,.0f} ms | {ours / peer:.1f}x |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", type=Path, help="your own log, instead of a generated one")
    parser.add_argument("--megabytes", type=int, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.log is None:
            write_log(Path(folder, "passes.log"), args.megabytes * 10**6)
        measure(args.log or Path(folder, "passes.log"))
