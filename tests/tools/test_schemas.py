import pytest

from sayso.tools.schemas import alternatives, decode_strings, resolve

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
NAMES = {"type": "array", "items": TEXT}
ROOT = {
    "definitions": {"a/b c": TEXT, "alias": {"$ref": "#/definitions/a~1b%20c"}},
    "$defs": {
        "loop": {"$ref": "#/$defs/loop"},
        "nested": {"anyOf": [NUMBER, {"$ref": "#/$defs/nested"}, {"oneOf": [TEXT]}]},
    },
}


@pytest.mark.parametrize(
    ("reference", "found"),
    [
        ("#/definitions/alias", TEXT),
        ("#/$defs/nested/anyOf/0", NUMBER),
        ("#", ROOT),
        ("#/$defs/loop", {}),
        ("#/$defs/missing", {}),
        ("other.json#/definitions/alias", {}),
    ],
)
def test_a_reference_is_followed_within_its_document(reference, found):
    assert resolve({"$ref": reference, "title": "Mine"}, ROOT) == found | {"title": "Mine"}


def test_a_union_is_flattened_even_if_it_holds_itself():
    assert alternatives({"allOf": [{"$ref": "#/$defs/nested"}]}, ROOT) == [NUMBER, TEXT]


def holding(schema):
    return {"type": "object", "properties": {"a": schema}}


@pytest.mark.parametrize(
    ("schema", "given", "read"),
    [
        (NAMES, '["[1]"]', ["[1]"]),
        (NUMBER, "5", 5),
        (NUMBER, "true", "true"),
        (NUMBER, "6.000", "6.000"),
        ({"type": "number"}, "1.000000000000000001", "1.000000000000000001"),
        ({"type": ["boolean", "null"]}, "false", False),
        ({"type": ["array", "string"]}, "[]", "[]"),
        ({"enum": ["[]", []]}, "[]", "[]"),
        (True, "[]", "[]"),
        ({"type": "object"}, "", ""),
        ({"anyOf": [holding(NAMES), holding(TEXT)]}, {"a": "[]"}, {"a": "[]"}),
        ({"anyOf": [holding(NAMES), {"type": "object"}]}, {"a": "[]"}, {"a": "[]"}),
        ({"anyOf": [holding(NAMES), {"type": "null"}]}, {"a": "[]"}, {"a": []}),
    ],
)
def test_a_string_is_decoded_only_where_it_has_one_reading(schema, given, read):
    assert decode_strings({"a": given}, holding(schema)) == {"a": read}
