"""An approver's side of a stack: their mail, and a browser without scripts."""

import email
import email.policy
import re
from html.parser import HTMLParser
from urllib.parse import urlencode, urljoin, urlsplit

from sayso import Agent, Approver, Gate
from sayso.dev.gateway import forward

ANN = {"SAYSO_APPROVER_EMAILS": "ann@example.com"}
FINANCE = [
    Approver(name, email=f"{name}@example.com", slack=f"U0{name.upper()}")
    for name in ("cfo", "controller", "treasurer")
]


class Shop:
    """An agent that refunds, and what it has really refunded."""

    def __init__(self, *gates, crashes=0, **options):
        self.refunds = []

        def refund(order_id: str, cents: int) -> str:
            """Refund part or all of an order."""
            self.refunds.append((order_id, cents))
            if len(self.refunds) <= crashes:
                raise ConnectionError
            return f"Refunded {cents} cents."

        gated = [Gate(refund, **gate) for gate in gates or [options]]
        self.agent = Agent("shop", instructions="Help.", gated=gated)


def mails(world, to=None):
    """The mails that have been written since the last look at them."""
    found = []
    for file in sorted((world.handlers.deployment.settings.state / "outbox").glob("*.eml")):
        mail = email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
        if to is None or mail["To"].startswith(f"{to}@"):
            found.append(mail)
            file.unlink()
    return found


def part(mail, kind="plain"):
    return mail.get_body((kind,)).get_content()


def link_in(text):
    return urlsplit(re.search(r"https?://[\w.:-]+/review/[\w.-]+", text)[0]).path


def mailed_link(world, to=None):
    (mail,) = mails(world, to)
    return link_in(part(mail))


class Page(HTMLParser):
    def __init__(self, world, target, method="GET", form=None):
        super().__init__()
        answer = forward(world.handlers, method, target, {}, urlencode(form or {}).encode())
        if answer.status == 303:
            world.settle()
            target = urljoin(target, answer.headers["Location"])
            answer = forward(world.handlers, "GET", target, {}, b"")
        self.world, self.target = world, target
        self.status, self.headers, self.html = answer.status, answer.headers, answer.body.decode()
        self.tags, self.fields, self.labels, self.buttons, self._words = [], {}, {}, {}, []
        self._tag, self._attributes, self._inside, self._select = None, {}, "", None
        self._names = {}
        self.feed(self.html)

    @property
    def text(self):
        return " ".join("".join(self._words).split())

    @property
    def decisions(self):
        """The buttons that decide."""
        return [label for label, sends in self.buttons.items() if "decision" in sends]

    def value(self, label):
        return self.fields[self._names[self.labels[label]]]

    def press(self, button, typed=None):
        """Fill in fields by their labels, and send the form as a browser would."""
        typed = {self._names[self.labels[label]]: text for label, text in (typed or {}).items()}
        form = {name: text.replace("\n", "\r\n") for name, text in (self.fields | typed).items()}
        return Page(self.world, self.target, "POST", form | self.buttons[button])

    def edit(self, typed):
        """From the edit form: change some fields, check the changes and approve them."""
        return self.press("Check the changes", typed).press("Approve with changes")

    def beside(self, label):
        """What the page says about one field."""
        about = re.search(
            rf'<div id="{self.labels[label]}-about">(.*?)</div>', self.html, re.DOTALL
        )
        return about[1]

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        attributes = dict(attributes)
        if "id" in attributes and "name" in attributes:
            self._names[attributes["id"]] = attributes["name"]
        if tag in ("textarea", "label", "button", "style"):
            self._tag, self._attributes, self._inside = tag, attributes, ""
        elif tag == "input":
            self.fields[attributes["name"]] = attributes.get("value", "")
        elif tag == "select":
            self._select = attributes["name"]
        elif tag == "option" and "selected" in attributes:
            self.fields[self._select] = attributes["value"]

    def handle_endtag(self, tag):
        if tag != self._tag:
            return
        self._tag = None
        if tag == "textarea":
            self.fields[self._attributes["name"]] = self._inside.removeprefix("\n")
        elif tag == "label":
            self.labels[self._inside.strip()] = self._attributes["for"]
        elif tag == "button" and "name" in self._attributes:
            self.buttons[self._inside] = {self._attributes["name"]: self._attributes["value"]}

    def handle_data(self, data):
        if self._tag:
            self._inside += data
        if self._tag != "style":
            self._words.append(data)
