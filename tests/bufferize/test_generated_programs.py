"""Seeded programs, judged by mlir-opt's analysis and by running them."""

import pytest

from tests.bufferize.judges import checked_output, our_verdicts, real_rejected_lines, real_verdicts
from tests.bufferize.tensor_programs import Program, joined
from tests.bufferize.value_semantics import printed_by
from tests.support import fixed, reported


@pytest.mark.parametrize("blocks", [None, "diamond"])
def test_the_same_operands_are_out_of_place_as_in_mlir_opt(blocks):
    text = "".join(Program(seed, 8, blocks, unlowered=seed % 2).text for seed in range(60))
    expected = real_verdicts(text)
    assert len(expected) > 200
    assert our_verdicts(text) == expected


def test_the_same_yields_are_rejected_as_in_mlir_opt():
    programs = [Program(seed, 6, callees=0) for seed in range(60)]
    text = "// -----\n".join(program.text for program in programs)
    expected = real_rejected_lines(text)
    found = reported(text, pipeline="bufferize", select="yield-not-in-place")
    assert len(expected) > 20
    assert [line for line, _ in found] == expected


def test_the_rewrite_keeps_every_number_and_frees_every_buffer():
    text = joined([Program(seed, 6, unlowered=True) for seed in range(30)])
    assert checked_output(text) == (printed_by(text), 0)


def test_the_rewrite_keeps_every_number_across_blocks():
    text = joined([Program(seed, 4, ["diamond", "cycle"][seed % 2]) for seed in range(100, 120)])
    assert checked_output(text) == (printed_by(text), 0)


def test_moving_reads_keeps_every_number_and_saves_copies():
    text = joined([Program(seed, 8, callees=0) for seed in range(40)])
    after = fixed(text, pipeline="bufferize", select="tensor-copy")
    assert printed_by(after) == printed_by(text)
    assert len(real_verdicts(after)) < len(real_verdicts(text))


def test_materializing_keeps_every_number_and_satisfies_mlir_opt():
    programs = [Program(seed, 6, callees=0) for seed in range(40)]
    before = [program.text for program in programs]
    after = [fixed(text, pipeline="bufferize", select="yield-not-in-place") for text in before]
    for program, text in zip(programs, after, strict=True):
        assert printed_by(text, program.name) == printed_by(program.text, program.name)
    rejected = [len(real_rejected_lines("// -----\n".join(texts))) for texts in (before, after)]
    assert rejected[1] < rejected[0] * 0.7
