"""During a deploy, 0.1's functions and this version's work on one store at the same time."""

import json
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from subprocess import PIPE

import pytest

from sayso.project import bundled
from tests.support import released

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]

RUNS = 60
MOVES = 150


class Functions:
    """One version's functions, which take one invocation at a time."""

    def __init__(self, process, deploy):
        self.process, self.deploy, self.paused = process, deploy, None

    def begin(self, *command):
        return self._send([self.deploy.now.isoformat(), *command])

    def go_on(self):
        return self._send(None)

    def finish(self, *command):
        reply = self.begin(*command) if command else {}
        while self.paused:
            reply = self.go_on()
        return reply.get("answer")

    def _send(self, message):
        print(json.dumps(message), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        self.paused = reply.get("paused")
        self.deploy.notices += reply["published"]
        self.deploy.seen[self, self.paused or reply.get("error")] += 1
        return reply


class Deploy:
    def __init__(self, folder):
        self.folder, self.now = folder, datetime(2030, 1, 1, tzinfo=UTC)
        self.notices, self.seen = [], Counter()

    @contextmanager
    def functions(self, checkout):
        host = Path(__file__).with_name("functions_host.py")
        with released.python(checkout, host, self.folder, stdin=PIPE, stdout=PIPE) as process:
            functions = Functions(process, self)
            assert Path(functions.finish("where")).is_relative_to(checkout)
            yield functions

    def move(self, functions, run_id, random):
        """A notice may come twice, and one whose invocation fails never comes again."""
        if functions.paused:
            functions.go_on()
        elif (choice := random.random()) < 0.6 and self.notices:
            notice = self.notices.pop(random.randrange(len(self.notices)))
            self.notices += [notice] * (random.random() < 0.3)
            functions.begin("deliver", notice)
        elif choice < 0.75:
            self.now += timedelta(seconds=1)
            functions.begin("wake")
        elif choice < 0.8:
            functions.begin("http", "POST", "/runs", start(run_id))
        elif waiting := approvals(functions, run_id):
            functions.begin("http", "POST", "/decisions", random.choice(waiting), "ann")

    def settle(self, functions, run_id):
        """After the deploy, only what is stored can make up for the notices that were dropped."""
        for _ in range(200):
            for approval in approvals(functions, run_id):
                functions.finish("http", "POST", "/decisions", approval, "ann")
            while self.notices:
                functions.finish("deliver", self.notices.pop())
            if (run := functions.finish("http", "GET", f"/runs/{run_id}")[1])["status"] == "done":
                break
            self.now += timedelta(seconds=5)
            functions.finish("wake")
        return run


def start(run_id):
    return {"agent": "shop", "message": "Pay.", "id": run_id}


def approvals(functions, run_id):
    _, run = functions.finish("http", "GET", f"/runs/{run_id}")
    return [
        {"run_id": run_id, "call_id": call["id"], "digest": call["digest"], "decision": "approve"}
        for call in run.get("calls", ())
        if call["status"] == "pending"
    ]


def test_nothing_runs_twice_and_nothing_is_lost(tmp_path_factory):
    deploy = Deploy(tmp_path_factory.mktemp("state"))
    checkout = released.check_out(tmp_path_factory.mktemp("released"))
    with deploy.functions(checkout) as old, deploy.functions(bundled()) as new:
        for seed in range(RUNS):
            random, run_id = Random(seed), f"run-{seed}"
            old.finish("http", "POST", "/runs", start(run_id))
            for _ in range(seed):  # So that the deploy begins at each stage of a run.
                deploy.move(old, run_id, random)
            for _ in range(MOVES):
                functions = old if random.random() < 0.25 else new
                deploy.seen["a tool of 0.1 was overtaken"] += old.paused == "tool"
                deploy.move(functions, run_id, random)
            old.finish(), new.finish()
            run = deploy.settle(new, run_id)
            assert [call["status"] for call in run["calls"]] == ["succeeded"] * 2, run_id
            assert run["answer"] == "Done."
            assert new.finish("http", "POST", "/runs", start(run_id))[0] == 200

    payments = Counter((deploy.folder / "payments").read_text().splitlines())
    assert payments == {f"run-{seed} {cents}": 1 for seed in range(RUNS) for cents in (1, 2)}
    clashes = ["a tool of 0.1 was overtaken", (old, "newer_format"), (new, "store_busy")]
    assert all(deploy.seen[each] for each in [*clashes, (old, "tool"), (new, "tool")])
