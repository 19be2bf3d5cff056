"""The functions on a gate, which each take some of the tool's parameters by name."""

import inspect
from difflib import get_close_matches
from typing import Any

from sayso.core.values import Arguments
from sayso.tools.python import Function, invoke
from sayso.tools.tool import Call, Tool


def evaluate(function: Function, tool: Tool, arguments: Arguments, call: Call) -> Any:
    """Each gets values of its own, so that none can change what another sees."""
    offered = {"call": call} | tool.bind(arguments, call)
    return invoke(function, {name: offered[name] for name in offered if takes(function, name)})


def takes(function: Function, name: str) -> bool:
    parameters = inspect.signature(function).parameters
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def inputs(function: Function | None, tool: Tool) -> list[str]:
    """The parameters that a function reads, in alphabetical order."""
    names = sorted({*tool.parameter_names, "call"})
    return [name for name in names if function and takes(function, name)]


def signature_problem(name: str, function: Any, tool: Tool) -> str | None:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return f"{name} must be a function."
    known = [*tool.parameter_names, "call"]
    reads_the_call = any(takes(function, each) for each in known)
    for parameter in (p for p in parameters if p.kind is not p.VAR_KEYWORD):
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            return f"{name} must take `{parameter.name}` by name."
        if parameter.name in known:
            continue
        # A default may hold a constant, as in `limit=limit`, but it would also hide a typo.
        is_constant = parameter.default is not parameter.empty and reads_the_call
        if not is_constant or get_close_matches(parameter.name.lower(), known, cutoff=0.75):
            offered = ", ".join(tool.parameter_names) or "nothing"
            return f"{name} takes `{parameter.name}`, but the tool takes {offered}."
    return None
