"""Cooperative cancellation, so that a newer edit can overtake long work."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Cancelled(BaseException):
    """Not an Exception, so that the guards which contain our own faults let it through."""


class _Current(threading.local):
    should_stop: Callable[[], bool] | None = None


_current = _Current()


def checkpoint() -> None:
    """Call this in every loop that can run for more than a millisecond."""
    should_stop = _current.should_stop
    if should_stop is not None and should_stop():
        raise Cancelled


@contextmanager
def cancel_when(should_stop: Callable[[], bool]) -> Iterator[None]:
    outer, _current.should_stop = _current.should_stop, should_stop
    try:
        yield
    finally:
        _current.should_stop = outer
