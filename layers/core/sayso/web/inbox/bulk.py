"""Deciding several calls at once: choose them, read each in full, then learn each outcome.

A form names a call in a field `call/RUN/CALL`. Once it has been shown, the value is its digest.
"""

from functools import partial
from itertools import accumulate
from typing import NamedTuple

from sayso.channels.summary import Summary
from sayso.errors import BadRequest, SaysoError
from sayso.http.app import Reply
from sayso.views import sizing
from sayso.views.paging import PAGE
from sayso.web.inbox import access
from sayso.web.inbox.rows import Row, call_path
from sayso.web.inbox.visit import Visit
from sayso.web.review.call import Review
from sayso.web.review.card import Card
from sayso.web.review.files import with_images

_CHOICES = ("approve", "reject")
_ROOM = 2**18  # Markup makes arguments many times longer, and a reply holds at most 6 MiB.


class _Chosen(NamedTuple):
    run_id: str
    call_id: str
    digest: str


class _Outcome(NamedTuple):
    row: Row | None
    """None for a call that the visitor may no longer see."""

    problem: str | None = None
    is_unsure: bool = False
    """A service failed, so the decision may have been stored."""


def fits(call: Summary) -> bool:
    """A question or an unknown outcome needs words of its own, so it is decided alone."""
    return call.status == "pending" and not {*_CHOICES}.isdisjoint(call.choices)


def show(visit: Visit) -> Reply:
    chosen = _chosen(visit, "listed" if "all" in visit.form else "call")
    cards = list(filter(None, visit.engine.in_parallel(partial(_card, visit), chosen)))
    sizes = accumulate(sizing.size([card.call.arguments, card.call.headline]) for card in cards)
    shown = cards[: max(1, sum(size <= _ROOM for size in sizes))]
    gone, left_over = len(chosen) - len(cards), len(cards) - len(shown)
    page = visit.page("bulk", cards=shown, gone=gone, left_over=left_over, call_path=call_path)
    return with_images(page, *(card.files for card in shown))


def decide(visit: Visit) -> Reply:
    if (choice := visit.form.get("decision")) not in _CHOICES:
        raise BadRequest("no_decision", "Press one of the buttons to decide.")
    # One run's calls go in turn, since they would only clash over its object.
    by_run: dict[str, list[_Chosen]] = {}
    for each in _chosen(visit, "call"):
        by_run.setdefault(each.run_id, []).append(each)
    done = visit.engine.in_parallel(
        lambda calls: [_decide_one(visit, c) for c in calls], by_run.values()
    )
    outcomes = sorted((each for some in done for each in some), key=lambda each: not each.problem)
    recorded = sum(not outcome.problem for outcome in outcomes)
    return visit.page("outcomes", outcomes=outcomes, recorded=recorded, choice=choice)


def _chosen(visit: Visit, prefix: str) -> list[_Chosen]:
    fields = ((name.split("/"), value) for name, value in visit.form.items())
    chosen = [_Chosen(p[1], p[2], value) for p, value in fields if len(p) == 3 and p[0] == prefix]
    if not 0 < len(chosen) <= PAGE:
        raise BadRequest("invalid_request", f"Nothing was decided. Tick 1 to {PAGE} calls first.")
    return chosen


def _review(visit: Visit, run_id: str, call_id: str, digest: str | None = None) -> Review:
    run, call = access.find_call(visit, run_id, call_id)
    digest = call.requests[-1].digest if digest is None else digest
    review = access.review_of(visit, run, call, digest)
    if review is None:
        raise access.no_such_call()
    if refusal := review.refusal:
        raise refusal
    return review


def _card(visit: Visit, chosen: _Chosen) -> Card | None:
    try:
        card = _review(visit, chosen.run_id, chosen.call_id).card()
    except SaysoError as error:
        if error.is_server_fault:
            raise
        return None
    return card if fits(card.call) else None


def _decide_one(visit: Visit, chosen: _Chosen) -> _Outcome:
    form = {"decision": visit.form["decision"], "comment": visit.form.get("comment", "")}
    now, row = visit.engine.clock.now(), None
    try:
        review = _review(visit, *chosen)
        row = Row.of(review.run, review.call, now, review.voter)
        if row.call.is_open and not fits(row.call):
            return _Outcome(row, "Open this one, and decide it alone.")
        refused = review.submit(form)
        if not (refused and (error := refused.error)):
            return _Outcome(Row.of(*access.find_call(visit, chosen.run_id, chosen.call_id), now))
    except SaysoError as fault:
        return _Outcome(row, fault.message, _may_have_landed(fault))
    problem = error.message if _may_have_landed(error) or refused.call.is_open else refused.lateness
    return _Outcome(row, problem, _may_have_landed(error))


def _may_have_landed(error: SaysoError) -> bool:
    return error.is_server_fault
