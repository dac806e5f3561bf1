"""What the commands share: their arguments, and JSON on standard output."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

Repo = Annotated[
    Path,
    typer.Argument(help="The git checkout to work on. By default, this one.", show_default=False),
]
Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="Settings, in place of the repository's own."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]

HERE = Path()
"""The default of `Repo`."""


def emit(data: Mapping[str, Any]) -> None:
    print(json.dumps(data, indent=2, default=str))
