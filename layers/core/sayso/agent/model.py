"""An agent's choice of model."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, get_args

from pydantic import JsonValue

from sayso.errors import SetupError

Api = Literal["chat", "responses"]

# Sayso sets these itself, or relies on their absence: the stored history is the whole conversation.
_RESERVED = (
    "model",
    "messages",
    "input",
    "previous_response_id",
    "conversation",
    "stream",
    "background",
)


@dataclass(frozen=True)
class Model:
    """Whatever is left out comes from the deployment's settings."""

    name: str | None = None
    _: KW_ONLY
    base_url: str | None = None
    api: Api | None = None
    params: Mapping[str, JsonValue] = field(default_factory=dict)
    """Added to every request, such as `temperature`. None takes a field out of the request."""

    api_key: Callable[[], str] | None = None
    """Called for each request. The deployment's key goes only to the deployment's server."""

    drop: Collection[str] = ()
    """Fields, or types of item, that the server puts in its replies and will not take back."""

    call_defaults: Mapping[str, JsonValue] = field(default_factory=dict)
    """Fields that the server demands of each call in the history, for calls it did not make."""

    def __post_init__(self) -> None:
        for option in ("name", "base_url"):
            if not isinstance(getattr(self, option), str | None):
                raise _mistake(f"`{option}` must be text.")
        if self.api not in (None, *get_args(Api)):
            raise _mistake("`api` must be 'chat' or 'responses'.")
        if not (self.api_key is None or callable(self.api_key)):
            raise _mistake("`api_key` must be a function, so that no key is written in the file.")
        if not isinstance(self.drop, list | tuple | set | frozenset):
            raise _mistake("`drop` must be a list of names.")
        for option in ("params", "call_defaults"):
            try:
                json.dumps({**getattr(self, option)}, allow_nan=False)
            except (TypeError, ValueError) as error:
                raise _mistake(f"`{option}` must be a dict of JSON values: {error}.") from None
        for name in _RESERVED:
            if name in self.params:
                raise _mistake(f"`params` cannot set `{name}`: Sayso manages the conversation.")
        for name, kind in (("tools", list), ("text", dict)):
            if not isinstance(self.params.get(name) or kind(), kind):
                raise _mistake(f"`{name}` in `params` must be a {kind.__name__}.")


def _mistake(problem: str) -> SetupError:
    return SetupError("bad_agent", f"Model: {problem}")
