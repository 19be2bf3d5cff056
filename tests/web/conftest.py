import pytest

from tests.support.inbox import STAFF, obey, office


@pytest.fixture
def ran():
    return []


@pytest.fixture
def w(world, ran):
    return world(office(ran), obey, environ=STAFF)
