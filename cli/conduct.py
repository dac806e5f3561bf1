"""`ouroboros failures` and `ouroboros proof`."""

from json import dumps
from typing import Annotated

import typer

from cli.common import HERE, Config, Json, Repo, emit
from cli.terminal import say
from ouroboros.errors import CannotRun


def failures(
    repo: Repo = HERE,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many to list.")] = 20,
    config: Config = None,
    json: Json = False,
) -> None:
    """List crashes and rollbacks, each with its cause and correction."""
    from cli.repository import open_without_settings
    from cli.summary import show_failures
    from ouroboros.campaign.failures import failures as read

    found = read(open_without_settings(repo)[1])[-limit:]
    if json:
        emit({"failures": [failure.model_dump(mode="json") for failure in found]})
    elif found:
        show_failures(found)
    else:
        say("Nothing has failed.")


def proof(
    number: Annotated[
        int, typer.Argument(metavar="N", min=1, max=2**63 - 1, help="As a report cites it.")
    ],
    repo: Repo = HERE,
    config: Config = None,
    json: Json = False,
) -> None:
    """Show the entry that a report cites as [record N]."""
    from cli.repository import open_without_settings
    from ouroboros.ledger import queries

    root, ledger = open_without_settings(repo)
    found = queries.records(ledger, [number]).get(number)
    if found is None:
        fix = "Give a number that one of its reports cites."
        raise CannotRun(f"The ledger has no record {number} for {root}.", fix)
    if json:
        emit(found)
        return
    cycle = f", in cycle {found['cycle']}" if found["cycle"] else ""
    say(f"Record {number}: {found['kind']}, at {found['at']}{cycle}", bold=True)
    say(dumps(found["entry"], indent=2, ensure_ascii=False))
