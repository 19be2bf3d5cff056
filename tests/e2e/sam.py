"""The SAM command line and Lambda's own runtime client, from the environments of `make e2e`."""

import json
import os
import shutil
import subprocess
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue
from threading import Event, Thread

from tests.support.template import load, variables

ROOT = Path(__file__).parents[2]


def tool(environment, program):
    path = ROOT / f".venv-{environment}/bin/{program}"
    assert path.exists(), "Run these tests with `make e2e`, which installs their tools."
    return path


def sam(project, *words, **more):
    home = project / ".aws-sam/home"
    home.mkdir(parents=True, exist_ok=True)
    (home / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))
    lambda_python = tool("sam", "python").resolve().parent
    environ = os.environ | {
        "PATH": f"{lambda_python}{os.pathsep}{os.environ['PATH']}",
        "SAM_CLI_TELEMETRY": "0",
        "SAM_CLI_POLL_DELAY": "0.5",
        "__SAM_CLI_APP_DIR": str(home),
        **more,
    }
    done = subprocess.run(
        [tool("sam", "sam"), *words], cwd=project, env=environ, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def copy_of_checkout(folder):
    for name in ("functions", "layers", "events"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "template.yaml", folder)
    return folder


def invoke(project, function, event, state, **more):
    """What `sam local invoke --env-vars events/env.json` does, short of the container.

    Returns "response" or "error", the reply, and the log.
    """
    build = project / ".aws-sam/build"
    template = load(project / "template.yaml")
    defaults, own = template["Globals"]["Function"], template["Resources"][function]["Properties"]
    layers = [
        build / layer["Ref"] / "python" for layer in defaults["Layers"] + own.get("Layers", [])
    ]
    overrides = json.loads((project / "events/env.json").read_text())["Parameters"]
    environ = {
        name: overrides.get(name, _unresolved(template, value))
        for name, value in variables(template, function).items()
    }
    with _RuntimeApi(event) as api:
        Thread(target=api.serve_forever, args=[0.05], daemon=True).start()
        environ |= {
            "SAYSO_STATE": str(state),
            "AWS_SAM_LOCAL": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_LAMBDA_FUNCTION_NAME": function,
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{api.server_port}",
            "PYTHONPATH": os.pathsep.join(map(str, layers)),
            **more,
        }
        handler = own.get("Handler", defaults["Handler"])
        command = [tool("awslambdaric", "python"), "-u", "-m", "awslambdaric", handler]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, cwd=build / function, env=environ, **output) as runtime:
            try:
                kind, reply = api.replies.get(timeout=120)
            finally:
                runtime.kill()
                api.finished.set()
                api.shutdown()
            return kind, reply, runtime.stdout.read()


def _unresolved(template, value):
    """With no stack, SAM gives a parameter's default, a resource's logical id, or nothing."""
    if isinstance(value, str):
        return value
    name = value.get("Ref", "")
    return str(template["Parameters"].get(name, {}).get("Default", name))


class _RuntimeApi(ThreadingHTTPServer):
    def __init__(self, event):
        super().__init__(("127.0.0.1", 0), _RuntimeRequest)
        self.events, self.replies, self.finished = [event], Queue(), Event()


class _RuntimeRequest(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.server.events:
            self.server.finished.wait()
            return
        body = json.dumps(self.server.events.pop()).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Lambda-Runtime-Aws-Request-Id", "request-1")
        self.send_header("Lambda-Runtime-Deadline-Ms", str(int(time.time() + 900) * 1000))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(202)
        self.end_headers()
        self.server.replies.put((self.path.rpartition("/")[2], json.loads(body)))

    def log_message(self, *args):
        pass
