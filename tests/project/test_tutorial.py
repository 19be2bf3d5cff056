"""The tutorial, followed in a new project up to the steps that need a browser or an account."""

import shlex
import sys

from tests.support.pages import ROOT, blocks_of
from tests.support.shell import Shell


def test_each_command_prints_what_the_tutorial_shows(tmp_path):
    Shell(tmp_path)("init", "my-agents")
    sayso, lines_of, printed = Shell(tmp_path / "my-agents"), {}, ""
    for block in blocks_of(ROOT / "docs/tutorial.md"):
        if block.title:  # A file's second block takes the place of its last line.
            lines_of[block.title] = lines_of.get(block.title, [])[:-1] + block.code.splitlines()
            (sayso.folder / block.title).write_text("\n".join(lines_of[block.title]))
        for line in block.code.splitlines() if block.language == "console" else []:
            if line.startswith("$ "):
                printed = sayso.execute([sys.executable, "-m", *shlex.split(line[2:])]).stdout
            else:
                assert line in printed
    assert "2 passed" in printed
