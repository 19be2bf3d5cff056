"""The dev server: the whole API on loopback, closed to other sites in the same browser."""

import logging
from collections.abc import Callable, Iterable
from socketserver import TCPServer
from typing import Any

from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException
from werkzeug.serving import ThreadedWSGIServer, WSGIRequestHandler

from sayso.core import limits
from sayso.dev.gateway import Answer, http_event, is_for
from sayso.dev.inbox import local_inbox
from sayso.dev.stack import LocalStack
from sayso.errors import BadRequest, Forbidden, SaysoError, SetupError
from sayso.http.app import error_reply

HOST = "127.0.0.1"

logger = logging.getLogger(__name__)


class _QuietHandler(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log(self, *_args: object) -> None:
        """A request's line may hold a review link."""


class DevServer(ThreadedWSGIServer):
    request_queue_size = 1024

    def __init__(self, port: int, make_stack: Callable[[str], LocalStack]) -> None:
        """`make_stack` is given the server's URL, which is known only once the port is bound."""
        super().__init__(HOST, port, self._application, _QuietHandler)
        self.url = f"http://{HOST}:{self.port}"
        try:
            self.stack = make_stack(self.url)
            self._inbox = local_inbox(self.stack)
        except BaseException:
            self.server_close()
            raise

    def server_bind(self) -> None:
        try:
            TCPServer.server_bind(self)  # HTTPServer's own also asks DNS for this host's name.
        except OSError as error:
            problem = f"Cannot listen on port {self.port}: {error.strerror}"
            raise SetupError("port_in_use", f"{problem}. Choose another with --port.") from None

    def _application(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        request = Request(environ)
        try:
            self._check_origin(request)
            response = self._respond(request)
        except SaysoError as error:
            response = _refusal(error)
        except Exception:
            logger.exception("A request failed.")
            response = _refusal(SaysoError("internal", "The server's output says why."))
        return response(environ, start_response)

    def _respond(self, request: Request) -> Response:
        body = _read_body(request)
        # WSGI reads headers as Latin-1, and clients write a principal's name in UTF-8.
        headers = {k: v.encode("latin-1").decode(errors="replace") for k, v in request.headers}
        method, target = request.method, request.environ["RAW_URI"]
        if is_for(self._inbox.routes, method, target):
            answer = Answer.of(self._inbox.resolve(http_event(method, target, headers, body, None)))
        else:
            answer = self.stack.request(method, target, headers, body)
        return Response(answer.body, answer.status, answer.headers)

    def _check_origin(self, request: Request) -> None:
        """Any caller may approve here, so a web page must not be able to call."""
        hosts = [f"{name}:{self.port}" for name in (HOST, "localhost")]
        if request.headers.get("Host", "").lower() not in hosts:
            raise Forbidden("wrong_host", f"This server answers only as {self.url}.")
        origin = request.headers.get("Origin")
        # Under `no-referrer`, a page's own form posts come with the origin "null".
        is_own_page = request.headers.get("Sec-Fetch-Site") == "same-origin"
        if origin and not is_own_page and origin not in [f"http://{host}" for host in hosts]:
            raise Forbidden("wrong_origin", "This server takes no requests from other sites.")


def _read_body(request: Request) -> bytes:
    """At most one byte more than the limit, which is enough for a route to refuse it."""
    try:
        return request.stream.read(limits.REQUEST_BYTES + 1)
    except (HTTPException, OSError, ValueError):
        problem = "body: it ended early, or its chunks are malformed."
        raise BadRequest("invalid_request", problem) from None


def _refusal(error: SaysoError) -> Response:
    reply = error_reply(error)
    return Response(reply.body, reply.status, content_type=reply.content_type)
