"""Telling whether a deploy has changed one of a gate's functions. Moving it is no change."""

import dis
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from enum import Enum
from functools import partial
from numbers import Number
from types import CodeType, FunctionType, ModuleType

from sayso.core.values import fingerprint

_PLAIN = (type(None), Number, str, bytes, date, time, timedelta, Enum, re.Pattern)


def of_code(function: object) -> str:
    """Changes with the function's own code."""
    return _spell(getattr(function, "__code__", None), ())


def of_meaning(function: object) -> str:
    """Also changes with the plain values that it reads, such as `FLOOR`, and with its helpers."""
    return _spell(function, ())


def _spell(value: object, within: tuple[object, ...]) -> str:
    """The same in every process, unlike the `repr` of a set, of code or of most objects."""
    if isinstance(value, _PLAIN):
        return repr(value)
    if any(value is outer for outer in within):
        return "itself"
    parts = [_spell(part, (*within, value)) for part in _parts(value, within)]
    is_unordered = isinstance(value, set | frozenset | dict)
    return fingerprint(type(value).__name__, *(sorted(parts) if is_unordered else parts))


def _parts(value: object, within: tuple[object, ...]) -> list[object]:
    match value:
        case CodeType():
            return [value.co_code, *value.co_names, *value.co_consts]
        case FunctionType():
            callers = (outer for outer in within if isinstance(outer, FunctionType))
            # A library's function may read a cache, which changes while nothing else does.
            is_foreign = any(caller.__globals__ is not value.__globals__ for caller in callers)
            return [value.__code__, *([] if is_foreign else _values_read(value))]
        case partial():
            return [value.func, value.args, value.keywords]
        case dict():
            return list(value.items())
        case list() | tuple() | set() | frozenset():
            return list(value)
    return []


def _values_read(function: FunctionType) -> Iterator[object]:
    yield from (function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # Its variable has no value yet.
            yield cell.cell_contents
    steps = list(_instructions(function.__code__))
    attributes = [step.argval for step in steps if step.opname == "LOAD_ATTR"]
    for name in (step.argval for step in steps if step.opname == "LOAD_GLOBAL"):
        yield (value := function.__globals__.get(name))
        if isinstance(value, ModuleType | type):  # As in `config.FLOOR`.
            yield from map(vars(value).get, attributes)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
