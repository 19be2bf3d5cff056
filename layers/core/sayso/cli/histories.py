"""Commands that bring a conversation in from a file, and write one out."""

import json
from typing import Any, BinaryIO

import click

from sayso.cli import output, run_view
from sayso.cli.opening import with_target
from sayso.cli.options import context_option, requester_option, run_argument
from sayso.cli.runs import reports_run
from sayso.cli.target import Target
from sayso.client import Client
from sayso.core.values import Message
from sayso.errors import BadRequest, Conflict
from sayso.formats.attachments import with_data
from sayso.formats.export import WRITERS, first_turns, unanswered, with_outcome_unknown
from sayso.formats.files import messages_in
from sayso.models.attachments import moved_out_of_results
from sayso.schema import RunView

_MOST_READS = 5


@click.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--agent", metavar="NAME", help="The agent to carry on. Optional if there is one.")
@click.option("--message", metavar="TEXT", help="A user's message to add after the history.")
@click.option("--id", metavar="ID", help="The run's id, which makes the command safe to repeat.")
@requester_option
@context_option
@reports_run
@with_target(works=True)
def import_(target: Target, file: BinaryIO, agent: str | None, **details: Any) -> RunView:
    """Start a run from FILE, and follow it until it waits or ends.

    FILE holds OpenAI messages, Responses API items or a Semantic Kernel ChatHistory. `-` is
    standard input.
    """
    # Sent as JSON, a file loses its indentation. Sent as text, it would grow by its escapes.
    text, agent = _text_of(file), agent or _only_agent(target)
    with output.progress("Importing"):
        run = target.start(agent, messages=messages_in(text), **details)
    target.skip_past(run)
    return target.follow(run.id)


@click.command()
@run_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(list(WRITERS), case_sensitive=False),
    default="openai",
    show_default=True,
    help="OpenAI messages, or the ChatHistory of Semantic Kernel's .NET or Python SDK.",
)
@click.option(
    "--turn",
    type=click.IntRange(min=0),
    metavar="N",
    help="Keep the model's first N replies, and all that it had seen before its next.",
)
@click.option(
    "--output",
    "-o",
    "file",
    type=click.File("wb", lazy=True),
    default="-",
    metavar="FILE",
    help="Write here instead of to standard output.",
)
@with_target(works=False)
def export(target: Target, run_id: str, form: str, turn: int | None, file: BinaryIO) -> None:
    """Write out the conversation of RUN and its files, with secret arguments masked."""
    messages, statuses = _read(target.client, run_id, turn)
    if in_doubt := [id for id, status in statuses.items() if status != "pending"]:
        messages = with_outcome_unknown(messages, in_doubt)
        output.note("A call has no outcome yet. Its result says that it may have taken effect.")
    # Also a call that --turn leaves out, since the model may well make it again.
    if {"pending", "approved"} & set(_open_statuses(target.client, run_id).values()):
        output.note(
            f"A call still waits in run {run_id}, and an import could run it a second time. "
            "Before you import, cancel the original:"
        )
        output.note(f"  {target.command('cancel', run_id)}")
    whole = with_data(messages, lambda part: target.client.file(run_id, part).data)
    messages = list(moved_out_of_results(whole))  # No format takes a file in a result.
    file.write(f"{output.json_text(WRITERS[form](messages))}\n".encode())


def _text_of(file: BinaryIO) -> str:
    data = file.read()
    if data.startswith(b"SQLite format 3"):
        problem = "this is a database. Save an Agents SDK session's `get_items()` as JSON."
        raise BadRequest("invalid_history", f"messages: {problem}")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        problem = f"byte {error.start:,} is not valid {error.encoding}. Save the file as UTF-8."
        raise BadRequest("invalid_history", f"messages: {problem}") from None


def _only_agent(target: Target) -> str:
    names = list(target.local.stack.engine.agents()) if target.local else []
    if len(names) != 1:
        known = f" The agents are: {', '.join(names)}." if names else ""
        raise click.UsageError(f"Say which agent carries on, with --agent NAME.{known}")
    return names[0]


def _read(client: Client, run_id: str, turn: int | None) -> tuple[list[Message], dict[str, str]]:
    """The messages, and the status of each call that has no result in them, as of one moment."""
    for _ in range(_MOST_READS):
        before = _open_statuses(client, run_id)
        messages = list(output.counted(client.messages(run_id, details=True), "messages"))
        messages = messages if turn is None else first_turns(messages, turn)
        if not (open_calls := unanswered(messages)):
            return messages, {}
        if len(before) == len(open_calls) and before == _open_statuses(client, run_id):
            return messages, dict(zip(open_calls, before.values(), strict=True))
    raise Conflict("run_busy", f"Run {run_id} keeps changing. Export it once it waits or ends.")


def _open_statuses(client: Client, run_id: str) -> dict[str, str]:
    return {call.id: call.status for call in run_view.still_open(client.get(run_id))}
