"""A shop's agent that records what it runs, and short ways to write its histories."""

import json
from typing import Literal

from pydantic import BaseModel, SecretStr

from sayso import Agent, Gate

ran = []


class Line(BaseModel):
    item_id: str


class BillingPlugin:
    def refund_order(self, order_id: str, cents: int = 100) -> str:
        ran.append(("refund", order_id, cents))
        if order_id == "crash":
            raise ConnectionError
        return "refunded"


def find_order(order_id: str) -> str:
    ran.append(("find", order_id))
    return "found"


def ship(lines: list[Line], is_gift: bool, days: Literal[1, 3], note: str | None = None) -> str:
    return "shipped"


def log_in(user_name: str, password: SecretStr) -> str:
    ran.append(("log_in", password.get_secret_value()))
    return f"in with {password.get_secret_value()}"


REFUND = "BillingPlugin-refund_order"


def shop(*more, preview=None, **options):
    """Refunds of up to 5,000 cents match no gate."""
    ran.clear()
    gate = Gate(BillingPlugin(), when=lambda cents: cents > 5_000, preview=preview)
    return Agent("shop", "Be brief.", auto=[find_order], gated=[gate, ship, *more], **options)


def user(content="Hello."):
    return {"role": "user", "content": content}


def says(text, **details):
    return {"role": "assistant", "content": text, **details}


def asks(*calls, **details):
    return says(None, tool_calls=list(calls), **details)


def tool(name, id="c1", /, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
    return {"id": id, "type": "function", "function": function}


def result(id="c1", content="ok"):
    return {"role": "tool", "tool_call_id": id, "content": content}


def image(url, **details):
    return {"type": "image_url", "image_url": {"url": url, **details}}


USAGE = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}

EVERYTHING = [
    {"role": "system", "content": "Answer in Japanese."},
    user(
        [
            {"type": "text", "text": "これを返金して 😀"},
            image("https://example.com/cup.png"),
            image("data:image/png;base64,iVBORw=="),
        ]
    )
    | {"name": "kenji"},
    asks(
        tool("find_order", "c1", order_id="A-1"),
        tool(REFUND, "c2", order_id="A-1", cents=250),
        content="One moment.",
        model="gpt-4o",
        usage=USAGE,
    ),
    result("c1", '{"cents": 250}'),
    result("c2", "refunded"),
    says("返金しました。", model="gpt-4o", usage=USAGE, name="clerk"),
]
