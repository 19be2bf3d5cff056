"""The routes of the `approve` function: every way in which a decision arrives.

Each imports what it alone needs, because a cold start counts against Slack's three seconds.
"""

from sayso.core.calls.policy import Actor
from sayso.core.validation import refuse_unseen_rounding
from sayso.http.app import Reply, Request
from sayso.http.routes import Routes
from sayso.schema import CallView, Decide
from sayso.steps.decide import decide

ROUTES = Routes()


@ROUTES.signed(
    "POST",
    "/decisions",
    "Decide a call. `arguments` goes with `edit`, and `result` with `respond`",
    statuses={200: "Stored, or a repeat of the decision that stands."},
    errors=[404, 409],
)
def post_decision(request: Request, body: Decide) -> CallView:
    from sayso.views.runs import call_view

    engine, actor = request.deployment.engine, Actor(channel="api", id=request.caller)
    refuse_unseen_rounding(request.body)
    # IAM let the caller through, which makes them one of the deployment's approvers.
    run, call = decide(engine, body, actor, listed=True)
    return call_view(engine, run, call)


@ROUTES.public(["GET", "HEAD", "POST"], "/review/{token}", "The review page, for a browser")
def review_page(request: Request) -> Reply:
    from sayso.web.review.route import answer

    return answer(request)


@ROUTES.public(["POST"], "/slack", "Presses of buttons, from Slack")
def slack_interaction(request: Request) -> Reply:
    from sayso.channels.slack.routes import answer

    return answer(request)
