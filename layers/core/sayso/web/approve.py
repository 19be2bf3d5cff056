"""The routes of the `approve` function: every way in which a decision arrives.

Each imports what it alone needs, because a cold start counts against Slack's three seconds.
"""

from sayso.core.calls.policy import Actor
from sayso.core.validation import refuse_unseen_rounding
from sayso.http.app import Reply, Request, Route, json_reply
from sayso.schema import Decide
from sayso.steps.decide import decide


def post_decision(request: Request) -> Reply:
    from sayso.views.runs import call_view

    engine, actor = request.deployment.engine, Actor(channel="api", id=request.caller)
    decision = request.json(Decide)
    refuse_unseen_rounding(request.body)
    # IAM let the caller through, which makes them one of the deployment's approvers.
    run, call = decide(engine, decision, actor, listed=True)
    return json_reply(call_view(engine, run, call))


def review_page(request: Request) -> Reply:
    from sayso.web.review import answer

    return answer(request)


def slack_interaction(request: Request) -> Reply:
    from sayso.channels.slack.routes import answer

    return answer(request)


ROUTES = (
    Route("POST", "/decisions", post_decision),
    Route("GET", "/review/{token}", review_page, is_public=True),
    Route("HEAD", "/review/{token}", review_page, is_public=True),
    Route("POST", "/review/{token}", review_page, is_public=True),
    Route("POST", "/slack", slack_interaction, is_public=True),
)
