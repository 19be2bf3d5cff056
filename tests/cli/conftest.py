import pytest

from tests.support.shell import Shell


@pytest.fixture
def sayso(tmp_path):
    folder = tmp_path / "my project"
    folder.mkdir()
    return Shell(folder)
