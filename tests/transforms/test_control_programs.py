"""Fixes and passes keep what mlir-runner prints for nests of loops, masks and zero sizes."""

import os
import random

import pytest

from mlir_analysis.engine.fixing import fix_text
from mlir_analysis.engine.optimize import optimize
from tests.support import document, mlir_runner, run_tool, settings
from tests.transforms import control_programs

TOOLS = {"any": "mlir-opt-22", "mlir-19": "mlir-opt-19", "iree-3": "iree-opt"}


@pytest.mark.parametrize("seed", range(int(os.environ.get("MLIR_ANALYZER_FUZZ_SEEDS", 3))))
def test_fixes_settle_and_with_passes_keep_every_number(seed):
    text = control_programs.program(range(4 * seed, 4 * seed + 4))
    target, expected = list(TOOLS)[seed % 3], mlir_runner(text)
    fixed = fix_text(text, settings(target))
    assert fixed.refusal is None and fixed.applied
    assert "internal-error" not in [finding.code for finding in fixed.document.findings()]
    assert not fix_text(fixed.text, settings(target)).applied
    pipeline = control_programs.pipeline(random.Random(seed))
    passed = optimize(document(text, target=target, pipeline=pipeline))
    assert not any(note.is_fault for note in passed.notes), pipeline
    for after in fixed.text, passed.text:
        done = run_tool(TOOLS[target], text=after)
        assert done.returncode == 0, done.stderr
        assert mlir_runner(optimize(document(after)).text) == expected, pipeline
