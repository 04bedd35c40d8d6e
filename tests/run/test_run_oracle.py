"""We print what the real toolchain's build prints, to the character."""

import re
from pathlib import Path

import pytest

from tests.run.harness import run
from tests.support import mlir_opt, mlir_runner

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.mlir"))


def without_addresses(text):
    return re.sub(r"base@ = 0x[0-9a-f]+", "", text)


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_output_is_mlir_runners(path):
    text = path.read_text()
    has_scans = "vector.scan" in text
    expected = mlir_runner(mlir_opt(text, "--test-vector-scan-lowering") if has_scans else text)
    outcome = run(text)
    assert outcome.failure is None
    assert without_addresses(outcome.output) == without_addresses(expected)


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_checks_and_passes_change_nothing(path):
    plain = run(path.read_text())
    other = run(path.read_text(), "tile{sizes=4,4},peel,cse,licm,canonicalize", checks=False)
    assert (plain.failure, other.failure) == (None, None)
    assert without_addresses(other.output) == without_addresses(plain.output) != ""
