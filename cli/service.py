"""The commands of a running service, and the drill."""

import typer


def register(app: typer.Typer) -> None:
    pass
