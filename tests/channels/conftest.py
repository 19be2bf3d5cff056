import pytest

from tests.support.slack_server import SlackServer


@pytest.fixture
def slack():
    with SlackServer() as server:
        yield server
