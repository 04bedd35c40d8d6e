import gc
import random
import sys

import pytest

from benchmarks.workloads import one_function
from mlir_analysis.cancellation import Cancelled, cancel_when
from mlir_analysis.engine.document import Document
from mlir_analysis.reader import source
from mlir_analysis.reader.source import difference
from mlir_analysis.rules.framework import Context
from mlir_analysis.syntax.lines import LineIndex
from tests.reader.mangling import random_edit, snapshot
from tests.samples import KERNELS
from tests.support import settings


@pytest.mark.parametrize("seed", range(40))
def test_random_edits_give_what_a_cold_run_gives(seed):
    rng = random.Random(seed)
    chosen = settings(pipeline=rng.choice(["", "", "tile{sizes=4},peel,canonicalize"]))
    edited, undo = Document(KERNELS, chosen), []
    for _ in range(12):
        if undo and rng.random() < 0.45:
            edit = undo.pop()
        else:
            start, end, text = edit = random_edit(rng, edited.text)
            undo.append((start, start + len(text), edited.text[start:end]))
        edited.edit(*edit)
        edited.quick_findings()
        cold = Document(edited.text, chosen)
        assert snapshot(edited) == snapshot(cold)
        if rng.random() < 0.6:
            assert edited.findings() == cold.findings()
    assert edited.findings() == Document(edited.text, chosen).findings()


@pytest.mark.parametrize("seed", range(20))
def test_bodies_that_are_put_off_give_what_a_cold_read_gives(seed, monkeypatch):
    monkeypatch.setattr(source, "_LARGE_SECTION", 0)
    rng, text = random.Random(seed), KERNELS
    for _ in range(3):
        lazy, cold = Document(text, lazily=True), Document(text)
        while lazy.source.unread:
            lazy.read_on(rng.randrange(1, 2000), from_end=seed % 2)
            lazy.look()
        assert snapshot(lazy) == snapshot(cold)
        assert lazy.quick_findings() == cold.quick_findings()
        start, end, new = random_edit(rng, text)
        text = text[:start] + new + text[end:]


def long_function(count):
    body = "".join(
        f"  %n{i} = affine.min affine_map<()[s] -> (s, 2)>()[%n]\n"
        f"  %m{i} = memref.alloca(%n{i}) : memref<?xi8>\n"
        for i in range(count)
    )
    return f"func.func @long(%n: index) {{\n{body}  return\n}}\n"


def ops_of(document):
    return {op for section in document.source.sections for op in section.root.walk()}


def test_an_edit_in_a_long_function_reads_one_statement_and_is_judged_at_once():
    document = Document(long_function(500))
    assert document.findings() == []
    before, at = ops_of(document), document.text.index("%n250 = affine.min") + 15
    document.edit(at, at + 3, "max")
    assert len(ops_of(document) - before) == 1
    assert [finding.code for finding in document.quick_findings()] == ["unbounded-alloca"]
    assert document.findings() == Document(document.text).findings()


def test_typing_an_op_never_reads_the_function_again():
    document = Document(long_function(300))
    function = document.source.sections[0].root.body.first
    at = document.text.index("  %n150")
    document.edit(at, at, "\n")
    for offset, char in enumerate("  %fresh = arith.addi %n1, %n22 : index"):
        document.edit(at + offset, at + offset, char)
        assert len(document.quick_findings()) <= 2
    assert document.source.sections[0].root.body.first is function
    assert document.findings() == []


def test_cancelled_work_resumes_with_the_same_result():
    document, budget = Document(KERNELS), 1
    while True:
        calls = iter(range(budget, -1000, -1))
        try:
            with cancel_when(lambda calls=calls: next(calls) <= 0):
                found = document.findings()
            break
        except Cancelled:
            budget += 1
    assert budget > 3
    assert found == Document(KERNELS).findings()


def test_no_analysis_of_a_long_function_keeps_a_request_waiting():
    Document(one_function(50)).findings()  # Imports are no part of the work.
    document, calls_between = Document(one_function(1500)), [0]
    document.quick_findings()

    def count(frame, event, argument):
        calls_between[-1] += event == "call"

    with cancel_when(lambda: calls_between.append(0)):
        sys.setprofile(count)
        try:
            document.findings()
        finally:
            sys.setprofile(None)
    assert max(calls_between) < 0.15 * sum(calls_between)


def test_the_line_index_follows_edits():
    rng = random.Random(0)
    text = KERNELS * 8
    index = LineIndex(text)
    for _ in range(300):
        start = rng.randint(0, len(text))
        end = min(len(text), start + rng.choice([0, 5, 3000]))
        new = rng.choice(["", "\n", "x", KERNELS * 2])
        old, text = text, text[:start] + new + text[end:]
        index.update(text, start, end, start + len(new))
        offset = rng.randint(0, len(text))
        line, column = index.position(offset)
        assert line == text.count("\n", 0, offset)
        assert index.line_start(line) + column == offset
        first, last, middle = difference(old, text)
        assert old[:first] + middle + old[last:] == text
        assert len(middle) <= len(new)


ALIAS_EDITS = [
    ("(d0) -> (d0)>", "(d1) -> (d1)>"),
    ("(d0) -> (d0)>", "(d0) -> (d0 * 1)>"),
    ("(d0) -> (d0)>", "(d0, d1) -> (d0)>"),
    ("(8, s0 - d0)", "(s0, s0 - d0)"),
    ("!row = tensor<?xf32>", "!row = tensor<4xf32>"),
    ("#same = affine_map<(d0) -> (d0)>", "#same = #tile"),
    ("#tile =", "#tiled ="),
]


@pytest.mark.parametrize("seed", range(12))
def test_lazy_reading_ends_as_a_cold_run(seed, monkeypatch):
    monkeypatch.setattr("mlir_analysis.engine.document._READING_STEP", 1)
    rng = random.Random(seed)
    edited = Document(KERNELS, lazily=True)
    for _ in range(6):
        old, new = rng.sample(rng.choice(ALIAS_EDITS), 2)
        old, new = (old, new) if old in edited.text else (new, old)
        edited.edit(*difference(edited.text, edited.text.replace(old, new, 1)), lazily=True)
        if rng.random() < 0.3:
            edited.edit(*random_edit(rng, edited.text), lazily=True)
        edited.quick_findings()
        if rng.random() < 0.5:
            cold = Document(edited.text)
            assert edited.findings() == cold.findings()
            assert snapshot(edited) == snapshot(cold)


def test_a_changed_alias_is_judged_at_once_in_its_first_users_and_keeps_their_ops():
    user = "func.func @f{}(%n: index) {{\n  %s = affine.min #cap(%n)\n"
    user += "  %m = memref.alloca(%s) : memref<?xi8>\n  return\n}}\n"
    text = "#cap = affine_map<(d) -> (d, 8)>\n" + "".join(map(user.format, range(400)))
    document = Document(text)
    assert document.quick_findings() == []
    before = ops_of(document)
    document.edit(*difference(text, text.replace("(d, 8)", "(d, d)")), lazily=True)
    assert 0 < len(document.quick_findings()) < 400
    assert not document.is_settled
    document.finish_reading()
    assert len(document.quick_findings()) == 400
    assert len(ops_of(document) - before) == 1


def test_a_look_keeps_no_old_text_alive():
    document = Document(long_function(3).replace("min", "max"))
    gc.collect()
    gc.disable()
    try:
        assert document.quick_findings()
        assert not any(isinstance(each, Context) for each in gc.get_objects())
    finally:
        gc.enable()
