"""The real stack, driven over its HTTP API, with one run at hand."""

from sayso.core.notices import SWEEP, Notice
from sayso.models.scripted import scripted_transport
from sayso.runtime.handlers import Handlers
from sayso.testing.model import ScriptedModel
from sayso.testing.stack import SteppedStack


class World(SteppedStack):
    def __init__(self, agent, lines, folder, environ=None):
        model = ScriptedModel(lines)
        super().__init__([agent], folder, scripted_transport(model), environ)
        self.agent_name = agent.name
        self.lines, self.requests = model.lines, model.requests
        self.run_id = None

    def start(self, message="Go.", by="app", **body):
        answer = self.http(
            "POST", "/runs", {"agent": self.agent_name, "message": message, **body}, by
        )
        assert answer.status == 202, answer.json
        self.run_id = answer.json["id"]
        self.settle()
        return self.run

    def change_approvers(self, *emails):
        """Deploy the same agents with other `ApproverEmails`."""
        engine, settings = self.handlers.engine, self.handlers.deployment.settings
        self.handlers = Handlers(
            settings.model_copy(update={"approver_emails": emails}),
            self.backend,
            agents=engine.agents,
            models=engine.models,
            deploy=lambda: str(self._deploys or ""),
        )
        self.deliver(Notice(type=SWEEP))
        self.settle()

    def post(self, action, body=None, by="app"):
        answer = self.http("POST", f"/runs/{self.run_id}/{action}", body, by)
        self.settle()
        return answer

    def decide(self, call, decision="approve", by="local", settle=True, **body):
        body = {"run_id": call["run_id"], "call_id": call["id"], "decision": decision, **body}
        answer = self.http("POST", "/decisions", body, by)
        if settle:
            self.settle()
        return answer

    @property
    def run(self):
        return self.http("GET", f"/runs/{self.run_id}").json

    @property
    def call(self):
        """The run's latest call."""
        return self.run["calls"][-1]

    @property
    def messages(self):
        return self.pages(f"/runs/{self.run_id}/messages", "messages")

    def pages(self, path, key):
        page = self.http("GET", path).json
        items = page[key]
        while page["next"]:
            page = self.http(
                "GET", f"{path}{'&' if '?' in path else '?'}cursor={page['next']}"
            ).json
            items += page[key]
        return items
