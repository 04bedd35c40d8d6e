"""Runs IREE's stack check on many small programs at once."""

import re
from bisect import bisect_right
from itertools import accumulate

from tests.support import run_tool

CHECK = (
    "iree-codegen-hoist-statically-bound-allocations,iree-llvmcpu-check-ir-before-llvm-conversion"
)
BUFFERIZE = "iree-codegen-llvmcpu-bufferization-pipeline,"


def iree_errors(texts):
    """The first error for each text, or None."""
    errors = [None] * len(texts)
    for first in ("", BUFFERIZE):
        chosen = [i for i, text in enumerate(texts) if ("tensor.empty" in text) == bool(first)]
        pipeline = f"--pass-pipeline=builtin.module(func.func({first}{CHECK}))"
        joined = "// -----\n".join(texts[i] for i in chosen)
        done = run_tool("iree-opt", "--split-input-file", pipeline, text=joined)
        assert done.returncode in (0, 1), done.stderr
        markers = list(accumulate(texts[i].count("\n") + 1 for i in chosen))
        for line, message in re.findall(r"<stdin>:(\d+)[^\n]*? error: (.*)", done.stderr):
            position = chosen[bisect_right(markers, int(line))]
            errors[position] = errors[position] or message
    return errors
