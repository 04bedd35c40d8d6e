"""Which lines of a printed function a pass has changed, although it renumbers every value."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from mlir_analysis.syntax.masking import VALUE
from mlir_analysis.syntax.scanner import RESULTS

_MAX_COMPARED_IN_FULL = 2000  # Lines. Beyond that, difflib passes over the commonest ones.
_RESULTS = re.compile(rf"\s*+{RESULTS}")


def changed_lines(old: list[str], new: list[str]) -> tuple[list[int], list[int]]:
    """The numbers of the lines removed, and of those added. Those with new operands come first."""
    a, b = ([VALUE.sub("%", line).strip() for line in side] for side in (old, new))
    blocks = SequenceMatcher(None, a, b, autojunk=len(a) > _MAX_COMPARED_IN_FULL)
    alike = [(i + n, j + n) for i, j, count in blocks.get_matching_blocks() for n in range(count)]
    rewired = list(_rewired(old, new, dict(alike)))
    removed, added = (
        [pair[side] for pair in rewired] + _others(len(lines), (pair[side] for pair in alike))
        for side, lines in enumerate((old, new))
    )
    return removed, added


def _others(count: int, numbers: Iterable[int]) -> list[int]:
    return sorted(set(range(count)).difference(numbers))


def _rewired(old: list[str], new: list[str], twins: dict[int, int]) -> Iterator[tuple[int, int]]:
    """The lines that differ only in names, and use another value in place of one that is kept."""
    renamed: dict[str, str | None] = {}  # None for a value whose line has gone.
    for number, line in enumerate(old):
        names = list(VALUE.finditer(line))
        later = VALUE.findall(new[twins[number]]) if number in twins else [None] * len(names)
        results, is_rewired = _RESULTS.match(line), False
        for name, now in zip(names, later, strict=True):
            group, mark, index = name[0].partition("#")
            is_argument = line.startswith((":", " = "), name.end())
            if is_argument or (results and name.end() < results.end()):
                renamed[group] = now
            elif now and (kept := renamed.get(group)):
                is_rewired |= now != f"{kept}{mark}{index}"
        if is_rewired:
            yield number, twins[number]
