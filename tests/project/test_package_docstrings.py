"""A package whose docstring is a map of its modules keeps that map true."""

import ast
import re
from pathlib import Path

import sayso

ROOT = Path(sayso.__file__).parent


def test_each_map_names_every_module_and_no_other():
    mapped, present = set(), set()
    for file in ROOT.rglob("__init__.py"):
        docstring = ast.get_docstring(ast.parse(file.read_bytes()), clean=False) or ""
        rows = re.findall(r"^    (\w+(?:, \w+)*)(?:  |$)", docstring, re.MULTILINE)
        if rows:
            package = file.parent
            mapped |= {package / name for row in rows for name in row.split(", ")}
            present |= {module.with_suffix("") for module in package.glob("[!_]*.py")}
            present |= {inner.parent for inner in package.glob("*/__init__.py")}
    assert ROOT / "core/events" in mapped
    assert mapped == present
