"""Dates, times and zones as people type them."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

import click

from sayso.cli.prompts import normalized
from sayso.core.text import visible

_DAYS_AGO = {"today": 0, "yesterday": 1}
_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}
_AGO = re.compile(r"(\d+) ?([hdw])")
_LENGTHS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_PART = re.compile(r"(\d{1,6}(?:\.\d+)?)(d|h|m|s)")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d\d?)(?:月|[-/.月](\d\d?)日?(?:[ t](\d\d?:.+))?)?")
_FORMS = "2030-01-31, 2030-01, '2030-01-31 09:00', today, yesterday, 12h, 7d or 2w"


def period_of(
    since: str | None, until: str | None, now: datetime, zone: tzinfo | None
) -> tuple[datetime | None, datetime | None]:
    """From the start of `--since` to the end of `--until`."""
    start = None if since is None else span_of("--since", since, now, zone)[0]
    end = None if until is None else span_of("--until", until, now, zone)[1]
    return start, end


def span_of(
    option: str, typed: str, now: datetime, zone: tzinfo | None
) -> tuple[datetime, datetime]:
    """When a day or a month begins and ends. For a point in time, both are that point."""
    text = " ".join(normalized(typed).split())
    try:
        first, last = _span(text, now.astimezone(zone))
        return _in_zone(first, zone), _in_zone(last, zone)
    except (ValueError, OverflowError):
        problem = f"{typed!r} is not a date with its year first. Write {_FORMS}."
        raise click.BadParameter(visible(problem), param_hint=option) from None


def _span(text: str, now: datetime) -> tuple[datetime, datetime]:
    from dateutil.parser import isoparse
    from dateutil.relativedelta import relativedelta

    if ago := _AGO.fullmatch(text):
        return (now - int(ago[1]) * _UNITS[ago[2]],) * 2
    if text in _DAYS_AGO:
        text = str(now.date() - timedelta(days=_DAYS_AGO[text]))
    if not (written := _YEAR_FIRST.fullmatch(text)):
        raise ValueError(text)
    year, month, day, clock = written.groups()
    # Rewritten as ISO 8601, so that the strict parser reads it and nothing is guessed.
    iso = f"{year}-{month:0>2}-{day or 1:0>2}"
    if clock:
        hour, rest = clock.replace(" ", "").replace("utc", "z").split(":", 1)
        return (isoparse(f"{iso}T{hour:0>2}:{rest}"),) * 2
    first = isoparse(iso)
    return first, first + (relativedelta(days=1) if day else relativedelta(months=1))


def _in_zone(moment: datetime, zone: tzinfo | None) -> datetime:
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)


def duration(typed: str) -> timedelta:
    """Such as 30m, 1h or 1h30m. A bare number is refused, since its unit would be a guess."""
    text = "".join(normalized(typed).split())
    seconds = sum(float(count) * _LENGTHS[unit] for count, unit in _PART.findall(text))
    if _PART.sub("", text) or not seconds:
        problem = f"{typed!r} is not a length of time, such as 30m, 1h or 2d."
        raise click.BadParameter(visible(problem))
    return timedelta(seconds=seconds)


def duration_text(time: timedelta) -> str:
    """As `duration` reads it."""
    left, parts = time.total_seconds(), []
    for unit, length in _LENGTHS.items():
        count, left = divmod(left, length) if length > 1 else (left, 0)
        parts += [f"{count:g}{unit}"] if count else []
    return "".join(parts)


def zone_named(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    try:
        return UTC if name.strip().upper() == "UTC" else ZoneInfo(name.strip())
    except (LookupError, ValueError, OSError):
        problem = f"{name!r} is not a time zone, such as UTC or Asia/Tokyo."
        raise click.BadParameter(visible(problem), param_hint="--tz") from None
