"""What a model or a dataclass holds, under the keys by which validation reads it."""

from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

from pydantic import AliasChoices, BaseModel
from pydantic.fields import FieldInfo

from sayso.tools.signature import Parameters

_UNDECLARED = FieldInfo()


class Member(NamedTuple):
    value: Any
    dump_key: str
    is_default: bool
    is_unset: bool
    """It is None only because nobody gave it, which `exclude_unset` must still be able to tell."""


def members_of(value: Any) -> dict[str, Member] | None:
    if isinstance(value, BaseModel):
        # Iterating the model would also give the values of its cached properties.
        own = {name: getattr(value, name) for name in type(value).model_fields}
        taken = own | (value.model_extra or {})
        held = [(name, item, name not in value.model_fields_set) for name, item in taken.items()]
    elif is_dataclass(value):
        items = [(field, getattr(value, field.name)) for field in fields(value) if field.init]
        held = [(field.name, item, item is field.default) for field, item in items]
    else:
        return None
    declared = getattr(type(value), "__pydantic_fields__", {})
    can_tell = isinstance(value, BaseModel) and not isinstance(value, Parameters)
    members = {}
    for name, item, is_default in held:
        field = declared.get(name, _UNDECLARED)
        is_unset = can_tell and is_default and item is None and field.default is None
        dump_key = field.serialization_alias or name
        members[_input_key(field) or name] = Member(item, dump_key, is_default, is_unset)
    return members


def _input_key(field: FieldInfo) -> str | None:
    alias = field.validation_alias
    if isinstance(alias, AliasChoices):
        return next((choice for choice in alias.choices if isinstance(choice, str)), None)
    return alias if isinstance(alias, str) else None
