"""The analysis thread's loop: new jobs first, then slow requests, then the pipeline.

Only this thread touches documents. Slow work runs under `cancel_when`. At each of its checkpoints,
requests that only read the IR are answered on the spot. Any other job stops the slow work, which
later resumes from what it has cached.
"""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from pygls.exceptions import JsonRpcContentModified

from mlir_analysis.cancellation import Cancelled, cancel_when
from mlir_analysis.engine.placed import Placed
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.heap import Heap

# In seconds.
_SHORT_PAUSE, _LONG_PAUSE = 0.01, 0.15  # Before the pipeline, if it was quick or slow last time.
_COLLECTION_PAUSE = 2.0
_SMALL_OPEN_BUDGET, _SMALL_EDIT_BUDGET = 1.0, 0.05


class Pace(Enum):
    # Changes documents or settings, so all other work stops first.
    CHANGE = auto()
    # Reads the text's IR and nothing else, so it is answered even in the midst of other work.
    PROMPT = auto()
    # On a large document it gives way to new jobs, and fails if an edit overtakes it.
    SLOW = auto()
    # Gives way likewise, but after an edit it starts again on the new text.
    PERSISTENT = auto()


class NeedsPipeline(BaseException):
    """A prompt job must run passes after all, so the work that it paused has to stop first."""


@dataclass
class Job:
    work: Callable[[], Any]
    pace: Pace
    uri: str | None = None  # The document that it is about.
    future: Future[Any] = field(default_factory=Future)  # Cancelling this stops the work.
    version: int | None = None  # The document's, when the job was taken up.


class Scheduler:
    def __init__(
        self,
        documents: Mapping[str, OpenDocument],
        publish: Callable[[OpenDocument, list[Placed]], None],
    ) -> None:
        self.heap = Heap()
        self.is_mid_work = False  # The job at hand has paused other work, perhaps a pass.
        self.inbox: deque[Job] = deque()
        self._documents = documents
        self._publish = publish
        self._waiting: list[Job] = []
        self._arrival = threading.Event()
        self._is_stopped = False
        self._last_work = self._last_edit = 0.0
        self._pause = _SHORT_PAUSE

    def submit(self, job: Job) -> None:
        """Queue a job, from any thread."""
        self.inbox.append(job)
        self._arrival.set()

    def stop(self) -> None:
        self._is_stopped = True
        self.submit(Job(lambda: None, Pace.CHANGE))

    def run(self) -> None:
        while not self._is_stopped:
            self._arrival.clear()
            if delay := self.step():
                self._arrival.wait(None if delay == math.inf else delay)
            else:
                self._last_work = time.monotonic()

    def step(self) -> float:
        """Do the most urgent thing and return 0, or else the seconds until something is due."""
        if self.inbox:
            self._take(self.inbox.popleft())
            return 0
        if self._catch_up():
            return 0
        if self._waiting:
            # The newest is the one that the user is likeliest to be waiting for.
            if self._attempt(self._waiting[-1], gives_way=True):
                self._waiting.pop()
            return 0
        if unread := next((d for d in self._documents.values() if not d.is_read), None):
            with contextlib.suppress(Cancelled), cancel_when(self._must_give_way):
                self._finish_reading(unread)
            return 0
        unsettled = [d for d in self._documents.values() if not d.is_final]
        if unsettled:
            delay = self._last_edit + self._pause - time.monotonic()
            if delay <= 0:
                self._settle(min(unsettled, key=lambda document: len(document.text)))
            return max(0, delay)
        if not self.heap.is_worth_collecting():
            return math.inf
        delay = self._last_work + _COLLECTION_PAUSE - time.monotonic()
        if delay <= 0:
            self.heap.collect_all()
        return max(0, delay)

    # Jobs

    def _take(self, job: Job) -> None:
        if job.future.cancelled():
            return
        if job.pace is not Pace.CHANGE:
            self._catch_up()
        document = self._documents.get(job.uri or "")
        job.version = document.version if document else None
        if job.pace in (Pace.CHANGE, Pace.PROMPT) or (document and document.is_small):
            self._attempt(job, gives_way=False)
        else:
            self._waiting.append(job)

    def _attempt(self, job: Job, gives_way: bool) -> bool:
        """Run a job. False means that it gave way to another, and must be tried again."""
        future, document = job.future, self._documents.get(job.uri or "")
        if future.cancelled():
            return True
        # The client may cancel the job just as it ends.
        with contextlib.suppress(InvalidStateError):
            try:
                if job.pace is Pace.SLOW and document and document.version != job.version:
                    raise JsonRpcContentModified("the document has changed")
                with cancel_when(
                    lambda: future.cancelled() or (gives_way and self._must_give_way())
                ):
                    result = job.work()
            except Cancelled:
                return future.cancelled()
            except Exception as fault:
                future.set_exception(fault)
            else:
                future.set_result(result)
        return True

    def _must_give_way(self) -> bool:
        """Answer the prompt jobs that wait, and say whether any other job does."""
        self.heap.collect_young()
        while self.inbox:
            if self.inbox[0].pace is not Pace.PROMPT:
                return True
            self.is_mid_work = True
            try:
                self._take(self.inbox[0])
            except NeedsPipeline:
                return True
            finally:
                self.is_mid_work = False
            self.inbox.popleft()
        return False

    # Diagnostics

    def _catch_up(self) -> bool:
        """Apply the queued edits, and publish what is known at once. False if there were none."""
        stale = [document for document in self._documents.values() if document.is_stale]
        for document in stale:
            with self._growing(document):
                document.catch_up()
                if not (document.is_small and self._settle_briefly(document)):
                    self._publish(document, document.findings(settled=False))
        if stale:
            self._last_edit = time.monotonic()
            self.heap.collect_young()
            self.heap.collect_if_overgrown()
        return bool(stale)

    def _finish_reading(self, document: OpenDocument) -> None:
        """Do the reading that an open or a changed alias put off, before any pipeline."""
        with self._growing(document):
            document.finish_reading()
        self._publish(document, document.findings(settled=False))

    def _growing(self, document: OpenDocument) -> contextlib.AbstractContextManager[None]:
        return self.heap.growing() if document.has_unread_sections else contextlib.nullcontext()

    def _settle_briefly(self, document: OpenDocument) -> bool:
        """Try the pipeline within a budget, so that a small document publishes only once."""
        budget = _SMALL_EDIT_BUDGET if document.published else _SMALL_OPEN_BUDGET
        deadline = time.monotonic() + budget
        try:
            with cancel_when(lambda: time.monotonic() > deadline):
                self._publish_final(document)
        except Cancelled:
            return False
        return True

    def _settle(self, document: OpenDocument) -> None:
        if not document.has_begun_settling:
            document.has_begun_settling = True
            self.heap.collect_recent()
        started = time.monotonic()
        try:
            with cancel_when(self._must_give_way):
                self._publish_final(document)
        except Cancelled:
            if time.monotonic() - started > _LONG_PAUSE:
                self._pause = _LONG_PAUSE
        else:
            self._pause = _LONG_PAUSE if time.monotonic() - started > _LONG_PAUSE else _SHORT_PAUSE

    def _publish_final(self, document: OpenDocument) -> None:
        self._publish(document, document.findings(settled=True))
        document.is_final = True
