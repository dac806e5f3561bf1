"""The adapters for the libraries that the target has imported."""

from __future__ import annotations

import functools
import importlib
import sys
from typing import Any, NamedTuple

import pytest

from .traffic import Describers, Facts


class Adapter(NamedTuple):
    """A module of this package, and two names in it."""

    module: str
    watch: str = ""
    describers: str = ""

    def load(self, name: str) -> Any:
        return name and getattr(importlib.import_module(f".{self.module}", __package__), name)


# By the module that the target imports.
ADAPTERS = {
    "socket": Adapter("sockets", "watch_sockets"),
    "subprocess": Adapter("processes", "watch_processes"),
    "sqlite3": Adapter("sqlite", "watch_sqlite"),
    "threading": Adapter("locks", "watch_locks"),
    "concurrent.futures": Adapter("threads", "watch_threads"),
    "urllib.request": Adapter("urllib", "watch_urllib", "URLLIB_DESCRIBERS"),
    "httpx": Adapter("httpx", "watch_httpx", "HTTPX_DESCRIBERS"),
    "httpx2": Adapter("httpx", "watch_httpx2", "HTTPX2_DESCRIBERS"),
    "requests": Adapter("requests", "watch_requests", "REQUESTS_DESCRIBERS"),
    "psycopg": Adapter("postgres", "watch_psycopg", "PSYCOPG_DESCRIBERS"),
    "django.db.models": Adapter("django", "watch_django", "DJANGO_DESCRIBERS"),
    "sqlalchemy": Adapter("sqlalchemy", "watch_sqlalchemy", "SQLALCHEMY_DESCRIBERS"),
    "starlette": Adapter("starlette", describers="STARLETTE_DESCRIBERS"),
}
# These talk to their services from C, where nothing can be recorded or refused.
UNWATCHABLE = (
    *("psycopg2", "asyncpg", "MySQLdb", "mariadb", "pyodbc", "oracledb", "cx_Oracle", "pymssql"),
    *("psycopg2cffi", "_mysql_connector", "duckdb", "apsw", "pysqlite3", "adbc_driver_manager"),
    *("grpc", "pycurl", "curl_cffi", "confluent_kafka", "zmq", "pylibmc", "ldap", "uvloop"),
)
# Their objects are full of caches, which fill as they are used.
LIBRARIES = ("django", "sqlalchemy", "psycopg", "httpx", "httpx2", "requests", "fastapi")
WATCHED: dict[str, bool] = {}
"""For each library that was found, whether its adapter fits this release of it."""


def watch_libraries() -> None:
    """For good, so only in a fork."""
    for library, adapter in ADAPTERS.items():
        if library in sys.modules and library not in WATCHED:
            WATCHED[library] = True
            try:
                if watch := adapter.load(adapter.watch):
                    watch(pytest.MonkeyPatch())
            except Exception:
                WATCHED[library] = False


def unwatched() -> list[str]:
    """The libraries through which a varied call could reach a service unseen."""
    late = (name for name in ("psycopg",) if name in sys.modules and name not in WATCHED)
    unfit = (name for name, fits in WATCHED.items() if not fits)
    return [*(name for name in UNWATCHABLE if name in sys.modules), *late, *unfit]


@functools.lru_cache(maxsize=4096)
def describer_of(kind: type) -> Any:
    if hasattr(kind, "_sa_class_manager"):
        return ADAPTERS["sqlalchemy"].load("sqlalchemy_model")
    for base in kind.__mro__:
        package = str(base.__module__).partition(".")[0]
        if describer := _describers(package).get(f"{package}:{base.__name__}"):
            return describer
    return None


def _describers(package: str) -> Describers:
    package = "sqlalchemy" if package == "aiosqlite" else package
    found = (each for name, each in ADAPTERS.items() if name.partition(".")[0] == package)
    return next((each.load(each.describers) for each in found), None) or {}


def facts_of(value: Any) -> Facts | None:
    """A subclass of a handle may have attributes of its own, and those are compared."""
    kind: Any = type(value)
    describe = describer_of(kind)
    facts: Facts | None = describe and describe(value)
    if facts and facts.is_handle and kind.__module__.partition(".")[0] not in LIBRARIES:
        own = {k: v for k, v in sorted(vars(value).items()) if type(v) in (str, int, float, bool)}
        return facts._replace(fields={**own, **facts.fields})
    return facts
