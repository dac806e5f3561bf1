"""`ouroboros ui`."""

from typing import Annotated

import typer

from cli.terminal import say
from ouroboros.errors import CannotRun


def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 4200,
) -> None:
    """Serve the Prefect UI on loopback, with every past run, until Ctrl-C."""
    from flows.server import folder, server_with_ui
    from ouroboros.campaign.stop import Stop, Stopped

    with server_with_ui(port) as server:
        say(f"The Prefect UI is at {server.ui} (Ctrl-C ends it)")
        try:
            Stop().wait_while(lambda: server.process is not None and server.process.poll() is None)
        except Stopped:
            return
    raise CannotRun("Prefect's server ended.", f"See {folder() / 'server.log'}.")
