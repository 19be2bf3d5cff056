"""The files beside a call, for whoever may see that call."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple
from urllib.parse import urlsplit

from sayso.core.conversation.files import PDF, disposition
from sayso.core.masking import mask_file
from sayso.core.values import Attachment
from sayso.errors import NotFound
from sayso.http.app import Reply
from sayso.steps.engine import Engine
from sayso.storage import keys
from sayso.storage.files import read
from sayso.storage.heads import Run

_POLICY = "Content-Security-Policy"
# `sandbox` gives the file an origin of its own, in case a browser ever took it for a page.
_INERT = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
_URL_LIFE = timedelta(minutes=5)  # A PDF viewer comes back for more as its reader scrolls.


class Shown(NamedTuple):
    file: Attachment
    came_later: bool
    """It was sent after the call was made, so the tool does not get it."""

    @property
    def is_image(self) -> bool:
        return self.file.media_type != PDF


@dataclass(frozen=True)
class Files:
    engine: Engine
    run: Run
    shown: list[Shown]

    @classmethod
    def of(cls, engine: Engine, run: Run, *, is_open: bool) -> "Files":
        """Like the conversation, they are shown only while the call waits."""
        state = run.state
        later = [file for message in state.inbox for file in message.files]
        shown = [
            Shown(mask_file(file, state.secrets), came_later=file not in state.files)
            for file in dict.fromkeys([*state.files, *later])
        ]
        return cls(engine, run, shown if is_open else [])

    def open(self, id: str) -> Reply:
        """On AWS, S3 serves it: Lambda could not return a large one."""
        file = next((each.file for each in self.shown if each.file.id == id), None)
        if file is None:
            raise NotFound("no_such_file", "This request has no such file, or no longer waits.")
        headers = {"Referrer-Policy": "no-referrer", _POLICY: _INERT}
        if url := self.url(file):
            return Reply(302, "", "text/plain", headers | {"Location": url})
        data = read(self.engine.store, self.run.origin, id)
        headers["Content-Disposition"] = disposition(file)
        return Reply(200, data, file.media_type, headers)

    def url(self, file: Attachment) -> str | None:
        sign = self.engine.signed_url
        return sign(keys.file(self.run.origin, file.id), file, _URL_LIFE) if sign else None


def with_images(page: Reply, *drawn: Files) -> Reply:
    """Let a page load its images, from nowhere but where they are served."""
    for files in drawn:
        if image := next((each.file for each in files.shown if each.is_image), None):
            bucket = urlsplit(files.url(image) or "")
            sources = f"'self' {bucket.scheme}://{bucket.netloc}" if bucket.netloc else "'self'"
            policy = f"{page.headers[_POLICY]}; img-src {sources}"
            return replace(page, headers={**page.headers, _POLICY: policy})
    return page
