"""The options and arguments that several commands take."""

from pathlib import Path

import click
from pydantic_core import from_json

from sayso.core.validation import refuse_unseen_rounding
from sayso.core.values import Json
from sayso.tools.file import File

DEFAULT_STATE = Path(".sayso")
DEFAULT_PORT = 8750


class JsonObject(click.ParamType[Json]):
    name = "json"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Json:
        try:
            parsed = from_json(value.encode(), allow_inf_nan=False)
        except ValueError as error:
            self.fail(f"not valid JSON: {error}", param, ctx)
        if not isinstance(parsed, dict):
            self.fail('it must be a JSON object, such as {"name": 1}', param, ctx)
        refuse_unseen_rounding(value)
        return parsed


state_option = click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    default=DEFAULT_STATE,
    envvar="SAYSO_STATE",
    metavar="DIR",
    help="The local state folder.  [default: .sayso, or SAYSO_STATE]",
)
agents_option = click.option(
    "--agents",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The agents file, or SAYSO_AGENTS. A state folder belongs to one.",
)
show_requests_option = click.option(
    "--show-requests", is_flag=True, help="Print each model request and reply on stderr."
)
stack_option = click.option("--stack", metavar="NAME", help="Work on this deployed stack.")
as_option = click.option(
    "--as", "principal", metavar="PRINCIPAL", help="Locally, stand in for this IAM caller."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
tz_option = click.option(
    "--tz", metavar="ZONE", help="Such as UTC or Asia/Tokyo.  [default: this machine's]"
)
run_argument = click.argument("run_id", metavar="RUN")
requester_option = click.option(
    "--requester", metavar="WHO", help="Who is asking. They cannot vote as a named approver."
)
files_option = click.option(
    "--file",
    "files",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    callback=lambda _context, _option, paths: [File.read(path) for path in paths],
    metavar="FILE",
    help="An image or a PDF to go with the message. Repeat it for more.",
)
context_option = click.option(
    "--context", type=JsonObject(), help="A JSON object for the tools, hidden from the model."
)
