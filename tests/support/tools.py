"""Tools made on the spot, from a type hint or a function."""

from sayso import Agent, Call, Gate
from sayso.script import call
from sayso.tools.python import FunctionTool

CALL = Call(id="call", run_id="run", idempotency_key="key", context={})


def tool_taking(hint):
    def tool(value): ...

    tool.__annotations__ = {"value": hint}
    return FunctionTool(tool)


def run(function):
    tool = FunctionTool(function)
    return tool.run(tool.validate("{}"), CALL)


def asked(world, hint, value, body=lambda value: "ok", **gate):
    """A run whose one call, of a tool that takes `hint`, has been proposed."""
    got = []

    def use(value):
        got.append(value)
        return body(value)

    use.__annotations__ = {"value": hint}
    w = world(Agent("a", gated=[Gate(use, **gate)]), call("use", value=value), "Done.")
    w.start()
    return w, got
