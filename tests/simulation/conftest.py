import gc
import logging

import pytest


@pytest.fixture(autouse=True)
def without_overheads():
    """The faults log thousands of warnings, and most of what a seed makes lives until it ends."""
    thresholds = gc.get_threshold()
    logging.disable()
    gc.set_threshold(50_000)
    yield
    logging.disable(logging.NOTSET)
    gc.set_threshold(*thresholds)
