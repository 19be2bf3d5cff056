"""AWS, the model and Slack on loopback, and the variables that point a process at them."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import boto3

from bench import slack_click, workload
from bench.environments import ROOT
from bench.servers import serving
from tests.support.emulated_aws import create_resources

_SECRETS = {
    "OPENAI_API_KEY": "dummy",
    "SAYSO_LINK_KEY": "dummy" * 8,
    "SLACK_BOT_TOKEN": "xoxb-dummy",
    "SLACK_SIGNING_SECRET": slack_click.SIGNING_SECRET,
}
_NO_TELEMETRY = {
    "AZURE_TELEMETRY_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
}


@contextmanager
def cloud() -> Iterator[dict[str, str]]:
    with _moto() as aws_url, serving() as url:
        aws = {
            "AWS_ENDPOINT_URL": aws_url,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ |= aws
        _create_peers_resources()
        yield (
            aws
            | _NO_TELEMETRY
            | _sayso_settings(url)
            | {
                "PATH": os.defpath,
                "LANG": "C.UTF-8",
                "PYTHONPATH": f"{ROOT}:{ROOT / 'layers/core'}",
                "PYTHONWARNINGS": "ignore",
                "OPENAI_BASE_URL": f"{url}/v1",
                "OPENAI_API_BASE": f"{url}/v1",
                "OPENAI_API_KEY": "dummy",
            }
        )


def _sayso_settings(url: str) -> dict[str, str]:
    environ, queue = create_resources()
    secrets = boto3.client("secretsmanager")
    for name, value in _SECRETS.items():
        environ[f"{name}_ARN"] = secrets.create_secret(Name=name, SecretString=value)["ARN"]
    return environ | {
        "BENCH_QUEUE": queue,
        "SAYSO_AGENTS": str(ROOT / "bench/agents.py"),
        "SAYSO_WORKER_ARN": "worker",
        "SAYSO_MODEL": workload.MODEL,
        "SAYSO_PUBLIC_URL": url,
        "SAYSO_SLACK_API_URL": f"{url}/slack/",
        "SAYSO_SLACK_CHANNEL": slack_click.CHANNEL,
        "SAYSO_SLACK_APPROVERS": slack_click.APPROVER,
    }


def _create_peers_resources() -> None:
    boto3.client("s3").create_bucket(Bucket=workload.BUCKET)
    keys = {"PK": "HASH", "SK": "RANGE"}
    boto3.client("dynamodb").create_table(
        TableName="bench",
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[{"AttributeName": name, "KeyType": kind} for name, kind in keys.items()],
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in keys],
    )


@contextmanager
def _moto() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    command = [sys.executable, "-m", "moto.server", "-H", address[0], "-p", str(address[1])]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not _is_listening(address):
                time.sleep(0.1)
            yield "http://{}:{}".format(*address)
        finally:
            server.terminate()


def _is_listening(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0
