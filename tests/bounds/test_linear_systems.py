"""The greatest value that a system of linear inequalities allows."""

import random

from mlir_analysis.bounds import elimination
from mlir_analysis.bounds.elimination import Linear, greatest


def random_system(rng):
    rows = []
    for _ in range(rng.randrange(1, 7)):
        unknowns = rng.sample(["goal", "x", "y", "z"], rng.randrange(1, 4))
        row = Linear(
            {each: rng.choice([-4, -1, -1, 1, 1, 2]) for each in unknowns}, rng.randrange(9)
        )
        rows += [row, row.times(-1)] if rng.random() < 0.3 else [row]
    return rows


def test_a_bound_may_need_two_free_unknowns_to_cancel():
    rows = [Linear({"goal": -1, "x": 1, "y": -1}), Linear({"y": 1, "x": -1}, 7)]
    assert greatest(rows, "goal") == 7
    assert greatest(rows[:1], "goal") is None


def test_the_quick_search_never_hides_a_bound(monkeypatch):
    rng = random.Random(0)
    systems = [random_system(rng) for _ in range(2000)]
    found = [greatest(rows, "goal") for rows in systems]
    spared = sum(elimination._grows_freely(rows, "goal") for rows in systems)
    assert spared > found.count(None) / 2 and found.count(None) < len(found) * 0.8
    monkeypatch.setattr(elimination, "_grows_freely", lambda *_: False)
    assert found == [greatest(rows, "goal") for rows in systems]
