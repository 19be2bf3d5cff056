"""The docs' Python runs, their commands exist, and their links lead somewhere."""

import re
import shlex

import click
import pytest

from sayso.cli import main
from sayso.client import Client
from sayso.web import api
from tests.support.pages import ROOT, Block, PageModule, blocks_of, prose_of
from tests.support.readers import try_page

README, DOCS = ROOT / "README.md", sorted(ROOT.glob("docs/*.md"))
PAGES = [
    README,
    ROOT / "CHANGELOG.md",
    *DOCS,
    *sorted(ROOT.glob("examples/*/README.md")),
    ROOT / "layers/core/sayso/project/starter/README.md",
]


def name_of(page):
    return str(page.relative_to(ROOT))


def python_of(page):
    """Without the blocks that need another framework, which tests/e2e/test_frameworks.py runs."""
    blocks = [block for block in blocks_of(page) if block.language == "python"]
    return [b for b in blocks if (page.name, b.title) != ("outside-agents.md", "app.py")]


@pytest.mark.parametrize("page", list(filter(python_of, PAGES)), ids=name_of)
def test_every_function_on_a_page_runs(page, tmp_path, monkeypatch):
    never_run = try_page(page, python_of(page), tmp_path, monkeypatch)
    assert not never_run, "Run these from a test on the page, or from tests/support/readers.py."


def test_a_function_that_nothing_runs_is_noticed():
    module = PageModule(README)
    code = "def used(): return 1\ndef unused(): return 2\ndef test_it(): assert used()"
    module._execute(Block("python", "", code, line=10))
    module._run_tests()
    assert module._not_run == {11: "unused"}


def commands_of(page):
    """The words after `sayso` in each command line, in a block or in the prose."""
    spans = re.findall(r"`([^`\n]+)`", prose_of(page))
    if page.name == "cli.md":  # Its tables leave the program's name out.
        names = main.list_commands(click.Context(main))
        spans += [f"sayso {span}" for span in spans if span.split()[0] in names]
    shell = [block.code for block in blocks_of(page) if block.language in ("sh", "console")]
    for line in [*spans, *"\n".join(shell).splitlines()]:
        for command in re.findall(r"(?:^\s*|\$ |&& |\| )sayso (.*?)(?= [|&>#]|$)", line):
            yield shlex.split(command)


def mistake_in(words, command=main):
    context = click.Context(command, **command.context_settings)
    if isinstance(command, click.Group) and words and not words[0].startswith("-"):
        if words[0] == "COMMAND":
            return None
        named = command.get_command(context, words[0])
        return mistake_in(words[1:], named) if named else f"no command {words[0]}"
    parameters = command.get_params(context)
    options = {name: p for p in parameters for name in p.opts + p.secondary_opts}
    room, words = sum(isinstance(p, click.Argument) for p in parameters), iter(words)
    for word in words:
        if not re.match(r"--?\w", word):
            room -= 1
        elif word not in options:
            return f"no option {word}"
        elif not options[word].is_flag:
            next(words, None)
    return "too many arguments" if room < 0 else None


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_command_line_fits_the_real_one(page):
    mistakes = {shlex.join(words): mistake_in(words) for words in commands_of(page)}
    assert {line: mistake for line, mistake in mistakes.items() if mistake} == {}


@pytest.mark.parametrize(
    ("line", "mistake"),
    [
        ("aprove RUN", "no command aprove"),
        ("tools pin --verify", "no option --verify"),
        ("show RUN CALL --stack prod", "too many arguments"),
    ],
)
def test_a_wrong_command_line_is_noticed(line, mistake):
    assert mistake_in(line.split()) == mistake


def options_under(command):
    context = click.Context(command)
    yield from (name for parameter in command.get_params(context) for name in parameter.opts)
    for name in command.list_commands(context) if isinstance(command, click.Group) else []:
        yield from options_under(command.get_command(context, name))


@pytest.mark.parametrize("name", ["cli.md", "audit.md", "histories.md"])
def test_an_option_that_is_named_by_itself_exists(name):
    named = re.findall(r"`(--[a-z-]+)", prose_of(ROOT / "docs" / name))
    assert set(named) - set(options_under(main)) == set()


def test_the_page_on_the_command_line_has_every_command():
    shown = {words[0] for words in commands_of(ROOT / "docs/cli.md")}
    assert set(main.list_commands(click.Context(main))) - shown == set()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_to_a_file_and_a_heading(page):
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page))
    links = re.findall(r'(?:\]\(|src=")(?!https?:)([^)#"]*)#?([^)"]*)[)"]', prose)
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], name


def test_the_page_on_the_api_has_every_route_and_method():
    text = (ROOT / "docs/api.md").read_text()
    methods = [name for name in dir(Client) if not name.startswith("_")]
    assert [name for name in methods if f"{name}(" not in text] == []
    assert [r.path for r in api.ROUTES if f"`{r.method} {r.path}`" not in text] == []


def test_the_readme_lists_every_page_and_example():
    listed = re.findall(r"\]\(([^)#]+)", README.read_text())
    pages = [*DOCS, *ROOT.glob("examples/*/README.md")]
    assert [name for name in map(name_of, pages) if name not in listed] == []
