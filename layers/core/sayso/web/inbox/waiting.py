"""The front page: the calls that wait, soonest deadline first."""

from typing import NamedTuple

from sayso.http.app import Reply
from sayso.views import search
from sayso.views.search import CallFilter, FoundCall
from sayso.web.inbox import access, bulk
from sayso.web.inbox.rows import Row
from sayso.web.inbox.visit import Visit


class _Item(NamedTuple):
    row: Row
    step: int
    steps: int
    """How many calls its turn has."""

    can_be_chosen: bool
    is_own: bool


def waiting_page(visit: Visit) -> Reply:
    is_everyones = _is_everyones(visit)
    voters = None if is_everyones else visit.viewer.voters
    wanted = CallFilter(voters, visit.asked("agent"), visit.asked("tool"), visit.asked("q"))
    page, count = search.counted_waiting_calls(visit.engine, wanted, visit.asked("cursor"))
    found = [each for each in page.items if access.may_see(visit, *each)]
    turns: dict[str, list[_Item]] = {}
    for each in found:
        turns.setdefault(each.run.origin.id, []).append(_item(visit, each))
    return visit.page(
        "waiting",
        turns=[sorted(items, key=lambda item: item.step) for items in turns.values()],
        count=count - (len(page.items) - len(found)),
        # Other pages are counted from their hints, which can only rule a text out.
        is_count_exact=not (wanted.text and (page.next or visit.asked("cursor"))),
        next=page.next,
        is_everyones=is_everyones,
        is_filtered=wanted != CallFilter(voters),
        agents=sorted({run.origin.agent for run, _ in found}),
        tools=sorted({call.tool for _, call in found}),
    )


def _is_everyones(visit: Visit) -> bool:
    usual = "all" if visit.local and not visit.local.is_acting else "mine"
    return visit.viewer.is_operator and (visit.asked("whose") or usual) == "all"


def _item(visit: Visit, found: FoundCall) -> _Item:
    run, call = found
    review = access.review_of(visit, run, call, call.requests[-1].digest)
    row = Row.of(run, call, visit.engine.clock.now(), review.voter if review else None)
    is_own = bool(review and row.call.choices)
    turn = run.state.turn
    return _Item(row, turn.index(call) + 1, len(turn), is_own and bulk.fits(row.call), is_own)
