"""Reading a history for the shop's agent."""

import pytest

from sayso.errors import SaysoError
from sayso.formats.history import read_history
from tests.support.histories import shop, tool

SHOP = shop()
FIND = tool("find_order", order_id="A-1")


def read(source, agent=SHOP):
    return read_history(source, agent).messages


def refusal(source, agent=SHOP):
    with pytest.raises(SaysoError) as raised:
        read_history(source, agent)
    assert raised.value.status in (400, 413)
    return raised.value.message
