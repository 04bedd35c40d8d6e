"""Fourier-Motzkin elimination: the method, and so the precision, of MLIR's own value bounds."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from math import gcd
from typing import NamedTuple

_MAX_ROWS = 300


class Linear(NamedTuple):
    factors: dict[Hashable, int]
    offset: int = 0

    def plus(self, other: Linear | int, times: int = 1) -> Linear:
        if isinstance(other, int):
            return Linear(self.factors, self.offset + other * times)
        factors = self.factors.copy()
        for key, factor in other.factors.items():
            factors[key] = factors.get(key, 0) + factor * times
            if not factors[key]:
                del factors[key]
        return Linear(factors, self.offset + other.offset * times)

    def minus(self, other: Linear | int) -> Linear:
        return self.plus(other, -1)

    def times(self, factor: int) -> Linear:
        return ZERO.plus(self, factor)

    @property
    def constant(self) -> int | None:
        return None if self.factors else self.offset


ZERO = Linear({})


class TooLarge(Exception):
    """The system has grown past what is worth solving."""


def greatest(rows: Iterable[Linear], key: Hashable) -> int | None:
    """An upper bound on one unknown, where no row is negative. None too if that can't be."""
    system = list(rows)
    return None if _grows_freely(system, key) else _eliminate(system, key)


def _grows_freely(rows: list[Linear], key: Hashable) -> bool:
    """Whether a greedy search finds a direction in which the unknown grows and no row shrinks.

    That is the usual reason for having no bound, and far quicker to see than by elimination.
    """
    direction, is_settled = {key: 1}, False
    while not is_settled:
        is_settled = True
        for factors, _ in rows:
            slope = 0
            for moving, pace in direction.items():
                slope += factors.get(moving, 0) * pace
            if slope < 0:
                spare = next((other for other in factors if other not in direction), None)
                if spare is None or slope % factors[spare]:
                    return False
                direction[spare], is_settled = -slope // factors[spare], False
    return True


def _eliminate(system: list[Linear], key: Hashable) -> int | None:
    while True:
        system = _tightest(_binding(system, key))
        if any(row.offset < 0 and not row.factors for row in system):
            return None
        signs: dict[Hashable, list[int]] = {}
        for row in system:
            for other, factor in row.factors.items():
                signs.setdefault(other, [0, 0])[factor < 0] += 1
        if not signs.pop(key, [0, 0])[1]:
            return None
        if not signs:
            upper = min(row.offset for row in system if row.factors[key] < 0)
            return (
                upper if all(row.offset + upper * row.factors[key] >= 0 for row in system) else None
            )
        victim = min(signs, key=lambda other: signs[other][0] * signs[other][1])
        if len(system) + signs[victim][0] * signs[victim][1] > _MAX_ROWS:
            raise TooLarge
        below = [row for row in system if row.factors.get(victim, 0) > 0]
        above = [row for row in system if row.factors.get(victim, 0) < 0]
        combined = [
            low.times(-high.factors[victim]).plus(high, low.factors[victim])
            for low in below
            for high in above
        ]
        system = [row for row in system if victim not in row.factors] + combined


def _binding(rows: list[Linear], key: Hashable) -> list[Linear]:
    """An unknown that is limited on one side only can satisfy its rows, so they are dropped."""
    while True:
        rising = {other for row in rows for other, factor in row.factors.items() if factor > 0}
        falling = {other for row in rows for other, factor in row.factors.items() if factor < 0}
        free = (rising ^ falling) - {key}
        if not free:
            return rows
        rows = [row for row in rows if free.isdisjoint(row.factors)]


def _tightest(rows: Iterable[Linear]) -> list[Linear]:
    """Each row in lowest terms, rounded as integers allow, and only the best of parallel ones."""
    best: dict[frozenset[tuple[Hashable, int]], Linear] = {}
    for row in rows:
        if (divisor := gcd(*row.factors.values())) > 1:
            factors = {key: factor // divisor for key, factor in row.factors.items()}
            row = Linear(factors, row.offset // divisor)
        direction = frozenset(row.factors.items())
        is_trivial = not divisor and row.offset >= 0
        if not is_trivial and (direction not in best or row.offset < best[direction].offset):
            best[direction] = row
    return list(best.values())
