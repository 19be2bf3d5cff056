"""All that runs with the tools' rights: tools, previews and the lookup of approvers."""

import logging
import traceback
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sayso.agent import functions, mistakes
from sayso.agent.agent import Agent
from sayso.agent.gate import Gate
from sayso.agent.review import Review
from sayso.core import limits
from sayso.core.conversation.files import check_together, describe
from sayso.core.identity import Person
from sayso.core.masking import mask
from sayso.errors import SaysoError, ToolError, log_fault
from sayso.tools.file import File
from sayso.tools.jobs import Job, Report, ReturnedFile
from sayso.tools.python import Function
from sayso.tools.results import result_text
from sayso.tools.tool import Pending, Tool

NO_PREVIEW = "The preview could not be computed"

OnFault = Callable[[str, BaseException, Collection[str]], None]
"""Takes whose code raised, what it raised, and the call's secrets."""

logger = logging.getLogger(__name__)


def hide_fault(culprit: str, error: BaseException, _secrets: Collection[str]) -> None:
    """For a deployed log, which must not hold the error's text."""
    log_fault(culprit, error)


def show_fault(culprit: str, error: BaseException, secrets: Collection[str]) -> None:
    """For the developer's own machine."""
    details = mask("".join(traceback.format_exception(error)), secrets)
    logger.error("%s raised %s.\n%s", culprit, type(error).__name__, details.rstrip())


@dataclass(frozen=True)
class Worker:
    agents: Callable[[], Mapping[str, Agent]]
    on_fault: OnFault = hide_fault
    """Gets what the developer's code raised. A report names only its type."""

    def auto_only(self, job: Job) -> Report:
        """For a caller that may start no gated tool, and see no preview."""
        try:
            is_auto = self.agents()[job.agent].order_of(job.tool) == "auto"
        except (SaysoError, KeyError):
            is_auto = False
        if is_auto and job.action == "run":
            return self(job)
        return Report(outcome="not_started", text=f"The worker has no `auto` tool {job.tool}.")

    def __call__(self, job: Job) -> Report:
        if job.action == "load":
            return self._load(job.agent)
        try:
            agent = self.agents()[job.agent]
            tool = agent.tool(job.tool)
            tool.bind(job.arguments, job.call)
        except (SaysoError, KeyError) as error:  # As when a deploy has reached only one function.
            self.on_fault("Loading the tool", error, job.arguments.secrets)
            return Report(outcome="not_started", text=f"The worker cannot load {job.tool}.")
        return self._run(tool, job) if job.action == "run" else self._inspect(agent, job)

    def _load(self, name: str) -> Report:
        try:
            if name in self.agents():
                return Report(outcome="succeeded")
        except SaysoError as error:
            return Report(outcome="failed", text=error.message)
        return Report(outcome="failed", text=f"The worker has no agent {name}.")

    def _run(self, tool: Tool, job: Job) -> Report:
        try:
            value = tool.run(job.arguments, job.call)
            if isinstance(value, Pending):
                return Report(outcome="pending", timeout=_checked(value.timeout))
        except ToolError as error:
            return Report(outcome="failed", text=result_text(str(error)))
        except (Exception, SystemExit) as error:
            self.on_fault(f"The tool {tool.name}", error, job.arguments.secrets)
            return Report(outcome="crashed", text=f"The tool raised {type(error).__name__}.")
        return _success(value)

    def _inspect(self, agent: Agent, job: Job) -> Report:
        review = agent.review(job.tool, job.arguments, job.call)
        earlier = job.earlier_arguments
        return Report(
            outcome="succeeded",
            text=self._preview(review),
            earlier_preview=self._preview(agent.review(job.tool, earlier, job.call))
            if earlier
            else None,
            approvers={
                review.gate_id(gate): self._look_up(review, gate) for gate in review.lookups
            },
        )

    def _preview(self, review: Review) -> str:
        try:
            text = "\n".join(sorted({_describe(review, preview) for preview in review.previews}))
        except ToolError as error:
            text = f"{NO_PREVIEW}: {error}"
        except (Exception, SystemExit) as error:
            self.on_fault("A preview", error, review.arguments.secrets)
            text = f"{NO_PREVIEW}: it raised {type(error).__name__}."
        return limits.cut(text, limits.PREVIEW_BYTES)

    def _look_up(self, review: Review, gate: Gate) -> tuple[Person, ...] | str:
        assert callable(gate.approvers)
        try:
            found = review.evaluate(gate.approvers)
            approvers = list(found) if isinstance(found, Iterable) else found
        except (Exception, SystemExit) as error:
            self.on_fault("A gate's approvers function", error, review.arguments.secrets)
            return f"Looking up the approvers raised {type(error).__name__}."
        if not mistakes.is_list_of_approvers(approvers):
            return "Looking up the approvers gave nobody, or something other than Approver objects."
        # Sorted, so that a table's order is never taken for a change of approvers.
        people = sorted({approver.person for approver in approvers}, key=repr)
        everyone = [*people, *gate.people]
        problems = [
            *mistakes.double_votes(everyone),
            *mistakes.quorum_problems(gate.quorum, everyone),
        ]
        if len(people) > limits.APPROVERS:
            problems.append(f"there are more than {limits.APPROVERS}.")
        return (
            f"The approvers that were found will not do: {problems[0]}" if problems else (*people,)
        )


def _success(value: object) -> Report:
    """A `File` goes to the model as one, whether it is the result or an item of a list."""
    items = value if isinstance(value, list | tuple) else [value]
    if not any(isinstance(item, File) for item in items):
        return Report(outcome="succeeded", text=result_text(value))
    lines: list[str] = []
    files: list[ReturnedFile] = []
    for item in items:
        lines.append(_hand_back(item, files) if isinstance(item, File) else result_text(item))
    return Report(outcome="succeeded", text=result_text("\n".join(lines)), files=tuple(files))


def _hand_back(file: File, files: list[ReturnedFile]) -> str:
    """The tool has run by now, so a file that will not do is left out and the call succeeds."""
    try:
        name = describe(limits.cut(file.name, 1000), file.data, file.media_type).name
        sizes = [len(each.data) for each in files] + [len(file.data)]
        check_together(sizes)
        limits.check_bytes("The files of a result", sum(sizes), limits.INLINE_BYTES)
    except SaysoError as error:
        return f"[A file was left out. {error.message}]"
    files.append(ReturnedFile(name=name, data=file.data))
    return f"Returned {name}."


def _describe(review: Review, preview: Function) -> str:
    arguments = review.arguments
    hidden = (name for name, value in arguments.value.items() if value != arguments.shown.get(name))
    # Masking a preview that saw no secret would only let the model blank out its words.
    secrets = arguments.secrets if any(functions.takes(preview, name) for name in hidden) else ()
    try:
        text = review.evaluate(preview)
    except ToolError as error:
        raise ToolError(mask(str(error), secrets)) from None
    # An empty preview is still one, which has to be as empty when the call is about to run.
    return mask(str(text or "The preview is empty."), secrets)


def _checked(timeout: Any) -> timedelta:
    """The job has begun by now, so a mistake here leaves the outcome unknown."""
    if not (isinstance(timeout, timedelta) and timedelta(0) < timeout <= limits.LONGEST_WAIT):
        days = limits.LONGEST_WAIT.days
        raise ValueError(f"Pending's timeout must be a positive timedelta of at most {days} days.")
    return timeout
