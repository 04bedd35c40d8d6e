"""Which functions call which, explored only as far as it is asked."""

from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

F = TypeVar("F", bound=Hashable)


class CallGraph(Generic[F]):
    """Groups functions that call each other, by Tarjan's algorithm and without recursion."""

    def __init__(self, callees: Callable[[F], list[F]]) -> None:
        self._find_callees = callees
        self._callees: dict[F, list[F]] = {}
        self._group: dict[F, F] = {}

    def forget(self) -> None:
        self._callees.clear()
        self._group.clear()

    def are_recursive(self, caller: F, callee: F) -> bool:
        """Whether each leads to the other through some chain of calls."""
        if caller not in self._group:
            self._find_groups(caller)
        return self._group[caller] == self._group.get(callee)

    def callees_first(self, start: F, is_done: Callable[[F], bool]) -> Iterator[F]:
        """Each function that `start` leads to, after its callees. Those done are not entered."""
        seen, path = {start}, [(start, iter(self._callees_of(start)))]
        while path:
            callee = next((f for f in path[-1][1] if f not in seen and not is_done(f)), None)
            if callee is None:
                yield path.pop()[0]
            else:
                seen.add(callee)
                path.append((callee, iter(self._callees_of(callee))))

    def _callees_of(self, function: F) -> list[F]:
        if function not in self._callees:
            self._callees[function] = self._find_callees(function)
        return self._callees[function]

    def _find_groups(self, start: F) -> None:
        ungrouped, number, lowest = [start], {start: 0}, {start: 0}
        path = [(start, iter(self._callees_of(start)))]
        while path:
            function, remaining = path[-1]
            callee = next((f for f in remaining if f not in self._group), None)
            if callee is None:
                path.pop()
                if lowest[function] < number[function]:
                    caller = path[-1][0]
                    lowest[caller] = min(lowest[caller], lowest[function])
                    continue
                while function not in self._group:
                    self._group[ungrouped.pop()] = function
            elif callee in number:
                lowest[function] = min(lowest[function], number[callee])
            else:
                number[callee] = lowest[callee] = len(number)
                ungrouped.append(callee)
                path.append((callee, iter(self._callees_of(callee))))
