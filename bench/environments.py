"""One environment with bytecode for each system, and processes in them."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
PEERS = ("langchain", "openai_agents", "pydantic_ai", "semantic_kernel", "strands")

_HOME = Path(os.environ.get("BENCH_HOME", ROOT / ".venv-bench"))
_UV = Path(sys.executable).with_name("uv")


def python_for(system: str) -> Path:
    """`LAMBDA_PYTHON` names a Python 3.13 that uv would not find. None is downloaded."""
    venv = _HOME / f"{system}-3.13"
    pins = ROOT / (
        f"bench/requirements/{system}.txt" if system in PEERS else "layers/core/requirements.txt"
    )
    python = venv / "bin/python"
    if not python.exists():
        wanted = os.environ.get("LAMBDA_PYTHON", "3.13")
        subprocess.run([_UV, "-q", "venv", "--no-python-downloads", "-p", wanted, venv], check=True)
    subprocess.run([_UV, "-q", "pip", "sync", "-p", venv, "--compile-bytecode", pins], check=True)
    sources = [ROOT / folder for folder in ("bench", "functions", "layers/core")]
    subprocess.run([python, "-m", "compileall", "-q", *sources], check=True)
    return python


def cold_start(python: Path, environ: Mapping[str, str], *arguments: str) -> dict[str, Any]:
    command = [python, "-m", "bench.cold", *arguments]
    return json.loads(
        subprocess.run(command, env=environ, stdout=subprocess.PIPE, check=True).stdout
    )


class WarmProcess:
    def __init__(self, python: Path, system: str, environ: Mapping[str, str]) -> None:
        command = [python, "-m", "bench.warm", f"bench.systems.with_{system}"]
        self._process = subprocess.Popen(
            command,
            env=environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        )

    def ask(self, command: str, **options: object) -> Any:
        print(json.dumps([command, options]), file=self._process.stdin)
        return json.loads(self._process.stdout.readline())

    def close(self) -> None:
        self._process.communicate()
