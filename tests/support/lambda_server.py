"""Lambda's Invoke on loopback."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

LARGEST_REPLY = 6 * 2**20


def returning(function):
    """Lambda's answer for a function that returns, and for one whose reply is too large."""

    def answer(event):
        body = json.dumps(function(event)).encode()
        return failing(event) if len(body) > LARGEST_REPLY else (200, {}, body)

    return answer


def failing(_event):
    return 200, {"X-Amz-Function-Error": "Unhandled"}, b'{"errorType": "Runtime.ExitError"}'


class LambdaServer(ThreadingHTTPServer):
    """`answer(event)` gives a status, headers and a body, or None to hang up."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Invoke)
        self.url, self.answer = f"http://127.0.0.1:{self.server_port}", failing
        self.callers = []

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Invoke(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.callers.append(self.client_address)
        if not (answer := self.server.answer(event)):
            self.close_connection = True
            return
        status, headers, body = answer
        self.send_response(status)
        closing = {"Connection": "close"} if self.close_connection else {}
        for name, value in ({"Content-Length": len(body)} | closing | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass
