"""Signing in by a mailed link, and the session that follows."""

import re
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from moto import mock_aws

from sayso import Approver
from sayso.backends.aws.clients import Clients
from sayso.backends.aws.mail import SnsMailer
from sayso.backends.local.outbox import Outbox
from sayso.core.notices import SWEEP, Notice
from sayso.errors import Forbidden, NotFound
from sayso.schema import Decide
from sayso.script import call
from sayso.steps.decide import decide
from sayso.steps.ports import DeliveryError
from sayso.storage import keys
from sayso.web.signin import check_form, mailed, to_sign_in
from tests.support.approvers import FINANCE, Page, Shop, mailed_link, mails, part
from tests.support.visitor import Visitor, sign_in_links
from tests.support.world import World

ANN, OLGA = "Ann@example.com", "olga@example.com"
STAFF = {"SAYSO_APPROVER_EMAILS": f"{ANN},bob@example.com", "SAYSO_OPERATOR_EMAILS": OLGA}
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


@pytest.fixture
def deploy(tmp_path):
    """Each call deploys again over the same state."""

    def deploy(environ=None, **gate):
        lines = [call("refund", order_id="A1", cents=500), "Done."]
        return World(Shop(**gate).agent, lines, tmp_path, STAFF | (environ or {}))

    return deploy


@pytest.fixture
def world(deploy):
    return deploy()


@pytest.fixture
def ann(world):
    return Visitor(world)


def stored(world):
    return [item.key for item in world.backend.store.list(keys.SIGN_IN, "", 100)]


def approve(world, viewer):
    body = Decide(run_id=world.run_id, call_id=world.call["id"], decision="approve")
    decide(world.handlers.engine, body, *viewer.voters)
    world.settle()


def test_a_mailed_link_signs_an_approver_in(ann):
    assert ann.viewer is None
    assert ann.sign_in(" ANN@example.com ").headers["Location"] == "/inbox"
    (voter,) = ann.viewer.voters
    assert (ann.viewer.name, ann.viewer.is_operator) == (ANN, False)
    assert (voter.provider, voter.subject, voter.is_listed) == ("email", ANN, True)
    assert ann.open("/inbox/signin").headers["Location"] == "/inbox"


def test_an_operator_gains_no_vote(world):
    world.start()
    olga = Visitor(world)
    olga.sign_in(OLGA)
    assert olga.viewer.is_operator
    with pytest.raises(Forbidden):
        approve(world, olga.viewer)


def test_rights_follow_todays_settings(deploy):
    ann = Visitor(deploy({"SAYSO_OPERATOR_EMAILS": ANN}))
    ann.sign_in(ANN)
    ann.world = deploy({"SAYSO_APPROVER_EMAILS": "bob@example.com"})
    assert not (ann.viewer.is_operator or ann.viewer.voters[0].is_listed)


def test_the_trail_tells_the_inbox_from_a_mailed_link_and_each_person_has_one_vote(deploy):
    people = [Approver("Ann", email=ANN), Approver("Bob", email="bob@example.com")]
    world = deploy(approvers=people, quorum=2)
    world.start()
    anns_link, bobs_link = mailed_link(world, "Ann"), mailed_link(world, "bob")
    page, ann = Page(world, anns_link), Visitor(world)
    ann.sign_in("ann@example.com")
    approve(world, ann.viewer)
    page.press("Approve")
    assert world.call["status"] == "pending"
    Page(world, bobs_link).press("Approve")
    entries = world.pages(f"/runs/{world.run_id}/audit", "entries")
    votes = [(e["address"], e["channel"]) for e in entries if e["event"] == "decided"]
    assert votes == [(ANN, "inbox"), ("bob@example.com", "email")]


def test_a_scanner_uses_up_nothing_and_a_link_works_once(world, ann):
    (link,) = ann.ask_for_link(ANN)
    scanner = Visitor(world)
    assert scanner.open(link).status == 200
    assert scanner.viewer is None
    assert ann.submit(link).status == 303
    assert scanner.submit(link).status == 404
    assert scanner.viewer is None


def test_of_two_uses_at_once_only_one_signs_in(world, ann, monkeypatch):
    (link,) = ann.ask_for_link(ANN)
    store, deployment = world.backend.store, world.handlers.deployment

    def put_after_a_rival(*arguments):
        monkeypatch.undo()
        assert ann.submit(link).status == 303
        return store.put(*arguments)

    monkeypatch.setattr(store, "put", put_after_a_rival)
    with pytest.raises(NotFound):
        mailed.use_link(deployment, link.partition("=")[2])


def test_a_link_expires_and_using_one_ends_the_others(world, ann):
    (old,) = ann.ask_for_link(ANN)
    world.skip(HOUR)
    assert ann.open(old).status == 404
    (first,) = ann.ask_for_link(ANN)
    world.skip(MINUTE)
    (second,) = ann.ask_for_link(ANN)
    assert ann.submit(first).status == 303
    assert Visitor(world).open(second).status == 404


def test_no_other_token_passes_for_a_link_or_a_session(world, ann):
    (link,) = ann.ask_for_link(ANN)
    for token in ("", "é", link.partition("=")[2][:-4], ann.cookies["sayso-visit"]):
        assert ann.open(f"/inbox/signin/link?token={token}").status == 404
        ann.cookies["sayso-session"] = token
        assert ann.viewer is None


def test_the_form_does_the_same_for_any_address_and_stores_nothing(world, ann):
    replies = []
    for address in (ANN, "eve@example.com"):
        answer = ann.submit("/inbox/signin", email=address)
        replies.append((answer.status, answer.headers, answer.body.replace(address.encode(), b"")))
    assert replies[0] == replies[1]
    assert (len(world.published), stored(world)) == (2, [])
    world.settle()
    assert [mail["To"] for mail in mails(world)] == [ANN]
    assert stored(world) == [keys.sign_in_links(ANN)]


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "ann",
        f"{ANN},eve@example.com",
        f"{ANN}\nBcc: eve@example.com",
        '"><b>@x',
        "ſ@example.com",
    ],
)
def test_only_one_plain_address_is_taken(world, ann, typed):
    answer = ann.submit("/inbox/signin", email=typed)
    assert (answer.status, world.published) == (400, [])
    assert b"Enter one email address" in answer.body
    assert b"<b>" not in answer.body


def test_someone_whom_a_gate_names_can_sign_in_before_any_call(deploy):
    cfo = Visitor(deploy(approvers=FINANCE))
    cfo.sign_in("CFO@example.com")
    assert cfo.viewer.name == "cfo@example.com"


def test_someone_whom_a_lookup_found_can_sign_in_from_then_on(deploy):
    address = "owner@example.com"
    world = deploy(approvers=lambda: [Approver("owner", email=address)])
    owner = Visitor(world)
    assert owner.ask_for_link(address) == []
    world.start()
    assert Visitor(world).ask_for_link("eve@example.com") == []
    owner.sign_in(address)
    approve(world, owner.viewer)
    assert world.run["status"] == "done"
    assert Visitor(world).sign_in(address).status == 303


def test_asking_all_day_neither_floods_a_mailbox_nor_locks_its_owner_out(world, ann):
    links = []
    for _ in range(DAY // (10 * MINUTE)):
        links += ann.ask_for_link(ANN) + ann.ask_for_link(ANN.upper())
        world.clock.time += 9 * MINUTE
        assert ann.open(links[-1]).status == 200
        world.clock.time += MINUTE
    assert len(links) == 3 + 23
    assert len(stored(world)) == 1


def test_a_repeated_notice_sends_one_mail(world, ann):
    assert len(ann.ask_for_link(ANN)) == 1
    world.deliver(world.published[-1])
    assert sign_in_links(world) == []


def test_a_mail_that_was_refused_does_not_count(ann, monkeypatch, caplog):
    def refuse(*_):
        raise DeliveryError("SES answered Throttling.")

    with monkeypatch.context() as patch:
        patch.setattr(Outbox, "send", refuse)
        assert ann.ask_for_link(ANN) == []
    assert "SES answered Throttling." in caplog.text
    assert ann.sign_in(ANN).status == 303


def test_without_ses_only_the_first_approver_is_sent_a_link(world):
    with mock_aws():
        clients, deployment, sent = Clients(), world.handlers.deployment, []
        topic = clients["sns"].create_topic(Name="mail")["TopicArn"]
        clients["sns"].subscribe(TopicArn=topic, Protocol="email", Endpoint=ANN)
        clients["sns"].meta.events.register(
            "provide-client-params.sns.Publish", lambda params, **_: sent.append(params["Message"])
        )
        backend = replace(deployment.backend, mailer=lambda: SnsMailer(clients, topic, (ANN,)))
        world.handlers.deployment = replace(deployment, backend=backend)
        ann = Visitor(world)
        for address in (OLGA, ANN):
            ann.ask_for_link(address)
    (text,) = sent
    ann.submit(re.search(r"/inbox/\S+", text)[0])
    assert ann.viewer.name == ANN


def test_a_link_waits_for_its_turn_where_mail_has_a_rate(world):
    deployment = world.handlers.deployment
    world.handlers.deployment = replace(
        deployment, backend=replace(deployment.backend, mails_per_second=1)
    )
    began = world.clock.now()
    assert [len(Visitor(world).ask_for_link(address)) for address in (ANN, OLGA)] == [1, 1]
    assert world.clock.now() - began >= timedelta(seconds=1)


def test_the_links_host_is_the_stacks_and_cookies_need_https(deploy):
    world = deploy({"SAYSO_PUBLIC_URL": "https://sayso.example.com/"})
    ann = Visitor(world)
    csrf = ann.open("/inbox/signin").body.decode().split('"csrf" value="')[1].split('"')[0]
    ann.open("/inbox/signin", "POST", {"csrf": csrf, "email": ANN}, Host="other.example")
    world.settle()
    (mail,) = mails(world)
    (link,) = (word for word in part(mail).split() if "://" in word)
    assert link.startswith("https://sayso.example.com/inbox/signin/link?token=")
    assert f'href="{link}"' in part(mail, "html")
    (cookie,) = ann.submit(link.removeprefix("https://sayso.example.com")).headers["Set-Cookie"]
    assert cookie.startswith("__Host-sayso-session=")
    assert set(cookie.split("; ")) >= {"Secure", "HttpOnly", "SameSite=Lax", "Path=/"}


@pytest.mark.parametrize("csrf", ["", "guessed", "é"])
def test_no_form_works_without_its_token(world, ann, csrf):
    (link,) = ann.ask_for_link(ANN)
    for visitor in (ann, Visitor(world)):
        assert visitor.open("/inbox/signin", "POST", {"csrf": csrf, "email": OLGA}).status == 403
        assert visitor.open(link, "POST", {"csrf": csrf}).status == 403
    assert len(world.published) == 1
    ann.submit(link)
    assert ann.open("/inbox/signout", "POST", {"csrf": csrf}).status == 403
    check_form(ann.viewer, {"csrf": ann.viewer.csrf})
    assert not Visitor(world).open("/inbox/signout", "POST").headers.get("Set-Cookie")


def test_signing_out_ends_every_copy_of_the_cookie_and_no_other_session(world, ann):
    phone, copy = Visitor(world), Visitor(world)
    ann.sign_in(ANN)
    phone.sign_in(ANN)
    copy.cookies = dict(ann.cookies)
    with pytest.raises(Forbidden):
        check_form(ann.viewer, {"csrf": phone.viewer.csrf})
    answer = ann.open("/inbox/signout", "POST", {"csrf": ann.viewer.csrf})
    assert b"You have signed out" in ann.open(answer.headers["Location"]).body
    assert (ann.viewer, copy.viewer, phone.viewer.name) == (None, None, ANN)


def test_a_session_expires_and_is_then_cleared_away(world, ann):
    ann.sign_in(ANN)
    world.skip(12 * HOUR - MINUTE)
    world.deliver(Notice(type=SWEEP))
    assert ann.viewer
    world.skip(MINUTE)
    assert (ann.viewer, len(stored(world))) == (None, 2)
    world.skip(DAY)
    world.deliver(Notice(type=SWEEP))
    assert stored(world) == []


def test_a_visitor_returns_to_the_page_that_they_wanted(ann):
    wanted = "/inbox/runs/order:7.a?q=two%20words&tool=refund"
    assert ann.sign_in(ANN, to_sign_in(wanted).headers["Location"]).headers["Location"] == wanted


@pytest.mark.parametrize(
    "wanted",
    [
        "https://other.example/inbox",
        "//other.example",
        "/\\other.example",
        "/inbox/../..//other.example",
        "/inbox/%2e%2e//other.example",
        "/inbox@other.example",
        "/inbox?\r\nSet-Cookie: a=b",
        "/inbox/signin",
        "/inbox?" + "x" * 5000,
    ],
    ids=lambda text: text[:30],
)
def test_a_return_address_cannot_leave_the_inbox(ann, wanted):
    page = f"/inbox/signin?{urlencode({'next': wanted})}"
    assert ann.sign_in(ANN, page).headers["Location"] == "/inbox"
    assert ann.open(page).headers["Location"] == "/inbox"


@pytest.mark.parametrize(
    ("module", "spared"),
    [("sayso.web.approve", "sayso.web.signin"), ("sayso.web.signin.routes", "joserfc")],
)
def test_nothing_is_imported_before_it_is_needed(module, spared):
    code = f"import sys, {module}; sys.exit({spared!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
