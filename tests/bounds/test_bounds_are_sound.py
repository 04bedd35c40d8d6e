"""Brute force: no run of a random program contradicts a bound."""

import operator
import random

import pytest

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.ir.interfaces import Truth
from tests.bounds.index_programs import Program
from tests.support import parse

RELATIONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq}


def check_program(seed, runs=80):
    """Returns how many finite upper bounds were put to the test."""
    program, seen = Program(seed), {}
    rng = random.Random(seed)
    for _ in range(runs):
        program.run(rng, lambda probe, values: seen.setdefault(probe, set()).add(tuple(values)))
    probes = [op for op in parse(program.text)[0].walk() if op.name == "test.probe"]
    bounds, tested = Bounds(), 0
    for number, rows in seen.items():
        probe = probes[number]
        where = f"seed {seed}, probe {number} of\n{program.text}"
        for i, value in enumerate(probe.operands):
            for at in (None, probe):
                lower, upper = bounds.range(value, at)
                assert lower is None or lower <= min(row[i] for row in rows), (
                    f"{value.name}, {where}"
                )
                assert upper is None or upper >= max(row[i] for row in rows), (
                    f"{value.name}, {where}"
                )
            tested += upper is not None
        a, b, _ = probe.operands
        for relation, holds in RELATIONS.items():
            verdict = bounds.compare(a, relation, b, probe)
            outcomes = {Truth.YES if holds(x, y) else Truth.NO for x, y, _ in rows}
            assert verdict is Truth.UNKNOWN or outcomes == {verdict}, f"{relation}, {where}"
        peak = bounds.max_product([a, b], probe)
        assert peak is None or all(x * y <= peak for x, y, _ in rows if min(x, y) >= 0), where
    return tested


@pytest.mark.parametrize("batch", range(3))
@pytest.mark.slow
def test_no_bound_is_too_small(batch):
    assert sum(check_program(seed) for seed in range(batch * 20, batch * 20 + 20)) > 40
