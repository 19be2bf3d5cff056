"""Stands in for a job queue. `python jobs.py URL` does the queued jobs, and reports each."""

import json
import sys
from pathlib import Path

from sayso.client import Client

QUEUE = Path(__file__).with_name("queue")


def enqueue(key: str, index: str, token: str) -> None:
    QUEUE.mkdir(exist_ok=True)
    (QUEUE / f"{key}.json").write_text(json.dumps({"index": index, "token": token}))


def work(client: Client) -> None:
    for file in QUEUE.glob("*.json"):
        job = json.loads(file.read_text())
        client.report(job["token"], f"Rebuilt {job['index']}.")
        file.unlink()  # Only now, since reporting the same result twice does no harm.


if __name__ == "__main__":
    work(Client(sys.argv[1]))  # For a stack: Client.for_stack(NAME), with its ResultsPolicy.
