"""`sayso init --upgrade` on a project that 0.1 wrote, and that its owner then edited."""

import shutil

import pytest

from sayso.project import bundled
from tests.support import released
from tests.support.shell import init
from tests.support.template import load

EXAMPLE = "        # - DynamoDBCrudPolicy: {TableName: orders}\n"
GRANT = EXAMPLE.replace("# ", "")
ENGINE = "        - !Ref EnginePolicy\n"
VARIABLES = "      # Mine.\n      Environment:\n        Variables:\n          TABLE: orders\n"
TIMEOUT = "which leaves time to record that.\n"
LAST_LINE = "          OnFailure: {Type: SQS, Destination: !GetAtt FailedEvents.Arn}\n"
VPC = "VpcConfig: {SubnetIds: [subnet-1], SecurityGroupIds: [sg-1]}\n"


@pytest.fixture(scope="module")
def written_by_0_1(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    checkout = released.check_out(tmp_path_factory.mktemp("released"))
    assert released.python(checkout, "-m", "sayso", "init", project).wait() == 0
    return project


@pytest.fixture
def upgraded(written_by_0_1, tmp_path):
    def upgraded(*edits):
        file = shutil.copytree(written_by_0_1, tmp_path / "mine") / "template.yaml"
        for old, new in edits:
            assert old in file.read_text()
            file.write_text(file.read_text().replace(old, new, 1))
        done = init(file.parent, "--upgrade")
        assert done.exit_code == 0, done.output
        return load(file)

    return upgraded


def worker(template):
    return template["Resources"]["WorkerFunction"]["Properties"]


@pytest.fixture
def expected():
    return load(bundled() / "template.yaml")


@pytest.mark.parametrize(
    ("grant", "variables"),
    [
        ((EXAMPLE, GRANT), (TIMEOUT, TIMEOUT + VARIABLES)),
        ((ENGINE, ENGINE + GRANT), ("      Events:\n", VARIABLES + "      Events:\n")),
        ((EXAMPLE, f"{EXAMPLE}\n{GRANT}"), (LAST_LINE, LAST_LINE + VARIABLES)),
        ((EXAMPLE, GRANT), ("      EventInvokeConfig:", VARIABLES + "      EventInvokeConfig:")),
        ((EXAMPLE, GRANT), ("    Properties:\n", "    Properties:\n" + VARIABLES)),
    ],
)
def test_the_worker_keeps_its_grants_and_variables_and_loses_saysos_rights(
    upgraded, expected, grant, variables
):
    worker(expected)["Policies"].append({"DynamoDBCrudPolicy": {"TableName": "orders"}})
    worker(expected)["Environment"] = {"Variables": {"TABLE": "orders"}}
    assert upgraded(grant, variables) == expected


def test_a_global_variable_and_a_global_vpc_still_reach_the_worker(upgraded, expected):
    last = "        SAYSO_SLACK_APPROVERS: !Ref SlackApprovers\n"
    template = upgraded((last, f"{last}        TABLE: orders\n    {VPC}"))
    assert template["Globals"]["Function"]["Environment"]["Variables"]["TABLE"] == "orders"
    del worker(expected)["VpcConfig"]
    assert worker(template) == worker(expected)


def test_the_workers_own_vpc_and_events_stay(upgraded):
    own_event = "      Events:\n        Warm: {Type: Schedule}\n"
    kept = worker(upgraded((TIMEOUT, f"{TIMEOUT}      {VPC}"), ("      Events:\n", own_event)))
    assert kept["VpcConfig"]["SubnetIds"] == ["subnet-1"]
    assert list(kept["Events"]) == ["Warm"]
