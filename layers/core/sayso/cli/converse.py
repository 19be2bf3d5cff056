"""`chat` and `demo`: runs whose calls are decided at the keyboard, as they come."""

import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from sayso.cli import call_view, output, prompts, run_view
from sayso.cli.dates import duration
from sayso.cli.opening import local_target, with_target
from sayso.cli.options import (
    JsonObject,
    context_option,
    requester_option,
    show_requests_option,
    state_option,
)
from sayso.cli.target import Target
from sayso.core.calls.policy import Choice
from sayso.errors import BadRequest, Conflict, Forbidden, TooLarge
from sayso.schema import CallView, RunView

_DEMOS = {
    "support": "Refund $120 of order A-1001",
    "weather": "今日の東京の天気は？",
    "light": "请把灯打开",
}
_WORDS: dict[Choice, tuple[str, ...]] = {
    "approve": ("y", "yes", "approve"),
    "reject": ("n", "no", "reject"),
    "edit": ("edit",),
    "respond": ("respond",),
    "retry": ("retry",),
}


@click.command()
@click.argument("example", type=click.Choice(list(_DEMOS), case_sensitive=False), default="support")
@state_option
@show_requests_option
def demo(example: str, state: Path, show_requests: bool) -> None:
    """Run an example agent, and decide its calls with y or n.

    With no input, the call is left waiting and the command that approves it is printed.
    Unless --state is given, the run is kept in the folder `demo` inside the state folder.
    """
    from sayso.project import bundled

    examples = bundled() / "layers/agents/agents.py"
    source = click.get_current_context().get_parameter_source("state")
    has_own_folder = source != ParameterSource.COMMANDLINE
    if has_own_folder:  # The usual folder is left to the user's own agents file.
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        state /= "demo"
    with local_target(
        state, works=True, agents=examples, takes_over=has_own_folder, show_requests=show_requests
    ) as target:
        target.spells_out_paths = True
        run = target.start(example, _DEMOS[example])
        output.field("user", _DEMOS[example], "bold")
        _leave(target, _converse(target, run.id))


@click.command()
@click.argument("agent", required=False)
@click.option("--run", "run_id", metavar="RUN", help="Continue this run instead of starting one.")
@requester_option
@context_option
@with_target(works=True)
def chat(target: Target, agent: str | None, run_id: str | None, **details: Any) -> None:
    """Talk to AGENT, and decide its calls as they come. Ctrl-D leaves."""
    if (agent is None) == (run_id is None):
        raise click.UsageError("Name either an AGENT or, with --run, a run to continue.")
    if run_id is not None and any(value is not None for value in details.values()):
        raise click.UsageError("--requester and --context are fixed when a run starts.")
    if agent and target.local:
        target.local.stack.engine.agent(agent)  # Before the person has typed a long message.
    if prompts.is_terminal() and sys.stdout.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  Importing it gives `input` line editing.

    family = [] if run_id is None else _converse(target, run_id)
    while not (family and run_view.still_open(family[0])) and (message := _next_message()):
        if family:
            target.client.send(family[0].id, message)
        run = family[0] if family else target.start(agent or "", message, **details)
        family = _converse(target, run.id)
    if family:
        _leave(target, family)


def _next_message() -> str | None:
    while (message := prompts.read_line(output.label("you"))) == "":
        pass
    return message


def _converse(target: Target, run_id: str) -> list[RunView]:
    """Follow a run and ask about each call, until it ends or waits on somebody else."""
    asked: set[str | None] = set()
    while True:
        family = target.narrate(run_id, streams=True)
        call = next((call for call in target.waiting(family) if call.digest not in asked), None)
        if call is None:
            return family
        asked.add(call.digest)
        call_view.print_request(call)
        if call.choices:
            _ask(target, call)


def _ask(target: Target, call: CallView) -> None:
    """The person at the terminal holds the conversation, so they also speak as its requester."""
    offered = [_WORDS[choice][0] for choice in call.choices]
    offered += ["for TIME"] if call.standing_up_to else []
    while (answer := prompts.read_answer(f"Decide [{'/'.join(offered)}/later] ")) is not None:
        if prompts.normalized(answer).partition(":")[0].strip() == "later":
            return
        try:
            if decision := _decision(call, answer):
                target.decide(call, on_behalf_of=run_view.confirmer(call), **decision)
                return
        except (BadRequest, TooLarge, click.BadParameter) as error:
            output.note(error.message)
        except (Conflict, Forbidden) as error:
            output.note(error.message)
            return


def _decision(call: CallView, answer: str) -> dict[str, Any] | None:
    first, *rest = re.split("[:：]", answer, maxsplit=1)
    word, text = prompts.normalized(first), "".join(rest).strip()
    if call.standing_up_to and word.startswith("for "):
        time = duration(word.removeprefix("for "))
        return {"choice": "approve", "standing_for": time, "reason": text or None}
    choice = next((choice for choice in call.choices if word in _WORDS[choice]), None)
    if choice is None:
        output.note("Type one of those. A comment may follow a colon, as in `n: too much`.")
        return None
    details = _details(choice, text)
    return None if details is None else {"choice": choice, **details}


def _details(choice: Choice, text: str) -> dict[str, Any] | None:
    """What goes with a decision, or None if the person gave nothing when asked for it."""
    if choice == "respond":
        result = text or prompts.read_line("Result: ")
        return {"result": result} if result else None
    if choice == "edit":
        if not (typed := text or prompts.read_line("All the arguments, as JSON: ")):
            return None
        return {"arguments": JsonObject()(typed)}
    return {"reason": text or None}


def _leave(target: Target, family: list[RunView]) -> None:
    run, waiting = family[0], target.waiting(family)
    for call in (call for each in family for call in run_view.held(each)):
        call_view.print_held(call)
    for call in waiting:
        output.say()
        output.say(f"{call.tool} still waits, and does not run meanwhile. To decide it later:")
        target.print_commands(call)
    if not waiting:
        output.say()
        output.say(f"The timeline: {target.command('show', run.id)}", "dim")
    if run.status == "failed":
        raise click.exceptions.Exit(1)
