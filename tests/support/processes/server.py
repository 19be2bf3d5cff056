"""A real `sayso dev`, which can be killed and started again on the same state."""

import os
import re
import subprocess
import time
from collections import Counter
from pathlib import Path
from threading import Semaphore

import httpx2

from tests.support.shell import PATIENCE, SAYSO, iter_until


class Server:
    def __init__(self, folder, **environ):
        self._folder = folder
        self._environ = os.environ | environ
        self._client = httpx2.Client(timeout=PATIENCE, trust_env=False)
        self._process = self._url = None
        self._started_at = 0
        self.acknowledged = Semaphore(0)
        """Counts the writes that this life of the server has answered."""

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._client.close()

    def start(self):
        agents, log = Path(__file__).with_name("agents.py"), self._folder / "dev.log"
        command = [SAYSO, "dev", "--agents", agents, "--state", self._folder, "--port", "0"]
        with log.open("a") as stderr:
            self._process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=stderr, env=self._environ, text=True
            )
        self._started_at, self.acknowledged = time.monotonic(), Semaphore(0)
        self._url = re.search(r"http://\S+", "".join(iter_until(self._process.stdout, "Ready")))[0]

    def kill(self):
        self._url = None
        self._process.kill()
        self._process.communicate()

    def request(self, method, path, body=None):
        """Sends it until some life of the server answers, which must be with success."""

        def attempt():
            try:
                return (url := self._url) and self._client.request(method, url + path, json=body)
            except httpx2.TransportError:
                return None

        answer = self._wait_for(attempt, f"an answer to {path}")
        assert answer.is_success, answer.text
        if method == "POST":
            self.acknowledged.release()
        return answer.json()

    def begin(self, run_id, payees, seconds=0):
        message = " ".join([str(seconds), *payees])
        self.request("POST", "/runs", {"agent": "payer", "message": message, "id": run_id})

    def decide(self, call, decision, **body):
        ids = {"run_id": call["run_id"], "call_id": call["id"], "digest": call["digest"]}
        return self.request("POST", "/decisions", ids | body | {"decision": decision})

    def at_rest(self, run_id):
        """Reading is no poke: it changes nothing."""

        def look():
            run = self.request("GET", f"/runs/{run_id}")
            return run["status"] != "working" and run

        return self._wait_for(look, f"run {run_id}")

    def ledger(self, kind):
        """How many lines of one kind each payee has."""
        path = self._folder / "ledger.txt"
        lines = map(str.split, path.read_text().splitlines() if path.exists() else [])
        return Counter(line[1] for line in lines if line[0] == kind)

    def _wait_for(self, condition, what):
        began, pause = time.monotonic(), 0.02
        while not (value := condition()):
            waited = time.monotonic() - max(began, self._started_at)
            assert waited < PATIENCE, f"Gave up waiting for {what}."
            time.sleep(pause := min(pause * 1.5, 0.5))
        return value
