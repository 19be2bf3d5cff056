"""What a tool returned, as text. The tool has run by now, so no value may be refused."""

from collections import deque
from collections.abc import Mapping, ValuesView
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_json

from sayso.core import limits

SCALARS = frozenset((str, int, float, bool, type(None)))

_DEEPEST = 100


def result_text(value: object) -> str:
    text = value if isinstance(value, str) else _Writer().write(value)
    return limits.cut(text, limits.RESULT_BYTES)


def parts_of(value: Any) -> dict[Any, Any] | None:
    """What the JSON of a container would hold, by key, index or field. None for anything else."""
    with suppress(Exception):  # A container of the tool's own making may fail to be read.
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, list | tuple | set | frozenset | deque | ValuesView):
            return dict(enumerate(value))
        if isinstance(value, BaseModel):
            held = vars(value) | (value.model_extra or {})
            names = [*type(value).model_fields, *(value.model_extra or ())]
        elif is_dataclass(value):
            held = {field.name: getattr(value, field.name) for field in fields(value)}
            names = list(held)
        else:
            return None
        declared = getattr(value, "__pydantic_fields__", {})
        return {n: held[n] for n in names if not (n in declared and declared[n].exclude)}
    return None


class _Writer:
    """Leaves out only the part that JSON cannot hold: a receipt's bytes must not cost its id.

    Each container is visited once. One that comes up again gets the same text again, unless it is
    part of a cycle. Following every path through 12 dicts that hold each other would never end.
    """

    def __init__(self) -> None:
        # Each container is kept beside its text, so that no other object can be given its id.
        self._visited: dict[int, tuple[object, str | None]] = {}
        self._omissions = 0
        self._room_for_repeats = limits.RESULT_BYTES

    def write(self, value: object) -> str:
        return (None if _has_repeats(value) else _whole(value)) or self._write(value, 0)

    def _write(self, value: object, depth: int) -> str:
        if isinstance(value, str):
            return _whole(value) or to_json(limits.cut(value, limits.RESULT_BYTES)).decode()
        if type(value) in SCALARS or not (parts := parts_of(value)):
            return _whole(value) or _left_out(value)
        if id(value) in self._visited:
            return self._repeat(value)
        self._visited[id(value)], omissions = (value, None), self._omissions
        text = _left_out(value)
        if depth < _DEEPEST:
            with suppress(Exception):
                text = self._container(value, parts, depth + 1)
        if omissions == self._omissions:
            self._visited[id(value)] = value, text
        return text

    def _repeat(self, value: object) -> str:
        _, text = self._visited[id(value)]
        if text is None or self._room_for_repeats < 0:  # With no room, the result is cut earlier.
            self._omissions += 1
            return _left_out(value)
        self._room_for_repeats -= len(text)
        return text

    def _container(self, value: object, parts: dict[Any, Any], depth: int) -> str:
        if hasattr(value, "__pydantic_serializer__"):
            if text := _whole(value):
                return text
            # It becomes a dict by its own rules, so what it hides stays hidden.
            tangled = {name for name, part in parts.items() if _has_repeats(part)}
            parts = TypeAdapter(Any).dump_python(value, exclude=tangled)
            parts |= {name: _note(getattr(value, name)) for name in sorted(tangled)}
        elif not (isinstance(value, Mapping) or is_dataclass(value)):
            return f"[{','.join(self._write(item, depth) for item in parts.values())}]"
        pairs = (f"{self._key(key)}:{self._write(item, depth)}" for key, item in parts.items())
        return f"{{{','.join(pairs)}}}"

    def _key(self, key: object) -> str:
        pair = _whole({key: 0})
        return pair.removeprefix("{").removesuffix(":0}") if pair else self._write(str(key), 0)


def _has_repeats(value: object) -> bool:
    """Whether some container in a value can be reached by two paths."""
    seen, waiting = {}, deque([value])
    while waiting:
        if parts := parts_of(item := waiting.popleft()):
            if id(item) in seen:
                return True
            seen[id(item)] = item
            waiting += (part for part in parts.values() if type(part) not in SCALARS)
    return False


def _whole(value: object) -> str | None:
    with suppress(Exception):
        return to_json(value, fallback=str, inf_nan_mode="strings").decode()
    return None


def _left_out(value: object) -> str:
    return to_json(_note(value)).decode()


def _note(value: object) -> str:
    return f"[left out: this {type(value).__name__} cannot be written as JSON]"
