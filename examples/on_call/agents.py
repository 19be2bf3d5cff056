"""An on-call assistant, whose tools are an MCP server's and one long job."""

from datetime import timedelta

import jobs

from sayso import MCP, Agent, Call, Gate, Pending, Standing
from sayso.script import Line, Request, call

fleet = MCP("fleet", command=["python", "fleet_server.py"])


def reindex(index: str, call: Call) -> Pending:
    """Rebuild a search index. This can take an hour."""
    jobs.enqueue(call.idempotency_key, index, call.token)
    return Pending(timeout=timedelta(hours=2))


def script(request: Request) -> Line:
    """Stands in for the model until one is set. The message's last word says what to act on."""
    if request.results:
        return " ".join(request.results)
    *verbs, target = request.user_text.lower().split()
    if "reindex" in verbs:
        return call("reindex", index=target)
    actions = [call(verb, service=target) for verb in verbs if verb in ("drain", "restart")]
    return actions or call("recent_changes")


for_an_hour = Standing(up_to=timedelta(hours=1), by=lambda service: service, times=3)

on_call = Agent(
    "on-call",
    instructions="Help whoever is on call. Look at the recent changes before you make one.",
    auto=[fleet["recent_changes"]],
    # The server also has `destroy`. It is not listed, so the model is never offered it.
    gated=[
        Gate(fleet["drain"], preview=lambda service: f"Take all traffic off {service}"),
        Gate(fleet["restart"], standing=for_an_hour, expires=timedelta(minutes=30)),
        reindex,
    ],
    script=script,
)
