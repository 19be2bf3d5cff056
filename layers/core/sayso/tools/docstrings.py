"""A function's docstring as the descriptions of a tool and its parameters."""

import inspect
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import docstring_parser

_MARKUP = "Args Arguments Parameters Params param parameter arg argument type optional"


def describe(function: Callable[..., Any], properties: dict[str, dict[str, Any]]) -> str:
    """Add the docstring's descriptions to a schema's `properties`, and return the tool's own.

    The parser drops whatever it has no place for, such as a warning after `Args:`. So unless each
    word has reached the model some other way, the tool's description is the whole docstring.
    """
    text = inspect.getdoc(function) or ""
    try:
        parsed = docstring_parser.parse(text)
    except (docstring_parser.ParseError, IndexError):  # The latter for a line such as ": :".
        return text.strip()
    paragraphs = list(map(_words, re.split(r"\n\s*\n", text)))
    summary = (parsed.description or "").strip()
    parameters = inspect.signature(function).parameters
    kept = [summary]
    for entry in parsed.params:
        if entry.arg_name not in parameters or not entry.description:
            continue
        # A `Call` has no property. The model is not meant to read about it.
        used = properties.get(entry.arg_name, {}).setdefault("description", entry.description)
        # A further paragraph may be about the whole tool, and only happen to follow a parameter.
        if any(_words(used) <= paragraph for paragraph in paragraphs):
            kept.append(used)
    declared = (f"{name} {parameter.annotation}" for name, parameter in parameters.items())
    markup = _words(" ".join([_MARKUP, *declared]))
    lost = _words(text) - _words(" ".join(kept))
    return summary if lost.keys() <= markup.keys() else text.strip()


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text))
