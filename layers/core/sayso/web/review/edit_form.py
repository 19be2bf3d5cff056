"""A form for a call's arguments, built from its tool's schema.

The page runs no script, so adding or removing an item sends the form and draws it again. Each list
and each optional object keeps its state in a hidden field, and its buttons each name a new state.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import JsonValue

from sayso.channels.changes import Path
from sayso.channels.layout import count_parts
from sayso.core.values import MASK, Json
from sayso.errors import BadRequest, InvalidFields
from sayso.tools.tool import Tool
from sayso.web.review.inputs import ABSENT, Form, Input, Value, holds_mask
from sayso.web.review.shapes import Shape

UNSET, SET = "unset", "set"

# Past these a value is edited as JSON.
_MOST_PARTS = 500
_MOST_ITEMS = 100
_DEEPEST = 8


@dataclass
class Group:
    """An object or a list, with a field for each of its members."""

    name: str
    path: Path
    shape: Shape
    kind: Literal["object", "list"]
    value: Value
    is_required: bool
    state: str
    """`UNSET`, `SET`, or for a list the ids of its items. An item's id is its place in `value`."""

    fields: dict[str, "Input | Group"]
    """By key, or by id."""

    @property
    def is_set(self) -> bool:
        return self.state != UNSET

    @property
    def may_be_unset(self) -> bool:
        was_unset = self.value in (None, ABSENT) and not self.is_required
        return self.shape.is_nullable or was_unset

    @property
    def can_resize(self) -> bool:
        return self.kind == "list" and not self.shape.positions

    @property
    def can_grow(self) -> bool:
        most = min(self.shape.schema.get("maxItems", _MOST_ITEMS), _MOST_ITEMS)
        return self.can_resize and len(self.fields) < most

    @property
    def state_with_another(self) -> str:
        """A new item never takes the id of an old one, whose values and secrets it would get."""
        new = max([len(_items(self.value)), *(int(id) + 1 for id in self.fields)])
        return ",".join([*self.fields, str(new)])

    def state_without(self, id: str) -> str:
        return ",".join(other for other in self.fields if other != id)

    def walk(self) -> Iterator["Input | Group"]:
        for field in self.fields.values():
            yield field
            if isinstance(field, Group):
                yield from field.walk()

    def read(self, problems: dict[str, str]) -> Value:
        if not self.is_set:
            return self.value if self.value is ABSENT and not self.is_required else None
        values = {key: _read(field, problems) for key, field in self.fields.items()}
        present: Json = {key: value for key, value in values.items() if value is not ABSENT}
        return present if self.kind == "object" else list(present.values())


class EditForm:
    def __init__(self, tool: Tool, arguments: Json, form: Form) -> None:
        """`arguments` are as shown. The engine puts back the secret behind each mask."""
        self._takes_secrets = tool.takes_secrets
        self._pressed, _, state = form.get("change", "").partition("=")
        self._form = {**form, self._pressed: state}
        self._has_grown = len(state) > len(form.get(self._pressed, ""))
        self.root = Group(
            "field", (), Shape.of(tool.schema, tool.schema), "object", arguments, True, SET, {}
        )
        self._add_members(self.root)

    @property
    def inputs(self) -> list[Input]:
        return [field for field in self.root.walk() if isinstance(field, Input)]

    @property
    def focus(self) -> str | None:
        """The field at which to go on, after a button has added or removed something."""
        for field in self.root.walk():
            if isinstance(field, Group) and field.name == self._pressed:
                is_added = field.kind == "list" and field.fields and self._has_grown
                return [*field.fields.values()][-1].name if is_added else field.name
        return None

    @property
    def entries(self) -> dict[str, str]:
        """What another page has to carry, to come back to this form. It holds no secret."""
        entries = {}
        for field in self.root.walk():
            if isinstance(field, Group):
                entries[field.name] = field.state
            elif field.is_changed and not field.is_withheld:
                entries |= field.entries
        return entries

    def read(self) -> Json:
        """All the arguments, with what was typed in its place."""
        problems: dict[str, str] = {}
        arguments = self.root.read(problems)
        if problems:
            raise InvalidFields("invalid_arguments", problems)
        assert isinstance(arguments, dict)
        return arguments

    def place(self, problems: Mapping[str, str]) -> dict[str, list[str]]:
        """Problems by the name of the field that each is about, or under "" if there is none."""
        names = {dotted(field.path): field.name for field in self.root.walk()}
        placed: dict[str, list[str]] = {}
        for path, problem in problems.items():
            owners = (each for each in names if f"{path}.".startswith(f"{each}."))
            owner = max(owners, key=len, default=None)
            text = problem if owner == path else f"{path}: {problem}"
            placed.setdefault("" if owner is None else names[owner], []).append(text)
        return placed

    def _field(
        self, name: str, path: Path, shape: Shape, value: Value, *, is_required: bool
    ) -> Input | Group:
        kind = _group_kind(shape, value) if len(path) < _DEEPEST else None
        if kind is None:
            is_secret = self._takes_secrets and (holds_mask(value) or shape.holds_secret)
            return Input(name, path, shape, value, is_required, is_secret, self._form)
        is_needed = is_required and not shape.is_nullable
        starts_set = is_needed or value not in (None, ABSENT)
        state = self._form.get(name, SET if starts_set else UNSET)
        group = Group(name, path, shape, kind, value, is_required, state, {})
        if group.is_set:
            (self._add_members if kind == "object" else self._add_items)(group)
        return group

    def _add_members(self, group: Group) -> None:
        old = group.value if isinstance(group.value, dict) else None
        # A key that the call left out is offered empty, and stays out unless it is filled.
        for place, key in enumerate(dict.fromkeys([*(old or ()), *group.shape.properties])):
            shape = group.shape.member(key)
            value = self._default(shape) if old is None else old.get(key, ABSENT)
            name, path = f"{group.name}-{place}", (*group.path, key)
            group.fields[key] = self._field(
                name, path, shape, value, is_required=group.shape.requires(key)
            )

    def _add_items(self, group: Group) -> None:
        old = _items(group.value)
        if group.state == SET:
            group.state = ",".join(map(str, range(len(old) or len(group.shape.positions))))
        ids = [id for id in group.state.split(",") if id.isdecimal() and len(id) < 6]
        for place, id in enumerate(dict.fromkeys(ids[:_MOST_ITEMS])):
            value = old[int(id)] if int(id) < len(old) else ABSENT
            name, path, shape = f"{group.name}-{id}", (*group.path, place), group.shape.item(place)
            group.fields[id] = self._field(name, path, shape, value, is_required=True)

    def _default(self, shape: Shape) -> Value:
        """For a member of a new object. A schema shows a secret's default only as a mask."""
        default: Value = shape.schema.get("default", ABSENT)
        return ABSENT if self._takes_secrets and shape.holds_secret else default


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def _group_kind(shape: Shape, value: Value) -> Literal["object", "list"] | None:
    is_unset = value is None or value is ABSENT
    if value == MASK or shape.options or (value is not ABSENT and count_parts(value) > _MOST_PARTS):
        return None
    if shape.types == {"object"} and shape.properties and (is_unset or isinstance(value, dict)):
        return "object"
    if shape.types == {"array"} and (is_unset or isinstance(value, list)):
        is_described = shape.positions or shape.schema.get("items")
        return "list" if is_described and len(_items(value)) <= _MOST_ITEMS else None
    return None


def _items(value: Value) -> list[JsonValue]:
    return value if isinstance(value, list) else []


def _read(field: Input | Group, problems: dict[str, str]) -> Value:
    if isinstance(field, Group):
        return field.read(problems)
    try:
        return field.read()
    except (ValueError, BadRequest) as error:
        problems[dotted(field.path)] = str(error)
        return None
