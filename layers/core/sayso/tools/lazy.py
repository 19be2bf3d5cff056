"""Finishing the work that a tool left in its result, such as a generator that pays as it goes."""

from collections import defaultdict
from collections.abc import AsyncIterator, Coroutine, Iterator, Mapping
from copy import copy
from dataclasses import is_dataclass
from io import IOBase
from itertools import islice
from typing import Any, cast

from pydantic import BaseModel

from sayso.core import limits
from sayso.tools.results import SCALARS, parts_of

_MOST_ITEMS = limits.RESULT_BYTES // 2  # The text of a result has no room for more.


def drain(result: object) -> object:
    """Run each iterator in a result to its end, and put a list of its items in its place.

    The tool's own objects are not changed: those that lead to an iterator are copied.
    """
    parts: dict[int, dict[Any, Any]] = {}
    holders = defaultdict(list)
    lazy, waiting = [], [result]
    while waiting:  # Not by recursion, since a result may be of any depth.
        if id(value := waiting.pop()) in parts:
            continue
        if isinstance(value, Coroutine):
            raise TypeError("The tool returned a coroutine that it never awaited.")
        if _is_lazy(value):
            lazy.append(value)
            parts[id(value)] = dict(enumerate(_items(value)))
        else:
            parts[id(value)] = parts_of(value) or {}
        for part in reversed(parts[id(value)].values()):
            if type(part) not in SCALARS:
                holders[id(part)].append(value)
                waiting.append(part)
    return _copies(lazy, holders, parts).get(id(result), result)


def _is_lazy(value: object) -> bool:
    # Reading a file is no work of the tool's, and fails if the file is closed.
    return isinstance(value, Iterator | AsyncIterator) and not isinstance(value, IOBase)


def _items(iterator: Any) -> list[object]:
    if isinstance(iterator, AsyncIterator):
        from sayso.tools.awaiting import collect, wait_for  # asyncio is slow to import.

        items = cast(list[object], wait_for(collect(iterator, _MOST_ITEMS + 1)))
    else:
        items = list(islice(iterator, _MOST_ITEMS + 1))
    if len(items) > _MOST_ITEMS:  # It may never end, and its work is not done until it does.
        raise OverflowError(f"The tool returned an iterator of over {_MOST_ITEMS:,} items.")
    return items


def _copies(
    lazy: list[Any], holders: Mapping[int, list[Any]], parts: Mapping[int, dict[Any, Any]]
) -> dict[int, Any]:
    """By id: a list for each iterator, and a copy of all that holds one, however indirectly."""
    copies, waiting = {}, list(lazy)
    while waiting:
        if id(value := waiting.pop()) not in copies:
            copies[id(value)] = _shallow_copy(value, parts[id(value)])
            waiting += holders.get(id(value), [])
    for original, twin in copies.items():
        put = type(twin).__setitem__ if type(twin) in (list, dict) else _set_field
        for key, part in parts[original].items():
            if id(part) in copies:
                put(twin, key, copies[id(part)])
    return copies


def _shallow_copy(value: Any, parts: dict[Any, Any]) -> Any:
    if not _is_lazy(value) and (isinstance(value, BaseModel) or is_dataclass(value)):
        return copy(value)
    return dict(parts) if isinstance(value, Mapping) else list(parts.values())


def _set_field(record: object, name: str, value: object) -> None:
    if isinstance(record, BaseModel) and record.model_extra and name in record.model_extra:
        record.model_extra[name] = value
    else:
        object.__setattr__(record, name, value)  # It may be frozen.
