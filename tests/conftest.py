import os
import signal

import pytest
from hypothesis import settings

from sayso.client import Client
from tests.support.serving import dev_server, payer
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


@pytest.fixture
def paid():
    return []


@pytest.fixture
def server(tmp_path, paid):
    """A dev server in this process, whose one agent adds each payment to `paid`."""
    with dev_server(tmp_path / "state", payer(paid)) as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client
