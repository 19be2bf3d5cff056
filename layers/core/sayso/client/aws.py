"""Finding a deployed stack's API, and signing requests to it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import boto3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError

from sayso.client.samconfig import deploy_setting
from sayso.client.transport import Headers, Signer
from sayso.errors import SetupError

_REGION_IN_URL = re.compile(r"\.execute-api\.([a-z0-9-]+)\.")


def default_session() -> boto3.Session:
    """boto3 reads only AWS_DEFAULT_REGION. The AWS and SAM command lines prefer AWS_REGION."""
    with explaining("Could not sign in to AWS"):
        return boto3.Session(region_name=_variable("AWS_REGION"))


def project_session(stack: str) -> boto3.Session:
    """For the command line: `samconfig.toml` fills in what the environment leaves open."""
    region = _variable("AWS_REGION", "AWS_DEFAULT_REGION") or deploy_setting(stack, "region")
    # A profile would outrank these, and a decision would be recorded under another name.
    has_identity = _variable("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_ACCESS_KEY_ID")
    profile = None if has_identity else deploy_setting(stack, "profile")
    with explaining("Could not sign in to AWS"):
        return boto3.Session(region_name=region, profile_name=profile)


def stack_outputs(name: str, session: boto3.Session | None = None) -> dict[str, str]:
    session = session or default_session()
    with explaining(f"Could not read the stack {name}", session):
        stack = session.client("cloudformation").describe_stacks(StackName=name)["Stacks"][0]
    return {output["OutputKey"]: output["OutputValue"] for output in stack.get("Outputs", [])}


def api_url(name: str, session: boto3.Session | None = None) -> str:
    outputs = stack_outputs(name, session)
    if "ApiUrl" not in outputs:
        problem = "has no output ApiUrl: it is not Sayso's, or is not deployed yet"
        raise SetupError("not_a_sayso_stack", f"The stack {name} {problem}.")
    return outputs["ApiUrl"]


def signer(api: str, session: boto3.Session | None = None) -> Signer:
    session = session or default_session()
    with explaining("Could not sign requests"):
        credentials = session.get_credentials()
        region = match[1] if (match := _REGION_IN_URL.search(api)) else session.region_name
        if credentials is None:
            raise NoCredentialsError
        if not region:
            raise NoRegionError

    def sign(method: str, url: str, headers: Headers, body: bytes) -> Headers:
        request = AWSRequest(method, url, dict(headers), body)
        with explaining("Could not sign the request"):
            # Frozen anew each time, because a role's credentials expire and are refreshed.
            SigV4Auth(credentials.get_frozen_credentials(), "execute-api", region).add_auth(request)
        return dict(request.headers.items())

    return sign


@contextmanager
def explaining(failure: str, session: boto3.Session | None = None) -> Iterator[None]:
    """Turn boto3's errors into one that says what failed, and in which of AWS's regions."""
    if session and session.region_name:
        failure = f"{failure} in {session.region_name}"
    try:
        yield
    except NoRegionError:
        raise SetupError("aws_error", f"{failure}: set AWS_REGION.") from None
    except ClientError as error:
        reason = error.response.get("Error", {}).get("Message", error)
        raise SetupError("aws_error", f"{failure}: {reason}") from error
    except BotoCoreError as error:
        raise SetupError("aws_error", f"{failure}: {error}") from error


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
