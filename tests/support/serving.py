"""A dev server inside the test's process, with one agent that pays."""

from contextlib import contextmanager
from threading import Thread

from sayso import Agent
from sayso.dev.server import DevServer
from sayso.dev.stack import LocalStack
from sayso.script import call


def payer(paid):
    def pay(cents: int) -> str:
        """Pay."""
        paid.append(cents)
        return "Paid."

    def script(request):
        if request.user_text == "Pay." and not request.results:
            return call("pay", cents=500)
        return " ".join(request.results) or request.user_text

    return Agent("payer", instructions="Pay.", gated=[pay], script=script)


@contextmanager
def running(server):
    thread = Thread(target=server.serve_forever, args=[0.02])
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        thread.join()


def dev_server(folder, agent):
    return dev_server_of(folder, lambda: {agent.name: agent})


@contextmanager
def dev_server_of(folder, agents):
    def make_stack(url):
        environ = {"SAYSO_STATE": str(folder), "SAYSO_PUBLIC_URL": url}
        return LocalStack(environ, agents)

    with running(DevServer(0, make_stack)) as server:
        server.stack.workers.watch_wake_ups()
        try:
            yield server
        finally:
            server.stack.close()
