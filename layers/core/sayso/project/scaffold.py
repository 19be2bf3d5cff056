"""Writing a user's project, and bringing it up to this version.

Sayso is on no registry, so a project carries a copy of it in layers/core.
"""

import shutil
from pathlib import Path

from sayso.errors import SetupError
from sayso.project import bundled
from sayso.project.merge import merge

TEMPLATE = Path("template.yaml")

_PACKAGE = Path(__file__).resolve().parents[1]
_STARTER = Path(__file__).with_name("starter")
_CORE = Path("layers/core")
_BASE = _CORE / "template.base.yaml"
"""The template as Sayso wrote it, which tells the user's edits from an upgrade's."""

_MAY_EXIST = (Path("README.md"), Path(".gitignore"))

_Files = dict[Path, Path]
"""Where each file of a project comes from."""


def create(folder: Path) -> list[Path]:
    """Overwrites nothing, and returns the files that it kept in the place of its own."""
    files = _sayso_files() | _user_files()
    existing = [name for name in files if (folder / name).exists()]
    if _BASE in existing:
        problem = f"{folder} is a Sayso project already. To upgrade it, add --upgrade."
        raise SetupError("project_exists", problem)
    if clashes := [name for name in existing if name not in _MAY_EXIST]:
        problem = f"{folder / clashes[0]} exists already, so nothing was written."
        raise SetupError("file_exists", problem)
    _copy({name: source for name, source in files.items() if name not in existing}, folder)
    return existing


def upgrade(folder: Path) -> int:
    """Replace Sayso's own files and merge the template. Returns the number of conflicts in it."""
    if not (folder / _BASE).is_file():
        raise SetupError("not_a_project", f"{folder} is not a project that `sayso init` wrote.")
    versions = (folder / TEMPLATE, folder / _BASE, bundled() / TEMPLATE)
    merged, conflicts = merge(*(file.read_text(encoding="utf-8-sig") for file in versions))
    (folder / TEMPLATE).write_text(merged, encoding="utf-8")
    if (package := folder / _CORE / "sayso").exists():
        shutil.rmtree(package)  # A module that this version has dropped must go too.
    _copy(_sayso_files(), folder)
    return conflicts


def _sayso_files() -> _Files:
    package = _files(_PACKAGE, "**/*").items()
    return {
        **_files(bundled(), "functions/**/*", "layers/Makefile", "layers/core/requirements.txt"),
        **{
            _CORE / "sayso" / n: file for n, file in package if n.parts[0] not in ("cli", "project")
        },
        _BASE: bundled() / TEMPLATE,
    }


def _user_files() -> _Files:
    files = _files(bundled(), str(TEMPLATE), "events/*", "layers/agents/requirements.txt")
    files |= _files(_STARTER, "**/*")
    files[Path(".gitignore")] = files.pop(Path("gitignore"))  # With its dot, it would act here.
    return files


def _files(root: Path, *patterns: str) -> _Files:
    found = (file for pattern in patterns for file in sorted(root.glob(pattern)))
    return {f.relative_to(root): f for f in found if f.is_file() and f.suffix != ".pyc"}


def _copy(files: _Files, folder: Path) -> None:
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
