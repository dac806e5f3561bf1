"""`ouroboros ui`."""

from typing import Annotated

import typer

from cli.common import Answer, Tell
from flows.engine.server import Server, server_with_ui
from flows.keeper import Overviews, Watched, keeping_up
from ouroboros.campaign.stop import Stop, Stopped
from ouroboros.ledger import checkouts
from ouroboros.ledger.startup import open_database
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

    targets = [Watched(repo) for repo in checkouts.last_seen(open_database())]
    with server_with_ui(port, host) as server, keeping_up(server, targets) as overviews:
        tell(way_in(server, overviews))
        try:
            Stop().wait_while(lambda: server.process is not None and server.process.poll() is None)
        except Stopped:
            return
        server.require_alive()


def way_in(server: Server, overviews: Overviews) -> Answer:
    """Where the UI is and, if the server is ours, how its owner signs in."""
    where = f"The Prefect UI is at {server.ui}"
    data = {"ui": server.ui, "overviews": overviews}
    pages = [Paragraph(f"The overview of {repo} is at {page}") for repo, page in overviews.items()]
    if server.process is None:
        return Answer(data, [Paragraph(where, bold=True), *pages])
    link, file = server.sign_in_page.as_uri(), str(server.password_file)
    lines = [
        Paragraph(f"{where} (Ctrl-C ends it)"),
        Paragraph(f"To sign in, open {link}", bold=True),
        Paragraph(f"If your browser cannot open that, give the UI the password in {file}"),
    ]
    return Answer({**data, "sign_in": link, "password_file": file}, [*lines, *pages])
