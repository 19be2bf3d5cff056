"""A repository for `mcp-server-git`, and a small bank that is served over stdio or HTTP."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager
from threading import Thread

import anyio
import uvicorn
from mcp import MCPError
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError


def git(repository, *words):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", "-C", repository, *author, *words], text=True)


def staged_repository(folder):
    folder.mkdir()
    git(folder, "init", "-q")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Start")
    (folder / "notes.txt").write_text("Hello")
    git(folder, "add", ".")
    return folder


def commits(repository):
    return git(repository, "log", "--format=%s").splitlines()


class Bank:
    def __init__(self):
        self.payments, self.keys, self.status = [], [], None
        self.server = MCPServer("bank", log_level="CRITICAL")
        for tool in (self.pay, self.receipt, self.environment, self.die):
            self.server.add_tool(tool)

    async def pay(self, to: str, cents: int = 100) -> str:
        """Pay someone."""
        self.payments.append((to, cents))
        if to == "closed":
            raise ToolError("That account is closed.")
        if to == "fault":
            raise MCPError(-32603, "The ledger is down.")
        if to == "slow":
            await anyio.sleep_forever()
        return f"Paid {cents} to {to}."

    def receipt(self):
        return ["Here it is.", Image(data=b"png", format="png")]

    def environment(self) -> str:
        return json.dumps(dict(os.environ))

    def die(self) -> str:
        os._exit(1)

    @contextmanager
    def over_http(self):
        """Yields the URL. A payment to "gateway" or "drop" is made, and its reply is lost."""
        app = self.server.streamable_http_app()

        async def gateway(scope, receive, send):
            async def lose_or_send(message):
                last = self.payments[-1][0] if self.payments else None
                if message["type"] == "http.response.start" and last == "gateway":
                    await _refuse(send, 504)
                elif message["type"] == "http.response.body" and last == "drop":
                    raise ConnectionAbortedError
                elif last != "gateway":
                    await send(message)

            if scope["type"] == "http":
                self.keys.append(dict(scope["headers"]).get(b"authorization"))
                if self.status:
                    return await _refuse(send, self.status)
            return await app(scope, receive, lose_or_send)

        config = uvicorn.Config(gateway, log_level="critical", timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = Thread(target=server.run, args=[[listener]], daemon=True)
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            finally:
                server.should_exit = True
                thread.join()


async def _refuse(send, status):
    await send({"type": "http.response.start", "status": status, "headers": []})
    await send({"type": "http.response.body", "body": b""})


if __name__ == "__main__":
    Bank().server.run()
