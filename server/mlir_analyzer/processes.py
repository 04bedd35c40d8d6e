"""The one runner of outside commands, such as a user's compiler or `llvm-tblgen`.

A command gets a process group of its own, which is ended however the call ends. No shell is
involved. Any thread may run commands, several at once.
"""

from __future__ import annotations

import contextlib
import math
import os
import selectors
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import IO

from mlir_analysis.cancellation import Cancelled, checkpoint
from mlir_analysis.errors import UserError

MAX_KEPT_BYTES = 256 << 20  # Of each stream that the caller doesn't take as it comes.
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 1.0  # LLVM's tools remove a half-written output when asked to terminate.
_stopping = threading.Event()  # Set from a signal until `stop_on_signals` ends.

# Where a stream goes: to a function chunk by chunk, straight to an open file, or into the result.
Sink = Callable[[bytes], object] | IO[bytes] | None


class _Deferring(threading.local):
    received: list[int] | None = None  # The signals that wait, while this thread starts a child.


_deferring = _Deferring()


class CannotRun(UserError):
    """The command could not be started, or printed more than can be kept."""


@dataclass(frozen=True)
class Finished:
    status: int  # Negative when a signal ended the command.
    stdout: bytes  # Empty when the stream had a sink, as is `stderr`.
    stderr: bytes
    seconds: float
    timed_out: bool

    @property
    def succeeded(self) -> bool:
        return self.status == 0 and not self.timed_out

    @property
    def error_text(self) -> str:
        return self.stderr.decode(errors="replace")

    def describe(self) -> str:
        """How the command ended, as words to follow its name."""
        if self.timed_out:
            return f"was stopped at its time limit, after {self.seconds:.1f} s"
        if self.status < 0:
            return f"crashed ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"


def find_program(name: str) -> str | None:
    """The path of `name` on PATH, or else of its newest versioned name, such as `name-22`."""
    return shutil.which(name) or next(iter(versioned_programs(name)), None)


def versioned_programs(name: str) -> list[str]:
    """The paths of `name-22` and its like on PATH, newest first."""
    versions = {
        int(version)
        for folder in os.get_exec_path()
        for path in Path(folder).glob(f"{Path(name).name}-[0-9]*")
        if (version := path.name.removeprefix(f"{name}-")).isdecimal()
    }
    paths = (shutil.which(f"{name}-{version}") for version in sorted(versions, reverse=True))
    return list(filter(None, paths))


def run(
    command: Sequence[str | Path],
    *,
    cwd: str | Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    stdout: Sink = None,
    stderr: Sink = None,
    time_limit: float | None = None,
    poll: Callable[[], object] = lambda: None,
) -> Finished:
    """Run a command to its end. Failing, crashing and running out of time are results.

    `env` adds to our environment. `poll` is called about 20 times a second, and whatever it or a
    sink raises ends the command. Under `cancel_when`, or after a signal, this raises `Cancelled`.
    """
    words = [os.fspath(word) for word in command]
    if not words:
        raise CannotRun("no command was given")
    kept = bytearray(), bytearray()
    sinks = [
        _keeper(words[0], buffer) if sink is None else sink
        for sink, buffer in zip((stdout, stderr), kept, strict=True)
    ]
    started = time.monotonic()
    deadline = started + (math.inf if time_limit is None else time_limit)
    with stop_on_signals():
        _check_cancelled()
        with contextlib.ExitStack() as ending:
            with _signals_deferred():  # A child that has started must get to be ended.
                child = _start(words, cwd, env, stdin, sinks)
                ending.callback(_end, child)
            in_time = _follow(child, sinks, deadline, poll)
    seconds = time.monotonic() - started
    return Finished(child.returncode, bytes(kept[0]), bytes(kept[1]), seconds, not in_time)


@contextlib.contextmanager
def stop_on_signals() -> Iterator[None]:
    """Within this block, Ctrl-C, SIGTERM and SIGHUP end the commands of every thread.

    The main thread gets `KeyboardInterrupt` or `SystemExit`, and the others `Cancelled`. `run`
    enters the block itself, so only a main thread that leaves commands to other threads needs to,
    around the code that waits for them. In any other thread this does nothing.
    """
    in_main = threading.current_thread() is threading.main_thread()
    earlier = {
        number: signal.signal(number, _on_signal)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if in_main and signal.getsignal(number) not in (signal.SIG_IGN, None, _on_signal)
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        if earlier:
            _stopping.clear()


@contextlib.contextmanager
def _signals_deferred() -> Iterator[None]:
    """Blocking the signals would not do, since a child inherits that."""
    received: list[int] = []
    _deferring.received = received
    try:
        yield
    finally:
        _deferring.received = None
        for number in received:
            _on_signal(number, None)


def _on_signal(number: int, _frame: FrameType | None) -> None:
    if _deferring.received is not None:
        _deferring.received.append(number)
    elif not _stopping.is_set():  # A second signal must not cut the cleaning up short.
        _stopping.set()
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _check_cancelled() -> None:
    if _stopping.is_set():
        raise Cancelled
    checkpoint()


def _keeper(program: str, buffer: bytearray) -> Callable[[bytes], None]:
    def keep(data: bytes) -> None:
        buffer.extend(data)
        if len(buffer) > MAX_KEPT_BYTES:
            raise CannotRun(f"{program}: printed more than {MAX_KEPT_BYTES >> 20} MiB")

    return keep


def _start(
    words: list[str],
    cwd: str | Path | None,
    env: Mapping[str, str] | None,
    stdin: bytes,
    sinks: Sequence[Sink],
) -> subprocess.Popen[bytes]:
    stdout, stderr = (subprocess.PIPE if callable(sink) else sink for sink in sinks)
    with tempfile.TemporaryFile() as given:
        given.write(stdin)
        given.seek(0)
        try:
            return subprocess.Popen(
                words,
                cwd=cwd,
                env={**os.environ, **env} if env else None,
                stdin=given,
                stdout=stdout,
                stderr=stderr,
                bufsize=0,
                start_new_session=True,
            )
        except OSError as error:
            raise CannotRun(_why_not_started(words[0], error)) from None
        except ValueError as error:  # A NUL in an argument.
            raise CannotRun(f"{words[0]}: can't be run: {error}") from None


def _why_not_started(program: str, error: OSError) -> str:
    if error.filename not in (program, None):
        return f"{program}: can't be run in {error.filename}: {error.strerror}"
    if isinstance(error, FileNotFoundError) and os.sep not in program:
        if found := find_program(program):
            name = Path(found).name
            if name == program:
                return f"{program}: can't be run: the interpreter that {found} names is missing"
            return f"{program}: not found on PATH, though {name} is"
        return f"{program}: not found on PATH; install it, or give its full path"
    return f"{program}: can't be run: {error.strerror}"


def _follow(
    child: subprocess.Popen[bytes],
    sinks: Sequence[Sink],
    deadline: float,
    poll: Callable[[], object],
) -> bool:
    """Pass the child's output on until it exits. False if the deadline comes first."""
    next_poll = 0.0
    with selectors.DefaultSelector() as selector:
        for pipe, sink in zip((child.stdout, child.stderr), sinks, strict=True):
            if pipe is not None:
                selector.register(pipe, selectors.EVENT_READ, sink)
        while True:
            _check_cancelled()
            has_exited = child.poll() is not None
            # After the exit, a pipe that is still open belongs to a process that was left behind.
            ready = (
                selector.select(0 if has_exited else _POLL_SECONDS) if selector.get_map() else []
            )
            if has_exited and not ready:
                return True
            for key, _ in ready:
                if data := os.read(key.fd, 1 << 16):
                    key.data(data)
                else:
                    selector.unregister(key.fileobj)
            if not selector.get_map():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL_SECONDS)
            now = time.monotonic()
            if now > deadline:
                return False
            if now > next_poll:
                next_poll = now + _POLL_SECONDS
                poll()


def _end(child: subprocess.Popen[bytes]) -> None:
    """End the child's whole group, since a launcher script leaves the work to a grandchild."""

    def send(number: int) -> bool:
        try:
            os.killpg(child.pid, number)
        except (ProcessLookupError, PermissionError):
            return False
        return True

    try:
        if send(signal.SIGTERM):
            patience = time.monotonic() + _GRACE_SECONDS
            while (child.poll() is None or send(0)) and time.monotonic() < patience:
                time.sleep(0.005)
    finally:
        send(signal.SIGKILL)
        child.wait()
        for pipe in filter(None, (child.stdout, child.stderr)):
            pipe.close()
