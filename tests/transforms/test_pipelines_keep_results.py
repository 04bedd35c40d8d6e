"""mlir-runner prints the same bits before and after our passes."""

import random

import pytest

from tests.support import mlir_opt, mlir_runner, opt
from tests.transforms import kernels

# A pass may leave a loop yielding a fresh tensor, which is correct but not in place.
BUFFERIZE = "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops"


def printed(text):
    return mlir_runner(mlir_opt(text, BUFFERIZE))


@pytest.mark.parametrize("seed", range(5))
def test_random_pipelines_on_random_kernels(seed):
    rng = random.Random(seed)
    source = kernels.program(rng, rng.sample(kernels.KINDS, 6))
    expected = printed(source)
    for _ in range(2):
        pipeline = kernels.pipeline(rng)
        after = opt(source, pipeline)
        assert after != opt(source), pipeline
        assert printed(after) == expected, pipeline
