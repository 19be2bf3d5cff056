"""What a person has said: their past decisions, and the standing approvals that they gave."""

from sayso.channels.verdicts import Verdict, verdicts
from sayso.core.calls.policy import Grant
from sayso.core.identity import aliases
from sayso.http.app import Reply
from sayso.steps import standing
from sayso.views import search
from sayso.views.search import FoundVote
from sayso.web.inbox import access
from sayso.web.inbox.rows import Row
from sayso.web.inbox.visit import Visit
from sayso.web.pages import see_other


def decided_page(visit: Visit) -> Reply:
    page = search.decided_calls(visit.engine, visit.viewer.voters, visit.asked("cursor"))
    now = visit.engine.clock.now()
    decided = [
        (Row.of(found.run, found.call, now), _verdict(found), may_see)
        for found in page.items
        if (may_see := access.may_see(visit, found.run, found.call))
        or access.has_lookup_lapsed(visit, found.call)
    ]
    return visit.page("decided", decided=decided, next=page.next, is_complete=page.is_complete)


def standing_page(visit: Visit) -> Reply:
    page = standing.standing_page(visit.engine, visit.asked("cursor"), _among(visit))
    return visit.page("standing", standing=page.standing, next=page.next)


def revoke(visit: Visit) -> Reply:
    standing.revoke(visit.engine, visit.form.get("id", ""), visit.viewer.name, _among(visit))
    return see_other("/inbox/standing?revoked=1")


def _verdict(found: FoundVote) -> Verdict:
    run, call, vote = found
    votes = [each for request in call.requests for each in request.decisions]
    return verdicts(call, call.requests, run.state.secrets)[votes.index(vote)]


def _among(visit: Visit) -> standing.Among:
    """An operator may revoke any, since that only makes people be asked again."""
    own = {(voter.provider, aliases(voter.subject)[0]) for voter in visit.viewer.voters}

    def is_among(grant: Grant) -> bool:
        givers = ((giver.provider, aliases(giver.subject)[0]) for giver in grant.givers)
        return visit.viewer.is_operator or not own.isdisjoint(givers)

    return is_among
