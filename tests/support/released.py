"""Sayso 0.1 itself, taken from this repository's history."""

import os
import subprocess
import sys

import pytest

from sayso.project import bundled

COMMIT = "343bb4a"


def check_out(folder):
    archive = subprocess.run(["git", "archive", COMMIT], cwd=bundled(), capture_output=True)
    if archive.returncode:
        pytest.skip(f"Sayso 0.1 is commit {COMMIT}, which this checkout lacks.")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def python(checkout, *words, **more):
    """Start a process in which `import sayso` finds that checkout's."""
    environ = os.environ | {"PYTHONPATH": str(checkout / "layers/core")}
    return subprocess.Popen([sys.executable, *map(str, words)], env=environ, text=True, **more)
