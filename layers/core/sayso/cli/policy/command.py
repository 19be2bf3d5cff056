"""The command, and its report."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

import click

from sayso.agent.agent import Agent
from sayso.agent.catalog import load_agents
from sayso.cli import call_view, output
from sayso.cli.dates import span_of, zone_named
from sayso.cli.opening import with_target
from sayso.cli.options import json_option, tz_option
from sayso.cli.policy.records import Records
from sayso.cli.policy.replay import Finding, Replay, Verdict, memory_of
from sayso.cli.policy.waiting import Change, change_to
from sayso.cli.target import Target
from sayso.cli.workspace import usual_agents_file
from sayso.client import Client

_MOST_LISTED = 50


@dataclass
class Report:
    since: datetime
    until: datetime
    calls: int
    was: dict[Verdict, int]
    now: dict[Verdict, int]
    newly_passing: list[Finding]
    cannot_tell: list[Finding]
    waiting: list[Change]
    damaged_runs: list[str]


@click.group()
def policy() -> None:
    """Try an agents file's gates before you deploy it."""


@policy.command()
@click.option("--agents", "file", type=click.Path(path_type=Path), help="The agents file to try.")
@click.option("--since", metavar="WHEN", default="30d", show_default=True, help="As for `audit`.")
@click.option("--until", metavar="WHEN", help="As for `audit`.  [default: now]")
@tz_option
@click.option("--strict", is_flag=True, help="Also exit with 1 if a call cannot be judged.")
@json_option
@with_target(works=False, takes_agents=False)
def check(
    target: Target,
    file: Path | None,
    since: str,
    until: str | None,
    tz: str | None,
    strict: bool,
    as_json: bool,
) -> None:
    """Put a period's recorded calls before an agents file, and show what would change.

    It stores nothing, and runs no tool, preview or lookup. The exit status is 1 if a call would
    newly pass unasked, or if a damaged run leaves the report incomplete.
    """
    zone, now = zone_named(tz), datetime.now(UTC)
    start = span_of("--since", since, now, zone)[0]
    end = now if until is None else span_of("--until", until, now, zone)[1]
    if end <= start:
        raise click.UsageError("The period ends before it begins. Give an earlier --since.")
    with redirect_stdout(sys.stderr):  # The file, or a gate, may print.
        report = report_on(
            target.client, load_agents(file or _default_agents_file(target)), start, end
        )
    if as_json:
        output.print_json(report)
    else:
        _print(report)
    if report.newly_passing or report.damaged_runs or (strict and report.cannot_tell):
        raise click.exceptions.Exit(1)


def _default_agents_file(target: Target) -> Path:
    if target.local:
        return target.local.agents_file
    return Path(os.environ.get("SAYSO_AGENTS", "").strip() or usual_agents_file())


def report_on(
    client: Client, agents: Mapping[str, Agent], since: datetime, until: datetime
) -> Report:
    records = Records(client)
    records.read_since(since - memory_of(agents.values()))  # Totals begin before the period does.
    found = [f for f in Replay(agents, records.by_id).findings if since <= f.at < until]
    waiting = ((c, records.read(c.run_id)) for c in output.counted(client.waiting_calls(), "calls"))
    changes = [change_to(call, record, agents) for call, record in waiting if record]
    return Report(
        since=since,
        until=until,
        calls=len(found),
        was=_counts(finding.was for finding in found),
        now=_counts(finding.now for finding in found),
        newly_passing=[f for f in found if f.now == "passed" and f.was != "passed"],
        cannot_tell=[finding for finding in found if finding.now == "cannot_tell"],
        waiting=list(filter(None, changes)),
        damaged_runs=sorted(records.damaged),
    )


def _counts(verdicts: Iterable[Verdict | None]) -> dict[Verdict, int]:
    counted = Counter(verdicts)
    return {verdict: counted[verdict] for verdict in get_args(Verdict)}


def _print(report: Report) -> None:
    period = " to ".join(map(output.local_time, (report.since, report.until)))
    output.say(f"Calls from {period}: {report.calls:,}")
    output.say()
    counts = ([v.replace("_", " "), f"{report.was[v]:,}", f"{n:,}"] for v, n in report.now.items())
    output.table(["", "Were", "Would be"], counts)
    passing = [[*_row(f), f"was {f.was}"] for f in report.newly_passing]
    _section("Would newly pass unasked", ["Time", "Run", "Tool", "Arguments", ""], passing)
    if report.cannot_tell:
        doubtful = [[*_row(f), f.why or ""] for f in report.cannot_tell]
        _section("Cannot tell", ["Time", "Run", "Tool", "Arguments", "Why"], doubtful)
    changes = [
        [c.run_id, c.call_id, c.tool, c.effect.replace("_", " "), c.why] for c in report.waiting
    ]
    headings = ["Run", "Call", "Tool", "Effect", "Why"]
    _section("Waiting calls that a deploy would change", headings, changes)
    if report.damaged_runs:
        _section("Left out, because they are damaged", ["Run"], [[r] for r in report.damaged_runs])


def _row(finding: Finding) -> list[str]:
    arguments = call_view.excerpt(output.json_text(finding.arguments, indent=None))
    return [output.local_time(finding.at), finding.run_id, finding.tool, arguments]


def _section(title: str, headings: list[str], rows: list[list[str]]) -> None:
    output.say()
    output.say(f"{title}: {len(rows):,}", "bold yellow" if rows else "")
    if rows:
        output.table(headings, rows[:_MOST_LISTED])
    if len(rows) > _MOST_LISTED:
        output.say(f"… and {len(rows) - _MOST_LISTED:,} more. --json lists them all.")
