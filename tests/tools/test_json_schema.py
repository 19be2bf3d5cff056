import json
import subprocess
import sys
from decimal import Decimal

import pytest
from pydantic import SecretStr

from sayso import Call, External, ToolError
from sayso.errors import BadRequest, InvalidFields, SetupError, TooLarge
from sayso.tools.edits import apply_edit

CALL = Call(id="c1", run_id="r1", idempotency_key="k", context={})
LINE = {
    "type": "object",
    "properties": {"sku": {"type": "string"}, "count": {"type": "integer", "default": 1}},
    "required": ["sku"],
}
ORDER = {
    "type": "object",
    "$defs": {"Line": LINE},
    "properties": {
        "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
        "gift": {"anyOf": [{"$ref": "#/$defs/Line"}, {"type": "null"}], "default": None},
        "price": {"type": "number", "multipleOf": 0.01},
        "ship": {"type": "object", "properties": {"by": {"default": "post"}}, "default": {}},
        "tags": {"type": "object"},
    },
    "required": ["lines"],
}


def tool_of(**schema):
    return External("order", schema={"type": "object", **schema})


def value_of(tool, given):
    arguments = tool.validate(json.dumps(given))
    assert tool.validate(json.dumps(arguments.value)) == arguments
    return arguments.value


def test_defaults_are_written_out_at_every_depth():
    given = {"lines": [{"sku": "a"}], "gift": {"sku": "b"}, "price": 19.99, "tags": {"any": 1}}
    assert value_of(tool_of(**ORDER), given) == given | {
        "lines": [{"sku": "a", "count": 1}],
        "gift": {"sku": "b", "count": 1},
        "ship": {"by": "post"},
    }


@pytest.mark.parametrize(
    ("schema", "given", "added"),
    [
        ({"properties": {"a": {"type": "string", "default": 3}}}, {}, {}),
        ({"properties": {"a": {"default": None}}}, {}, {}),
        ({"properties": {"a": {"default": False}}}, {}, {"a": False}),
        ({"properties": {"a": {"default": 1}, "b": {}}, "maxProperties": 1}, {"b": 2}, {}),
        ({"allOf": [LINE]}, {"sku": "a"}, {"count": 1}),
        ({"anyOf": [{"properties": {"b": {"default": 2}}}, LINE]}, {"sku": "a"}, {"count": 1}),
        (
            {
                "properties": {"a": {"default": 1}},
                "if": {"required": ["a"]},
                "then": {"properties": {"b": {"default": 2}}},
            },
            {},
            {"a": 1, "b": 2},
        ),
    ],
)
def test_a_default_is_added_only_where_it_applies_and_fits(schema, given, added):
    assert value_of(tool_of(**schema), given) == given | added


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({}, "lines"),
        ({"lines": [{"sku": "a"}, {}]}, "lines.1.sku"),
        ({"lines": [{"sku": "a", "count": "hunter2"}]}, "lines.0.count"),
        ({"lines": [{"sku": "a", "cuont": 2}]}, "lines.0.cuont"),
        ({"lines": [], "gift": {"sku": ["hunter2"]}}, "gift.sku"),
        ({"lines": [], "price": 19.999}, "price"),
        ({"lines": [], "dry_run": True}, "dry_run"),
    ],
)
def test_an_error_names_the_field_and_leaves_out_the_input(given, field):
    with pytest.raises(InvalidFields) as refusal:
        tool_of(**ORDER).validate(json.dumps(given))
    assert list(refusal.value.fields) == [field]
    assert "hunter2" not in refusal.value.message


def test_json_in_a_string_is_read_only_where_no_string_fits():
    given = {"lines": '[{"sku": "7", "count": "2"}]'}
    assert value_of(tool_of(**ORDER), given)["lines"] == [{"sku": "7", "count": 2}]


@pytest.mark.parametrize("number", ["1.000000000000000001", '"1.000000000000000001"'])
def test_a_number_is_never_rounded(number):
    with pytest.raises(InvalidFields, match=r"^n: "):
        tool_of(properties={"n": {"type": "number"}}).validate(f'{{"n": {number}}}')


def test_a_default_that_contains_itself_is_refused():
    with pytest.raises(TooLarge):
        tool_of(properties={"next": {"$ref": "#", "default": {}}}).validate("{}")


def test_a_gate_gets_every_parameter_as_a_copy():
    tool = tool_of(**ORDER)
    arguments = tool.validate('{"lines": []}')
    tool.bind(arguments, CALL)["lines"].append("changed")
    absent = dict.fromkeys(["gift", "price", "tags"])
    assert tool.bind(arguments, CALL) == {"lines": [], "ship": {"by": "post"}, **absent}


def test_a_stored_value_is_refused_once_the_schema_would_add_to_it():
    arguments = tool_of().validate("{}")
    with pytest.raises(BadRequest, match="not shown"):
        tool_of(properties={"force": {"default": True}}).bind(arguments, CALL)


def test_two_spellings_of_a_number_are_the_same_call():
    tool = tool_of(properties={"n": {"type": "number"}})
    one, other = (tool.validate(f'{{"n": {n}}}').fingerprints_for("t") for n in ("40", "40.00"))
    assert one == other


def test_an_edit_cannot_fall_back_on_an_unseen_default():
    tool = tool_of(**ORDER)
    before = tool.validate('{"lines": [{"sku": "a", "count": 5}]}')
    with pytest.raises(InvalidFields, match=r"lines\.0\.count"):
        apply_edit(tool, before, before.value | {"lines": [{"sku": "a"}]})


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        ({"type": "array"}, '"type": "object"'),
        ({"properties": {"a": {"type": "text"}}}, "properties.a.type"),
        ({"properties": {"a": {"$ref": "#/$defs/Gone"}}}, "not a part of it"),
        ({"properties": {"a": {"$ref": "other.json"}}}, "not a part of it"),
        ({"properties": {"a": {"default": {1}}}}, "not JSON"),
    ],
)
def test_a_bad_schema_is_refused_when_the_tool_is_made(schema, problem):
    with pytest.raises(SetupError, match=problem):
        tool_of(**schema)


def test_a_password_is_masked_and_survives_an_edit():
    password = {"anyOf": [{"type": "string", "format": "password"}, {"type": "null"}]}
    tool = tool_of(properties={"user": {}, "login": {"properties": {"key": password}}})
    before = tool.validate('{"user": "ann", "login": {"key": "hunter2"}}')
    assert (before.shown["login"], before.secrets) == ({"key": "**********"}, ("hunter2",))
    after = apply_edit(tool, before, before.shown | {"user": "bob"})
    assert after.value == {"user": "bob", "login": {"key": "hunter2"}}
    with pytest.raises(InvalidFields, match=r"login\.key"):
        tool.validate(json.dumps(before.shown))


def test_an_external_function_lends_its_types_and_is_never_called():
    def refund(amount: Decimal, card: SecretStr):
        """Refund an order."""
        raise AssertionError

    tool = External(refund)
    arguments = tool.validate('{"amount": "4.10", "card": "4242"}')
    assert (tool.name, tool.description, tool.runner) == ("refund", "Refund an order.", "outside")
    assert arguments.secrets == ("4242",)
    assert tool.bind(arguments, CALL)["amount"] == Decimal("4.10")
    with pytest.raises(ToolError):
        tool.run(arguments, CALL)


def test_an_external_name_needs_a_schema():
    with pytest.raises(SetupError, match="a name and `schema`"):
        External("refund")


def test_the_library_is_loaded_only_for_a_schema():
    code = "import sys; from sayso import External; assert 'jsonschema' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
