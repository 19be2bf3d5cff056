"""Signing in through an issuer, which here can misbehave as a real one will not."""

import json
from base64 import b64encode
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet, OctKey
from werkzeug import Request, Response
from werkzeug.serving import make_server

from sayso.dev.gateway import http_event
from sayso.runtime.doctor import examine
from tests.support.approvers import ANN, FINANCE, Shop
from tests.support.visitor import Visitor
from tests.support.world import World

KEY = ECKey.generate_key("P-256", {"kid": "1"})
SECRET = "a-secret-of-at-least-32-letters:+"


class FakeIssuer:
    def __init__(self, name):
        self.server = make_server("127.0.0.1", 0, Request.application(self._answer))
        self.url = f"http://127.0.0.1:{self.server.port}/{name}"
        self.metadata = {
            "issuer": self.url,
            "jwks_uri": f"{self.url}/keys",
            **{f"{n}_endpoint": f"{self.url}/{n}" for n in ("authorization", "token", "userinfo")},
        }
        self.token, self.userinfo, self.redeemed = {"error": "invalid_grant"}, {}, []

    def _answer(self, request):
        name = request.path.rpartition("/")[2]
        if name == "token":
            self.redeemed.append((request.form, request.headers.get("Authorization")))
        answers = {"keys": KeySet([KEY]).as_dict(), "token": self.token, "userinfo": self.userinfo}
        return Response(json.dumps(answers.get(name, self.metadata)))


@pytest.fixture
def issuer(tmp_path):
    issuer = FakeIssuer(tmp_path.name)
    Thread(target=issuer.server.serve_forever, args=[0.01], daemon=True).start()
    yield issuer
    issuer.server.shutdown()


@pytest.fixture
def deploy(issuer, tmp_path):
    def deploy(**more):
        environ = ANN | {
            "SAYSO_OIDC_ISSUER": issuer.url,
            "SAYSO_OIDC_CLIENT_ID": "inbox",
            "OIDC_CLIENT_SECRET": SECRET,
        }
        return World(Shop(approvers=FINANCE).agent, [], tmp_path, environ | more)

    return deploy


@pytest.fixture
def ann(deploy):
    return Visitor(deploy())


def leave(visitor):
    answer = visitor.open("/inbox/signin/issuer?next=/inbox/runs")
    return dict(parse_qsl(urlsplit(answer.headers["Location"]).query))


def sign_in(visitor, issuer, key=KEY, alg="ES256", **changes):
    asked = leave(visitor)
    claims = {
        "iss": issuer.url,
        "aud": "inbox",
        "sub": "7",
        "exp": int(visitor.world.clock.now().timestamp()) + 60,
        "nonce": asked["nonce"],
        "email": "ann@example.com",
        "email_verified": True,
    } | changes
    given = {name: value for name, value in claims.items() if value is not None}
    issuer.token = {"id_token": jwt.encode({"alg": alg, "kid": "1"}, given, key)}
    return visitor.open(f"/inbox/signin/callback?code=c&state={asked['state']}")


@pytest.mark.parametrize("address", ["Ann@example.com", "cfo@example.com"])
def test_a_verified_address_signs_in(ann, issuer, address):
    assert sign_in(ann, issuer, email=address).headers["Location"] == "/inbox/runs"
    assert ann.viewer.name == address.lower()


@pytest.mark.parametrize(
    "changes",
    [
        {"iss": "https://other.example"},
        {"aud": "other"},
        {"aud": ["inbox", "other"], "azp": "other"},
        {"nonce": "other"},
        {"nonce": None},
        {"exp": 1},
        {"exp": None},
        {"sub": None},
        {"key": ECKey.generate_key("P-256")},
        {"key": OctKey.import_key(SECRET), "alg": "HS256"},
        {"email": None},
        {"email": "treaſurer@example.com"},
        {"email": "eve@example.com"},
        {"email_verified": False},
        {"email_verified": "false"},
        {"email_verified": None},
    ],
    ids=lambda changes: "-".join(changes),
)
def test_any_flaw_in_the_token_is_refused(ann, issuer, changes):
    assert sign_in(ann, issuer, **changes).status == 403
    assert ann.viewer is None


@pytest.mark.parametrize(
    ("domains", "claims", "status"),
    [
        ("", {"xms_edov": True}, 303),
        ("", {"email_verified": "true"}, 303),
        ("Example.com", {}, 303),
        ("ample.com,com", {}, 403),
        ("example.com", {"xms_edov": False}, 403),
        ("example.com", {"email_verified": False}, 403),
    ],
)
def test_other_ways_to_vouch_for_an_address(deploy, issuer, domains, claims, status):
    ann = Visitor(deploy(SAYSO_OIDC_TRUSTED_DOMAINS=domains))
    assert sign_in(ann, issuer, **{"email_verified": None} | claims).status == status


@pytest.mark.parametrize(("subject", "status"), [("7", 303), ("8", 403)])
def test_userinfo_counts_only_for_the_tokens_subject(ann, issuer, subject, status):
    issuer.userinfo = {"sub": subject, "email": "ann@example.com", "email_verified": True}
    assert sign_in(ann, issuer, email=None, email_verified=None).status == status


def test_only_the_browser_that_left_can_come_back(ann, issuer):
    callback, other = (
        f"/inbox/signin/callback?code=c&state={leave(ann)['state']}",
        Visitor(ann.world),
    )
    assert other.open(callback).status == 403
    leave(other)
    assert other.open(callback).status == 403
    assert issuer.redeemed == []


def test_a_refusal_is_shown_as_text(ann):
    answer = ann.open(f"/inbox/signin/callback?error=<b>&state={leave(ann)['state']}")
    assert b"did not sign you in: &lt;b&gt;" in answer.body


def test_the_secret_is_sent_as_the_issuer_takes_it(ann, issuer):
    sign_in(ann, issuer)
    ((form, header),) = issuer.redeemed
    pair = b"inbox:a-secret-of-at-least-32-letters%3A%2B"
    assert (header, form.get("client_secret")) == (f"Basic {b64encode(pair).decode()}", None)


def test_on_a_stack_the_way_back_is_the_gateways_own_name(deploy):
    event = http_event("GET", "/inbox/signin/issuer", {"Host": "other.example"}, b"", None)
    event["requestContext"]["domainName"] = "api.example.com"
    reply = deploy(SAYSO_PUBLIC_URL="").handlers.approve(event)
    asked = dict(parse_qsl(urlsplit(reply["headers"]["Location"]).query))
    assert asked["redirect_uri"] == "https://api.example.com/inbox/signin/callback"


def test_an_issuer_ends_signing_in_by_mail(deploy):
    ann = Visitor(deploy(SAYSO_OIDC_ISSUER=""))
    ann.sign_in("ann@example.com")
    (link,) = Visitor(ann.world).ask_for_link("ann@example.com")
    ann.world = deploy()
    assert ann.viewer is None
    assert {ann.open(page, "POST").status for page in (link, "/inbox/signin")} == {404}


def finding(world):
    return next(f for f in examine(world.handlers.deployment, "approve") if f.topic == "sign-in")


def test_doctor_tries_the_client(deploy, issuer):
    assert finding(deploy()).verdict == "ok"
    assert "SAYSO_OIDC_CLIENT_ID" in finding(deploy(SAYSO_OIDC_CLIENT_ID="")).message
    issuer.token = {"error": "invalid_client"}
    assert "OIDC_CLIENT_SECRET" in finding(deploy()).message


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({"issuer": "https://other.example"}, "calls itself https://other.example"),
        ({"jwks_uri": None}, "does not describe an issuer"),
        ({"jwks_uri": "file:///keys"}, "must begin with https://"),
    ],
)
def test_doctor_names_what_is_wrong_with_an_issuer(deploy, issuer, metadata, words):
    issuer.metadata |= metadata
    found = finding(deploy())
    assert (found.verdict, words in found.message) == ("fault", True)


def test_doctor_checks_that_operators_can_be_mailed_their_link(deploy):
    world = deploy(SAYSO_OIDC_ISSUER="", SAYSO_OPERATOR_EMAILS="olga@example.com")
    assert any("olga@" in f.message for f in examine(world.handlers.deployment, "notify"))
