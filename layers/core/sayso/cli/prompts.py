"""Reading what a person types, or what a script pipes in."""

import sys
import unicodedata

from sayso.cli import output


def is_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def read_line(prompt: str) -> str | None:
    """None once the input has ended."""
    try:
        line = input(prompt) if sys.stdin else None
    except EOFError:
        line = None
    except KeyboardInterrupt:
        output.say()
        raise
    line = line and line.removeprefix("\ufeff").strip()
    if line is None or not is_terminal():  # Nothing was echoed, not even the end of the line.
        output.say(line or "")
    return line


def read_answer(question: str) -> str | None:
    """Keys pressed before a call was shown are dropped, so that they cannot approve it."""
    if is_terminal() and sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    return read_line(question)


def normalized(answer: str) -> str:
    """As typed in any letter case, or in the full-width letters of an input method."""
    return unicodedata.normalize("NFKC", answer).strip().casefold()


def is_yes(answer: str | None) -> bool:
    return normalized(answer or "") in ("y", "yes")
