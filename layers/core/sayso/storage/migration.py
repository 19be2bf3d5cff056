"""Format 1, read as format 2. This is the only code that knows format 1."""

from collections.abc import Iterator
from typing import Any

from sayso.core.values import META
from sayso.storage import keys

_Object = dict[str, Any]

_CORRECTION = "The answer does not fit the required schema:"
_PROVIDERS = {"principal": "api", "email": "email", "slack": "slack"}
_RENAMED = {"announcement_claimed": "notification_claimed", "call_announced": "call_notified"}


def upgrade_head(head: _Object) -> _Object:
    commits = upgrade_commits(head.get("commits", []))
    # Format 1 did not store the start, so the oldest commit at hand stands in for it.
    origin = head["origin"] | {"started_at": commits[0]["at"]}
    archive = {"archive": upgrade_segment(head["archive"])} if "archive" in head else {}
    hints = _hints(origin, head["checkpoint"].get("turns", 0), commits)
    return head | archive | {"format": 2, "origin": origin, "commits": commits, "hints": hints}


def upgrade_segment(entry: _Object) -> _Object:
    """The object that an entry names is immutable, and so stays in format 1."""
    return entry | {"format": 1}


def upgrade_messages(messages: list[_Object]) -> list[_Object]:
    def is_correction(message: _Object) -> bool:
        text = message.get("content")
        return message["role"] == "user" and isinstance(text, str) and text.startswith(_CORRECTION)

    return [m | {META: {"is_correction": True}} if is_correction(m) else m for m in messages]


def upgrade_commits(commits: list[_Object]) -> list[_Object]:
    """A commit keeps its place even if it is left empty, since ids and leases count commits."""
    return [c | {"events": [new for old in c["events"] for new in _events(old)]} for c in commits]


def _events(event: _Object) -> Iterator[_Object]:
    match event["type"]:
        case "model_replied":
            yield _without(event, "calls")
            for call in event.get("calls", ()):
                # These calls were approved to start in any order, and some may already have.
                proposal = _with_policy(call) | {"order": "independent"}
                yield {"type": "call_proposed", "call": proposal}
        case "call_revised":
            yield _with_policy(event)
        case "call_held" | "call_asked":
            yield _without(event, "occasion") | {"reason": event["occasion"]}
        case "call_decided":
            yield event | {"decision": event["decision"] | {"by": _voter(event["decision"])}}
        case "preview_claimed" | "preview_lapsed":
            pass
        case other:
            yield event | {"type": _RENAMED.get(other, other)}


def _with_policy(holder: _Object) -> _Object:
    terms = holder["terms"]
    policy = _without(terms, "is_question") | {"rules": list(map(_rule, terms["rules"]))}
    policy["runner"] = "person" if terms["is_question"] else "worker"
    policy["fallback"] = _rule({"approvers": terms["fallback"]}) if terms["fallback"] else None
    return _without(holder, "terms") | {"policy": policy}


def _rule(rule: _Object) -> _Object:
    people = {part: list(map(_person, rule.get(part, ()))) for part in ("approvers", "escalate_to")}
    return rule | people | {"audience": "named" if rule["approvers"] else "deployment"}


def _person(person: _Object) -> _Object:
    known = ((provider, person.get(field)) for field, provider in _PROVIDERS.items())
    identities = [{"provider": provider, "subject": id} for provider, id in known if id]
    return {"name": person["name"], "identities": identities}


def _voter(decision: _Object) -> _Object:
    """Format 1 accepted someone whom no gate named only if the deployment listed them."""
    provider, subject = decision["by"]["channel"], decision["by"]["id"]
    is_listed = provider == "api" or "name" not in decision
    return {"provider": provider, "subject": subject, "is_listed": is_listed}


def _hints(origin: _Object, turn: int, commits: list[_Object]) -> list[str]:
    hints = {}
    for event in (event for commit in commits for event in commit["events"]):
        turn += event["type"] == "model_replied"
        if event["type"] == "call_asked":
            hints[turn] = keys.waiting(origin["id"], origin["incarnation"], turn)
    return list(hints.values())


def _without(holder: _Object, name: str) -> _Object:
    return {key: value for key, value in holder.items() if key != name}
