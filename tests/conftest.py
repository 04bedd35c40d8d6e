import logging
import os
import subprocess
import traceback

import pytest

from mlir_analysis.errors import SWALLOWED_FAULTS


class Collector(logging.Handler):
    def __init__(self):
        super().__init__()
        self.faults = []

    def emit(self, record):
        self.faults.append("".join(traceback.format_exception(*record.exc_info, limit=-4)))


@pytest.fixture(autouse=True)
def swallowed_faults():
    """A fault on incomplete IR is hidden from the user, but fails the test that meets it."""
    logger, collector = logging.getLogger(SWALLOWED_FAULTS), Collector()
    logger.setLevel(logging.DEBUG)
    logger.addHandler(collector)
    yield collector.faults
    logger.removeHandler(collector)
    assert not collector.faults, collector.faults[0]


@pytest.fixture(autouse=True)
def _start_no_process_if_quick(monkeypatch):
    """Starting processes takes most of the suite's time. The session's shared servers still start."""

    def skip(*_, **__):
        pytest.skip("`make quick` starts no process for one test")

    if os.environ.get("MLIR_ANALYZER_QUICK"):
        monkeypatch.setattr(subprocess.Popen, "__init__", skip)
        monkeypatch.setattr(subprocess.Popen, "__del__", lambda _: None)
