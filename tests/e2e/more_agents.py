"""Agents that the tests deploy beside the examples."""

import json
import os
from datetime import timedelta

from sayso import Agent, Call, External, Gate, Limit, Pending, Standing
from sayso.script import call

STEPS = 100


def count(number: int) -> int:
    """Count."""
    return number


def crash(remark: str) -> str:
    """Fail in a way that nobody planned."""
    raise RuntimeError(remark)


def count_on(request):
    done = len(request.results)
    return call("count", number=done) if done < STEPS else f"Counted {done}."


counter = Agent(
    "counter", instructions="Count.", auto=[count], max_steps=STEPS + 1, script=count_on
)
impatient = Agent(
    "impatient",
    instructions="Ask, and wait only a moment.",
    gated=[Gate(count, expires=timedelta(seconds=1))],
    script=lambda request: request.results[0] if request.results else call("count", number=1),
)
clumsy = Agent(
    "clumsy",
    instructions="Crash.",
    gated=[crash],
    script=lambda request: "Done." if request.results else call("crash", remark=request.user_text),
)


def look_around() -> dict:
    """Say where tools run, and how a client of their own would reach a model."""
    import openai

    return {
        "function": os.environ["AWS_LAMBDA_FUNCTION_NAME"],
        "settings": [value for name, value in os.environ.items() if name.startswith("SAYSO_")],
        "openai": openai.OpenAI(api_key="unused").base_url.host,
    }


def use_bucket(bucket: str, key: str) -> list[str]:
    """Read, write and list, as a general tool for S3 would."""
    import boto3

    s3, outcomes = boto3.client("s3"), []
    for request in (
        lambda: s3.get_object(Bucket=bucket, Key=key),
        lambda: s3.put_object(Bucket=bucket, Key=f"{key}.copy", Body=b"{}"),
        lambda: s3.list_objects_v2(Bucket=bucket),
    ):
        try:
            request()
            outcomes.append("allowed")
        except s3.exceptions.ClientError as error:
            outcomes.append(error.response["Error"]["Code"])
    return outcomes


def dump(size: int) -> str:
    """Return the text that takes the most room in JSON."""
    return "\x01" * size


def pay(cents: int) -> str:
    """Pay."""
    return f"Paid {cents}."


def restart(service: str) -> str:
    """Restart a service."""
    return f"Restarted {service}."


def reindex(call: Call) -> Pending:
    """Start a job. The test plays that job, and finds its token in the log."""
    print(f"Job for {call.run_id}: {call.token}", flush=True)
    return Pending(timeout=timedelta(hours=1))


def wire(cents: int) -> str:
    """Wire money, outside Sayso."""


def as_told(request):
    """Makes the call that the message spells out, and answers with the start of its result."""
    if request.results:
        return request.results[0][:2000]
    if not request.user_text.startswith("["):  # Such as the doctor's.
        return "OK."
    tool, arguments = json.loads(request.user_text)
    return call(tool, **arguments)


prober = Agent("prober", instructions="Look.", auto=[look_around, use_bucket, dump], script=as_told)
payables = Agent(
    "payables",
    instructions="Pay.",
    gated=[
        Gate(pay, over=Limit(100, per=timedelta(days=1), of=lambda cents: cents)),
        Gate(restart, standing=Standing(up_to=timedelta(hours=1), times=5)),
        reindex,
        External(wire),
    ],
    script=as_told,
)
delegate = Agent("delegate", instructions="Hand it on.", auto=[payables], script=as_told)
