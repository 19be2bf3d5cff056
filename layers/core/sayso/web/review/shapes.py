"""What a JSON Schema says about one value, as far as a form needs to know."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from pydantic import JsonValue

from sayso.tools.schemas import Schema, resolve


@dataclass(frozen=True)
class Shape:
    root: Schema
    schema: Schema
    """With its references followed, and without its `null` alternative."""

    is_nullable: bool

    @classmethod
    def of(cls, declared: object, root: Schema) -> Self:
        schema = _flatten(declared, root)
        variants = [_flatten(variant, root) for variant in _variants(schema)]
        solid = [variant for variant in variants if variant.get("type") != "null"]
        outer = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf")}
        if len(solid) == 1:
            return cls(root, {**solid[0], **outer, "type": solid[0].get("type")}, len(variants) > 1)
        return cls(root, outer | ({"anyOf": solid} if solid else {}), len(solid) < len(variants))

    @property
    def types(self) -> set[str | None]:
        """None stands for an alternative whose type is not stated."""
        return set(map(_type_of, self._alternatives))

    @property
    def options(self) -> list[JsonValue]:
        """All the values that it takes, if they can be listed."""
        listed = list(map(_options, self._alternatives))
        return [value for each in listed for value in each] if all(listed) else []

    @property
    def description(self) -> str:
        return " ".join(str(self.schema.get("description", "")).split())

    @property
    def properties(self) -> list[str]:
        return list(self.schema.get("properties", ()))

    @property
    def positions(self) -> list[object]:
        """The schemas of a tuple's items."""
        positions = self.schema.get("prefixItems", self.schema.get("items"))
        return positions if isinstance(positions, list) else []

    @property
    def holds_secret(self) -> bool:
        return self.mentions("writeOnly", True) or self.mentions("format", "password")

    @property
    def _alternatives(self) -> list[Schema]:
        declared = self.schema.get("anyOf", [self.schema])
        return [_flatten(each, self.root) for each in declared]

    def requires(self, key: str) -> bool:
        return key in self.schema.get("required", ())

    def member(self, key: str) -> Self:
        others = self.schema.get("additionalProperties")
        return self.of(self.schema.get("properties", {}).get(key, others), self.root)

    def item(self, place: int) -> Self:
        is_fixed = place < len(self.positions)
        return self.of(self.positions[place] if is_fixed else self.schema.get("items"), self.root)

    def mentions(self, keyword: str, value: object) -> bool:
        """Whether the schema says this of the value, or of anything inside it."""
        return any(each.get(keyword) == value for each in _within(self.schema, self.root, set()))


def _flatten(declared: object, root: Schema) -> Schema:
    """One schema from a reference and the parts of an `allOf`. `true` is a schema too."""
    schema = dict(resolve(declared, root)) if isinstance(declared, Mapping) else {}
    for part in schema.pop("allOf", ()):
        other = resolve(part, root) if isinstance(part, Mapping) else {}
        properties = {**other.get("properties", {}), **schema.get("properties", {})}
        required = [*other.get("required", ()), *schema.get("required", ())]
        schema = {**other, **schema, "properties": properties, "required": required}
    return schema


def _variants(schema: Schema) -> list[object]:
    if isinstance(schema.get("type"), list):
        return [{**schema, "type": name} for name in schema["type"]]
    if "type" in schema or "properties" in schema:
        return []  # Alternatives then only add rules, such as which keys are required.
    return list(schema.get("anyOf", schema.get("oneOf", ())))


def _type_of(schema: Schema) -> str | None:
    declared = schema.get("type") or ("object" if schema.get("properties") else None)
    return declared if isinstance(declared, str) else None


def _options(schema: Schema) -> list[JsonValue]:
    if "const" in schema:
        return [schema["const"]]
    return list(schema.get("enum", [True, False] if schema.get("type") == "boolean" else []))


def _within(part: object, root: Schema, followed: set[str]) -> Iterator[Schema]:
    if isinstance(part, Mapping):
        reference = part.get("$ref")
        if isinstance(reference, str) and reference not in followed:
            followed.add(reference)
            yield from _within(resolve(part, root), root, followed)
        yield part
        part = list(part.values())
    for inner in part if isinstance(part, list) else ():
        yield from _within(inner, root, followed)
