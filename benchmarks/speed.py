"""Measures the server and `lint` beside MLIR 22's own tools, and prints Markdown tables.

    python benchmarks/speed.py [editing] [linting] [dialects] [scaling] [endurance]
                               [--varied PATH]...

Needs Linux, `mlir-lsp-server-22`, `mlir-opt-22` and a quiet machine. `dialects` also needs
`llvm-tblgen-22` with MLIR's .td files.
"""

import argparse
import compileall
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from session import Json, Session
from varied import varied
from workloads import one_function, with_probes

import mlir_analysis
import mlir_analyzer
from mlir_analyzer.dialects.tablegen import find_tablegen, installed_includes

COMMAND = [sys.executable, "-m", "mlir_analyzer"]
OURS, PEER = [*COMMAND, "serve"], ["mlir-lsp-server-22"]
BUFFERIZE = ["-eliminate-empty-tensors", "-one-shot-bufferize=bufferize-function-boundaries"]
OPENS, FINDINGS = 5, 1000
SHAPES = {"varied functions": varied, "one function": one_function}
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


def typing(text: str) -> list[Edit]:
    """A new op in the middle of the file, one character at a time."""
    line = bound_sites(text)[len(bound_sites(text)) // 2][0]
    typed = "  %typed = arith.constant 12 : i32"
    return [(line, 0, 0, "\n"), *((line, i, i, c) for i, c in enumerate(typed))]


def measure_editing(command: list[str], text: str, with_others: bool) -> dict[str, float]:
    sites = bound_sites(text)
    opens = []
    for _ in range(OPENS - 1):
        with Session(command) as session:
            opens.append(session.open(text))
    with Session(command) as session:
        found = {"open": median([*opens, session.open(text)])}
        times = []
        for line, column in random.Random(0).sample(sites, min(15, len(sites) - 1)):
            times.append(session.edit(line, column, column + 3, "max"))
            flagged = {d["range"]["start"]["line"] for d in session.diagnostics}
            if command is OURS and line + 1 not in flagged:
                raise SystemExit("the first diagnostics after an edit lack its finding")
        found["edit"] = median(times)
        if with_others:
            found["typing an op"] = median(session.edit(*edit) for edit in typing(text))
            at_top = (session.edit(0, 0, 0, "// A note.\n\n") for _ in range(9))
            found["inserting lines at the top"] = median(at_top)
        session.wait_until_idle()
        found["memory"] = session.mebibytes()
    return found


def measure_aliases(command: list[str], text: str) -> dict[str, float]:
    """The first line defines `#each`, which every function uses."""

    def rewrite(results: str, until: Callable[[list[Json]], bool] = lambda _: True) -> float:
        start = session.lines[0].index("-> (") + len("-> (")
        return session.edit(0, start, len(session.lines[0]) - len(")>"), results, until)

    def errors(found: list[Json]) -> int:
        return sum(each["severity"] == 1 for each in found)

    with Session(command) as session:
        session.open(text)
        session.wait_until_idle()
        sound, first, last = [], [], []
        # The peer stops at its first error.
        users = text.count("linalg.generic") if command is OURS else 1
        for results in ["i,j", "i, j"] * 2:
            sound.append(rewrite(results))
            session.wait_until_idle()
        for _ in range(3):
            first.append(rewrite("i", lambda found: errors(found) > 0))
            rewrite("i, j", lambda found: not errors(found))
            last.append(rewrite("i", lambda found: errors(found) >= users))
            rewrite("i, j", lambda found: not errors(found))
    return {
        "changing an alias that all use": median(sound),
        "breaking it: the first error": median(first),
        "breaking it: every error, where the peer gives one": median(last),
    }


def measure_crowded(command: list[str], text: str) -> dict[str, float]:
    with Session(command) as session:
        session.open(text)
        if command is OURS and len(session.diagnostics) < FINDINGS:
            raise SystemExit(f"the file has only {len(session.diagnostics)} findings")
        return {"typing an op": median(session.edit(*edit) for edit in typing(text))}


def compare(title: str, measure: Callable[..., dict[str, float]], *args: object) -> None:
    ours, peer = (measure(command, *args) for command in (OURS, PEER))
    for work in ours:
        row(f"{title}: {work}", ours[work], peer[work], "MiB" if work == "memory" else "ms")


def editing(paths: list[Path]) -> None:
    table("Work", "Ours", "mlir-lsp-server", "Ratio")
    module = varied(20_000)
    compare("20,000 varied lines, split", measure_editing, varied(20_000, is_split=True), False)
    compare("20,000 varied lines, one module", measure_editing, module, True)
    compare("The same", measure_aliases, module)
    crowded = varied(24_000, findings=FINDINGS)
    compare(f"24,000 varied lines with {FINDINGS:,} findings", measure_crowded, crowded)
    compare("One function of 20,000 like lines", measure_editing, one_function(20_000), True)
    compare("100,000 varied lines, split", measure_editing, varied(100_000, is_split=True), False)
    for path in paths:
        text = with_probes(path)
        compare(f"{path.name}, {text.count(chr(10)):,} lines", measure_editing, text, False)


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
    for shape, lines in ("varied functions", 20_000), ("one function", 4_000):
        commands = [*COMMAND, "lint"], ["mlir-opt-22", *BUFFERIZE]
        row(f"{lines:,} lines, {shape}", *(run(c, SHAPES[shape](lines))[0] for c in commands))


def dialects() -> None:
    """Ops of three imported dialects are read, so that declaring them is timed too."""
    text = """func.func @f(%x: f32, %t: tensor<2xf32>, %n: i32) {
      %z = complex.create %x, %x : complex<f32>
      %s = tosa.add %t, %t : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      %m = llvm.mul %n, %n : i32
      return
    }"""
    with tempfile.TemporaryDirectory() as folder:
        file, sources = f"{folder}/upstream.json", installed_includes(find_tablegen())
        subprocess.run([*COMMAND, "dialects", f"{sources}/mlir", "-o", file], check=True)
        loaded, bare = (
            run([*COMMAND, "lint", *f], text, 15)[0] for f in (["--dialects", file], [])
        )
    table("`lint`", "With all of upstream", "Without", "Ratio")
    row(f"A small file ({(loaded - bare) * 1000:.0f} ms more, of 100 allowed)", loaded, bare)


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
        session.open(varied(2_000))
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
    parser.add_argument("parts", nargs="*", help="all by default")
    parser.add_argument("--varied", type=Path, action="append", default=[], help="your own IR")
    args = parser.parse_args()
    parts = {"editing": lambda: editing(args.varied)} | {
        part.__name__: part for part in (linting, dialects, scaling, endurance)
    }
    # pip compiles what it installs. A checkout may have no bytecode, which slows each start.
    for package in mlir_analysis, mlir_analyzer:
        compileall.compile_dir(package.__path__[0], quiet=1)
    for name in args.parts or parts:
        parts[name]()
