"""The query strings of the HTTP API. The OpenAPI file quotes each field's description."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

from sayso.core.identity import API, Voter
from sayso.core.values import Frozen, Status
from sayso.schema import LONGEST_HOLD_SECONDS
from sayso.views.audit import Period
from sayso.views.search import CallFilter, RunFilter


def _with_zone(text: str) -> datetime:
    """Pydantic's own parser would read `2030` as seconds since 1970."""
    with suppress(ValueError):
        if (time := datetime.fromisoformat(text)).tzinfo:
            return time
    problem = "give a time with its zone, such as 2030-01-31T00:00:00Z. In a URL, + is %2B."
    raise PydanticCustomError("invalid_request", problem)


Instant = Annotated[datetime, BeforeValidator(_with_zone)]


class PageQuery(Frozen):
    cursor: str | None = Field(None, description="The `next` of the previous page.")


class WaitQuery(Frozen):
    wait: float = Field(
        0,
        ge=0,
        le=LONGEST_HOLD_SECONDS,
        description="The most seconds for which to hold the request while the run is working.",
    )


class EventsQuery(WaitQuery):
    cursor: str | None = Field(
        None, description="A page's `next`, an event's `cursor`, or `latest` for the last exchange."
    )


class AgentQuery(Frozen):
    agent: str = Field(description="The agent's name.")


class MessagesQuery(PageQuery):
    details: bool = Field(False, description="Add `model` and `usage` to the assistant's messages.")


class PeriodQuery(PageQuery):
    since: Instant | None = Field(None, description="Only entries from this time on.")
    until: Instant | None = Field(None, description="Only entries before this time.")

    @field_validator("until")
    @classmethod
    def _follows_since(cls, until: datetime, info: ValidationInfo) -> datetime:
        if (since := info.data.get("since")) and until <= since:
            raise PydanticCustomError("invalid_request", "it must be later than `since`.")
        return until


class RunsQuery(PeriodQuery):
    since: Instant | None = Field(None, description="Only runs that started from this time on.")
    until: Instant | None = Field(None, description="Only runs that started before this time.")
    status: Status | None = Field(None, description="Only runs that have this status now.")
    agent: str | None = Field(None, description="Only this agent's runs.")
    requester: str | None = Field(None, description="Only runs with exactly this requester.")

    def as_filter(self) -> RunFilter:
        return RunFilter(self.status, self.agent, self.requester, Period(self.since, self.until))


class CallsQuery(PageQuery):
    mine: bool = Field(False, description="Only calls that wait for the caller's own decision.")
    agent: str | None = Field(None, description="Only this agent's calls.")
    tool: str | None = Field(None, description="Only calls of this tool.")
    q: str | None = Field(None, description="Text in the arguments or the preview, in any case.")
    order: Literal["deadline"] = Field("deadline", description="The soonest deadline comes first.")

    def as_filter(self, caller: str) -> CallFilter:
        voter = Voter(provider=API, subject=caller, is_listed=True) if self.mine else None
        return CallFilter((voter,) if voter else None, self.agent, self.tool, self.q)


class RunQuery(WaitQuery):
    basis: bool = Field(False, description="Add what its gates are judged on, such as `context`.")
