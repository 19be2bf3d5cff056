"""Logging an exception whose text may hold a secret."""

import logging
import traceback

logger = logging.getLogger(__name__)


def log_fault(culprit: str, error: BaseException) -> None:
    place = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s raised %s at:\n%s", culprit, type(error).__name__, place)
