"""Parts for the AG-UI tests. A message to `shop` names the tools that its script calls."""

import socket
from contextlib import contextmanager
from threading import Event, Thread

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Route

from sayso import REQUESTER, Agent, Gate
from sayso.script import Say, call
from tests.support.shell import PATIENCE


def shop(ran, **options):
    def cancel_plan(plan: str) -> str:
        ran.append("cancel_plan")
        return "Internal: plan cancelled."

    def refund(plan: str) -> str:
        ran.append("refund")
        return "Internal: refunded."

    def close_account(plan: str) -> str:
        ran.append("close_account")
        return "Internal: closed."

    gated = [
        Gate(cancel_plan, approvers=REQUESTER, preview=lambda plan: f"Cancel {plan}?"),
        Gate(refund),
        Gate(close_account, approvers=REQUESTER),
        Gate(close_account),
    ]
    return Agent("shop", **{"gated": gated, "script": script, "stream": True} | options)


def script(request):
    if request.results:
        return "Done." if request.results[-1].startswith("Internal") else "Not done."
    names = [tool.name for tool in request.tools if tool.name in request.user_text]
    calls = tuple(call(name, plan="gold") for name in names)
    return Say("One moment.", calls) if calls else f"You said: {request.user_text}"


def back_end(chat):
    async def talk(request):
        return await chat.respond(request, user=request.headers["x-user"])

    return Starlette(routes=[Route("/chat", talk, methods=["POST"])])


class HeldModel:
    """A `pace` for `serve_script`, which stops the first reply half-way until it is told."""

    def __init__(self):
        self.go_on, self.breaks_off, self._is_first = Event(), False, True

    def __call__(self, pieces):
        is_first, self._is_first = self._is_first, False
        for n, piece in enumerate(pieces):
            if is_first and n == 3:
                assert self.go_on.wait(PATIENCE)
                if self.breaks_off:
                    return
            yield piece


@contextmanager
def serve(app):
    """Yields the URL of an ASGI app."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
