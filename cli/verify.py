"""`ouroboros verify`: the Crucible, on any two commits."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.common import HERE, Config, Json, Repo, emit
from cli.terminal import warn
from ouroboros.errors import CannotRun

if TYPE_CHECKING:
    from ouroboros.records import Judgement

EXIT_CODES = {"preserved": 0, "diverged": 1, "broken": 1, "unproven": 3}


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"


def verify(
    base: Annotated[
        str | None,
        typer.Option(
            metavar="REF",
            help="The code before, whose tests judge. Default: HEAD, or a candidate's merge base.",
        ),
    ] = None,
    candidate: Annotated[
        str | None, typer.Option(metavar="REF", help="The code after. Default: the working tree.")
    ] = None,
    repo: Repo = HERE,
    emit_tests: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write tests that kill mutants which the suite missed."),
    ] = None,
    style: Annotated[
        Format, typer.Option("--format", help="markdown suits a pull request.")
    ] = Format.TEXT,
    config: Config = None,
    json: Json = False,
    staged: Annotated[bool, typer.Option("--staged", help="Judge the index.")] = False,
) -> None:
    """Find out whether a change keeps the code's behaviour."""
    from cli.verify_report import as_markdown, as_text

    if emit_tests and emit_tests.exists() and not emit_tests.is_dir():
        raise CannotRun(f"{emit_tests} is not a folder.", "Give `--emit-tests` a folder.")
    judgement = _judge(repo, config, base, candidate, staged, characterise=emit_tests is not None)
    written = _write(emit_tests, judgement) if emit_tests else []
    if json:
        emit(
            {**judgement.model_dump(mode="json", exclude={"characterisation"}), "emitted": written}
        )
    else:
        print((as_markdown if style is Format.MARKDOWN else as_text)(judgement, written))
    raise typer.Exit(EXIT_CODES[judgement.verdict])


def _judge(
    path: Path,
    config: Path | None,
    base: str | None,
    candidate: str | None,
    staged: bool,
    characterise: bool,
) -> "Judgement":
    from crucible import judge
    from ouroboros.settings import load_settings
    from ouroboros.target import open_clone, open_target
    from ouroboros.target.change import find_change
    from ouroboros.target.git import find_repository
    from ouroboros.target.layout import find_layout

    repo = find_repository(path)
    settings = load_settings(repo, config)
    clone = open_clone(repo)
    change = find_change(clone, base, candidate, staged, settings.base)
    for note in change.notes:
        warn(note)
    incumbent, challenger = change.incumbent, change.challenger
    # The candidate may add a module beside the base's.
    layout = find_layout({*clone.paths(incumbent), *challenger.edits}, settings.sources)
    target = replace(open_target(clone, incumbent.base, settings), layout=layout)
    return judge(target, incumbent, challenger, thorough=True, characterise=characterise)


def _write(folder: Path, judgement: "Judgement") -> list[str]:
    """Never over a file that holds something else."""
    written = []
    for name, text in judgement.characterisation.items():
        folder.mkdir(parents=True, exist_ok=True)
        file, number = folder / name, 1
        while file.exists() and file.read_bytes() != text.encode():
            number += 1
            file = folder / name.replace(".py", f"_{number}.py")
        file.write_bytes(text.encode())
        written.append(str(file))
    return written
