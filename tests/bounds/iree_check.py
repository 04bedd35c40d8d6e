"""Runs IREE's checks on many small programs at once."""

import re
from bisect import bisect_right
from itertools import accumulate

from tests.support import run_tool

CHECK = (
    "iree-codegen-hoist-statically-bound-allocations,iree-llvmcpu-check-ir-before-llvm-conversion"
)
BUFFERIZE = "iree-codegen-llvmcpu-bufferization-pipeline,"


def errors_of(texts, passes):
    """The first error that these function passes give for each text, or None."""
    errors = [None] * len(texts)
    pipeline = f"--pass-pipeline=builtin.module(func.func({passes}))"
    done = run_tool("iree-opt", "--split-input-file", pipeline, text="// -----\n".join(texts))
    assert done.returncode in (0, 1), done.stderr
    markers = list(accumulate(text.count("\n") + 1 for text in texts))
    for line, message in re.findall(r"<stdin>:(\d+)[^\n]*? error: (.*)", done.stderr):
        position = bisect_right(markers, int(line))
        errors[position] = errors[position] or message
    return errors


def iree_errors(texts):
    """What the stack check says of each text, bufferized first if it has an empty tensor."""
    errors = {}
    for first in ("", BUFFERIZE):
        chosen = [text for text in texts if ("tensor.empty" in text) == bool(first)]
        errors |= zip(chosen, errors_of(chosen, first + CHECK) if chosen else [], strict=True)
    return [errors[text] for text in texts]
