"""`--stack` and `Client.for_stack`: moto plays CloudFormation, behind a gateway that checks."""

import asyncio
import hashlib
import hmac
import json
import os
import re
from urllib.parse import quote

import boto3
import mcp
import pytest
from click.testing import CliRunner
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import make_server

from sayso.cli import main
from sayso.client import Client
from sayso.errors import Forbidden, SetupError
from tests.support.serving import running
from tests.support.shell import SAYSO, Shell

CALLER = "arn:aws:iam::123456789012:user/app"


def is_signed(request):
    """Signature Version 4 over the request as it arrived, worked out without botocore."""
    pattern = r"AWS4-HMAC-SHA256 Credential=dummy/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    scope, names, signature = re.fullmatch(pattern, request.headers["Authorization"]).groups()
    canonical = [
        request.method,
        quote(request.environ["RAW_URI"].partition("?")[0]),
        "&".join(f"{k}={quote(v, safe='')}" for k, v in sorted(request.args.items())),
        "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";")),
        names,
        hashlib.sha256(request.get_data()).hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    text = "\n".join(["AWS4-HMAC-SHA256", request.headers["X-Amz-Date"], scope, digest])
    key = b"AWS4dummy"
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature and scope.endswith("/us-east-1/execute-api/aws4_request")


@pytest.fixture
def deployed(server, monkeypatch):
    @Request.application
    def gateway(request):
        if not is_signed(request):
            return Response('{"message": "Forbidden"}', 403)
        target, caller = request.environ["RAW_URI"], {"x-sayso-principal": CALLER}
        answer = server.stack.request(request.method, target, caller, request.get_data())
        return Response(answer.body, answer.status, answer.headers)

    with (
        running(make_server("127.0.0.1", 0, gateway)) as api,
        running(make_server("127.0.0.1", 0, create_backend_app("cloudformation"))) as aws,
    ):
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{aws.port}")
        cloudformation = boto3.Session().client("cloudformation")
        outputs = {"prod": "ApiUrl", "other": "Something"}
        for name, output in outputs.items():
            value = {"Value": f"http://127.0.0.1:{api.port}/"}
            template = {"Resources": {}, "Outputs": {output: value}}
            cloudformation.create_stack(StackName=name, TemplateBody=json.dumps(template))
        yield
        for name in outputs:
            cloudformation.delete_stack(StackName=name)


def test_the_command_line_works_on_a_stack_with_no_agents_file(deployed, paid, tmp_path):
    sayso = Shell(tmp_path)
    shown = sayso("run", "payer", "Pay.", "--id", "order:1", "--stack", "prod").stdout
    assert f"approved  by {CALLER}" in sayso.paste(shown, "approve").stdout
    assert "agent     Paid." in sayso("show", "order:1", "--stack", "prod").stdout
    assert paid == [500]
    (tmp_path / "agents.py").write_text("from sayso import Agent\npayer = Agent('payer')")
    report = sayso.json("policy", "check", "--stack", "prod", "--agents", "agents.py")
    assert (report["was"]["asked"], report["now"]["failed"]) == (1, 1)
    assert not sayso.state.exists()
    refused = sayso("approve", "order:1", "--stack", "prod", "--as", "cfo", status=2)
    assert "--as is for local state" in refused.stderr


def test_a_query_is_signed_as_it_is_sent(deployed):
    query = {"since": "2030-01-31T00:00:00+09:00", "cursor": "past.a b/東京"}
    assert Client.for_stack("prod").request("GET", "/audit", query=query)["entries"] == []


def test_aws_region_comes_before_aws_default_region(deployed, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    with pytest.raises(SetupError, match="prod in eu-west-1"):
        Client.for_stack("prod")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    assert Client.for_stack("prod").request("GET", "/audit")["entries"] == []


def test_the_command_line_finds_the_region_in_samconfig(deployed, monkeypatch, tmp_path):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "samconfig.toml").write_text('[default.deploy.parameters]\nregion = "us-east-1"')
    assert CliRunner().invoke(main, ["runs", "--stack", "prod"]).exit_code == 0


def test_faults_on_the_way_to_a_stack_are_named(deployed):
    with pytest.raises(SetupError, match=r"absent in us-east-1: .* does not exist"):
        Client.for_stack("absent")
    with pytest.raises(SetupError, match="has no output ApiUrl"):
        Client.for_stack("other")
    with pytest.raises(Forbidden, match="Check that your AWS credentials"):
        Client.for_stack("prod", boto3.Session("dummy", "wrong")).get("run")


def test_the_mcp_server_proposes_as_the_aws_caller(deployed, client, paid, tmp_path):
    environ = {**os.environ, "HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    command = mcp.StdioServerParameters(
        command=SAYSO, args=["mcp", "payer", "--stack", "prod"], cwd=tmp_path, env=environ
    )

    async def pay():
        async with mcp.Client(command) as tools:
            return (await tools.call_tool("pay", {"cents": 500})).content[0].text

    assert asyncio.run(pay()).startswith("Waiting, not run")
    (call,) = client.waiting_calls()
    assert call.requester == CALLER
    with pytest.raises(Forbidden):
        Client.for_stack("prod").decide(call, "approve")
    client.decide(call, "approve")
    client.wait(call.run_id)
    assert (asyncio.run(pay()), paid) == ("Paid.", [500])
