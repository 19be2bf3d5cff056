"""The routes of the `approve` function: every way in which a decision arrives.

Each imports what it alone needs, because a cold start counts against Slack's three seconds.
"""

from sayso.core.identity import API, APP, Voter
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
    from sayso.views.calls import call_view

    engine = request.deployment.engine
    refuse_unseen_rounding(request.body)
    run, call, too_late = decide(engine, body, _voter(request.caller, body.on_behalf_of))
    return call_view(engine, run, call, request.caller).model_copy(update={"too_late": too_late})


@ROUTES.public(["GET", "HEAD", "POST"], "/review/{token}", "The review page, for a browser")
def review_page(request: Request) -> Reply:
    from sayso.web.review.route import answer

    return answer(request)


@ROUTES.public(["GET", "POST"], "/inbox/signin", "Signing in to the inbox, for a browser")
@ROUTES.public(["GET", "POST"], "/inbox/signin/{step}", "A later step of signing in")
def sign_in_page(request: Request) -> Reply:
    from sayso.web.signin.routes import sign_in

    return sign_in(request)


@ROUTES.public(["POST"], "/inbox/signout", "Signing out of the inbox")
def sign_out_form(request: Request) -> Reply:
    from sayso.web.signin.routes import sign_out

    return sign_out(request)


@ROUTES.public(["POST"], "/slack", "Presses of buttons and mentions of the app, from Slack")
def slack_interaction(request: Request) -> Reply:
    from sayso.channels.slack.routes import answer

    return answer(request)


# These come last, because the first route that matches is taken.
@ROUTES.public(["GET"], "/inbox", "The inbox, for a browser")
@ROUTES.public(["GET", "POST"], "/inbox/{proxy+}", "The inbox's other pages")
def inbox_page(request: Request) -> Reply:
    from sayso.web.inbox.routes import answer_signed_in

    return answer_signed_in(request)


def _voter(caller: str, on_behalf_of: str | None) -> Voter:
    if on_behalf_of:
        return Voter(provider=APP, subject=on_behalf_of, relayed_by=caller)
    # IAM let the caller through, which makes them one of the deployment's approvers.
    return Voter(provider=API, subject=caller, is_listed=True)
