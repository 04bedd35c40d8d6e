"""What version 0.1.0 offered still works: later versions may add to it, and never take away."""

import json

import pytest

from tests.release.observing import HERE, observe

RELEASED = json.loads((HERE / "released.json").read_text())


@pytest.mark.parametrize("subject", RELEASED)
def test_the_release_still_holds(subject, tmp_path):
    now = observe(subject, tmp_path)
    lost = [fact for fact in RELEASED[subject] if fact not in now]
    assert lost == [], f"now: {sorted(now - set(RELEASED[subject]))}"
