"""The files beside a call on the review page and in the inbox."""

import re
from datetime import timedelta

import pytest

from sayso import File
from sayso.dev.gateway import forward
from sayso.script import call
from tests.support.approvers import ANN, FINANCE, Page, Shop, mailed_link
from tests.support.files import pdf, png
from tests.support.inbox import STAFF, SignedIn, obey, office, path_of

PHOTO, INVOICE = png(), File('<b>"bill\u202e.html', "", pdf().data)


@pytest.fixture
def w(world):
    refund = call("refund", order_id="A-1", cents=1)
    w = world(Shop().agent, lambda request: "Done." if request.results else refund, environ=ANN)
    w.run_id = w.client("app").start("shop", "Refund.", files=[PHOTO, INVOICE]).id
    w.settle()
    w.link = mailed_link(w)
    return w


def queries(page):
    return re.findall(r'href="(\?file=\w+)"', page.html)


def get(w, target):
    return forward(w.handlers, "GET", target, {}, b"")


def test_an_approver_opens_each_file_and_none_can_run_a_script(w):
    page = Page(w, w.link)
    assert page.headers["Content-Security-Policy"].endswith("; img-src 'self'")
    assert r'<b>"bill\u202e.html' in page.text
    photo, invoice = (get(w, w.link + query) for query in queries(page))
    assert (photo.body, photo.headers["Content-Type"]) == (PHOTO.data, "image/png")
    assert (invoice.body, invoice.headers["Content-Type"]) == (INVOICE.data, "application/pdf")
    assert re.fullmatch(
        r"inline; filename\*=UTF-8''[\w%.]+\.pdf", invoice.headers["Content-Disposition"]
    )
    assert invoice.headers["Content-Security-Policy"].startswith("sandbox; default-src 'none'")
    assert invoice.headers["X-Content-Type-Options"] == "nosniff"


def test_a_file_that_came_after_the_call_says_so(w):
    assert "sent after" not in Page(w, w.link).text
    w.client("app").send(w.run_id, files=[png("later.png", 1)])
    page = Page(w, w.link)
    assert "later.png 67 Bytes · sent after this call was made" in page.text
    assert get(w, w.link + queries(page)[-1]).status == 200


def test_a_link_opens_only_its_own_files(w):
    (query, _) = queries(Page(w, w.link))
    w.start("Another.")
    assert get(w, mailed_link(w) + query).status == 404
    assert get(w, w.link[:-3] + query).status == 404


@pytest.mark.parametrize("end", ["decision", "expiry", "new approvers"])
def test_a_file_is_closed_once_the_call_is_not_theirs_to_decide(w, end):
    (query, _) = queries(Page(w, w.link))
    if end == "decision":
        w.decide(w.call)
    elif end == "expiry":
        w.skip(timedelta(days=30))
    else:
        w.deploy(Shop(approvers=FINANCE).agent)
        w.settle()
    assert get(w, w.link + query).status in (403, 404, 409, 410)


def test_the_inbox_opens_a_file_only_for_those_who_may_see_its_call(world):
    w = world(office([]), obey, environ=STAFF)
    w.run_id = w.client("app").start("office", "wire A-1", files=[PHOTO]).id
    w.settle()
    bob, path = SignedIn(w, "bob"), path_of(w.call)
    (query,) = queries(bob.get(path))
    assert bob.open(path + query).body == SignedIn(w, "ops").open(path + query).body == PHOTO.data
    assert SignedIn(w, "ann").open(path + query).status == 404
    assert get(w, path + query).status == 303

    several = bob.post("/inbox/bulk", {f"call/{w.run_id}/{w.call['id']}": "on"})
    assert f'<img src="{path}{query}"' in several.html
    assert several.headers["Content-Security-Policy"].endswith("img-src 'self'")
