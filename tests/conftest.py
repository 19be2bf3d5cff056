import os
import signal

import pytest
from hypothesis import settings

from tests.support.world import World

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

# Whatever the developer's shell holds, no test may reach a real account or model.
for name in [
    name for name in os.environ if name.startswith(("AWS_", "OPENAI_", "SAYSO_", "SLACK_"))
]:
    del os.environ[name]
os.environ |= {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}

# A background job ignores Ctrl-C, and so would every command that a test starts and interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def world(tmp_path):
    """`world(agent, *lines)` is a stack whose model says those lines in turn."""
    return lambda agent, *lines, environ=None: World(agent, lines, tmp_path, environ)
