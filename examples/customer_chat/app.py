"""The app's back end: a page, a session for each visitor, and the chat."""

import os
import secrets
from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from sayso.client import AsyncClient
from sayso.integrations.ag_ui import Chat

chat = Chat(AsyncClient(os.environ.get("SAYSO_URL", "http://127.0.0.1:8750")), "billing")


async def page(request: Request) -> Response:
    # Your sign-in goes here. The example lets everyone in, each as a guest of their own.
    request.session.setdefault("user", f"guest-{secrets.token_hex(8)}")
    return FileResponse(Path(__file__).with_name("index.html"))


async def talk(request: Request) -> Response:
    if "user" not in request.session:
        return Response("Reload the page to sign in.", 401)
    return await chat.respond(request, user=request.session["user"])


app = Starlette(
    routes=[Route("/", page), Route("/chat", talk, methods=["POST"])],
    middleware=[Middleware(SessionMiddleware, secret_key=secrets.token_hex(32))],
)
