"""What a tool returned, as text. The tool has run by now, so no value may be refused."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from sayso.core import limits


def result_text(value: object) -> str:
    return limits.cut(value if isinstance(value, str) else _json(value), limits.RESULT_BYTES)


def _json(value: object, within: tuple[int, ...] = ()) -> str:
    """Leaves out only the part that JSON cannot hold: a receipt's bytes must not cost its id."""
    with suppress(Exception):
        return to_json(value, fallback=str, inf_nan_mode="strings").decode()
    if id(value) not in within and len(within) < limits.NESTING:
        with suppress(Exception):
            return _piece_by_piece(value, (*within, id(value)))
    return _json(f"[left out: this {type(value).__name__} cannot be written as JSON]")


def _piece_by_piece(value: Any, within: tuple[int, ...]) -> str:
    if isinstance(value, str):
        return to_json(limits.cut(value, limits.RESULT_BYTES)).decode()
    if isinstance(value, list | tuple):
        return f"[{','.join(_json(item, within) for item in value)}]"
    # A model or a dataclass becomes a dict by its own rules, so what it hides stays hidden.
    members = value if isinstance(value, Mapping) else TypeAdapter(Any).dump_python(value)
    pairs = (f"{_json(str(key))}:{_json(item, within)}" for key, item in members.items())
    return f"{{{','.join(pairs)}}}"
