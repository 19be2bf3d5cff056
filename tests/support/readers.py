"""What a reader does with the code on each page, where the page has no test of its own for it.

`page` is the page's code, as a module. `site` is a dev server that has the page's agents.
"""

import asyncio
import json
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import boto3
import httpx2
import pytest
from botocore.stub import Stubber

from sayso import Agent, Gate
from sayso.agent.catalog import by_name
from sayso.client import AsyncClient, Client
from sayso.dev.server import DevServer
from sayso.runtime.handlers import as_event
from sayso.testing import Rehearsal, call
from tests.support.chat import serve
from tests.support.files import pdf
from tests.support.pages import PageModule
from tests.support.serving import dev_server_of
from tests.support.shell import PATIENCE, Shell, wait_for

DEV_URL = "http://127.0.0.1:8750"
READERS = defaultdict(list)


def reads(*names):
    """A name that ends in .txt is a page of 0.1, in tests/stored/docs-0.1."""

    def register(reader):
        for name in names:
            READERS[name].append(reader)

    return register


def try_page(page, blocks, folder, monkeypatch):
    """Run the blocks, their tests and the page's readers. Returns the functions never run."""
    module, served = PageModule(page), []
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in (module.__name__, "agents"):
        monkeypatch.setitem(sys.modules, name, module)

    def agents():
        return by_name(served or [v for v in vars(module).values() if isinstance(v, Agent)])

    with dev_server_of(folder / "state", agents) as server:
        for block in blocks:
            if "MCP(" in block.code and block.title == "agents.py":
                (folder / block.title).write_text(block.code)
                Shell(folder)("tools", "pin")
            module._execute(block._replace(code=block.code.replace(DEV_URL, server.url)))
        module._run_tests()
        for reader in READERS.get(page.name, []):
            reader(module, Site(server, served, monkeypatch))
    return module._not_run


@dataclass
class Site:
    server: DevServer
    agents: list[Agent]
    monkeypatch: pytest.MonkeyPatch

    def client(self, principal="app"):
        return Client(self.server.url, principal=principal)

    def serve(self, agent, *lines):
        """Serve only this agent. Its model says these lines, and then repeats the last result."""

        def script(request):
            said = sum(message["role"] == "assistant" for message in request.messages)
            return lines[said] if said < len(lines) else request.messages[-1]["content"]

        agent.script = script
        self.agents[:] = [agent]
        return self.client()

    def approve_next(self):
        ann = self.client("ann")
        return ann.decide(wait_for(lambda: next(ann.waiting_calls(), None)), "approve")

    def stub_aws(self, service, operation, reply):
        """botocore still checks the request and the reply against the service's own model."""
        client = boto3.Session().client(service)
        stubber = Stubber(client)
        stubber.add_response(operation, reply)
        stubber.activate()
        self.monkeypatch.setattr(boto3, "client", {service: client}.__getitem__)


def refund(order_id: str, cents: int) -> str:
    return f"Refunded {cents} cents."


def support():
    return Agent("support", gated=[Gate(refund, preview=lambda cents: f"Refund {cents}")])


def approved(agent, tool, **arguments):
    return Rehearsal(agent, call(tool, **arguments), "Done.").send("Go.").approve().result


@reads("README.md", "README.txt")
def a_large_refund_waits(page, site):
    assert approved(page.support, "refund", order_id="A-1", cents=9_000).startswith("Refunded")


@reads("agents.md", "agents.txt")
def a_plugin_reads_freely_and_switches_with_approval(page, site):
    lines = call("Light-read"), call("Light-switch", on=True), "Done."
    run = Rehearsal(page.relaxed, *lines).send("Lights on.")
    assert (run.calls[0].result, run.approve().result) == ("off", "on")


@reads("across-runs.md")
def a_restart_is_approved(page, site):
    assert approved(page.on_call, "restart", service="web") == "Restarted web."


@reads("slack-agent.md")
def a_mentions_restart_is_approved(page, site):
    assert approved(page.ops, "restart", service="web") == "Restarted web."


@reads("running-calls.md")
def calls_that_are_approved_run_in_order(page, site):
    run = Rehearsal(page.ops, [call("drain", host="a"), call("restart", host="a")], "Done.")
    for waiting in reversed(run.send("Restart a").waiting):
        run.approve(waiting)
    assert [e.result for e in run.audit if e.event == "succeeded"] == ["Drained a.", "Restarted a."]


@reads("running-calls.md")
def a_job_reports(page, site):
    client = site.serve(Agent("search", gated=[page.reindex]), call("reindex", name="users"))
    run = client.start("search", "Go.")
    site.approve_next()
    wait_for(lambda: "users" in page.jobs)
    page.when_the_job_ends(client, "users")
    assert client.wait(run.id).answer == "Reindexed."


@reads("api.md", "api.txt")
def an_app_asks_at_its_terminal(page, site):
    asked, printed = [], []
    page.input, page.print = lambda question: asked.append(question) or "y", printed.append
    page.refund(site.serve(support(), call("refund", order_id="A-1001", cents=12_000)))
    assert (asked, printed) == (["Refund 12000? "], ["Refunded 12000 cents."])


@reads("api.md")
def an_app_relays_the_yes_of_the_runs_own_user(page, site):
    client = site.serve(page.billing, call("cancel_plan", plan="Pro"))
    id = client.wait(client.start("billing", "Cancel.", requester="ann").id).id
    (form,) = page.confirmations(client, "ann", id)
    with pytest.raises(PermissionError):
        page.confirm(client, "bob", id, form | {"answer": "yes"})
    assert page.confirm(client, "ann", id, form | {"answer": "yes"}) == "Thank you."
    assert "was approve" in page.confirm(client, "ann", id, form | {"answer": "no"})
    (made,) = client.wait(id).calls
    assert (made.result, made.decisions[0].by) == ("Cancelled Pro.", "ann")


@reads("api.md")
def an_app_decides_in_its_own_name_at_a_gate_that_names_nobody(page, site):
    client = site.serve(support(), call("refund", order_id="A-1", cents=500))
    run = client.wait(client.start("support", "Refund.", requester="ann").id)
    assert page.confirmations(client, "ann", run.id) == []
    client.decide(run.calls[0], "approve", reason="Ann said so.")
    assert client.wait(run.id).calls[0].result == "Refunded 500 cents."


@reads("api.txt")
def an_app_relays_a_yes_in_its_own_name(page, site):
    client = site.serve(support(), call("refund", order_id="A-1", cents=500))
    id = client.wait(client.start("support", "Refund.", requester="ann").id).id
    (form,) = page.confirmations(client, "ann", id)
    assert page.confirm(client, "ann", id, form | {"answer": "yes"}) == "Thank you."
    assert client.wait(id).calls[0].status == "succeeded"


@reads("api.md", "api.txt")
def a_subscriber_can_tell_the_copies_of_run_done(page, site):
    client, heard, replies = site.serve(support(), "Hello."), [], {}
    site.server.stack.backend.bus.subscribers.append(heard.append)
    run = client.start("support", "Hello.")

    def copies():
        return [notice for notice in heard if (notice.type, notice.run_id) == ("run.done", run.id)]

    def post_reply(run_id, answer, idempotency_key):
        replies[idempotency_key] = (run_id, answer)

    wait_for(lambda: len(copies()) >= 2)
    for notice in copies():
        page.on_run_done(as_event(notice), client, post_reply)
    assert list(replies.values()) == [(run.id, "Hello.")]


@reads("histories.md", "histories.txt")
def a_history_resumes_at_its_call(page, site):
    made = page.carry_on(site.serve(support()))
    assert (made.tool, made.status) == ("refund", "pending")
    assert made.arguments == {"order_id": "A-1002", "cents": 2400}


@reads("conversations.md")
def a_chat_answers_and_streams(page, site):
    client, shown = site.serve(page.chat, "Hello, Ann.", "Goodbye, Ann."), []
    assert page.ask(client, "Hello.") == "Hello, Ann."
    asyncio.run(
        page.reply(AsyncClient(site.server.url), next(client.runs()).id, "Bye.", shown.append)
    )
    assert shown[-1] == "Goodbye, Ann."


@reads("conversations.md")
def a_change_of_mind_withdraws_the_call(page, site):
    client = site.serve(support(), call("refund", order_id="A-1", cents=500))
    run = client.wait(client.start("support", "Refund.").id)
    page.change_of_mind(client, run.id)
    assert "cancelled" in [entry.event for entry in client.audit(run.id)]


@reads("conversations.md")
def a_tool_reads_the_file_that_was_sent(page, site):
    site.serve(Agent("payables", auto=[page.file_invoice]), call("file_invoice", name="a.pdf"))
    size = Path("a.pdf").write_bytes(pdf().data)
    run_id = page.submit(site.client(), "a.pdf")
    assert site.client().wait(run_id).answer == f"Filed {size} bytes."


@reads("chat-app.md")
def a_user_confirms_a_call_in_the_chat(page, site):
    async def signed_in(scope, receive, send):
        await page.app(scope | {"session": {"user": "ann"}}, receive, send)

    def post(**more):
        body = {"threadId": "t", "runId": "r", "messages": [message], "tools": [], "context": []}
        reply = httpx2.post(f"{url}/chat", json=body | more, timeout=PATIENCE)
        return json.loads(reply.text.rpartition("data: ")[2])

    client = site.serve(page.billing, call("cancel_plan", plan="gold"))
    message = {"id": "m", "role": "user", "content": "Cancel my plan."}
    with serve(signed_in) as url:
        (asked,) = post()["outcome"]["interrupts"]
        assert asked["message"] == "Cancel your gold plan?"
        yes = {"status": "resolved", "payload": {"approved": True}}
        post(resume=[{"interruptId": asked["id"], **yes}])
    assert client.wait(next(client.runs(requester="ann")).id).answer == "Cancelled gold."


@reads("outside-agents.md")
def a_guarded_function_waits_for_its_approval(page, site):
    with ThreadPoolExecutor() as thread:
        approval = thread.submit(site.approve_next)
        assert page._after_block[1]["refund"]("A-1", 12_000) == "Refunded 12000 cents of A-1."
    assert approval.result().arguments == {"order_id": "A-1", "cents": 12_000}


@reads("outside-agents.md")
def an_app_runs_what_the_model_called(page, site):
    site.serve(page.shop, call("refund", order_id="A-2", cents=500))
    run = page.client.start("shop", "Refund A-2.")
    assert page.carry_on(run.id).answer == "Refunded 500 cents of A-2."


@reads("models.md", "models.txt")
def a_key_comes_from_secrets_manager(page, site):
    site.stub_aws("secretsmanager", "get_secret_value", {"SecretString": "key"})
    assert page.thorough.model.api_key() == "key"


@reads("deploy.md", "deploy.txt")
def entra_is_given_the_roles_proof(page, site):
    """No token is fetched, since that takes Entra itself."""
    site.stub_aws("sts", "get_web_identity_token", {"WebIdentityToken": "proof"})
    assert page.role_proof() == "proof"
    assert callable(page.entra().get_token)
