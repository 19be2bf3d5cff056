"""An OpenAI-compatible server on loopback, which says what a script tells it to."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx2

from sayso.models.scripted import scripted_transport

_WHOLE_CHAT_REPLY = b'"choices": [{"index": 0, "message"'
_ENVELOPE = b'"id": "chatcmpl-1", "object": "chat.completion", '  # Pydantic AI insists on these.


@contextmanager
def serve_script(script, pace=iter):
    """Yields the base URL. `pace` gets the pieces of each reply, and can hold or cut them."""
    transport = scripted_transport(script)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            reply = transport.handle_request(httpx2.Request("POST", url + self.path, content=body))
            self.send_response(reply.status_code)
            self.send_header("Content-Type", reply.headers["content-type"])
            self.end_headers()
            for piece in pace(reply.iter_bytes()):
                piece = piece.replace(_WHOLE_CHAT_REPLY, _ENVELOPE + _WHOLE_CHAT_REPLY)
                self.wfile.write(piece.replace(b'"model": "scripted"', b'"model": "served"'))

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield url + "/v1"
        finally:
            server.shutdown()
