"""The review page for whoever holds a signed link."""

import logging
from dataclasses import replace

from sayso.channels.audience import provider
from sayso.channels.links import Link, read_link
from sayso.core.calls import notifications
from sayso.core.calls.decisions import was_asked
from sayso.deployment import Deployment
from sayso.errors import Forbidden, SaysoError, no_such_run
from sayso.http.app import Reply, Request
from sayso.web.pages import error_page, notice, page, read_form, see_other
from sayso.web.review.call import Review
from sayso.web.review.card import Card
from sayso.web.review.files import with_images

_GONE = 410

logger = logging.getLogger(__name__)


def answer(request: Request) -> Reply:
    try:
        reply = _answer(request, read_link(request.deployment, request.params["token"]))
    except SaysoError as error:
        if error.is_server_fault:
            logger.error("The review page failed: %s", error.code)
        reply = error_page(error)
    return replace(reply, body="") if request.method == "HEAD" else reply


def _answer(request: Request, link: Link) -> Reply:
    review = _review(request.deployment, link)
    form = read_form(request.body) if request.method == "POST" else {}
    if request.deployment.backend.clock.now() >= link.until:
        return _expired(review, link, renew="renew" in form)
    if refusal := review.refusal:
        return _turn_away(review, refusal, has_tried="decision" in form)
    if request.method != "POST" and "file" in request.query:
        return review.card().files.open(request.query["file"])
    if request.method != "POST":
        return _page(review, review.card(request.query.get("view")))
    card = review.submit(form)
    return _page(review, card) if card else see_other(f"./{request.params['token']}")


def _review(deployment: Deployment, link: Link) -> Review:
    run = deployment.engine.runs.load(link.run_id)
    if run.origin.incarnation != link.incarnation:
        raise no_such_run(link.run_id)
    call = deployment.engine.call(run, link.call_id)
    voter = provider(link.recipient.provider).voter(
        deployment.settings, link.recipient.subject, link.place
    )
    return Review(deployment, run, call, link.digest, voter)


def _page(review: Review, card: Card) -> Reply:
    conversation = review.conversation() if card.view else None
    reply = page("review.html", card.status, card=card, conversation=conversation)
    return with_images(reply, card.files)


def _turn_away(review: Review, refusal: Forbidden, *, has_tried: bool) -> Reply:
    """An edit or a new rule can take a call out of the hands of those who were first asked."""
    if not (was_asked(review.call, review.voter) and (told := review.notice)):
        raise refusal
    if has_tried:
        return notice(409, told.title, f"Your decision was not recorded. {told.text}")
    recorded = "Your decision was recorded. " if review.has_decided else ""
    return notice(409, told.title, recorded + told.text)


def _expired(review: Review, link: Link, *, renew: bool) -> Reply:
    """A call can wait for longer than a link works, so an expired link can ask for a new one."""
    was_sent = link.place is None
    can_renew = was_sent and review.call.awaits_person and not (review.refusal or review.has_voted)
    if can_renew and renew:
        runs = review.deployment.engine.runs
        runs.accept(review.run, lambda state: notifications.ask_again(state, review.call.id))
        text = "Look for the newest message about this request. At most one is sent each hour."
        return notice(200, "A new link has been sent", text)
    if can_renew:
        text = "The request is still waiting. A new link can be sent to its approvers."
    else:
        text = "It can no longer show or decide the request."
        text += "" if was_sent else " If that is still waiting, press Review again."
    return notice(_GONE, "This link has expired", text, offers_new_link=can_renew)
