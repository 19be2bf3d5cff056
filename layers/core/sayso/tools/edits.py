"""An approver's edit, which runs only on values that they typed or left as they were."""

from collections.abc import Iterator

from pydantic import JsonValue

from sayso.core.conversation.transcript import as_text
from sayso.core.validation import Path, refuse_at
from sayso.core.values import MASK, Arguments, fingerprint
from sayso.errors import BadRequest, InvalidFields
from sayso.tools.arguments.reading import texts_in, walk
from sayso.tools.schemas import decode_strings
from sayso.tools.tool import Tool

_AMBIGUOUS = "A point in a whole number is ambiguous: 6.000 can mean six or six thousand"
_UNCLEAR = "This item holds a secret. Type it out in full, or leave the item as it was"
_LEFT_OUT = "This is left out, so its default would run unseen. Give the value it should have"


def apply_edit(tool: Tool, before: Arguments, edited: JsonValue) -> Arguments:
    """Validate an edit, in which each mask that was left in place keeps its secret."""
    whole = _restore((), edited, before.shown, before.value)
    after = tool.validate(as_text(whole))
    restored = set(texts_in(whole)) - set(texts_in(edited))
    if not restored <= set(after.secrets) - set(texts_in(after.shown)):
        problem = "arguments: this edit would move a hidden value out of its secret field."
        raise BadRequest("invalid_arguments", problem)
    typed = decode_strings(whole, tool.schema, kinds=(list, dict))
    refuse_at(_points_in_integers(typed, after.value), _AMBIGUOUS)
    refuse_at(_defaulted((), typed, [before.value], tool.spell_out(after)), _LEFT_OUT)
    return after


def _points_in_integers(typed: JsonValue, runs: JsonValue) -> Iterator[Path]:
    """Much of the world writes a point between thousands."""
    integers = {path for path, value in walk(runs) if type(value) is int}
    for path, value in walk(typed):
        if path in integers and isinstance(value, float | str) and "." in str(value):
            yield path


def _defaulted(
    path: Path, typed: JsonValue, origins: list[JsonValue], runs: JsonValue
) -> Iterator[Path]:
    """The keys that `typed` lacks, and that would run with another value than was shown.

    `origins` are what `typed` may be an edit of. Items move, so there can be several.
    """
    if isinstance(typed, dict) and isinstance(runs, dict):
        objects = [origin for origin in origins if isinstance(origin, dict)]
        for key, value in runs.items():
            was = [origin.get(key) for origin in objects] or [None]
            if key in typed:
                yield from _defaulted((*path, key), typed[key], was, value)
            elif set(map(fingerprint, was)) != {fingerprint(value)}:
                yield (*path, key)
    elif isinstance(typed, list) and isinstance(runs, list):
        old = [item for origin in origins if isinstance(origin, list) for item in origin]
        for place, (sources, value) in enumerate(zip(_origins(typed, old), runs, strict=False)):
            yield from _defaulted((*path, place), typed[place], sources, value)


def _origins(typed: list[JsonValue], old: list[JsonValue]) -> Iterator[list[JsonValue]]:
    """For each item: itself if unchanged, else the one that it replaces, else any that is gone."""
    known, kept = set(map(fingerprint, old)), set(map(fingerprint, typed))
    gone = {place: item for place, item in enumerate(old) if fingerprint(item) not in kept}
    for place, item in enumerate(typed):
        if fingerprint(item) in known:
            yield [item]
        elif len(typed) == len(old) and place in gone:
            yield [gone[place]]
        else:
            yield list(gone.values())


def _restore(
    path: tuple[str, ...], edited: JsonValue, shown: JsonValue, real: JsonValue
) -> JsonValue:
    """Put the `real` value back behind each mask that the editor left as it was `shown`."""
    if shown == real:
        return edited
    if edited == shown == MASK:
        return real
    if isinstance(edited, dict) and isinstance(shown, dict) and isinstance(real, dict):
        return {
            key: _restore((*path, key), item, shown.get(key), real.get(key))
            for key, item in edited.items()
        }
    if isinstance(edited, list) and isinstance(shown, list) and isinstance(real, list):
        return _restore_items(path, edited, shown, real)
    return edited


def _restore_items(
    path: tuple[str, ...], edited: list[JsonValue], shown: list[JsonValue], real: list[JsonValue]
) -> list[JsonValue]:
    """Only an unchanged item keeps its secret: a changed one cannot be told from a new one."""
    items, is_unchanged = [], edited == shown
    for place, item in enumerate(edited):
        here = (*path, str(place))
        if MASK not in texts_in(item):
            items.append(item)
        elif is_unchanged or shown.count(item) == 1:
            origin = place if is_unchanged else shown.index(item)
            items.append(_restore(here, item, shown[origin], real[origin]))
        else:
            raise InvalidFields("invalid_arguments", {".".join(here): _UNCLEAR})
    return items
