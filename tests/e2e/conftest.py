import shutil
from pathlib import Path

import pytest

from tests.e2e.sam import copy_of_checkout, sam


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A copy of the project with a few more agents, after `sam build`."""
    project = copy_of_checkout(tmp_path_factory.mktemp("build") / "my project")
    agents = project / "layers/agents"
    shutil.copy(Path(__file__).with_name("more_agents.py"), agents)
    with (agents / "agents.py").open("a") as file:
        print(
            "from more_agents import *",
            file=file,
        )
    (agents / ".env").write_text("OPENAI_API_KEY=stays-at-home")
    sam(project, "build")
    return project
