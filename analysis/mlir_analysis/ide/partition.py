"""Sorts items into groups, by joining those that belong together."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Partition(Generic[T]):
    """An item that is not given at the start still links those that are joined to it."""

    def __init__(self, items: Iterable[T]) -> None:
        self._items = list(items)
        self._parents: dict[Hashable, Hashable] = {}

    def join(self, *items: Hashable) -> None:
        for item in items[1:]:
            self._parents[self._leader(item)] = self._leader(items[0])

    def groups(self) -> list[list[T]]:
        """The items given at the start, in their order."""
        found: dict[Hashable, list[T]] = {}
        for item in self._items:
            found.setdefault(self._leader(item), []).append(item)
        return list(found.values())

    def _leader(self, item: Hashable) -> Hashable:
        parents = self._parents
        while (parent := parents.get(item, item)) != item:
            parents[item] = item = parents.get(parent, parent)
        return item
