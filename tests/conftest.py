import logging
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
