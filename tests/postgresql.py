"""A real PostgreSQL on loopback, which is thrown away afterwards."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

QUICK = ("fsync=off", "shared_buffers=16MB", "unix_socket_directories=", "autovacuum=off")


@contextlib.contextmanager
def throwaway():
    """Gives the server's URL, without a database."""
    psycopg = pytest.importorskip("psycopg", reason="the extra `postgres` is not installed")
    initdb = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if initdb is None:
        pytest.skip("PostgreSQL's server is not installed")
    with tempfile.TemporaryDirectory() as folder, socket.socket() as free:
        owner = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
        if owner:
            shutil.chown(folder, **owner)
        password = secrets.token_hex()
        Path(folder, "password").write_text(password)
        make = [initdb, "data", "--no-sync", "-U", "test", "-A", "password", "--pwfile=password"]
        subprocess.run(make, cwd=folder, check=True, capture_output=True, **owner)
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
        free.close()
        command = [Path(initdb).resolve().with_name("postgres"), "-D", "data", "-h", "127.0.0.1"]
        command += ["-p", str(port), *(f"--{setting}" for setting in QUICK)]
        url = f"postgresql://test:{password}@127.0.0.1:{port}"
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL, **owner) as server:
            try:
                while True:
                    assert server.poll() is None, "PostgreSQL did not start"
                    with contextlib.suppress(psycopg.OperationalError):
                        execute(f"{url}/postgres", "SELECT 1")
                        break
                    time.sleep(0.05)
                yield url
            finally:
                server.send_signal(signal.SIGINT)


def execute(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)
