"""One call's page. An approver decides there, and an operator can only look."""

from dataclasses import replace

from sayso.core.calls.state import CallState
from sayso.core.identity import APP, Voter
from sayso.errors import Forbidden
from sayso.http.app import Reply
from sayso.storage.heads import Run
from sayso.web.inbox import access
from sayso.web.inbox.rows import call_path
from sayso.web.inbox.visit import Visit
from sayso.web.pages import see_other
from sayso.web.review.call import Review
from sayso.web.review.card import Card
from sayso.web.review.files import with_images

_ONLOOKER = Voter(provider="operator", subject="operator")


def call_page(visit: Visit, run_id: str, call_id: str) -> Reply:
    run, call = access.find_call(visit, run_id, call_id)
    review = access.review_of(visit, run, call, call.requests[-1].digest)
    if review and not review.refusal:
        return _page(visit, review, review.card())
    if visit.viewer.is_operator:
        return _look_on(visit, run, call)
    if review and (told := review.notice):
        recorded = "Your decision was recorded. " if _has_ever_decided(review) else ""
        return visit.page("notice", title=told.title, text=recorded + told.text)
    raise access.no_such_call()


def submit(visit: Visit, run_id: str, call_id: str) -> Reply:
    run, call = access.find_call(visit, run_id, call_id)
    review = access.review_of(visit, run, call, visit.form.get("digest", ""))
    if review is None:
        raise access.no_such_call()
    if refusal := review.refusal:
        raise Forbidden(refusal.code, f"Your decision was not recorded. {refusal.message}")
    card = review.submit(visit.form)
    return _page(visit, review, card) if card else see_other(call_path(run_id, call_id))


def _look_on(visit: Visit, run: Run, call: CallState) -> Reply:
    review = Review(visit.request.deployment, run, call, call.requests[-1].digest, _ONLOOKER)
    return _page(visit, review, replace(review.card(), view=None))


def _page(visit: Visit, review: Review, card: Card) -> Reply:
    if file := visit.asked("file"):
        return card.files.open(file)
    approvals = review.call.approvals
    page = visit.page(
        "call",
        card.status if card.error else 200,
        card=card,
        path=call_path(card.run_id, card.call_id),
        conversation=review.conversation() if card.call.is_open else None,
        is_for_requester=not (
            approvals.asks_deployment or any(r.audience == "named" for r in approvals.rules)
        ),
        asks_deployment=approvals.asks_deployment,
        approvers=[person for person in approvals.people if not person.subject(APP)],
        failures=[
            f"Not sent to {sent.recipient} ({sent.channel}): {sent.error}"
            for sent in review.call.deliveries.values()
            if sent.error and sent.asked_seq == review.call.asked_seq
        ],
    )
    return with_images(page, card.files)


def _has_ever_decided(review: Review) -> bool:
    return any(decision.by.is_same(review.voter) for decision in review.call.decisions)
