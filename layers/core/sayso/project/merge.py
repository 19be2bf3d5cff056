"""Merging Sayso's changes to the template with a user's.

Git merges by line, and takes changes to neighbouring lines for a conflict. Nearly every project
edits `WorkerFunction`, so that one resource is merged by property, and the user's edit wins.
"""

import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from sayso.errors import SetupError

_MOST_CONFLICTS = 127  # Git exits with their number, or with more than this when it fails.
# The lines that follow, while they are indented that far. Blank ones and comments may lie between.
_INSIDE = r"(?:(?: *(?:#.*)?\n)*? {%d}.*\n)*"
_WORKER = re.compile(rf"^  WorkerFunction:(?s:.*?)^    Properties:.*\n({_INSIDE % 5})", re.M)
_PROPERTY = re.compile(r"^      (\w+):.*\n(?:(?!      \w).*\n)*", re.M)
_SUBSCRIPTION = re.compile(rf"^        Notices:.*\n{_INSIDE % 9}", re.M)
_FAILED_EVENTS = re.compile(rf"^      EventInvokeConfig:(?=(?s:.*)FailedEvents).*\n{_INSIDE % 7}")
_EMPTY_EVENTS = re.compile(r"^      Events:\n(?=(?: *(?:#.*)?\n)*\Z)")
_PLACE = "      # The worker's properties\n"


def merge(yours: str, base: str, new: str) -> tuple[str, int]:
    """`base` is the template as Sayso last wrote it. Also returns the number of conflicts."""
    if base in (yours, new):
        return (new if yours == base else yours), 0
    workers = [found for text in (yours, base, new) if (found := _WORKER.search(text))]
    if len(workers) < len((yours, base, new)):
        return _by_line(yours, base, new)
    rest = (each.string[: each.start(1)] + _PLACE + each.string[each.end(1) :] for each in workers)
    merged, conflicts = _by_line(*rest)
    own_globals = _globals(yours) - _globals(base)
    properties = _by_property(workers[0][1], workers[1][1], workers[2][1], own_globals)
    return merged.replace(_PLACE, properties), conflicts


def _by_property(yours: str, base: str, new: str, own_globals: set[str]) -> str:
    mine, old, fresh = ({m[1]: m[0] for m in _PROPERTY.finditer(t)} for t in (yours, base, new))
    merged = [re.split(_PROPERTY, yours)[0]]  # A comment above the first property.
    for name in fresh | mine:
        if mine.get(name) != old.get(name):
            merged.append(_without_saysos_part(mine.get(name, "")))
        elif name in mine or name not in own_globals:  # A new property would override the global.
            merged.append(fresh.get(name, ""))
    return "".join(merged)


def _without_saysos_part(text: str) -> str:
    """In 0.1 the worker took Sayso's notices, and held Sayso's rights."""
    text = _SUBSCRIPTION.sub("", re.sub(r"\bEnginePolicy\b", "WorkerPolicy", text))
    return _EMPTY_EVENTS.sub("", _FAILED_EVENTS.sub("", text))


def _globals(template: str) -> set[str]:
    section = re.search(rf"^Globals:.*\n{_INSIDE % 1}", template, re.M)
    return set(re.findall(r"^    (\w+):", section[0] if section else "", re.M))


def _by_line(*texts: str) -> tuple[str, int]:
    if not shutil.which("git"):
        raise SetupError("no_git", "Keeping your edits to the template needs git on PATH.")
    with TemporaryDirectory() as scratch:
        names = ["yours", "base", "sayso"]
        for name, text in zip(names, texts, strict=True):
            Path(scratch, name).write_bytes(text.encode())
        command = ["git", "merge-file", "--stdout", *names]
        done = subprocess.run(command, cwd=scratch, capture_output=True, encoding="utf-8")
    if not 0 <= done.returncode <= _MOST_CONFLICTS:
        raise SetupError("merge_failed", f"git could not merge the template: {done.stderr.strip()}")
    return done.stdout, done.returncode
