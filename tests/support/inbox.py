"""An office with an inbox: its agent, and a signed-in browser without scripts."""

import re
from contextlib import contextmanager
from datetime import timedelta
from html import unescape
from threading import Lock, Thread

from werkzeug import Request, Response
from werkzeug.serving import make_server

from sayso import REQUESTER, Agent, Gate, Standing
from sayso.dev.gateway import forward
from sayso.script import call
from sayso.web.signin.sessions import start_session
from tests.support.desk import approver
from tests.support.visitor import Visitor

STAFF = {"SAYSO_APPROVER_EMAILS": "ann@example.com", "SAYSO_OPERATOR_EMAILS": "ops@example.com"}


def obey(request):
    """For the message `refund A-1, wire B-2` it makes those two calls."""
    wanted = re.findall(r"\b(refund|wire|restart|close) ([^,]+)", request.user_text)
    calls = [call(tool, what=what) for tool, what in wanted]
    return calls if calls and not request.results else f"Done: {request.user_text}"


def office(ran, wirers=("bob", "cat")):
    """Ann, who is listed, decides `refund` and `restart`. `close` is the requester's."""

    def tool(name):
        def work(what: str) -> str:
            """Do it."""
            ran.append(f"{name} {what}")
            return f"Did {name} {what}."

        work.__name__ = name
        return work

    gates = [
        Gate(tool("refund")),
        Gate(tool("wire"), approvers=list(map(approver, wirers)), quorum=2),
        Gate(tool("restart"), expires=timedelta(hours=1), standing=Standing(timedelta(hours=1))),
        Gate(tool("close"), approvers=REQUESTER),
    ]
    return Agent("office", instructions="Help.", gated=gates, script=obey)


class Seen:
    def __init__(self, answer):
        self.status, self.headers, self.html = answer.status, answer.headers, answer.body.decode()
        main = self.html.partition("Load it again</a></p>")[2].partition("</main>")[0]
        self.text = " ".join(unescape(re.sub(r"<[^>]*>", "", main)).split())
        self.links = {
            unescape(label): unescape(href)
            for href, label in re.findall(r'<a [^>]*href="([^"]+)"[^>]*>([^<]+)</a>', main)
        }
        # What a browser would send untouched.
        inputs = re.findall(r'<input type="(?:hidden"|checkbox" checked)[^>]*>', self.html)
        fields = (dict(re.findall(r'(\w+)="([^"]*)"', each)) for each in inputs)
        self.fields = {each["name"]: unescape(each.get("value", "")) for each in fields}


class SignedIn(Visitor):
    def __init__(self, world, name):
        super().__init__(world)
        cookie = start_session(world.handlers.deployment, f"{name}@example.com")
        self.cookies[cookie.name] = cookie.value

    def get(self, target):
        return Seen(self.open(target))

    def post(self, target, fields=None, **more):
        answer = self.open(target, "POST", {"csrf": self.viewer.csrf, **(fields or {}), **more})
        self.world.settle()
        return self.get(answer.headers["Location"]) if answer.status == 303 else Seen(answer)

    def decide(self, call, decision="approve", **more):
        return self.post(path_of(call), **{"digest": call["digest"], "decision": decision, **more})


def path_of(call):
    return f"/inbox/runs/{call['run_id']}/calls/{call['id']}"


@contextmanager
def serving(world):
    """The stack's own routes on loopback, without anything that `sayso dev` adds."""

    @Request.application
    def application(request):
        asked = (request.method, request.environ["RAW_URI"], dict(request.headers))
        with lock:
            answer = forward(world.handlers, *asked, request.get_data())
            world.settle()
        return Response(answer.body, answer.status, answer.headers)

    lock, server = Lock(), make_server("127.0.0.1", 0, application, threaded=True)
    Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        server.server_close()
