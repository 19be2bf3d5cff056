"""Choosing a command's `Target` from its options, and opening it."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from sayso.cli.options import (
    agents_option,
    as_option,
    show_requests_option,
    stack_option,
    state_option,
)
from sayso.cli.target import Target
from sayso.client import Client

Command = Callable[..., Any]


_LOCAL_ONLY = {
    "state": "--state",
    "agents": "--agents",
    "principal": "--as",
    "show_requests": "--show-requests",
}


def with_target(*, works: bool, takes_agents: bool = True) -> Callable[[Command], Command]:
    """Add `--stack`, `--state` and `--agents` to a command, and pass it its `Target` first.

    A command that `works` may lead to a model request or a tool. Locally its agents file is loaded
    and checked before anything is stored.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def targeted(stack: str | None, **params: Any) -> Any:
            local = {name: params.pop(name) for name in _LOCAL_ONLY if name in params}
            if stack is None:
                opening = local_target(works=works, run_id=params.get("run_id"), **local)
            else:
                opening = _deployed_target(stack)
            with opening as target:
                return command(target, **params)

        options = [
            stack_option,
            state_option,
            *([agents_option] if takes_agents else []),
            as_option,
        ]
        options += [show_requests_option] if works else []
        return functools.reduce(lambda c, option: option(c), reversed(options), targeted)

    return decorate


@contextmanager
def local_target(state: Path, *, principal: str | None = None, **details: Any) -> Iterator[Target]:
    from sayso.cli.workspace import open_workspace

    with open_workspace(state, **details) as local:
        # One try, since there is no network and the commit loop does its own retries.
        client = Client(local.stack.request, principal=principal, tries=1)
        yield Target(client, local=local, principal=principal)


@contextmanager
def _deployed_target(name: str) -> Iterator[Target]:
    context = click.get_current_context()
    for parameter, option in _LOCAL_ONLY.items():
        if context.get_parameter_source(parameter) == ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{option} is for local state, and cannot go with --stack.")
    if not name.strip():  # As from a shell variable that is not set.
        raise click.UsageError("--stack needs the stack's name.")
    from sayso.client.aws import project_session

    with Client.for_stack(name, project_session(name)) as client:
        yield Target(client, stack_name=name)
