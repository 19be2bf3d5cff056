"""Which region and profile `--stack` uses."""

import pytest

from sayso.client.aws import project_session
from sayso.errors import SetupError

SAMCONFIG = """\ufeffversion = 0.1
[default.global.parameters]
stack_name = "dev"
region = "us-west-2"
[default.deploy.parameters]
region = "eu-west-1"
[live.deploy.parameters]
stack_name = "prod"
region = "ap-northeast-1"
profile = "ops"
[east.deploy.parameters]
stack_name = "twin"
region = "us-east-1"
[west.deploy.parameters]
stack_name = "twin"
region = "us-west-1"
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "samconfig.toml").write_text(SAMCONFIG, encoding="utf-8", newline="\r\n")
    (tmp_path / "config").write_text("[default]\nregion = sa-east-1\n[profile ops]\n[profile me]\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    for name in ("AWS_DEFAULT_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("stack", "environ", "region", "profile"),
    [
        ("dev", {}, "eu-west-1", "default"),
        ("prod", {}, "ap-northeast-1", "ops"),
        ("unlisted", {}, "sa-east-1", "default"),
        ("twin", {"AWS_REGION": "us-west-1"}, "us-west-1", "default"),
        ("prod", {"AWS_DEFAULT_REGION": "us-east-2", "AWS_PROFILE": "me"}, "us-east-2", "me"),
        ("prod", {"AWS_ACCESS_KEY_ID": "dummy", "AWS_REGION": ""}, "ap-northeast-1", "default"),
    ],
)
def test_samconfig_fills_in_what_the_shell_leaves_open(
    monkeypatch, stack, environ, region, profile
):
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    session = project_session(stack)
    assert (session.region_name, session.profile_name) == (region, profile)


def test_one_name_in_two_regions_is_not_guessed():
    with pytest.raises(SetupError, match=r"different region in east and west\. Set AWS_REGION"):
        project_session("twin")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[default", "samconfig.toml cannot be read"),
        ('[default.deploy.parameters]\nprofile = "gone"', r"profile \(gone\) could not be found"),
    ],
)
def test_a_fault_in_samconfig_is_named(tmp_path, text, problem):
    (tmp_path / "samconfig.toml").write_text(text)
    with pytest.raises(SetupError, match=problem):
        project_session("dev")
