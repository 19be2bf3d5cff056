"""A visitor of the inbox: a browser with cookies, which follows no redirect."""

import re
from http.cookies import SimpleCookie
from urllib.parse import urlencode

from sayso.dev.gateway import forward
from sayso.http.app import Request
from sayso.web.signin import viewer_of
from tests.support.approvers import mails, part


def sign_in_links(world):
    """The paths in the sign-in mails that have been written since the last look at any mail."""
    found = (re.search(r"/inbox/signin/link\S+", part(mail)) for mail in mails(world))
    return [match[0] for match in found if match]


class Visitor:
    def __init__(self, world):
        self.world, self.cookies = world, {}

    def open(self, target, method="GET", form=None, **headers):
        headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        body = urlencode(form or {}).encode()
        answer = forward(self.world.handlers, method, target, headers, body)
        for header in answer.headers.get("Set-Cookie", ()):
            self.cookies |= {name: each.value for name, each in SimpleCookie(header).items()}
        return answer

    def submit(self, target, **form):
        """Open a page, and send its form."""
        csrf = re.search(r'name="csrf" value="([^"]+)"', self.open(target).body.decode())[1]
        return self.open(target, "POST", {"csrf": csrf, **form})

    def ask_for_link(self, address, page="/inbox/signin"):
        """Returns the links that were mailed."""
        self.submit(page, email=address)
        self.world.settle()
        return sign_in_links(self.world)

    def sign_in(self, address, page="/inbox/signin"):
        (link,) = self.ask_for_link(address, page)
        return self.submit(link)

    @property
    def viewer(self):
        deployment = self.world.handlers.deployment
        return viewer_of(Request(deployment, "GET", {}, self.cookies, {}, {}, b"", ""))
