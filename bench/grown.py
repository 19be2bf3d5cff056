"""Growing a long history turn by turn: on SQLite, for speed, and then copied to S3."""

import tempfile
from collections.abc import Sequence
from datetime import timedelta

import boto3

from bench.agents import shop
from bench.workload import Message
from sayso.agent.agent import Agent
from sayso.backends.local.backend import local_backend
from sayso.core.identity import Voter
from sayso.core.values import Usage
from sayso.deployment.settings import Settings
from sayso.runtime.handlers import Handlers
from sayso.schema import Decide, SendMessage, StartRun
from sayso.steps import manage
from sayso.steps.advance import advance
from sayso.steps.decide import decide
from sayso.steps.execute import execute
from sayso.steps.ports import ModelReply, ReplyCall
from sayso.steps.start import start
from sayso.steps.wake import wake
from sayso.storage import keys
from sayso.storage.blobs import keys_under

_TEXT = "please check the late parcel and refund the order " * 7


class _Model:
    def ask(
        self,
        _agent: Agent,
        history: Sequence[Message],
        _timeout: timedelta,
        _left_out: int = 0,
        **_options: object,
    ) -> ModelReply:
        if history[-1]["role"] != "user":
            return ModelReply(_TEXT, [], "bench", Usage())
        arguments = f'{{"order_id": "{_TEXT[:300]}", "amount": 1}}'
        return ModelReply(
            None, [ReplyCall(f"call_g{len(history)}", "refund", arguments)], "bench", Usage()
        )


def grow(cycles: int, bucket: str) -> str:
    """Each cycle adds four messages, as long as those of an imported history."""
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings.of({"SAYSO_STATE": folder})
        backend = local_backend(settings, {})
        engine = Handlers(settings, backend, agents=lambda: {"shop": shop}, models=_Model).engine
        run, _ = start(engine, StartRun(agent="shop", message=_TEXT), "app")
        run_id = run.origin.id
        for cycle in range(cycles):
            if cycle:
                manage.send(engine, run_id, SendMessage(message=_TEXT), "app")
            (call,) = advance(engine, run_id).state.turn
            approval = Decide(run_id=run_id, call_id=call.id, decision="approve")
            decide(engine, approval, Voter(provider="api", subject="app", is_listed=True))
            execute(engine, run_id, call.id)
            advance(engine, run_id)
            wake(engine, run_id)
        s3 = boto3.client("s3")
        for key in [*keys_under(backend.store, keys.data(run.origin)), keys.head(run_id)]:
            s3.put_object(Bucket=bucket, Key=key, Body=backend.store.get(key).body)
    return run_id
