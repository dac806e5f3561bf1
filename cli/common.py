"""What the commands share: their arguments, and the form of their answer."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from ouroboros.report.blocks import Block

DONE, NO, CANNOT_RUN, NO_ANSWER = range(4)
"""The exit statuses."""
HERE = Path()
"""The default of `Repo`."""

Repo = Annotated[
    Path,
    typer.Argument(help="The git checkout to work on. By default, this one.", show_default=False),
]
Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="Settings, in place of the repository's own."),
]
Id = Annotated[str, typer.Argument(metavar="ID", help="A candidate's id, or its first characters.")]
Why = Annotated[str, typer.Option(metavar="TEXT", help="Why, for whoever reads the ledger.")]
Only = Annotated[
    str | None,
    typer.Option(metavar="PATH[::QUALNAME]", help="Work on one folder, file, class or function."),
]


@dataclass(frozen=True)
class Answer:
    data: Mapping[str, Any] | None
    """What `--json` prints, if anything."""
    blocks: Iterable[Block] = ()
    """What people read. A generator runs only if they do."""
    status: int = DONE


Tell = Callable[[Answer], None]
"""Prints an answer at once, for a command that goes on."""
