import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mlir_analysis.cancellation import Cancelled, cancel_when
from mlir_analyzer import processes
from mlir_analyzer.processes import CannotRun, find_program, run

# A launcher script whose grandchild does the work, and prints its process id.
LAUNCHER = ["sh", "-c", "sleep 60 & echo $!; wait"]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(int(pid))], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def test_streams_status_folder_and_environment(tmp_path):
    script = 'cat; echo "$WORD" >&2; ls >&2; exit 3'
    (tmp_path / "here").touch()
    data = b"x" * 300_000
    done = run(["sh", "-c", script], stdin=data, cwd=tmp_path, env={"WORD": "hi"})
    assert (done.stdout, done.error_text) == (data, "hi\nhere\n")
    assert (done.succeeded, done.describe()) == (False, "exited with status 3")


def test_output_goes_to_a_function_or_a_file(tmp_path):
    chunks = []
    with open(tmp_path / "log", "wb") as log:
        done = run(["sh", "-c", "echo a; echo b >&2"], stdout=chunks.append, stderr=log)
    assert (chunks, (tmp_path / "log").read_text(), done.stdout) == ([b"a\n"], "b\n", b"")


def test_a_crash_is_named():
    assert run(["sh", "-c", "kill -SEGV $$"]).describe().startswith("crashed (Segmentation fault")


def test_the_time_limit_ends_the_whole_group():
    done = run(LAUNCHER, time_limit=0.5)
    assert (done.timed_out, done.succeeded, is_running(done.stdout)) == (True, False, False)


def test_a_process_left_behind_neither_holds_us_up_nor_lasts():
    done = run(["sh", "-c", "sleep 60 & echo $!"], time_limit=30)
    assert (done.succeeded, is_running(done.stdout)) == (True, False)


def test_cancelling_from_a_thread():
    printed = []

    def work():
        with cancel_when(lambda: bool(printed)):
            run(LAUNCHER, stdout=printed.append)

    with ThreadPoolExecutor() as pool, pytest.raises(Cancelled):
        pool.submit(work).result()
    assert not is_running(printed[0])


SCRIPT = f"""
import os, signal, sys
from concurrent.futures import ThreadPoolExecutor
from mlir_analyzer.processes import run, stop_on_signals
signal.signal(signal.SIGINT, signal.default_int_handler)
work = lambda: run({LAUNCHER}, stdout=lambda data: os.write(1, data))
if sys.argv[1] == "main":
    work()
with stop_on_signals(), ThreadPoolExecutor() as pool:
    pool.submit(work).result()
"""


@pytest.mark.parametrize("thread", ["main", "other"])
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, -2), (signal.SIGTERM, 143)])
def test_a_signal_ends_the_group(thread, number, status):
    command = [sys.executable, "-c", SCRIPT, thread]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        worker = parent.stdout.readline()
        time.sleep(0.05)
        parent.send_signal(number)
        assert parent.wait(30) == status
    assert not is_running(worker)


def test_signal_handlers_are_put_back():
    before = signal.getsignal(signal.SIGTERM)
    run(["true"])
    assert signal.getsignal(signal.SIGTERM) is before


def test_missing_tools(tmp_path, monkeypatch):
    for name in "my-opt-9", "my-opt-21", "my-opt-30.txt":
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_program("my-opt") == os.fspath(tmp_path / "my-opt-21")
    for command, options, message in (
        (["my-opt"], {}, "my-opt: not found on PATH, though my-opt-21 is"),
        (["other-opt"], {}, "other-opt: not found on PATH; install it"),
        ([tmp_path], {}, "can't be run: Permission denied"),
        (["my-opt-9"], {"cwd": tmp_path / "gone"}, "can't be run in .*gone"),
        ([], {}, "no command"),
    ):
        with pytest.raises(CannotRun, match=message):
            run(command, **options)


def test_endless_output_is_refused(monkeypatch):
    monkeypatch.setattr(processes, "MAX_KEPT_BYTES", 1 << 20)
    with pytest.raises(CannotRun, match="printed more than 1 MiB"):
        run(["yes"])


def test_a_signal_while_the_child_starts_still_ends_it(monkeypatch):
    children = []

    def start(*arguments, real=processes._start):
        children.append(real(*arguments))
        signal.raise_signal(signal.SIGTERM)
        return children[0]

    monkeypatch.setattr(processes, "_start", start)
    with pytest.raises(SystemExit):
        run(["sleep", "60"])
    assert children[0].returncode == -signal.SIGTERM
