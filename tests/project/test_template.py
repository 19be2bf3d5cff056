"""What an emulator does not enforce, and what the template and the code have to agree on."""

import json
import re
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import get_args

import pytest

from sayso.backends.aws.backend import PACE, aws_backend
from sayso.core.lease import GRACE
from sayso.core.limits import LONGEST_ATTEMPT
from sayso.core.notices import SUBSCRIPTIONS
from sayso.core.timing import Timing
from sayso.deployment import SecretName
from sayso.deployment.settings import Settings
from sayso.project import bundled
from sayso.runtime.worker import AUTO_ALIAS
from sayso.storage import keys
from sayso.web import api, approve
from tests.support.template import evaluate, load, variables

TEMPLATE = load(bundled() / "template.yaml")
RESOURCES, PARAMETERS = TEMPLATE["Resources"], TEMPLATE["Parameters"]
GLOBALS = TEMPLATE["Globals"]["Function"]
SECRETS = {
    "advance": {"OPENAI_API_KEY"},
    "api": set(),
    "approve": {"SLACK_SIGNING_SECRET", "SLACK_BOT_TOKEN", "SAYSO_LINK_KEY", "OIDC_CLIENT_SECRET"},
    "execute": set(),
    "notify": {"SLACK_BOT_TOKEN", "SLACK_WEBHOOK_URL", "SAYSO_LINK_KEY"},
    "wake": set(),
    "worker": set(),
}
FUNCTIONS = {name: RESOURCES[f"{name.title()}Function"]["Properties"] for name in SECRETS}
SAYSOS_OWN = [name for name in FUNCTIONS if name != "worker"]


def of_type(kind):
    return {name: r.get("Properties", {}) for name, r in RESOURCES.items() if r["Type"] == kind}


def events(function, kind):
    declared = FUNCTIONS[function].get("Events", {}).values()
    return [event["Properties"] for event in declared if event["Type"] == kind]


def as_list(value):
    return value if isinstance(value, list) else [value]


def grants(*policies):
    """Each (action, resource) that the policies allow under any parameters."""
    for policy in policies:
        if "Ref" in policy:
            policy = RESOURCES[policy["Ref"]]["Properties"]["PolicyDocument"]
        for statement in policy["Statement"]:
            statement = statement["Fn::If"][1] if "Fn::If" in statement else statement
            for action in as_list(statement["Action"]) if statement["Effect"] == "Allow" else ():
                for resource in as_list(statement["Resource"]):
                    yield action, resource if resource == "*" else str(*resource.values())


def rights(function):
    return set(grants(*FUNCTIONS[function]["Policies"]))


def holders(action, resource=None):
    def matches(grant):
        return grant[0] == action and resource in (None, grant[1])

    return {function for function in FUNCTIONS if any(map(matches, rights(function)))}


def test_every_function_is_covered_here():
    assert len(of_type("AWS::Serverless::Function")) == len(FUNCTIONS)


@pytest.mark.parametrize("function", ["advance", "execute", "notify"])
def test_a_subscriber_gets_its_notices_and_keeps_those_that_fail(function):
    (subscription,) = events(function, "SNS")
    assert subscription["FilterPolicyScope"] == "MessageBody"
    assert subscription["FilterPolicy"] == {"type": list(SUBSCRIPTIONS[function])}
    on_failure = FUNCTIONS[function]["EventInvokeConfig"]["DestinationConfig"]["OnFailure"]
    assert on_failure["Destination"] == {"Fn::GetAtt": "FailedEvents.Arn"}


@pytest.mark.parametrize(("function", "routes"), [("api", api.ROUTES), ("approve", approve.ROUTES)])
def test_the_routes_and_their_auth_are_those_of_the_code(function, routes):
    assert RESOURCES["Api"]["Properties"]["Auth"]["DefaultAuthorizer"] == "AWS_IAM"
    declared = events(function, "HttpApi")
    assert {(e["Method"], e["Path"], "Auth" in e) for e in declared} == {
        (route.method, route.path, route.is_public) for route in routes
    }
    assert all(e["RouteSettings"]["ThrottlingRateLimit"] for e in declared if "Auth" in e)


def allowed(policy, id):
    arns = [arn for action, arn in grants({"Ref": policy}) if action == "execute-api:Invoke"]
    return {
        f"{route.method} {route.path}"
        for route in api.ROUTES + approve.ROUTES
        for pattern in (arn.partition("${Api}/$default/")[2] for arn in arns)
        if not route.is_public
        and fnmatchcase(route.method + route.path.format(id=id, file=id), pattern)
    }


@pytest.mark.parametrize("id", ["run-1", "x/GET/runs/POST/runs/POST/decisions/POST/results"])
def test_an_app_policy_grants_only_its_own_routes(id):
    routes = {f"{r.method} {r.path}" for r in api.ROUTES + approve.ROUTES if not r.is_public}
    reads = {route for route in routes if route.startswith("GET ")}
    deciding = {"POST /decisions", "DELETE /standing/{id}"}
    running = {route for route in routes if route.startswith("POST /runs")}
    running |= {"POST /calls", "POST /claims", "POST /results", "POST /uploads"}
    assert allowed("RunPolicy", id) == reads | running
    assert allowed("DecidePolicy", id) == reads | deciding
    assert allowed("ResultsPolicy", id) == {"POST /results"}


def test_the_worker_has_no_right_trigger_or_resource_name_of_saysos():
    assert rights("worker") == set()
    assert not FUNCTIONS["worker"].keys() & {"Events", "EventInvokeConfig", "Role"}
    environ = variables(TEMPLATE, "WorkerFunction")
    named = {str(*v.values()).partition(".")[0] for v in environ.values() if isinstance(v, dict)}
    assert named & RESOURCES.keys() == {"AgentsLayer"}
    assert not [name for name in environ if not name.startswith("SAYSO_")]


def test_only_the_worker_joins_a_vpc_and_only_if_it_is_given_one():
    assert [name for name, f in FUNCTIONS.items() if "VpcConfig" in GLOBALS | f] == ["worker"]
    condition, config, otherwise = FUNCTIONS["worker"]["VpcConfig"]["Fn::If"]
    given = {"ToolSubnets": "subnet-1,subnet-2", "ToolSecurityGroups": "sg-1"}
    assert {name: evaluate(TEMPLATE, value, given) for name, value in config.items()} == {
        "SubnetIds": ["subnet-1", "subnet-2"],
        "SecurityGroupIds": ["sg-1"],
    }
    assert evaluate(TEMPLATE, TEMPLATE["Conditions"][condition], given)
    assert not evaluate(TEMPLATE, TEMPLATE["Conditions"][condition], dict.fromkeys(given, ""))
    assert otherwise == {"Ref": "AWS::NoValue"}


@pytest.mark.parametrize("function", SAYSOS_OWN)
def test_a_function_is_told_of_the_resources_that_it_uses(function):
    environ = variables(TEMPLATE, f"{function.title()}Function")
    aws_backend(Settings.of({}), dict.fromkeys(environ, "set"))
    assert ("SAYSO_WORKER_ARN" in environ) == (
        function in holders("lambda:InvokeFunction", "WorkerFunction.Arn")
    )


def test_advance_reaches_the_worker_only_through_the_alias_for_auto_tools():
    assert {r for action, r in rights("advance") if action.startswith("lambda:")} == {"AutoWorker"}
    assert variables(TEMPLATE, "AdvanceFunction")["SAYSO_AUTO_WORKER_ARN"] == {"Ref": "AutoWorker"}
    assert RESOURCES["AutoWorker"]["Properties"]["Name"] == AUTO_ALIAS


@pytest.mark.parametrize(("model_timeout", "runs_tools"), [("780", True), ("781", False)])
def test_advance_runs_tools_only_if_one_invocation_has_the_time(model_timeout, runs_tools):
    environ = dict.fromkeys(variables(TEMPLATE, "AdvanceFunction"), "set")
    backend = aws_backend(Settings.of({"SAYSO_MODEL_TIMEOUT": model_timeout}), environ)
    assert bool(backend.auto_worker) == runs_tools


def test_every_function_has_a_sample_event():
    samples = {file.stem.partition("-")[0] for file in (bundled() / "events").glob("*.json")}
    assert samples == {*FUNCTIONS, "env"}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function_is_told_of_and_may_read_only_its_own_secrets(function):
    environ = variables(TEMPLATE, f"{function.title()}Function")
    told = {
        n: environ[f"{n}_ARN"]["Fn::GetAtt"] for n in get_args(SecretName) if f"{n}_ARN" in environ
    }
    readable = {secret for action, secret in rights(function) if action.startswith("secrets")}
    assert set(told) == SECRETS[function]
    assert readable == set(told.values())
    for name, secret in told.items():
        assert RESOURCES[secret.removesuffix(".Id")]["Properties"]["Name"] == {
            "Fn::Sub": f"${{AWS::StackName}}/{name}"
        }


def test_a_secret_parameter_goes_only_into_its_secret_and_cannot_be_blank():
    (name,) = (name for name, parameter in PARAMETERS.items() if parameter.get("NoEcho"))
    assert "Default" not in PARAMETERS[name]
    assert PARAMETERS[name]["MinLength"] == 1
    assert RESOURCES["ModelKey"]["Properties"]["SecretString"] == {"Ref": name}
    assert json.dumps(TEMPLATE).count(name) == 2
    assert "resolve:" not in json.dumps(TEMPLATE)


@pytest.mark.parametrize("function", SAYSOS_OWN)
def test_a_function_can_commit_and_holds_no_wildcard(function):
    folders = [keys.RUNS, keys.WAITING, "data/", keys.INDEX]
    assert rights(function) >= {
        *((f"s3:{v}Object", f"${{Bucket.Arn}}/{f}*") for v in ("Get", "Put") for f in folders),
        *(("s3:DeleteObject", f"${{Bucket.Arn}}/{folder}*") for folder in folders[1:]),
        *(("s3:DeleteObjectVersion", f"${{Bucket.Arn}}/{folder}*") for folder in folders[1:]),
        ("s3:GetObject", f"${{Bucket.Arn}}/{keys.LEDGER}*"),
        ("s3:ListBucket", "Bucket.Arn"),
        ("s3:ListBucketVersions", "Bucket.Arn"),
        ("sns:Publish", "Topic"),
        ("iam:PassRole", "SchedulerRole.Arn"),
    }
    assert function in holders("scheduler:CreateSchedule")
    broad = {action for action, resource in rights(function) if "*" in action or resource == "*"}
    assert broad <= {"ses:GetAccount", "ses:ListEmailIdentities", "sts:GetWebIdentityToken"}


def test_each_other_right_is_with_the_function_that_needs_it():
    assert holders("s3:DeleteObject", "${Bucket.Arn}/runs/*") == {"api", "wake"}
    assert holders("ses:SendEmail") == holders("sns:Publish", "MailTopic") == {"notify"}
    assert holders("bedrock:InvokeModel") == holders("sts:GetWebIdentityToken") == {"advance"}
    assert holders("sqs:ReceiveMessage") == {"wake"}
    assert holders("s3:DeleteObjectVersion", "${Bucket.Arn}/runs/*") == {"api", "wake"}
    assert holders("s3:DeleteObjectVersion", "${Bucket.Arn}/ledger/*") == {"wake"}
    assert holders("s3:PutObject", "${Bucket.Arn}/signin/*") == {"approve"}
    assert holders("s3:PutObject", "${Bucket.Arn}/signin/links/*") == {"notify"}
    assert holders("s3:DeleteObjectVersion", "${Bucket.Arn}/signin/sessions/*") == {"approve"}
    assert holders("s3:DeleteObjectVersion", "${Bucket.Arn}/signin/*") == {"wake"}
    assert holders("s3:GetObjectVersion") == {"wake"}
    assert holders("s3:PutObject", "${Bucket.Arn}/ledger/*") == {"api", "execute"}
    assert "approve" in holders("s3:PutObject", "${Bucket.Arn}/ledger/standing/*")
    assert holders("lambda:InvokeFunction", "WorkerFunction.Arn") == {"api", "execute"}
    with_agents = {n for n, f in FUNCTIONS.items() if {"Ref": "AgentsLayer"} in f.get("Layers", [])}
    assert with_agents == {"api", "advance", "approve", "execute", "worker"}


@pytest.mark.parametrize("action", ["bedrock:InvokeModel", "bedrock:InvokeModelWithResponseStream"])
def test_bedrock_rights_cover_the_listed_models_and_the_default_project(action):
    listed, project = sorted((str(on) for name, on in rights("advance") if name == action), key=len)
    assert "BedrockArns" in listed
    assert project.endswith(":bedrock:*:${AWS::AccountId}:project/default")


def test_mail_can_be_sent_only_as_the_sender():
    statements = FUNCTIONS["notify"]["Policies"][1]["Statement"]
    optional = (statement["Fn::If"][1] for statement in statements if "Fn::If" in statement)
    (sending,) = (statement for statement in optional if statement["Action"] == "ses:SendEmail")
    assert list(sending["Condition"].values()) == [{"ses:FromAddress": {"Ref": "SenderEmail"}}]


@pytest.mark.parametrize(
    ("approvers", "sender", "subscriber"),
    [
        ("", "", None),
        ("a@example.com", "", "a@example.com"),
        ("a@example.com,b@example.com", "sayso@example.com", None),
        ("a@example.com,b@example.com", "", "refused"),
        ("a@example.com, b@example.com, c@example.com", "", "refused"),
    ],
)
def test_no_stack_deploys_with_an_approver_whom_it_cannot_mail(approvers, sender, subscriber):
    given = {"ApproverEmails": approvers, "SenderEmail": sender}
    subscription = RESOURCES["MailSubscription"]
    endpoint = {"Fn::If": [subscription["Condition"], subscription["Properties"]["Endpoint"], None]}
    if subscriber == "refused":
        with pytest.raises(LookupError, match="No export named Set-SenderEmail"):
            evaluate(TEMPLATE, endpoint, given)
    else:
        assert evaluate(TEMPLATE, endpoint, given) == subscriber


def test_a_wake_up_that_keeps_failing_raises_an_alarm():
    """SQS drops a message from the queue's age at its third receipt, so that cannot be the sign."""
    alarm = RESOURCES["StuckWakeUpAlarm"]["Properties"]
    assert (alarm["Namespace"], alarm["MetricName"]) == ("AWS/Lambda", "Errors")
    assert alarm["Dimensions"] == [{"Name": "FunctionName", "Value": {"Ref": "WakeFunction"}}]
    between_tries = RESOURCES["WakeQueue"]["Properties"]["VisibilityTimeout"]
    assert alarm["Period"] >= 2 * between_tries  # So no period passes without an error.


def test_a_long_run_is_not_dropped_as_a_loop():
    assert all((GLOBALS | f)["RecursiveLoop"] == "Allow" for f in FUNCTIONS.values())


def test_lambda_outlasts_every_claim_and_no_wake_up_overtakes_a_request():
    limit = {name: timedelta(seconds=f["Timeout"]) for name, f in FUNCTIONS.items()}
    model, tool = (
        timedelta(seconds=PARAMETERS[f"{n}Timeout"]["MaxValue"]) for n in ("Model", "Tool")
    )
    recording = GRACE + timedelta(seconds=30)
    assert limit["advance"] >= model + recording
    assert limit["execute"] >= 2 * tool + recording  # The preview, and then the tool.
    assert min(limit["execute"], limit["worker"]) >= LONGEST_ATTEMPT + recording
    assert limit["notify"] >= Timing(PACE, model, tool).delivery_timeout + recording
    assert max(limit["api"], limit["approve"]) < PACE
    assert RESOURCES["WakeQueue"]["Properties"]["VisibilityTimeout"] > limit["wake"].seconds


def test_the_defaults_are_those_of_the_settings():
    environ = {
        name: str(PARAMETERS[value["Ref"]]["Default"])
        for name, value in GLOBALS["Environment"]["Variables"].items()
        if isinstance(value, dict) and value.get("Ref") in PARAMETERS
    }
    assert set(environ) <= {f"SAYSO_{name.upper()}" for name in Settings.model_fields}
    assert Settings.of(environ) == Settings.of({})


def test_the_bucket_is_private_encrypted_and_kept():
    bucket = RESOURCES["Bucket"]["Properties"]
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert "BucketEncryption" in bucket
    assert bucket["VersioningConfiguration"] == {"Status": "Enabled"}
    rules = bucket["LifecycleConfiguration"]["Rules"]
    days = {rule["Prefix"]: rule["NoncurrentVersionExpiration"]["NoncurrentDays"] for rule in rules}
    assert days == {
        keys.RUNS: 14,
        "data/": 14,
        keys.INDEX: 1,
        keys.LEDGER: 1,
        keys.WAITING: 1,
        keys.SIGN_IN: 1,
        keys.UPLOADS: 1,
    }
    assert not any(name.startswith("Expiration") for rule in rules for name in rule)
    (statement,) = RESOURCES["BucketPolicy"]["Properties"]["PolicyDocument"]["Statement"]
    assert (statement["Effect"], statement["Action"]) == ("Deny", "s3:*")
    assert statement["Condition"] == {"Bool": {"aws:SecureTransport": "false"}}
    for kept in (RESOURCES["Bucket"], RESOURCES["BucketPolicy"]):
        assert kept["DeletionPolicy"] == kept["UpdateReplacePolicy"] == "Retain"


def test_the_access_log_holds_no_path():
    line = RESOURCES["Api"]["Properties"]["AccessLogSettings"]["Format"]
    assert "$context.routeKey" in json.loads(line).values()
    assert "path" not in line.lower()


def test_every_alarm_reaches_someone_and_has_its_remedy_written_down():
    alarms = of_type("AWS::CloudWatch::Alarm")
    assert all(alarm["AlarmActions"] == [{"Ref": "AlarmTopic"}] for alarm in alarms.values())
    assert "Condition" not in RESOURCES["AlarmSubscription"]
    manual = (bundled() / "docs/operations.md").read_text()
    assert set(re.findall(r"^### (\w+Alarm)$", manual, re.MULTILINE)) == set(alarms)


def test_the_dashboard_and_alarms_use_the_metrics_that_this_stack_writes():
    source = (bundled() / "layers/core/sayso/runtime/telemetry.py").read_text()
    written = set(re.findall(r'yield "(\w+)", MetricUnit', source))
    body = json.loads(RESOURCES["Dashboard"]["Properties"]["DashboardBody"]["Fn::Sub"])
    shown = {tuple(m[:4]) for widget in body["widgets"] for m in widget["properties"]["metrics"]}
    functions = {metric for metric in shown if metric[0] == "AWS/Lambda"}
    assert shown - functions == {("Sayso", name, "Stack", "${AWS::StackName}") for name in written}
    assert {metric[3] for metric in functions} == {"${WorkerFunction}", "${ExecuteFunction}"}
    own = [a for a in of_type("AWS::CloudWatch::Alarm").values() if a["Namespace"] == "Sayso"]
    assert {"UnknownOutcomes", "LateResults"} <= {a["MetricName"] for a in own} <= written
    stack = GLOBALS["Environment"]["Variables"]["SAYSO_STACK"]
    assert all(alarm["Dimensions"] == [{"Name": "Stack", "Value": stack}] for alarm in own)
