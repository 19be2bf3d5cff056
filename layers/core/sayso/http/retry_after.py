"""How long a busy server asks us to wait."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")


def retry_after(headers: Mapping[str, str], longest: timedelta) -> timedelta:
    """Reads seconds, a date, or OpenAI's milliseconds. Anything else counts as no wait."""
    headers = {name.lower(): value for name, value in headers.items()}
    seconds = 0.0
    for name, unit in (("retry-after", 1), ("retry-after-ms", 0.001)):
        if _NUMBER.fullmatch(headers.get(name, "")):
            seconds = float(headers[name]) * unit
    if date := _date(headers.get("retry-after")):
        seconds = (date - (_date(headers.get("date")) or datetime.now(UTC))).total_seconds()
    return timedelta(seconds=min(max(seconds, 0), longest.total_seconds()))


def _date(text: str | None) -> datetime | None:
    try:
        return parsedate_to_datetime(text or "").replace(tzinfo=UTC)  # HTTP's dates are in GMT.
    except (ValueError, OverflowError):
        return None
