"""What the tests of real editors share."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support import ROOT, real_tool

HERE = Path(__file__).parent
PATIENCE = 120  # Seconds. Only a failing test waits this long.
MESSAGE = "no dominating insertion point"


def example(folder):
    """With text before the op whose length differs in UTF-8, UTF-16 and UTF-32."""
    text = (ROOT / "examples/row_tiles.mlir").read_text()
    text = text.replace("1.0 : f32\n  %blank", '1.0 : f32 loc("é😀") %blank')
    assert "😀" in text
    path = folder / "row_tiles.mlir"
    path.write_text(text, encoding="utf-8")
    return path


def assert_hoisted(path):
    text = path.read_text(encoding="utf-8")
    assert text.count("%offset = affine.apply") == 1
    assert text.index("%offset = affine.apply") < text.index("%squares = linalg.generic")
    linted = subprocess.run([server(), "lint", path], capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout


def server():
    """The one that is installed with this interpreter comes first."""
    beside = shutil.which("mlir-analyzer", path=Path(sys.executable).parent)
    return beside or real_tool("mlir-analyzer")


def documented_setup(language):
    """The editors are set up with the very text that the manual gives."""
    manual = (ROOT / "docs/editors.md").read_text(encoding="utf-8")
    return re.search(rf"```{language}\n(.*?)```", manual, re.DOTALL)[1]


def environment(folder, *programs):
    """Keeps an editor from the user's own files, and puts these programs and the server on PATH."""
    homes = {
        f"XDG_{kind}_HOME": str(folder / kind.lower())
        for kind in ("CONFIG", "DATA", "CACHE", "STATE")
    }
    first = [str(Path(program).parent) for program in (*programs, server())]
    return {
        **os.environ,
        **homes,
        "PATH": os.pathsep.join([*first, os.environ["PATH"]]),
        "LC_ALL": "C.UTF-8",
    }


def wait_for(look, describe):
    """Polls a program that has no way to tell us that it is ready."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.1)
    return found


@contextmanager
def started(command, **options):
    """A process in a group of its own, which is ended with all that it started."""
    process = subprocess.Popen(command, start_new_session=True, stdin=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        # Asking first lets a browser's driver close the browser, which has its own group.
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def output_of(command, env, seconds=3 * PATIENCE):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with started(command, env=env, **pipes) as process:
        output, errors = process.communicate(timeout=seconds)
    assert process.returncode == 0, f"{output}\n{errors}"
    return output
