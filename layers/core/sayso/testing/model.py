"""A model that says its lines in turn, and is as strict as a real one about what it is sent."""

from collections import deque
from collections.abc import Sequence

from sayso.core.text import visible
from sayso.models.script import Line, Request, Script
from sayso.testing.strict import objections

_LONGEST_QUOTE = 500


class ScriptError(AssertionError):
    """The script ran out, or a strict provider would have refused the request."""


class ScriptedModel:
    def __init__(self, lines: Sequence[Line | Script]) -> None:
        """A line that is a function answers its request and every later one."""
        if any(map(callable, lines[:-1])):
            raise TypeError("A function answers every later request, so it must be the last line.")
        self.requests: list[Request] = []
        self.lines = deque(lines)

    def __call__(self, request: Request) -> Line:
        self.requests.append(request)
        number = len(self.requests)
        if problems := objections(request):
            reasons = "".join(f"\n  {problem}" for problem in problems)
            raise ScriptError(f"A strict provider would refuse request {number}:{reasons}")
        if not self.lines:
            last = request.messages[-1]
            quote = visible(str(last["content"])[:_LONGEST_QUOTE])
            raise ScriptError(
                f"The script ran out: it has no line for request {number}, "
                f"which ends with this {last['role']} message: {quote}"
            )
        line = self.lines[0]
        if callable(line):
            return line(request)
        self.lines.popleft()
        return line
