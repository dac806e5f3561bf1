"""The commands by which a person steers a campaign."""

import typer


def register(app: typer.Typer) -> None:
    pass
