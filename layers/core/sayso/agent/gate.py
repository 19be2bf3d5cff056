"""Gates: when a tool needs approval, and whose."""

import inspect
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from difflib import get_close_matches
from typing import Any

from sayso.core.calls.policy import Person, Rule, aliases, is_shared_role
from sayso.errors import SetupError
from sayso.tools.python import Function, invoke
from sayso.tools.signature import BY_NAME
from sayso.tools.tool import Tool

LONGEST_TIME = timedelta(days=366)

_EMAIL = re.compile(r"[^@\s,;<>]+@[^@\s,;<>]+")
_SLACK_ID = re.compile(r"[A-Za-z0-9_]+")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Approver:
    """One person, who has one vote whichever of these they decide through."""

    name: str
    _: KW_ONLY
    email: str | None = None
    slack: str | None = None
    principal: str | None = None

    def __post_init__(self) -> None:
        for field, value in vars(self).items():
            is_left_out = value is None and field != "name"
            if not (is_left_out or (isinstance(value, str) and value.strip())):
                self._refuse(f"{field} must be text, and not empty.")
        person = self.person
        if not (person.email or person.slack or person.principal):
            self._refuse("give an email, a Slack user id or a principal.")
        if person.email and not _EMAIL.fullmatch(person.email):
            self._refuse(f"{person.email!r} is not one email address.")
        if person.slack and not _SLACK_ID.fullmatch(person.slack):
            self._refuse(f"{person.slack!r} is not a Slack member id, such as U012AB3CD.")
        if ":sts::" in (person.principal or "") and len(aliases(person.principal or "")) == 1:
            self._refuse(
                "whoever starts a session picks its name. "
                "Give an IAM user, an Identity Center session, or the role itself."
            )

    def _refuse(self, problem: str) -> None:
        raise SetupError("bad_gate", f"Approver {self.name}: {problem}")

    @property
    def person(self) -> Person:
        return Person(**{key: value and value.strip() for key, value in vars(self).items()})


@dataclass(frozen=True)
class Gate:
    tool: object
    """A function, or a plugin instance for all its public methods."""

    when: Function | None = None
    _: KW_ONLY
    approvers: Sequence[Approver] | None = None
    quorum: int = 1
    expires: timedelta = timedelta(days=3)
    remind: timedelta | None = None
    escalate_after: timedelta | None = None
    escalate_to: Sequence[Approver] | None = None
    preview: Function | None = None
    idempotent: bool = False

    @property
    def people(self) -> list[Person]:
        return [
            approver.person for approver in (*(self.approvers or ()), *(self.escalate_to or ()))
        ]

    @property
    def rule(self) -> Rule:
        return Rule(
            approvers=tuple(approver.person for approver in self.approvers or ()),
            quorum=self.quorum,
            escalate_after=self.escalate_after,
            escalate_to=tuple(approver.person for approver in self.escalate_to or ()),
        )

    def matches(self, arguments: Mapping[str, Any]) -> bool:
        """A `when` that raises, or forgets to return, asks a person."""
        if self.when is None:
            return True
        try:
            verdict = invoke(self.when, arguments_for(self.when, arguments))
            return verdict is None or bool(verdict)
        except (Exception, SystemExit) as error:
            logger.warning("A gate's `when` raised %s, so it applies.", type(error).__name__)
            return True

    def check(self, tool: Tool) -> None:
        problem = (
            self._people_problem()
            or self._quorum_problem(tool)
            or self._time_problem()
            or _function_problem("when", self.when, tool)
            or _function_problem("preview", self.preview, tool)
        )
        if not isinstance(self.idempotent, bool):
            problem = "idempotent must be True or False."
        if problem:
            raise SetupError("bad_gate", f"Gate on {tool.name}: {problem}")

    def _people_problem(self) -> str | None:
        for name, people in (("approvers", self.approvers), ("escalate_to", self.escalate_to)):
            is_list = isinstance(people, Sequence) and len(people) > 0
            if people is not None and not (is_list and all(type(p) is Approver for p in people)):
                return f"{name} must be a list of one or more Approver objects."
        if (self.escalate_after is None) != (self.escalate_to is None):
            return "escalate_after and escalate_to go together."
        return None

    def _quorum_problem(self, tool: Tool) -> str | None:
        most = len({person.name for person in self.people}) if self.approvers else 1
        if type(self.quorum) is not int or not 1 <= self.quorum <= most:
            return f"a quorum of {self.quorum!r} can never be met. Name that many approvers."
        if self.quorum > 1 and tool.runner == "person":
            return "the first answer settles a question, so it takes no quorum."
        shared = [person.name for person in self.people if is_shared_role(person.principal or "")]
        if self.quorum > 1 and shared:
            return f"{shared[0]} is a role that many hold, so one of them could vote twice."
        return None

    def _time_problem(self) -> str | None:
        optional = {"remind": self.remind, "escalate_after": self.escalate_after}
        times = {"expires": self.expires} | {n: t for n, t in optional.items() if t is not None}
        for name, time in times.items():
            if not (isinstance(time, timedelta) and timedelta(0) < time <= LONGEST_TIME):
                return f"{name} must be a positive timedelta of at most {LONGEST_TIME.days} days."
            if name != "expires" and time >= self.expires:
                return f"{name} must be shorter than expires."
        return None


def _function_problem(name: str, function: Function | None, tool: Tool) -> str | None:
    if function is None:
        return None
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return f"{name} must be a function."
    known = tool.parameter_names
    reads_the_call = any(p.name in known or _takes_all(p) for p in parameters)
    for parameter in parameters:
        if parameter.kind not in BY_NAME and not _takes_all(parameter):
            return f"{name} must take `{parameter.name}` by name."
        if parameter.name in known or _takes_all(parameter):
            continue
        # A default may hold a constant, as in `limit=limit`, but it would also hide a typo.
        is_constant = parameter.default is not parameter.empty and reads_the_call
        if not is_constant or get_close_matches(parameter.name.lower(), known, cutoff=0.75):
            takes = ", ".join(known) or "nothing"
            return f"{name} takes `{parameter.name}`, but the tool takes {takes}."
    return None


def arguments_for(function: Function, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a tool's arguments that a `when` or a `preview` names."""
    wanted = inspect.signature(function).parameters
    wants_all = any(map(_takes_all, wanted.values()))
    return {name: value for name, value in arguments.items() if wants_all or name in wanted}


def _takes_all(parameter: inspect.Parameter) -> bool:
    return parameter.kind is parameter.VAR_KEYWORD
