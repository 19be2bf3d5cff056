"""Writing to a terminal. Whatever passes through here stays text: never markup, never an escape."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from datetime import datetime
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

import click
from pydantic_core import to_json

from sayso.core.text import escape_hidden, visible

if TYPE_CHECKING:
    from rich.console import Console

_Item = TypeVar("_Item")

_LABEL_WIDTH = 10


def say(text: str = "", style: str = "") -> None:
    """One line on stdout. `style` is Rich's, such as "bold red"."""
    _print((visible(text), style))


def label(name: str) -> str:
    return f"{visible(name):<{_LABEL_WIDTH - 1}} "


def field(name: str, text: str, style: str = "") -> None:
    """Text beside a label. Later lines are set off, so that none can pass for one of ours."""
    _print((label(name), style or "dim"), (_set_off(text), ""))


def begin_field(name: str, style: str) -> None:
    """A `field` whose text comes in pieces. `say()` ends it."""
    _print((label(name), style), end="")


def extend_field(piece: str) -> None:
    _print((_set_off(piece), ""), end="")


def _set_off(text: str) -> str:
    lines = visible(text.replace("\r\n", "\n").expandtabs(4), keep_lines=True).split("\n")
    return f"\n{'│':>{_LABEL_WIDTH - 1}} ".join(lines)


def note(text: str, *, keep_lines: bool = False) -> None:
    """On stderr, in one write so that threads do not interleave."""
    sys.stderr.write(f"{visible(text, keep_lines=keep_lines)}\n")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Columns that line up in any script. No cell is cut or wrapped, so each can be copied."""
    from rich.cells import cell_len

    lines = [[visible(cell) for cell in row] for row in chain([headings], rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    padded = [
        "  ".join(cell + " " * (w - cell_len(cell)) for cell, w in zip(line, widths, strict=True))
        for line in lines
    ]
    say(padded[0].rstrip(), "bold")
    click.echo("".join(f"{line.rstrip()}\n" for line in padded[1:]), nl=False)


def json_text(value: object, indent: int | None = 2) -> str:
    """JSON that is readable in any language, with only the characters that hide as escapes."""
    return escape_hidden(to_json(value, indent=indent).decode())


def print_json(value: object) -> None:
    click.echo(json_text(value).encode())


def reserving_stdout(for_json: bool) -> AbstractContextManager[object]:
    """Send all that is printed to stderr, so that not even a tool's output gets into the JSON."""
    return redirect_stdout(sys.stderr) if for_json else nullcontext()


def local_time(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S %Z}"


@contextmanager
def progress(doing: str | Callable[[], str]) -> Iterator[None]:
    """A spinner while the block runs, if a person is watching."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner, shares_screen = Spinner("dots"), sys.stdout.isatty()

    def frame() -> Spinner:
        spinner.text = Text(visible(doing() if callable(doing) else doing), "dim")
        return spinner

    console = _console(stderr=not shares_screen)
    with Live(console=console, get_renderable=frame, transient=True, redirect_stdout=shares_screen):
        yield


def counted(items: Iterable[_Item], what: str) -> Iterator[_Item]:
    """The items of a long listing, with a running count for a person who is watching."""
    count = 0
    with progress(lambda: f"Read {count:,} {what}"):
        for item in items:
            count += 1
            yield item


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Show what the workers log. Only a fault in the developer's own code has a traceback."""
    logger = logging.getLogger("sayso")
    before = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [_PlainLog(logging.WARNING)], False
    try:
        yield
    finally:
        logger.handlers, logger.propagate = before


class _PlainLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        cause = f" ({type(error).__name__}: {error})" if error else ""
        # Later lines are set off, since an error's text may repeat what a model wrote.
        message = record.getMessage().rstrip().replace("\n", "\n│ ")
        note(f"{message}{visible(cause)}", keep_lines=True)


def _print(*parts: tuple[str, str], end: str = "\n") -> None:
    if not sys.stdout.isatty():
        click.echo(("".join(text for text, _ in parts) + end).encode(), nl=False)
        return
    from rich.style import Style

    # Styled but not laid out by Rich, which would take minutes over a long listing.
    console = _console(stderr=False)
    if console.color_system and not console.no_color:
        parts = tuple((Style.parse(style).render(text), "") for text, style in parts)
    print("".join(text for text, _ in parts), end=end, flush=True)


@cache
def _console(*, stderr: bool) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
