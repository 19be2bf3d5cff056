"""The unmodified template, deployed into ministack and used as its users would."""

import json
import os
import re
import socket
from datetime import timedelta

import boto3
import httpx2
import pytest
from click.testing import CliRunner

from sayso.agent.catalog import load_agents
from sayso.cli import main
from sayso.client import Client
from sayso.errors import Conflict
from tests.e2e.ministack import Stack, emulator, eventually
from tests.e2e.more_agents import STEPS
from tests.support.model_server import serve_script

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(900)]

KEY, APPROVER, SENDER = "sk-only-in-secrets-manager", "ops@example.com", "sayso@example.com"


@pytest.fixture(scope="module")
def deploy(built, tmp_path_factory):
    agents = load_agents(built / "layers/agents/agents.py").values()
    scripts = {agent.instructions: agent.script for agent in agents}
    resolve = socket.getaddrinfo

    def resolve_localhost(host, *rest, **more):
        """The API is at a name under .localhost, which not every system knows for loopback."""
        return resolve("127.0.0.1" if str(host).endswith(".localhost") else host, *rest, **more)

    with (
        emulator(tmp_path_factory.mktemp("ministack")) as url,
        serve_script(lambda request: scripts[request.messages[0]["content"]](request)) as model,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("AWS_ENDPOINT_URL", url)
        patch.setattr(socket, "getaddrinfo", resolve_localhost)
        patch.setattr(boto3, "DEFAULT_SESSION", None)

        def deploy(name, **more):
            stack = Stack(built, name)
            stack.deploy(
                Model="any", BaseUrl=model, OpenAIApiKey=KEY, ApproverEmails=APPROVER, **more
            )
            stack.fit_to_emulator()
            # The emulator mails no link: it confirms a new subscription at once, as if signed.
            CliRunner().invoke(main, ["subscribe", "--stack", name], input="y\n\n" * 2)
            return stack

        yield deploy


@pytest.fixture(scope="module")
def stack(deploy):
    boto3.client("sesv2").create_email_identity(EmailIdentity=SENDER)
    return deploy("sayso-test", SenderEmail=SENDER)


@pytest.fixture
def client(stack):
    with Client.for_stack(stack.name) as client:
        yield client


def sayso(stack, *words):
    done = CliRunner().invoke(main, [*words, "--stack", stack.name])
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout) if "--json" in words else done.stdout


def test_a_run_goes_over_http_through_approval_and_rejection_to_its_answer(client):
    run = client.wait(client.start("weather", "今日の東京の天気は？").id)
    client.decide(run.calls[0], "approve")
    run = client.wait(run.id)
    assert run.calls[1].id in [call.id for call in client.waiting_calls()]
    client.decide(run.calls[1], "reject", reason="Not today.")
    run = client.wait(run.id)
    assert [call.status for call in run.calls] == ["succeeded", "rejected"]
    assert run.answer.startswith("ごめんなさいにゃ")
    client.delete(run.id)
    assert run.id not in [listed.id for listed in client.runs()]


@pytest.mark.parametrize(
    ("agent", "message", "yeses", "answer"),
    [
        ("weather", "今日の東京の天気は？", 2, "東京は晴れ"),
        ("light", "请把灯打开", 1, "灯已经打开了。"),
        ("support", "Refund $120 of order A-1001", 1, "Refunded $120.00"),
    ],
)
def test_each_example_runs_from_the_command_line(stack, agent, message, yeses, answer):
    run = sayso(stack, "run", agent, message, "--json")
    for _ in range(yeses):
        assert run["calls"][-1]["id"] in sayso(stack, "pending")
        run = sayso(stack, "approve", run["id"], run["calls"][-1]["id"], "--json")
    assert answer in run["answer"]
    assert answer in sayso(stack, "show", run["id"])


def mailed_link(words):
    def mailed():
        sent = httpx2.get(f"{os.environ['AWS_ENDPOINT_URL']}/_ministack/ses/messages").json()
        mails = (mail for mails in sent["messages"].values() for mail in mails)
        return [mail for mail in mails if words in mail["BodyText"]]

    (mail,) = eventually(mailed)
    assert APPROVER in mail["To"]
    return re.search(r"http\S+/(review|inbox/signin)/\S+", mail["BodyText"])[0]


def test_an_approver_decides_through_the_mailed_link(stack, client):
    run = client.wait(client.start("support", "Refund $77 of order A-1001").id)
    link = mailed_link("7700")
    assert link.startswith(stack.outputs["ApiUrl"])
    assert httpx2.head(link).status_code == 200
    assert "7700" in httpx2.get(link).text
    assert client.get(run.id).status == "waiting"
    assert httpx2.post(link, data={"decision": "approve"}).status_code < 400
    run = client.wait(run.id)
    assert run.answer.startswith("Refunded $77.00")
    assert [decision.by for decision in run.calls[-1].decisions] == [APPROVER]
    assert link.rpartition("/")[2] not in stack.log()


def test_an_approver_signs_in_by_mail_and_decides_in_the_inbox(stack, client):
    inbox, cookies = stack.outputs["InboxUrl"], {}

    def visit(method, url, **form):
        # By hand, because the emulator has no HTTPS and the cookies need it.
        header = "; ".join(map("=".join, cookies.items()))
        reply = httpx2.request(method, url, data=form, headers={"Cookie": header}, timeout=60)
        cookies.update(reply.cookies)
        return reply

    def submit(url, **form):
        hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', visit("GET", url).text)
        return visit("POST", url, **dict(hidden), **form)

    assert visit("GET", inbox).headers["Location"] == "/inbox/signin"
    assert "Check your mail" in submit(f"{inbox}/signin", email=APPROVER).text
    link = mailed_link("sign in to Sayso")
    assert link.startswith(inbox)
    assert submit(link).headers["Location"] == "/inbox"
    assert visit("GET", f"{inbox}/signin").headers["Location"] == "/inbox"
    assert visit("GET", link).status_code == 404
    assert link.rpartition("=")[2] not in stack.log()

    run = client.wait(client.start("support", "Refund $66 of order A-1001").id)
    (path,) = re.findall(rf'href="/inbox(/runs/{run.id}/calls/\w+)"', visit("GET", inbox).text)
    assert submit(inbox + path, decision="approve").status_code == 303
    assert client.wait(run.id).answer.startswith("Refunded $66.00")
    assert visit("GET", f"{inbox}/runs").status_code == 403


def test_the_doctor_checks_the_stack_from_inside(stack):
    findings = sayso(stack, "doctor", "--json")
    passed = {finding["topic"] for finding in findings if finding["verdict"] == "ok"}
    assert passed == {"model", "tools", "secrets", "mail", "alarms"}


def make(client, agent, tool, **arguments):
    return client.wait(client.start(agent, json.dumps([tool, arguments])).id)


def test_a_tool_runs_in_a_function_that_is_told_of_none_of_saysos_resources(stack, client):
    seen = json.loads(make(client, "prober", "look_around").answer)
    assert (seen["function"], seen["openai"]) == (
        stack.resource("WorkerFunction"),
        "api.openai.com",
    )
    for resource in ("Bucket", "Topic", "Schedules", "SchedulerRole"):
        assert stack.resource(resource) not in str(seen["settings"])


def test_a_tool_can_use_a_bucket_that_it_is_granted_and_not_saysos(stack, client):
    s3, key = boto3.client("s3"), f"runs/{make(client, 'prober', 'dump', size=1).id}.json"
    s3.create_bucket(Bucket="granted")
    s3.put_object(Bucket="granted", Key=key, Body=b"{}")
    grant = {"Effect": "Allow", "Action": "s3:*", "Resource": "arn:aws:s3:::granted*"}
    boto3.client("iam").put_role_policy(
        RoleName=stack.resource("WorkerFunctionRole"),
        PolicyName="Granted",
        PolicyDocument=json.dumps({"Statement": [grant]}),
    )
    for bucket, outcome in (("granted", "allowed"), (stack.resource("Bucket"), "AccessDenied")):
        run = make(client, "prober", "use_bucket", bucket=bucket, key=key)
        assert json.loads(run.answer) == [outcome] * 3


def test_the_longest_result_comes_back_from_the_worker(client):
    assert make(client, "prober", "dump", size=2**20 + 1).calls[0].status == "succeeded"


def test_a_limit_holds_across_runs(client):
    first, second = (make(client, "payables", "pay", cents=60) for _ in range(2))
    assert (first.answer, second.calls[0].status) == ("Paid 60.", "pending")
    client.decide(second.calls[0], "approve")
    assert client.wait(second.id).answer == "Paid 60."


def test_a_standing_approval_covers_calls_until_it_is_revoked(client):
    run = make(client, "payables", "restart", service="web")
    client.decide(run.calls[0], "approve", standing_for=timedelta(minutes=30))
    assert client.wait(run.id).status == "done"
    assert make(client, "payables", "restart", service="web").status == "done"
    (standing,) = client.standing()
    client.revoke(standing.id)
    assert make(client, "payables", "restart", service="web").status == "waiting"


def test_a_job_finishes_a_pending_call_with_its_token(stack, client):
    run = make(client, "payables", "reindex")
    client.decide(run.calls[0], "approve")
    token = eventually(lambda: re.search(rf"Job for {run.id}: ([\w~-]+)", stack.log()))[1]
    assert client.get(run.id).calls[0].status == "running"
    client.report(token, "Reindexed.")
    assert client.wait(run.id).answer == "Reindexed."


def test_an_outside_call_is_approved_claimed_once_and_reported(client):
    call = client.propose("payables", "wire", {"cents": 8642097})
    httpx2.post(mailed_link("8642097"), data={"decision": "approve"})  # Its proposer may not.
    claim = client.claim(call)
    with pytest.raises(Conflict):
        client.claim(call)
    assert claim.arguments == {"cents": 8642097}
    assert client.report(claim.token, "Wired.").status == "succeeded"


def test_a_sub_agent_is_cancelled_and_deleted_with_its_parent_and_no_version_stays(stack, client):
    before = {run.id for run in client.runs()}
    parent = make(client, "delegate", "payables", message=json.dumps(["pay", {"cents": 900}]))
    (child,) = {run.id for run in client.runs()} - before - {parent.id}
    client.cancel(parent.id)
    eventually(lambda: client.get(parent.id).calls[0].status == "failed")
    assert client.get(child).status == "cancelled"
    client.delete(parent.id)
    left = str(boto3.client("s3").list_object_versions(Bucket=stack.resource("Bucket")))
    assert parent.id not in left
    assert child not in left


def test_a_damaged_run_is_restored_and_its_call_is_left_to_a_person(stack, client):
    run = make(client, "payables", "pay", cents=700)
    eventually(lambda: client.get(run.id).calls[0].deliveries)
    boto3.client("s3").put_object(
        Bucket=stack.resource("Bucket"), Key=f"runs/{run.id}.json", Body=b"oops"
    )
    assert f"{run.calls[0].id} (pay) may have run." in sayso(stack, "restore", run.id)
    assert client.get(run.id).calls[0].status == "unknown"
    again = CliRunner().invoke(main, ["restore", run.id, "--stack", stack.name])
    assert (again.exit_code, "has nothing that" in again.stderr) == (1, True)


def test_an_unsigned_request_is_refused(stack):
    for path in ("/runs", "/decisions"):
        assert httpx2.post(stack.outputs["ApiUrl"] + path, json={}).status_code == 403


def test_a_wake_up_expires_a_call_with_nobody_poking_it(client):
    run_id = client.start("impatient", "Go.").id
    eventually(lambda: client.get(run_id).status == "done", seconds=300)
    assert [call.status for call in client.get(run_id).calls] == ["expired"]


def test_a_hundred_automatic_steps(client):
    run = client.wait(client.start("counter", "Go.").id, timeout=600)
    assert run.answer == f"Counted {STEPS}."


def test_an_unknown_outcome_is_measured_and_the_log_holds_no_content(stack, client):
    run = client.wait(client.start("clumsy", "card-4242").id)
    client.decide(run.calls[0], "approve", reason="card-4242")
    assert client.wait(run.id).calls[0].status == "unknown"
    eventually(lambda: "UnknownOutcomes" in stack.log())
    log = stack.log()
    assert re.search(f'"run_id":"{run.id}".*"call_ids":\\["{run.calls[0].id}"', log)
    assert f'"Stack":"{stack.name}"' in log
    assert "card-4242" not in log
    assert KEY not in log


def test_secrets_stay_secret_and_survive_a_deploy_that_leaves_them_out(deploy):
    # A stack with no runs, because ministack stalls if it updates a function that is at work.
    stack, manager = deploy("sayso-secrets"), boto3.client("secretsmanager")
    manager.put_secret_value(SecretId=f"{stack.name}/SLACK_SIGNING_SECRET", SecretString="signing")

    def secrets():
        names = ("OPENAI_API_KEY", "SLACK_SIGNING_SECRET", "SAYSO_LINK_KEY")
        replies = (manager.get_secret_value(SecretId=f"{stack.name}/{name}") for name in names)
        return [reply["SecretString"] for reply in replies]

    key, signing, link_key = secrets()
    assert (key, signing, len(link_key)) == (KEY, "signing", 64)
    stack.deploy(ToolTimeout=30)
    assert secrets() == [key, signing, link_key]
    functions = boto3.client("lambda").list_functions()["Functions"]
    assert "30" in {f["Environment"]["Variables"]["SAYSO_TOOL_TIMEOUT"] for f in functions}
    shown = str([stack.printed, functions, boto3.client("cloudformation").describe_stacks()])
    assert key not in shown
    assert link_key not in shown


def test_a_model_a_key_and_one_address_are_enough(deploy):
    stack = deploy("sayso-plain")
    with Client.for_stack(stack.name) as client:
        run_id = client.wait(client.start("weather", "天気は？").id).id
        (delivery,) = eventually(lambda: client.get(run_id).calls[0].deliveries)
    assert (delivery.recipient, delivery.status) == (APPROVER, "sent")
    assert f"{APPROVER} can be reached." in sayso(stack, "doctor")
