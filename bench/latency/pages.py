"""Pages of runs and of waiting calls, in a bucket that holds many."""

from dataclasses import replace
from datetime import timedelta

from bench.latency.stack import Stack
from sayso.storage import index, keys

RUNS, WAITING = 100_000, 2_000
PAGES = (
    "/runs",
    "/runs?status=waiting",
    "/runs?status=done",
    "/runs?agent=shop&requester=customer7",
    "/calls",
    "/calls?mine=true",
    "/calls?tool=refund&q=order",
    "/calls?q=nowhere",
    "/inbox",
    "/inbox/runs",
)
OVERVIEW = "/inbox/overview"
"""A report on up to 1,000 runs and not a page of a list, so it is shown apart from `page_ms`."""


def fill(stack: Stack) -> None:
    """Copies of two real runs. Those that wait are the newest."""
    objects = {}
    for message, numbers in (("refund 1", range(WAITING)), ("Hello", range(WAITING, RUNS))):
        id = stack.http("POST", "/runs", {"agent": "shop", "message": message})["id"]
        run, body = stack.run(id), stack.aws.objects[keys.head(id)][0]
        before = run.origin.model_dump_json(exclude_none=True).encode()
        assert before in body
        for number in numbers:
            changes = {
                "id": f"copy{number}",
                "requester": f"customer{number % 100}",
                "started_at": run.origin.started_at - timedelta(seconds=number),
            }
            origin = run.origin.model_copy(update=changes)
            after = origin.model_dump_json(exclude_none=True).encode()
            objects[keys.head(origin.id)] = body.replace(before, after)
            objects |= dict.fromkeys(index.hints(replace(run.state, origin=origin)), b"")
            for commit in run.head.commits if number < WAITING else ():
                objects |= dict.fromkeys(index.marks(origin, commit), b"")
    stack.aws.add(objects)
    stack.play(stack.sign_in)
