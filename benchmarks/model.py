"""Times a whole model beside single-thread IREE, and checks that every run agrees with it.

    python benchmarks/model.py INPUT.mlir --entry NAME [--input VALUE]... [--runs 20]

INPUT.mlir is what `iree-compile --compile-to=input` printed, and its entry has one result. Each run
is a new process, so it compiles anew and starts with cold caches. Exits with 1 if ours takes over
1.5 times IREE's run time.
"""

import argparse
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from kernels import IREE_FLAGS


def call(*words: object) -> tuple[str, float]:
    """What a command prints, and the processor seconds that it and its children take."""

    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    done = subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout, spent() - before


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("file")
    parser.add_argument("--entry", required=True)
    parser.add_argument("--input", action="append", default=[])
    parser.add_argument("--runs", type=int, default=20)
    args = parser.parse_args()
    inputs = [f"--input={spec}" for spec in args.input]
    with tempfile.TemporaryDirectory() as folder:
        module, ours, theirs = (Path(folder, n) for n in ("m.vmfb", "ours.npy", "theirs.npy"))
        flags = [*IREE_FLAGS, "--mlir-disable-threading"]
        _, iree_compile = call("iree-compile", args.file, *flags, "-o", module)
        loaded = [f"--module={module}", "--device=local-sync", f"--function={args.entry}", *inputs]
        call("iree-run-module", *loaded, f"--output=@{theirs}")
        compiles, runs, iree_runs, error = [], [], [], 0.0
        for _ in range(args.runs):
            flags = [f"--entry={args.entry}", *inputs, f"--output=@{ours}"]
            stats, seconds = call(
                sys.executable,
                "-m",
                "mlir_analyzer",
                "run",
                args.file,
                "--stats",
                "--timeout=0",
                *flags,
            )
            compiles.append(seconds)
            runs += map(float, re.findall(r"run time: ([\d.]+) ms", stats))
            np.testing.assert_allclose(np.load(ours), np.load(theirs), rtol=1e-3, atol=1e-4)
            error = max(error, np.abs(np.load(ours) - np.load(theirs)).max())
            report, _ = call(
                "iree-benchmark-module",
                *loaded,
                "--benchmark_min_time=1x",
                "--benchmark_time_unit=ms",
            )
            iree_runs += map(float, re.findall(r"real_time\s+([\d.]+) ms", report))
    print("| | Ours | IREE | Ours ÷ IREE |\n|---|---:|---:|---:|")
    rows = ("Compile, CPU s", min(compiles), iree_compile), ("Run, ms", min(runs), min(iree_runs))
    for name, mine, other in rows:
        print(f"| {name} | {mine:.1f} | {other:.1f} | {mine / other:.2f} |")
    print(f"\n{args.runs} of {args.runs} runs agree, to within {error:.1e}.")
    return int(min(runs) > 1.5 * min(iree_runs))


if __name__ == "__main__":
    sys.exit(main())
