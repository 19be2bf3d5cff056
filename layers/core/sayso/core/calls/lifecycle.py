"""A call's statuses, and every move between them. The diagram in the docs is drawn from this."""

from typing import Literal

Outcome = Literal["succeeded", "failed", "rejected", "expired", "answered", "cancelled"]
Status = Literal["proposed", "pending", "approved", "running", "unknown"] | Outcome

MOVES: dict[Status, dict[Status, str]] = {
    "proposed": {
        "pending": "people are asked",
        "approved": "policy allows it",
        "rejected": "a gate denies it",
        "failed": "it is invalid, or nobody can approve it",
        "cancelled": "it is withdrawn",
        "unknown": "its run is restored",
        "succeeded": "an import brings its result",
    },
    "pending": {
        "approved": "every gate is met",
        "proposed": "it has to be checked again",
        "rejected": "someone says no",
        "answered": "someone gives its result",
        "expired": "its deadline passes",
        "failed": "a deploy removes its tool",
        "unknown": "its run is restored",
        "cancelled": "it is withdrawn",
    },
    "approved": {
        "running": "its lease is taken",
        "pending": "its approval no longer covers it",
        "proposed": "it has to be checked again",
        "unknown": "a rerun cannot start",
        "rejected": "a gate now denies it",
        "expired": "nobody claims it",
        "failed": "it cannot be started",
        "cancelled": "it is withdrawn",
    },
    "running": {
        "succeeded": "the tool returns",
        "failed": "the tool reports failure",
        "unknown": "the attempt is lost",
        "approved": "it never began, or is safe to rerun",
    },
    "unknown": {
        "approved": "people ask for a retry",
        "answered": "it did happen",
        "rejected": "it did not happen",
        "succeeded": "a late result arrives",
        "failed": "a late failure arrives",
    },
}
"""From each open status, where a call can go and why. An outcome is final."""


def move(source: Status, target: Status) -> Status:
    if source not in MOVES or (target != source and target not in MOVES[source]):
        raise ValueError(f"A call cannot go from {source} to {target}.")
    return target


def diagram() -> str:
    """As Mermaid."""
    arrows = (f"{a} --> {b}: {why}" for a, moves in MOVES.items() for b, why in moves.items())
    return "\n    ".join(["stateDiagram-v2", "[*] --> proposed", *arrows])
