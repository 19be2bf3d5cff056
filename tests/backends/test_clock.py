import subprocess
import sys

import pytest

_OVERRUN = """
from datetime import timedelta
from threading import Event
from sayso.backends.clock import SystemClock

timed_out = Event()

def record():
    print("recorded", flush=True)
    timed_out.set()

with SystemClock(exit_on_timeout={on_lambda}).watch(timedelta(milliseconds=10), record):
    {tool}.wait()
print("carried on")
"""


@pytest.mark.parametrize(
    ("on_lambda", "tool", "status", "output"),
    [(True, "Event()", 1, "recorded\n"), (False, "timed_out", 0, "recorded\ncarried on\n")],
    ids=["on Lambda", "locally"],
)
def test_a_timeout_is_recorded_and_on_lambda_ends_the_process(on_lambda, tool, status, output):
    program = _OVERRUN.format(on_lambda=on_lambda, tool=tool)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, output)
