"""Measures `reduce` beside `mlir-reduce`, and prints a Markdown table.

    python benchmarks/reducing.py [--lines 2000 20000] [--limit SECONDS]

One op that MLIR 19 can't bufferize is planted among tiled kernels. Needs `mlir-opt-19` and
`mlir-reduce-19`.
"""

import argparse
import random
import re
import resource
import tempfile
from pathlib import Path

from speed import COMMAND, table
from workloads import many_functions, one_function

from mlir_analyzer import processes

COMPILE = 'mlir-opt-19 "$1" --one-shot-bufferize=bufferize-function-boundaries -o /dev/null'
ERROR = "see current operation: .*tensor.concat"
CULPRIT = """\
  %pair = arith.constant dense<[3, 4]> : tensor<2xi16>
  %both = tensor.concat dim(0) %pair, %pair : (tensor<2xi16>, tensor<2xi16>) -> tensor<4xi16>
  %one = arith.constant 1 : index
  %seen = tensor.extract %both[%one] : tensor<4xi16>
  vector.print %seen : i16
"""
# Each script counts its calls. `mlir-reduce` takes status 1 to mean that a file still fails.
SCRIPTS = {
    "located": f"echo >> calls; exec {COMPILE}",
    "unlocated": f"echo >> calls; ! {COMPILE} 2>&1 | grep -q '{ERROR}'",
}


def planted(lines: int) -> str:
    # MLIR 19 takes minutes to analyse one function of 20,000 lines.
    text = (one_function if lines <= 4_000 else many_functions)(lines)
    at = random.Random(lines).choice([found.start() for found in re.finditer(r"  %lo\d+ =", text)])
    return text[:at] + CULPRIT + text[at:]


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(title: str, command: list[str], folder: Path, limit: float) -> None:
    result, calls = folder / "small.mlir", folder / "calls"
    result.unlink(missing_ok=True)
    calls.write_text("")
    before = cpu_seconds()
    done = processes.run(command, cwd=folder, time_limit=limit)
    count, cpu = len(calls.read_text()), f"{cpu_seconds() - before:.1f} s"
    if done.timed_out:
        size, cpu = "no result", ""
    elif not done.succeeded or processes.run(["./unlocated", result], cwd=folder).succeeded:
        size = f"wrong result ({done.describe()})"
    else:
        size = f"{len(result.read_text().strip().splitlines()):,} lines"
    print(f"| {title} | {done.seconds:.1f} s | {cpu} | {count:,} | {size} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, nargs="+", default=[2_000, 20_000])
    parser.add_argument("--limit", type=float, default=100, help="seconds for each reducer")
    args = parser.parse_args()
    table("Input", "Reducer", "Time", "CPU time", "Compiler calls", "Result")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for script, body in SCRIPTS.items():
            (folder / script).write_text(f"#!/bin/sh\n{body}\n")
            (folder / script).chmod(0o755)
        ours = [*COMMAND, "reduce", "large.mlir", "-o", "small.mlir", "--"]
        tree = "--reduction-tree=traversal-mode=0 test=./unlocated"
        reducers = {
            "`reduce`": [*ours, "./located", "large.mlir"],
            "`reduce`, given only an exit status": [*ours, "./unlocated", "large.mlir"],
            "`mlir-reduce`": ["mlir-reduce-19", "large.mlir", tree, "-o", "small.mlir"],
        }
        for lines in args.lines:
            (folder / "large.mlir").write_text(planted(lines))
            for title, command in reducers.items():
                measure(f"{lines:,} lines | {title}", command, folder, args.limit)


if __name__ == "__main__":
    main()
