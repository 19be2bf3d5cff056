"""What a route's function is given, and what becomes of what it returns."""

import json
from datetime import timedelta

import httpx2
import pytest

from sayso.dev.gateway import Answer, http_event
from sayso.http.app import App, Reply, Request
from sayso.http.cookies import Cookie
from sayso.http.routes import Routes
from sayso.schema import SendMessage
from sayso.web import api
from sayso.web.queries import MessagesQuery

ROUTES = Routes()
PICTURE = b"\x89PNG\xff\x00"


@ROUTES.signed("POST", "/echo/{word}", "Echo", statuses={201: "Made."})
def echo(request: Request, body: SendMessage, query: MessagesQuery) -> SendMessage:
    return SendMessage(message=f"{request.params['word']} {body.message} {query.details}")


@ROUTES.public(["GET"], "/picture", "A picture that counts its visits")
def picture(request):
    visits = Cookie("visits", request.cookies.get("visits", "") + "a; b", timedelta(hours=1))
    return Reply(200, PICTURE, "image/png", cookies=[visits, Cookie("old", "", timedelta(0))])


def ask(event):
    return Answer.of(App(None, ROUTES).resolve(event))


@pytest.mark.parametrize(("stage", "prefix"), [("$default", ""), ("prod", "/prod")])
def test_a_function_gets_the_models_that_it_names(stage, prefix):
    target = f"{prefix}/echo/a%2Fb?details=1&X-Amz-Date=1"
    event = http_event("POST", target, {}, b'{"message": "hi"}', "ann")
    event["requestContext"]["stage"] = stage
    answer = ask(event)
    assert (answer.status, json.loads(answer.body)["message"]) == (201, "a/b hi True")


@pytest.mark.parametrize("asked", ["GET /echo/a", "POST /echo/", "POST /echo/a/b", "POST /echo"])
def test_only_the_whole_method_and_path_match(asked):
    assert ask(http_event(*asked.split(), {}, b"", "ann")).status == 404


def test_cookies_and_bytes_pass_through_the_dev_server(server, monkeypatch):
    monkeypatch.setattr(api, "ROUTES", ROUTES)
    first = httpx2.get(f"{server.url}/picture", trust_env=False)
    visits, old = first.headers.get_list("set-cookie")
    pair, *attributes = visits.split("; ")
    assert (first.content, "Max-Age=0" in old) == (PICTURE, True)
    assert set(attributes) == {"HttpOnly", "Max-Age=3600", "Path=/", "SameSite=Lax", "Secure"}

    sent = {"Cookie": f'other={{"a": 1}}; nameless; {pair}'}
    second = httpx2.get(f"{server.url}/picture", headers=sent, trust_env=False)
    assert second.headers["set-cookie"].startswith(r'visits="a\073 ba\073 b"')
