"""The commands that show what the pipeline has learnt."""

import typer


def register(app: typer.Typer) -> None:
    pass
