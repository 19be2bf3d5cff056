"""A route is declared once. The router and the OpenAPI file both read that declaration."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args, get_type_hints
from urllib.parse import unquote

from pydantic import BaseModel

_Answer = TypeVar("_Answer", bound=Callable[..., object])


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    """With parameters in braces, as API Gateway and OpenAPI write them."""

    summary: str
    answer: Callable[..., Any]
    body: type[BaseModel] | None = None
    query: type[BaseModel] | None = None
    reply: type[BaseModel] | None = None
    statuses: Mapping[int, str] = field(default_factory=dict)
    """What each status of success means. The first is the usual one."""

    errors: Sequence[int] = ()
    """The statuses of refusal, beyond those that any route can give."""

    is_public: bool = False
    """Reached without IAM auth, so it has to make its own checks."""

    def match(self, method: str, path: str) -> dict[str, str] | None:
        """The path's parameters, or None if the request is for another route."""
        pattern, parts = self.path.split("/"), path.split("/")
        if pattern[-1].endswith("+}"):  # As in API Gateway, it takes the rest of the path.
            parts = path.split("/", len(pattern) - 1)
        if method != self.method or len(parts) != len(pattern):
            return None
        params = {}
        for expected, part in zip(pattern, parts, strict=True):
            if expected.startswith("{") and part:
                params[expected.strip("{}")] = unquote(part)
            elif expected != part:
                return None
        return params


class Routes(list[Route]):
    """The routes of one Lambda function, each added by a decorator."""

    def signed(
        self,
        method: str,
        path: str,
        summary: str,
        *,
        statuses: Mapping[int, str] | None = None,
        errors: Sequence[int] = (),
    ) -> Callable[[_Answer], _Answer]:
        """A JSON route behind IAM, whose models are those in the function's annotations.

        The function takes the `Request`, and then `body` and `query` if it has them. It returns
        its reply's model, or None, or the model and a status when there are several `statuses`.
        """

        def add(answer: _Answer) -> _Answer:
            hints = get_type_hints(answer)
            reply, *_ = get_args(hints["return"]) or [hints["return"]]
            route = Route(
                method,
                path,
                summary,
                answer,
                body=hints.get("body"),
                query=hints.get("query"),
                reply=reply if issubclass(reply, BaseModel) else None,
                statuses=statuses or {200: "Done."},
                errors=errors,
            )
            self.append(route)
            return answer

        return add

    def public(
        self, methods: Sequence[str], path: str, summary: str
    ) -> Callable[[_Answer], _Answer]:
        """A route for a browser or for Slack. The function turns a `Request` into a `Reply`."""

        def add(answer: _Answer) -> _Answer:
            self.extend(Route(method, path, summary, answer, is_public=True) for method in methods)
            return answer

        return add
