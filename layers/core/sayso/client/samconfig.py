"""Where `sam deploy` put a stack, according to the `samconfig.toml` in the current folder."""

import tomllib
from pathlib import Path
from typing import Any

from sayso.errors import SetupError

_FILE = Path("samconfig.toml")


def deploy_setting(stack: str, key: str) -> str | None:
    """The stack's `region` or `profile`. An environment for another stack says nothing of it."""
    environments = _environments()
    own = {name: given for name, given in environments.items() if given.get("stack_name") == stack}
    default = environments.get("default", {})
    if "default" in own or not (own or "stack_name" in default):
        own = {"default": default}
    values = {given.get(key) for given in own.values()}
    if len(values) > 1:
        problem = f"{_FILE} gives the stack {stack} a different {key} in {' and '.join(own)}."
        raise SetupError("aws_error", f"{problem} Set AWS_{key.upper()}.")
    return next(iter(values), None)


def _environments() -> dict[str, dict[str, Any]]:
    """The parameters of `sam deploy` in each environment, with the global ones filled in."""
    if not _FILE.is_file():
        return {}
    try:
        document = tomllib.loads(_FILE.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise SetupError("aws_error", f"{_FILE} cannot be read: {error}") from None
    return {
        name: _parameters(commands, "global") | _parameters(commands, "deploy")
        for name, commands in document.items()
        if isinstance(commands, dict)
    }


def _parameters(commands: dict[str, Any], command: str) -> dict[str, Any]:
    return dict(commands.get(command, {}).get("parameters", {}))
