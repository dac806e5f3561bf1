"""Prefect's server, on an inherited socket. It ends with its input, so it is never orphaned."""

import asyncio
import os
import socket
import sys
import threading
from pathlib import Path

import uvicorn

from ouroboros.locks import locked


def main() -> None:
    serving: list[uvicorn.Server] = []

    def watch() -> None:
        while os.read(0, 1):
            pass
        if not serving or not serving[0].started:
            with locked(Path("migration.lock")):  # never in the middle of one
                os._exit(0)
        serving[0].should_exit = True

    threading.Thread(target=watch, daemon=True).start()
    from prefect.server.api.server import create_app

    with locked(Path("migration.lock")):  # cycles on other targets share the database
        asyncio.run(_migrate())
    config = uvicorn.Config(
        create_app(final=True), log_level="warning", timeout_graceful_shutdown=2
    )
    serving.append(uvicorn.Server(config))
    serving[0].run([socket.socket(fileno=int(sys.argv[1]))])
    os._exit(0)  # unloading Prefect takes a second, and everything is written


async def _migrate() -> None:
    from prefect.server.database import provide_database_interface

    await provide_database_interface().create_db()


if __name__ == "__main__":
    os.environ["PREFECT_SERVER_DATABASE_MIGRATE_ON_START"] = "false"
    main()
