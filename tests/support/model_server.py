"""An OpenAI-compatible server on loopback, which says what a script tells it to."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx2

from sayso.models.scripted import scripted_transport


@contextmanager
def serve_script(script):
    """Yields the base URL."""
    transport = scripted_transport(script)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            reply = transport.handle_request(httpx2.Request("POST", url + self.path, content=body))
            self.send_response(reply.status_code)
            self.send_header("Content-Type", reply.headers["content-type"])
            self.end_headers()
            for piece in reply.iter_bytes():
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
