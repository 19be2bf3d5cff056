"""The body of `POST /runs`, whether it comes over HTTP or in a direct invocation of `advance`."""

from collections.abc import Mapping
from typing import Any

from sayso.core.values import Frozen
from sayso.deployment import Deployment
from sayso.http.app import validated
from sayso.schema.requests import Id, StartRun
from sayso.steps import files
from sayso.steps.start import start, started_by
from sayso.storage.heads import Run

_INVOKER = "lambda:InvokeFunction"  # Lambda does not tell a function who invoked it.


class _ExistingRun(Frozen):
    run_id: Id


def start_from(deployment: Deployment, body: StartRun, caller: str) -> tuple[Run, bool]:
    engine = deployment.engine
    if body.messages is None and body.messages_upload is None:
        return start(engine, body, caller)
    from sayso.formats.history import read_history, read_upload  # Most runs begin with a message.

    agent = engine.agent(body.agent)
    if body.messages_upload is None:
        return start(engine, body, caller, read_history(body.messages, agent))
    if repeated := started_by(engine, body):  # Its upload may be gone.
        files.clear(engine, body.uploads)
        return repeated, False
    text = files.uploaded(engine, body.messages_upload)
    return start(engine, body, caller, read_upload(text, agent))


def run_id_for(deployment: Deployment, event: Mapping[str, Any]) -> str:
    if "run_id" in event:
        return validated(_ExistingRun, event).run_id
    run, _ = start_from(deployment, validated(StartRun, event), _INVOKER)
    return run.origin.id
