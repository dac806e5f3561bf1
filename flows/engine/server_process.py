"""Prefect's server, on an inherited socket. It ends with its input, so it is never orphaned."""

import asyncio
import contextlib
import gc
import os
import shutil
import socket
import sqlite3
import sys
import threading
import time
import traceback
import warnings
from pathlib import Path

import uvicorn

from flows.engine.middleware import BrowserGuard, Retrying
from flows.engine.server import BRIEF, OWN_HOST
from ouroboros.locks import locked

LOG_BYTES = 2**20
DAY_S = 24 * 3600


def main() -> None:
    gc.disable()  # starting makes little garbage, and looking for it would take a third of the time
    serving: list[uvicorn.Server] = []

    def watch() -> None:
        while os.read(0, 1):
            pass
        if not serving or not serving[0].started:
            with locked(Path("migration.lock")):  # never in the middle of one
                os._exit(0)
        serving[0].should_exit = True

    threading.Thread(target=watch, daemon=True).start()
    threading.Thread(target=_keep_log_short, daemon=True).start()
    from prefect.server.api.server import create_app

    with locked(Path("migration.lock")):  # cycles on other targets share the database
        asyncio.run(_migrate())
    app = create_app(final=True)
    brief = BRIEF.items() <= os.environ.items()
    config = uvicorn.Config(
        BrowserGuard(Retrying(app), os.environ[OWN_HOST]),
        lifespan="off" if brief else "on",
        log_level="warning",
        timeout_graceful_shutdown=2,
    )
    serving.append(uvicorn.Server(config))
    gc.freeze()
    gc.enable()
    asyncio.run(_serve(serving[0], brief))
    os._exit(0)  # unloading Prefect takes a second, and everything is written


async def _serve(server: uvicorn.Server, brief: bool) -> None:
    """A cycle's own server only records. Prefect's queue of chores would poll all the while."""
    from prefect.server.services.base import RunInEphemeralServers

    async with RunInEphemeralServers.running() if brief else contextlib.nullcontext():
        await server.serve([socket.socket(fileno=int(sys.argv[1]))])


async def _migrate() -> None:
    from prefect.server.database import provide_database_interface

    stamp, database = Path("pruned"), Path("prefect.db")
    if not database.exists():
        stamp.touch()
        try:
            create_database(database)
        except Exception:  # Prefect then makes it in its own way
            traceback.print_exc()
    await provide_database_interface().create_db()
    if stamp.exists() and time.time() - stamp.stat().st_mtime < DAY_S:
        return
    stamp.touch()
    try:
        await _prune()
    except Exception:  # no reason to go without a server
        traceback.print_exc()


def create_database(file: Path) -> None:
    """Prefect's own migrations, in memory and without its async driver: a third of the CPU."""
    import sqlalchemy
    from alembic.migration import MigrationContext
    from alembic.operations import Operations
    from alembic.script import ScriptDirectory
    from prefect.server.database import provide_database_interface

    versions = provide_database_interface().orm.versions_dir
    scripts = ScriptDirectory(versions.parent.parent, version_locations=[versions])
    options = {"target_metadata": provide_database_interface().Base.metadata}
    memory, draft = sqlite3.connect(":memory:"), file.with_suffix(".draft")
    with sqlalchemy.create_engine("sqlite://", creator=lambda: memory).connect() as connection:
        context = MigrationContext.configure(connection, opts=options | {"transactional_ddl": True})
        with Operations.context(context), warnings.catch_warnings(action="ignore"):
            for script in reversed([*scripts.walk_revisions()]):
                with context.begin_transaction():
                    script.module.upgrade()
        context.stamp(scripts, "head")
        connection.commit()
        with contextlib.closing(sqlite3.connect(draft)) as copy:
            memory.backup(copy)
    for log in file.parent.glob(f"{file.name}-*"):  # what a deleted database left behind
        log.unlink()
    draft.replace(file)


async def _prune() -> None:
    """Prefect does this by itself only in a server that stays up, and a cycle's own does not."""
    from prefect.server.database import provide_database_interface
    from prefect.server.services import db_vacuum

    for vacuum in (
        db_vacuum.vacuum_old_flow_runs,
        db_vacuum.vacuum_old_flow_runs,  # the subflows, which the first pass has set free
        db_vacuum.vacuum_old_events,
        db_vacuum.vacuum_orphaned_logs,
        db_vacuum.vacuum_orphaned_artifacts,
        db_vacuum.vacuum_stale_artifact_collections,
    ):
        await vacuum(db=provide_database_interface())


def _keep_log_short() -> None:
    log = Path("server.log")
    while True:
        with contextlib.suppress(OSError):
            if log.stat().st_size > LOG_BYTES:
                shutil.copy(log, "server.log.1")
                os.truncate(log, 0)  # those who write to it append
        time.sleep(60)


if __name__ == "__main__":
    os.environ["PREFECT_SERVER_DATABASE_MIGRATE_ON_START"] = "false"
    main()
