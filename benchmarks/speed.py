"""Measures the server and `lint` beside MLIR 22's own tools, and prints Markdown tables.

    python benchmarks/speed.py [editing] [linting] [scaling] [endurance] [--varied PATH]...

Needs Linux, `mlir-lsp-server-22`, `mlir-opt-22` and a quiet machine.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from session import Session
from workloads import many_functions, one_function, with_probes

COMMAND = [sys.executable, "-m", "mlir_analyzer"]
OURS, PEER = [*COMMAND, "serve"], ["mlir-lsp-server-22"]
BUFFERIZE = ["-eliminate-empty-tensors", "-one-shot-bufferize=bufferize-function-boundaries"]
SHAPES = {"many functions": many_functions, "one function": one_function}
# A child's peak memory starts at its parent's, so a small process has to start it.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
Edit = tuple[int, int, int, str]


def table(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n|{'---|' * len(titles)}")


def row(work: str, ours: float, peer: float, unit: str = "ms") -> None:
    scale = 1000 if unit == "ms" else 1
    ratio = f"{peer / ours:.1f}x faster" if ours < peer and unit == "ms" else f"{ours / peer:.1f}x"
    shown = (f"{n * scale:,.{int(n * scale < 10)}f} {unit}" for n in (ours, peer))
    print(f"| {work} | {' | '.join(shown)} | {ratio} |", flush=True)


def bound_sites(text: str) -> list[tuple[int, int]]:
    """Where `min` can become `max`, which takes a stack buffer's bound away."""
    rows = enumerate(text.split("\n"))
    return [(n, row.index("min affine_map<(y)")) for n, row in rows if "min affine_map<(y)" in row]


def other_edits(text: str) -> Iterator[tuple[str, list[Edit]]]:
    line = bound_sites(text)[len(bound_sites(text)) // 2][0]
    typed = "    %typed = arith.constant 12 : i32"
    yield "typing an op", [(line, 0, 0, "\n"), *((line, i, i, c) for i, c in enumerate(typed))]
    yield "changing an alias that all use", [(0, 30, 34, order) for order in ["j, i", "i, j"] * 3]
    yield "inserting lines at the top", [(0, 0, 0, "// A note.\n\n")] * 9


def measure_editing(command: list[str], text: str, with_others: bool) -> dict[str, float]:
    sites = bound_sites(text)
    with Session(command) as session:
        found = {"open": session.open(text)}
        times = []
        for line, column in random.Random(0).sample(sites, min(15, len(sites))):
            times.append(session.edit(line, column, column + 3, "max"))
            flagged = {d["range"]["start"]["line"] for d in session.diagnostics}
            if command is OURS and line + 1 not in flagged:
                raise SystemExit("the first diagnostics after an edit lack its finding")
        found["edit"] = median(times)
        for name, edits in other_edits(text) if with_others else ():
            found[name] = median(session.edit(*edit) for edit in edits)
        session.wait_until_idle()
        found["memory"] = session.mebibytes()
    return found


def editing(varied: list[Path]) -> None:
    table("Work", "Ours", "mlir-lsp-server", "Ratio")
    inputs = [
        ("20,000 lines, many functions", many_functions(20_000), True),
        ("20,000 lines, one function", one_function(20_000), True),
        ("100,000 lines, many functions", many_functions(100_000), False),
    ]
    for path in varied:
        text = with_probes(path)
        inputs.append((f"{path.name}, {text.count(chr(10)):,} lines", text, False))
    for title, text, with_others in inputs:
        ours, peer = (measure_editing(command, text, with_others) for command in (OURS, PEER))
        for work in ours:
            row(f"{title}: {work}", ours[work], peer[work], "MiB" if work == "memory" else "ms")


def run(command: list[str], text: str, repeats: int = 3) -> tuple[float, float]:
    """The least time, and the peak memory in MiB."""
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        file.write(text)
        file.flush()
        launcher = [sys.executable, "-S", "-c", LAUNCHER, *command, file.name]
        outputs = [subprocess.check_output(launcher).split() for _ in range(repeats)]
    return min(float(out[0]) for out in outputs), int(outputs[0][1]) / 1024


def linting() -> None:
    table("Work", "`lint`", "mlir-opt", "Ratio")
    for shape, lines in ("many functions", 20_000), ("one function", 4_000):
        commands = [*COMMAND, "lint"], ["mlir-opt-22", *BUFFERIZE]
        row(f"{lines:,} lines, {shape}", *(run(c, SHAPES[shape](lines))[0] for c in commands))


def scaling() -> None:
    table("`lint`", "100,000 lines", "10,000 lines", "Ratio")
    for shape, make in SHAPES.items():
        large, small = (run([*COMMAND, "lint"], make(lines), 2) for lines in (100_000, 10_000))
        row(f"{shape}: time", large[0], small[0])
        row(f"{shape}: memory", large[1], small[1], "MiB")


def endurance() -> None:
    table("Check", "Result")
    text = one_function(20_000)
    line, column = bound_sites(text)[500]
    with Session(OURS) as session:
        session.open(text)
        waits: dict[str, list[float]] = {"hover": [], "completion": []}
        for method in [*waits] * 10:
            session.edit(line, column, column + 3, "min")
            time.sleep(0.5)  # Long enough for the pipeline to start, but not to finish.
            waits[method].append(session.ask_at(f"textDocument/{method}", line + 1, 34))
        for method, times in waits.items():
            print(f"| {method} while a pipeline runs | median {median(times) * 1000:.0f} ms |")

    rng, sizes = random.Random(0), []
    with Session(OURS) as session:
        session.open(many_functions(2_000))
        for count in range(1, 5_006):
            line = rng.randrange(1, len(session.lines) - 1)
            column = rng.randint(0, len(session.lines[line]))
            session.edit(line, column, column, typed := rng.choice([*"x%,:", str(count)]))
            if count % 500:
                session.edit(line, column, column + len(typed), "")
            if count % 1000 == 0:
                session.wait_until_idle()
                sizes.append(f"{session.mebibytes('VmRSS'):.0f}")
        with Session(OURS) as cold:
            cold.open(session.text)
            cold.wait_until_idle()
            if cold.diagnostics != session.diagnostics:
                raise SystemExit("10,000 edits ended with other findings than a cold run")
    print(f"| MiB after each 2,000 of 10,000 edits | {', '.join(sizes)} |")
    print(f"| Findings at the end | the same {len(cold.diagnostics)} as a cold run |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="all four by default")
    parser.add_argument("--varied", type=Path, action="append", default=[], help="your own IR")
    args = parser.parse_args()
    parts = {"editing": lambda: editing(args.varied)} | {
        part.__name__: part for part in (linting, scaling, endurance)
    }
    for name in args.parts or parts:
        parts[name]()
