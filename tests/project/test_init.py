import subprocess
import sys

import pytest

from sayso.project import bundled
from tests.support.shell import init

TEMPLATE = (bundled() / "template.yaml").read_text()
GRANT = "# - DynamoDBCrudPolicy"


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def project(tmp_path):
    assert init(tmp_path / "my agents").exit_code == 0
    return tmp_path / "my agents"


@pytest.fixture
def older(project):
    """The project as an earlier version wrote it."""
    for name in ("template.yaml", "layers/core/template.base.yaml"):
        (project / name).write_text(TEMPLATE.replace("MemorySize: 1024", "MemorySize: 128"))
    (project / "layers/core/sayso/dropped.py").touch()
    (project / "layers/core/requirements.txt").write_text("boto3==1.0")
    return project


def test_a_new_project_passes_its_own_tests(project):
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=project, capture_output=True)
    assert b"4 passed" in done.stdout
    assert (project / "template.yaml").read_text() == TEMPLATE
    assert ".sayso/" in (project / ".gitignore").read_text()


def test_a_new_repository_keeps_its_readme(tmp_path):
    (tmp_path / "README.md").write_text("Mine.")
    assert "Your README.md is left as it was." in init(tmp_path).stderr
    assert (tmp_path / "README.md").read_text() == "Mine."
    assert (tmp_path / "layers/agents/agents.py").exists()


def test_nothing_is_overwritten(project, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    (other / "template.yaml").write_text("Mine.")
    before = contents(tmp_path)
    assert "template.yaml exists already" in init(other).stderr
    assert "not a project" in init(other, "--upgrade").stderr
    assert "add --upgrade" in init(project).stderr
    assert contents(tmp_path) == before


def test_an_upgrade_gives_what_a_new_project_gets_and_keeps_the_agents(older, tmp_path):
    init(tmp_path / "new")
    for folder in (older, tmp_path / "new"):
        (folder / "layers/agents/agents.py").write_text("# Mine.")
    assert init(older, "--upgrade").exit_code == 0
    new = {
        older / f.relative_to(tmp_path / "new"): v for f, v in contents(tmp_path / "new").items()
    }
    assert contents(older) == new


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_an_upgrade_keeps_edits_to_the_template(older, encoding, newline):
    file = older / "template.yaml"
    file.write_text(file.read_text().replace(GRANT, GRANT[2:]), encoding, newline=newline)
    assert init(older, "--upgrade").exit_code == 0
    assert file.read_text() == TEMPLATE.replace(GRANT, GRANT[2:])


def test_an_upgrade_marks_a_line_that_both_changed(older):
    file = older / "template.yaml"
    file.write_text(file.read_text().replace("MemorySize: 128", "MemorySize: 4096"))
    done = init(older, "--upgrade")
    assert (done.exit_code, "<<<<<<<" in done.stderr) == (1, True)
    assert "yours\n    MemorySize: 4096\n=======\n    MemorySize: 1024\n" in file.read_text()


def test_an_upgrade_that_cannot_merge_changes_nothing(older, monkeypatch):
    (older / "template.yaml").write_text("# Mine.")
    before = contents(older)
    monkeypatch.setenv("PATH", "")
    assert "needs git" in init(older, "--upgrade").stderr
    assert contents(older) == before
