"""`ouroboros ui`."""

from typing import Annotated

import typer

from cli.common import Answer, Tell
from flows.engine.server import server_with_ui
from ouroboros.campaign.stop import Stop, Stopped
from ouroboros.report.blocks import Paragraph

Port = Annotated[
    int | None,
    typer.Option(metavar="N", min=0, max=65535, help="4200 by default. 0 takes any free port."),
]
Host = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="127.0.0.1 by default. A public one needs PREFECT_SERVER_API_AUTH_STRING.",
    ),
]


def ui(tell: Tell, port: Port = None, host: Host = None) -> None:
    """It starts no run, and Ctrl-C ends it."""

    with server_with_ui(port, host) as server:
        where = Paragraph(f"The Prefect UI is at {server.ui} (Ctrl-C ends it)")
        tell(Answer({"ui": server.ui}, [where]))
        try:
            Stop().wait_while(lambda: server.process is not None and server.process.poll() is None)
        except Stopped:
            return
        server.require_alive()
