"""`ouroboros serve`, and the upkeep that it schedules."""

import typer


def register(app: typer.Typer) -> None:
    pass
