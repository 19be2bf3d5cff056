"""The names and ids that the strictest model providers accept."""

import re

from sayso.core.values import fingerprint

LONGEST_CALL_ID = 40
LONGEST_TOOL_NAME = 64

TOOL_NAME = re.compile(rf"[A-Za-z0-9_-]{{1,{LONGEST_TOOL_NAME}}}")
PLAIN_ID = re.compile(r"[A-Za-z0-9]{9}")
"""Mistral takes no other call id."""

_NOT_IN_AUTHOR = re.compile(r"[\s<|\\/>]")


def as_tool_name(name: str) -> str:
    return "".join(c if TOOL_NAME.match(c) else "_" for c in name[:LONGEST_TOOL_NAME])


def as_author(name: str) -> str:
    return _NOT_IN_AUTHOR.sub("_", name)


def plain_id(*seed: str | int) -> str:
    """A `PLAIN_ID`, and the same one for the same seed."""
    return fingerprint(*seed)[:9]
