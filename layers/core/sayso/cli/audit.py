"""`sayso audit`: the trail as a table, as JSON, or as CSV for a spreadsheet."""

import csv
import io
import re
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo

import click

from sayso.cli import output
from sayso.cli.dates import period_of, zone_named
from sayso.cli.opening import with_target
from sayso.cli.options import json_option, tz_option
from sayso.cli.target import Target
from sayso.core.text import shorten, visible
from sayso.schema import AuditEntry

# Where a spreadsheet may begin a formula. In much of the world a semicolon also ends a cell.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@－＝＋＠])""")
_CELL_CHARACTERS = 16_000  # Excel holds 32,767, and counts an emoji as two.
_TABLE_CHARACTERS = 160
_CUT = "… [cut: see --json]"
_HEADINGS = ("TIME", "RUN", "CALL", "EVENT", "TOOL", "WHO", "WHAT")


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--since", metavar="WHEN", help="From the start of this day, month or time.")
@click.option("--until", metavar="WHEN", help="To the end of this day or month, or up to a time.")
@tz_option
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe in a spreadsheet.")
@with_target(works=False)
def audit(
    target: Target,
    run_id: str | None,
    since: str | None,
    until: str | None,
    tz: str | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """List what was proposed and shown, who decided it, and what ran: in RUN, or in every run.

    WHEN is 2030-01-31, 2030-01, '2030-01-31 09:00', today or yesterday, or so long ago: 12h, 7d,
    2w. The exit status is 1 if a damaged run leaves the list incomplete.
    """
    if as_json and as_csv:
        raise click.UsageError("Choose --json or --csv.")
    zone, now = zone_named(tz), datetime.now(UTC)
    start, end = period_of(since, until, now, zone)
    if start or end:
        bounds = (("from", start), ("before", end))
        output.note(f"Entries {' and '.join(f'{w} {_time(t, zone)}' for w, t in bounds if t)}.")
    listed = output.counted(target.client.audit(run_id, since=start, until=end), "entries")
    entries = sorted(listed, key=lambda entry: entry.at)
    if as_json:
        output.print_json(entries)
    elif as_csv:
        click.echo(_csv(entries, zone), nl=False)
    elif entries:
        output.table(_HEADINGS, (_row(entry, zone) for entry in entries))
    else:
        output.note("There are no entries.")
    if damaged := dict.fromkeys(entry.run_id for entry in entries if entry.event == "unreadable"):
        raise click.ClickException(visible(f"Entries are missing for: {', '.join(damaged)}."))


def _time(moment: datetime, zone: tzinfo | None) -> str:
    return moment.astimezone(zone).isoformat(" ", "seconds")


def _row(entry: AuditEntry, zone: tzinfo | None) -> list[str]:
    who = entry.by or entry.address or ""
    arguments = None if entry.arguments is None else output.json_text(entry.arguments, None)
    what = "  ".join(filter(None, (arguments, entry.preview, entry.result, entry.detail)))
    return [
        _time(entry.at, zone),
        entry.run_id,
        entry.call_id or "",
        f"decided: {entry.decision}" if entry.decision else entry.event,
        entry.tool or "",
        f"{who} ({entry.channel})" if entry.channel else who,
        shorten(what, _TABLE_CHARACTERS, _CUT),
    ]


def _csv(entries: Sequence[AuditEntry], zone: tzinfo | None) -> bytes:
    sheet = io.StringIO()
    writer = csv.writer(sheet, quoting=csv.QUOTE_ALL)
    writer.writerow(AuditEntry.model_fields)
    for entry in entries:
        writer.writerow(map(_cell, (dict(entry) | {"at": _time(entry.at, zone)}).values()))
    return sheet.getvalue().encode("utf-8-sig")  # Without the mark, Excel assumes a code page.


def _cell(value: object) -> str:
    text = output.json_text(value, None) if isinstance(value, dict) else str(value or "")
    return shorten(_FORMULA.sub(r"\1'", visible(text)), _CELL_CHARACTERS, _CUT)
