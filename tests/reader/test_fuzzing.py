"""Set MLIR_ANALYZER_FUZZ_SEEDS to a large number for a long run."""

import os
import random

import pytest

from mlir_analysis.engine.document import Document
from mlir_analysis.ide.formatting import format_text
from tests.reader.mangling import random_edit
from tests.samples import KERNELS
from tests.support import ROOT

SAMPLES = [KERNELS, *(path.read_text() for path in sorted(ROOT.glob("examples/*.mlir")))]
SEEDS = range(int(os.environ.get("MLIR_ANALYZER_FUZZ_SEEDS", 10)))


def assert_served(text):
    for finding in Document(text).findings():
        assert finding.code != "internal-error", f"{finding.message}\n{text}"
        assert 0 <= finding.span.start <= finding.span.end <= len(text), text


@pytest.mark.slow
def test_every_prefix():
    for end in range(len(KERNELS)):
        assert_served(KERNELS[:end])


@pytest.mark.parametrize("seed", SEEDS)
def test_deleted_and_swapped_tokens(seed):
    rng = random.Random(seed)
    for _ in range(30):
        text = rng.choice(SAMPLES)
        for _ in range(rng.choice([1, 1, 2, 8])):
            start, end, new = random_edit(rng, text)
            text = text[:start] + new + text[end:]
        assert_served(text)
        assert "".join(format_text(text).split()) == "".join(text.split())


@pytest.mark.parametrize("seed", SEEDS)
def test_random_bytes(seed):
    rng = random.Random(seed)
    for _ in range(30):
        data = bytearray(rng.choice([*SAMPLES, " " * 300]).encode())
        for _ in range(rng.choice([1, 10, 300])):
            data[rng.randrange(len(data))] = rng.randrange(256)
        assert_served(data.decode(errors="surrogateescape"))


@pytest.mark.parametrize("text", SAMPLES, ids=range(len(SAMPLES)))
def test_no_fault_is_swallowed_where_a_line_is_left_out(text):
    lines = text.split("\n")
    for number in random.Random(0).sample(range(len(lines)), min(12, len(lines))):
        assert_served("\n".join([*lines[:number], "...", *lines[number + 1 :]]))


def test_a_swallowed_fault_reaches_the_test(swallowed_faults, monkeypatch):
    monkeypatch.setattr("mlir_analysis.engine.rule_set.RuleSet.follow_pipeline", lambda *_: 1 // 0)
    assert Document("%x = arith.addi %a, %a : i32\n").findings() == []
    assert "ZeroDivisionError" in swallowed_faults.pop()
