"""The `sayso` command: in this process, or in its own where a test is about the process."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import chdir, contextmanager
from pathlib import Path

from click.testing import CliRunner

from sayso.cli import main

SAYSO = str(Path(sys.executable).with_name("sayso"))
CLERK = str(Path(__file__).parents[1] / "cli/agents.py")
EXAMPLES = str(Path(__file__).parents[2] / "layers/agents/agents.py")
PAY = 'pay {"to": "ann", "cents": 500}'
PATIENCE = 120


class Shell:
    def __init__(self, folder):
        self.folder = folder
        self.state = folder / ".sayso"
        self.environ = dict(os.environ)

    def __call__(self, *words, input="", status=0):
        # A command sets SAYSO_STATE for its tools. Naming it here has it restored afterwards.
        environ = {"SAYSO_STATE": None, **self.environ}
        with chdir(self.folder):
            done = CliRunner().invoke(main, list(map(str, words)), input, environ, False)
        assert done.exit_code == status, done.output
        return done

    def paste(self, output, verb, **options):
        """Run the last ready-made command for `verb`."""
        words = printed_command(output, verb)
        return self(*words[words.index(verb) :], **options)

    def execute(self, words, cwd=None):
        done = subprocess.run(
            words,
            input="",
            capture_output=True,
            encoding="utf-8",
            cwd=cwd or self.folder,
            env=self.environ,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def error(self, *words):
        (line,) = self(*words, status=1).stderr.splitlines()
        return line

    def clerk(self, message):
        return self.json("run", "clerk", message, "--agents", CLERK)

    @property
    def ran(self):
        log = self.state / "ran.txt"
        return log.read_text().splitlines() if log.exists() else []

    @contextmanager
    def spawn(self, *words, **streams):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(
            [SAYSO, *words], cwd=self.folder, env=self.environ, encoding="utf-8", **pipes | streams
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def dev(self, agents):
        """Yields the server's URL, and stops it as a service manager would."""
        with (
            (self.folder / "dev.log").open("a") as log,
            self.spawn("dev", "--agents", agents, "--port", "0", stderr=log) as process,
        ):
            banner = "".join(iter_until(process.stdout, "Ready"))
            yield re.search(r"http://\S+", banner)[0]
            process.terminate()
            assert process.wait(PATIENCE) == 0


def iter_until(lines, marker):
    for line in lines:
        yield line
        if marker in line:
            return
    raise AssertionError(f"The output ended with no {marker!r}.")


def printed_command(output, verb):
    """The last ready-made command for `verb`."""
    return shlex.split(re.findall(rf"^  (\S.*? {verb} .*)$", output, re.MULTILINE)[-1])


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def init(*words):
    return CliRunner().invoke(main, ["init", *map(str, words)])
