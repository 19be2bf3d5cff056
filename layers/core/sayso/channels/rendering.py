"""Jinja2, set up so that no value can be printed as markup or with hidden characters."""

from datetime import timedelta
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup, escape

from sayso.channels.layout import lay_out, split_preview
from sayso.channels.phrases import when
from sayso.core.text import as_escape, visible

_UNITS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}


@cache
def templates(package: str) -> Environment:
    """The templates in a package's `templates` folder."""
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        finalize=_finalize,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"marked": _marked, "roughly": _roughly, "tabbed": _tabbed, "when": when}
    environment.globals |= {"lay_out": lay_out, "split_preview": split_preview}
    return environment


def _finalize(value: object) -> object:
    return value if isinstance(value, Markup) else visible(str(value))


def _marked(text: str) -> Markup:
    """Text with its lines, and with each hidden character highlighted to tell it from an escape."""
    html = visible(
        str(escape(text)), keep_lines=True, spell=lambda c: f"<mark>{as_escape(c)}</mark>"
    )
    return Markup(html.replace("</mark><mark>", ""))


def _tabbed(line: str) -> Markup:
    """One line with its tabs, for a plain-text template. It escapes no HTML."""
    return Markup("\t".join(map(visible, line.split("\t"))))


def _roughly(time: timedelta) -> str:
    for unit, length in _UNITS.items():
        if time >= 2 * length:
            return f"{round(time / length)} {unit}s"
    return "a minute or so"
