"""Our model of what IREE 3 sees, against `iree-opt`, on random programs."""

from tests.bounds.index_programs import Program
from tests.bounds.iree_check import iree_errors
from tests.support import fixed, lint

STACK = "unbounded-alloca,hidden-alloca-bound,alloca-in-loop,stack-limit"


def test_verdicts_agree_and_fixes_are_accepted():
    texts = [Program(seed, 4, for_iree=True).text for seed in range(400)]
    # A size that can only be negative makes IREE write IR that does not verify.
    judged = [
        (t, e) for t, e in zip(texts, iree_errors(texts), strict=True) if "offset" not in (e or "")
    ]
    found = [lint(text, target="iree-3", select=STACK) for text, _ in judged]
    wrong = [
        text for (text, error), ours in zip(judged, found, strict=True) if bool(error) != bool(ours)
    ]
    assert len(wrong) <= len(judged) // 50, wrong[0]
    assert 100 < sum(map(bool, found)) < 300

    curable = [
        text
        for (text, _), ours in zip(judged, found, strict=True)
        if ours and ours[0].code == "hidden-alloca-bound" and 0 < ours[0].data["bound"] <= 32768
    ]
    assert len(curable) > 30
    assert not any(iree_errors([fixed(text, target="iree-3", select=STACK) for text in curable]))
