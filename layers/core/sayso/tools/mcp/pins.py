"""The pin file: each server's tool definitions, as a developer last reviewed them."""

import traceback
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from sayso.core.values import Frozen, Json, fingerprint
from sayso.errors import SetupError

FILE_NAME = "mcp-tools.json"


class Definition(Frozen):
    """What a model and an approver rely on. A server's hints decide nothing, so none is kept."""

    description: str
    input_schema: Json

    @property
    def digest(self) -> str:
        return fingerprint(self.description, self.input_schema)


Definitions = dict[str, Definition]
"""By the name of the tool."""

Pins = dict[str, Definitions]
"""By the name of the server."""


def read_pins(folder: Path) -> Pins:
    file = folder / FILE_NAME
    try:
        return TypeAdapter(Pins).validate_json(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (ValidationError, UnicodeDecodeError):
        problem = f"{file} is damaged. Restore it, or delete it and run `sayso tools pin`."
        raise SetupError("bad_pins", problem) from None


def folder_of_pins() -> Path:
    """The nearest folder with a pin file, at or above the modules that are being imported.

    A test may import the agents file itself, so nothing else is sure to know where that is.
    """
    frames = (frame for frame, _ in traceback.walk_stack(None))
    modules = [frame.f_code.co_filename for frame in frames if frame.f_code.co_name == "<module>"]
    folders = (folder for module in modules for folder in Path(module).absolute().parents)
    return next((folder for folder in folders if (folder / FILE_NAME).is_file()), Path.cwd())
