"""SQLAlchemy, sync and async: its objects, and the traffic that never gets as far as SQLite."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from .calls import VariedCall, intercept
from .traffic import TRAFFIC, Describers, Facts

SQLALCHEMY_HANDLES = (
    *("Session", "AsyncSession", "scoped_session", "async_scoped_session", "sessionmaker"),
    *("async_sessionmaker", "Engine", "AsyncEngine", "Connection", "AsyncConnection", "MetaData"),
    *("Mapper", "registry", "Table", "InstrumentedAttribute"),
)


def watch_sqlalchemy(patch: Any) -> None:
    def note_row_lock(connection: Any, statement: Any, *rest: Any) -> None:
        if (lock := getattr(statement, "_for_update_arg", None)) is not None:
            TRAFFIC.note("sql", f"FOR UPDATE {lock.read, lock.nowait, lock.skip_locked}")

    sqlalchemy = importlib.import_module("sqlalchemy")
    sqlalchemy.event.listen(sqlalchemy.engine.Engine, "before_execute", note_row_lock)

    def noted(original: Any, args: Any, kwargs: Any) -> Any:
        TRAFFIC.note("session", original.__name__)
        return original(*args, **kwargs)

    session = importlib.import_module("sqlalchemy.orm").Session
    for name in ("close", "expunge", "expunge_all", "expire", "expire_all"):
        intercept(patch, getattr(session, name), noted)
    # Without a write before it, SQLite is not even told of a commit.
    sqlalchemy.event.listen(session, "after_commit", lambda _: TRAFFIC.note("session", "commit"))


def watch_sessions(call: VariedCall) -> None:
    """What was added or changed, and would be written at the next flush."""

    def look_back() -> None:
        sessions = getattr(sys.modules.get("sqlalchemy.orm.session"), "_sessions", {}).values()
        changed = [row for each in sessions for row in each.dirty if each.is_modified(row)]
        found = {
            "added": [row for each in sessions for row in each.new],
            "changed": sorted(changed, key=row_identity),
            "deleted": sorted((row for each in sessions for row in each.deleted), key=row_identity),
        }
        call.seen["unflushed"] = {what: rows for what, rows in found.items() if rows}

    call.stack.callback(look_back)


def row_identity(instance: Any) -> str:
    return f"{type(instance).__name__}{instance._sa_instance_state.identity}"


def sqlalchemy_model(instance: Any) -> Facts:
    """A row in a session is its key and its edits, as the rest is loaded whenever it is needed."""
    state, loaded = instance._sa_instance_state, vars(instance)
    fields = {key: value for key, value in sorted(loaded.items()) if key[0] != "_"}
    if state.persistent:
        columns = {key: fields[key] for key in fields if key in state.mapper.column_attrs}
        TRAFFIC.note("loaded", f"{row_identity(instance)} {columns}")
        edits = (k for k in fields if k not in state.attrs or state.attrs[k].history.has_changes())
        fields = {"key": state.identity, **{key: fields[key] for key in edits}}
    return Facts(type(instance).__name__, fields)


def sqlalchemy_statement(statement: Any) -> Facts:
    """It has no rows until someone runs it, so other SQL can only be reported."""
    compiled = getattr(statement, "statement", statement).compile()
    TRAFFIC.note("statement", f"{compiled} -- {compiled.params}")
    return Facts("Statement", {})


SQLALCHEMY_DESCRIBERS: Describers = {
    **{f"sqlalchemy:{n}": lambda v, n=n: Facts(n, {}, True) for n in SQLALCHEMY_HANDLES},
    **{f"sqlalchemy:{n}": sqlalchemy_statement for n in ("Select", "Query", "UpdateBase")},
    "sqlalchemy:Row": lambda v: Facts("Row", {"names": v._fields, "values": tuple(v)}),
    "sqlalchemy:RowMapping": lambda v: Facts("RowMapping", dict(v)),
    "sqlalchemy:InstrumentedList": lambda v: Facts("InstrumentedList", {"rows": [*v]}),
    "sqlalchemy:StatementError": lambda v: Facts(type(v).__name__, {}),
    "aiosqlite:Connection": lambda v: Facts("Connection", {}, True),
}
