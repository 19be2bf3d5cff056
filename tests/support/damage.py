"""Spoiling JSON in every way that a server might."""

from copy import deepcopy

from hypothesis import strategies as st

ODD = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        float("nan"),
        "",
        "\ud800",
        "function_call",
        [],
        [None],
        [{}],
        {},
        {"a": []},
    ]
)


def damaged(whole, data):
    """A copy with up to three values replaced, as drawn from hypothesis's `data`."""
    copy = deepcopy(whole)
    for _ in range(data.draw(st.integers(1, 3))):
        holder, key = data.draw(st.sampled_from(list(places(copy))))
        holder[key] = deepcopy(data.draw(ODD))
    return copy


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])
