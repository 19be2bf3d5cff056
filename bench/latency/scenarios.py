"""What each key measures. Each scenario returns its figure by the stack's own clock."""

import sys
from datetime import timedelta
from itertools import count
from statistics import median

from bench.latency import pages
from bench.latency.clocks import DelaysOnly, WallTime
from bench.latency.stack import LATER, SOON, Stack
from bench.servers import serving
from bench.table import print_table

_ROUNDS = 7
_RECOVERY = timedelta(minutes=3)
_message_ids = count()


def message_ms(stack: Stack) -> list[float]:
    run = _start(stack, "refund 1")
    _approve(stack, run)

    def send() -> float:
        body = {"message": "Hello", "id": f"m{next(_message_ids)}"}  # As `Client` sends it.
        stack.http("POST", f"/runs/{run}/messages", body, _human_pause(stack))
        return _ms(stack, "request", "model")

    return [send() for _ in range(_ROUNDS)]


def auto_ms(stack: Stack, calls: int) -> float:
    _start(stack, f"look_up {calls}")
    replied, asked_again = stack.times["model"]
    return (asked_again - replied) / timedelta(milliseconds=1)


def click_ms(stack: Stack) -> float:
    _approve(stack, _start(stack, "refund 1", _human_pause(stack)))
    return _ms(stack, "request", "tool")


def page_ms(stack: Stack, target: str) -> float:
    stack.http("GET", target, within=timedelta(seconds=1))
    return _ms(stack, "request", "response")


def recovery_s(stack: Stack) -> float:
    stack.losing = "run.ready"
    _start(stack, "Hello", _RECOVERY if isinstance(stack.clock, DelaysOnly) else 4 * SOON)
    return _ms(stack, "loss", "model") / 1000


def cycle_requests(stack: Stack) -> dict[str, int]:
    """From the start to the last wake-up, with Slack, and an approver who takes a while."""
    before = stack.aws.requests.copy()
    run = _start(stack, "credit 1", LATER)
    _approve(stack, run, LATER)
    return stack.aws.requests - before


def bytes_per_call(stack: Stack, calls: int) -> float:
    before = stack.aws.written_bytes
    _start(stack, f"look_up {calls}", LATER)
    assert len(stack.times["model"]) == 2
    return (stack.aws.written_bytes - before) / calls


def measure() -> dict[str, float]:
    with serving() as slack_url:
        stack = Stack(DelaysOnly(), slack_url)
        cycle_requests(stack)  # This one also fetches the secrets.
        requests = cycle_requests(stack)
        wide_turn = bytes_per_call(stack, 128) / bytes_per_call(stack, 12)
        delays = _times(stack, rounds=1)
        wall = _times(Stack(WallTime(), slack_url), _ROUNDS)
    print_table("Time", {key: {"delays": delays[key], "wall_time": wall[key]} for key in delays})
    print_table("One cycle", {name: {"requests": number} for name, number in requests.items()})
    keys = [key for key in delays if key.endswith(("_ms", "_s"))]
    return (
        {key: delays[key] for key in keys}
        | {"requests": sum(requests.values()), "wide_turn": wide_turn}
        | {f"wall_{key}": wall[key] for key in keys}
    )


def _times(stack: Stack, rounds: int) -> dict[str, float]:
    print(f"Measuring latency: {type(stack.clock).__name__}", file=sys.stderr)

    def typical(scenario, *arguments) -> float:
        return median(scenario(stack, *arguments) for _ in range(rounds))

    messages = message_ms(stack)
    times = {
        "message_ms": median(messages),
        "the slowest message": max(messages),
        "auto_step_ms": typical(auto_ms, 1),
        "auto_ten_ms": typical(auto_ms, 10),
        "click_ms": typical(click_ms),
        "recovery_s": recovery_s(stack),
    }
    pages.fill(stack)
    each = {f"GET {target}": typical(page_ms, target) for target in pages.PAGES}
    overview = {f"GET {pages.OVERVIEW}": typical(page_ms, pages.OVERVIEW)}
    return times | {"page_ms": max(each.values())} | each | overview


def _start(stack: Stack, message: str, within: timedelta = SOON) -> str:
    return stack.http("POST", "/runs", {"agent": "shop", "message": message}, within)["id"]


def _approve(stack: Stack, run: str, within: timedelta = SOON) -> None:
    call = stack.run(run).state.turn[0]
    decision = {"run_id": run, "call_id": call.id, "decision": "approve"}
    stack.http("POST", "/decisions", decision, within)


def _human_pause(stack: Stack) -> timedelta:
    """People take long enough for a run's wake-ups to end. Real time does not wait for that."""
    return LATER if isinstance(stack.clock, DelaysOnly) else SOON


def _ms(stack: Stack, start: str, end: str) -> float:
    return (stack.times[end][0] - stack.times[start][0]) / timedelta(milliseconds=1)
