"""The code on a page of the docs."""

import ast
import re
from pathlib import Path
from textwrap import dedent
from types import ModuleType
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r'^ *```(\w*)(?: title="(.*?)")?\n(.*?)^ *```', re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    title: str
    code: str
    line: int


def blocks_of(page):
    text = page.read_text()
    return [
        Block(m[1], m[2] or "", dedent(m[3]), text.count("\n", 0, m.start(3)) + 1)
        for m in FENCE.finditer(text)
    ]


def prose_of(page):
    return FENCE.sub("", page.read_text())


class PageModule(ModuleType):
    """A page's blocks as one module, which knows which of its functions have not run."""

    def __init__(self, page):
        super().__init__(f"page_{page.stem}")
        self.__file__ = str(page)
        self._not_run = {}
        self._after_block = []
        """The names as each block left them, since a later one may define a name again."""

    def _execute(self, block):
        tree = ast.increment_lineno(ast.parse(block.code), block.line - 1)
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                self._watch(node)
        exec(compile(ast.fix_missing_locations(tree), self.__file__, "exec"), vars(self))
        self._after_block.append(dict(vars(self)))

    def _watch(self, function):
        start = 1 if ast.get_docstring(function) else 0
        if function.body[start:]:  # One with only a docstring declares an `External` tool.
            self._not_run[function.lineno] = function.name
            function.body[start:start] = ast.parse(f"_not_run.pop({function.lineno}, None)").body

    def _run_tests(self):
        for name, test in list(vars(self).items()):
            if name.startswith("test_"):
                test()
