"""`chat` prints a reply while a model's server is still sending it."""

import json
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue

from tests.support.serving import running
from tests.support.shell import PATIENCE


def test_chat_prints_the_stream_once_and_says_when_a_retry_replaces_it(sayso):
    pieces = Queue()

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            while choice := pieces.get(timeout=PATIENCE):
                self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    def send(text, **more):
        pieces.put({"delta": {"content": text}, **more})

    def read_past(marker):
        shown = ""
        while marker not in shown:
            character = chat.stdout.read(1)
            assert character, shown
            shown += character
        return shown

    agents = sayso.folder / "agents.py"
    agents.write_text("from sayso import Agent\n\nchat = Agent('chat', stream=True)\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server, running(server):
        url = f"http://127.0.0.1:{server.server_port}/v1"
        sayso.environ |= {"OPENAI_BASE_URL": url, "SAYSO_MODEL": "any"}
        with sayso.spawn("chat", "chat", "--agents", agents, stdin=subprocess.PIPE) as chat:
            print("Hello.", file=chat.stdin, flush=True)
            send("A false start")
            read_past("agent     A false start")
            pieces.put(None)  # The stream breaks off.
            send("Good")
            assert "withdrawn" in read_past("agent     Good")
            send(" day.\n\x1b[2J", finish_reason="stop")
            pieces.put(None)
            chat.stdin.close()
            rest = chat.stdout.read()
    assert rest.startswith(" day.\n        │ ")
    assert "Good" not in rest and "\x1b" not in rest
