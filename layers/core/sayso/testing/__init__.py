"""Test your agents on the real engine, with no key, network or AWS.

rehearsal, observed  what a test does to a run; what it can see of one
model, strict        the scripted model; what it refuses, as a strict provider would
stack, clock         a deployment with no threads; time that moves only on request
stage                that deployment with scripts for its models and tools that can crash
"""

from sayso.script import Raw, Request, Say, ToolCall, call
from sayso.testing.model import ScriptError
from sayso.testing.rehearsal import Rehearsal

__all__ = ["Raw", "Rehearsal", "Request", "Say", "ScriptError", "ToolCall", "call"]
