"""Django: its objects, and the traffic that never gets as far as SQLite."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from .calls import intercept
from .traffic import TRAFFIC, Describers, Facts, own_traffic

MODEL_PARTS = ("Options", "Field", "ForeignObjectRel")
DJANGO_HANDLES = (
    *("BaseDatabaseWrapper", "CursorWrapper", "Apps", "AppConfig", "LazySettings"),
    *("ConnectionProxy", "BaseConnectionHandler", "URLResolver", "ResolverMatch"),
)
REQUEST_CACHES = ("environ", "scope", "META", "GET", "COOKIES", "headers", "accepted_types")


def watch_django(patch: Any) -> None:
    def note(module: str, path: str, kind: str, facts: Any) -> None:
        def noted(original: Any, args: Any, kwargs: Any) -> Any:
            if found := facts(*args, **kwargs):
                TRAFFIC.note(kind, found)
            return original(*args, **kwargs)

        owner, name = path.split(".")
        function = getattr(getattr(importlib.import_module(module), owner), name)
        intercept(patch, function, noted)

    def row_lock(compiler: Any, *args: Any, **kwargs: Any) -> Any:
        options = sorted(each for each in vars(compiler.query).items() if "for_" in each[0])
        return compiler.query.select_for_update and f"FOR UPDATE {[k for k, v in options if v]}"

    def mail(message: Any, *args: Any, **kwargs: Any) -> Any:
        fields = {k: v for k, v in vars(message).items() if k != "connection"}
        return "mail", fields, any((*args, *kwargs.values()))

    base = "django.db.backends.base.base"
    note("django.db.models.sql.compiler", "SQLCompiler.execute_sql", "sql", row_lock)
    note(base, "BaseDatabaseWrapper.on_commit", "sql", lambda *a, **k: "ON COMMIT")
    note(base, "BaseDatabaseWrapper.set_rollback", "sql", lambda _, rollback: f"DOOM {rollback}")
    note("django.core.mail.message", "EmailMessage.send", "message", mail)
    for name in ("add", "set", "touch", "incr", "delete", "clear"):

        def write(_: Any, *args: Any, name: str = name, **kwargs: Any) -> Any:
            return repr((name, [v for v in (*args, *kwargs.values()) if type(v) is not object]))

        note("django.core.cache.backends.locmem", f"LocMemCache.{name}", "cache", write)


def keep_django_offline(refuse: Any) -> None:
    """In a replay. The error by which pytest-django guards the database is not an outcome."""
    if base := sys.modules.get("django.db.backends.base.base"):
        base.BaseDatabaseWrapper.ensure_connection = refuse


def unlogged(alias: str, query: Any) -> Any:
    """Evaluate a query of ours, which a test that counts queries must not see."""
    log = sys.modules["django.db"].connections[alias].queries_log
    logged = len(log)
    try:
        return [*query]
    finally:
        while len(log) > logged:
            log.pop()


def django_model(instance: Any) -> Facts:
    kind, state = type(instance), vars(instance)
    fields = {f.attname: state.get(f.attname) for f in kind._meta.concrete_fields}
    if deferred := sorted(instance.get_deferred_fields()):
        query = kind._base_manager.filter(pk=instance.pk).values(*deferred)
        with own_traffic():
            fields.update(*unlogged(query.db, query))
    extra = (key for key in state if key[0] != "_" and not hasattr(kind, key))
    fields.update((key, state[key]) for key in sorted(extra))
    related = instance._state.fields_cache
    fields.update((k, v) for k, v in related.items() if v is not None and v._state.adding)
    return Facts(kind.__name__, fields)


def django_query(query: Any) -> Facts:
    """Its SQL goes into the traffic, as it would once the caller looked at the rows."""
    rows = query._result_cache
    return Facts("QuerySet", {"rows": unlogged(query.db, query.all()) if rows is None else rows})


def django_request(request: Any) -> Facts:
    lazy = sys.modules["django.utils.functional"].LazyObject
    given = (each for each in vars(request).items() if not issubclass(type(each[1]), lazy))
    fields = {k: v for k, v in given if k[0] != "_" and k not in REQUEST_CACHES}
    fields["META"] = {k: v for k, v in request.META.items() if isinstance(v, str)}
    fields["messages"] = getattr(vars(request).get("_messages"), "_queued_messages", None)
    return Facts("HttpRequest", fields, True)


def django_response(response: Any) -> Facts | None:
    if response.streaming or not getattr(response, "is_rendered", True):
        return None
    fields = {"status": response.status_code, "headers": sorted(response.items())}
    fields.update(cookies=response.cookies.output(), content=response.content)
    return Facts(type(response).__name__, fields)


def django_manager(manager: Any) -> Facts:
    internal = ("creation_counter", "_constructor_args", "_hints")
    fields = {k: v for k, v in sorted(vars(manager).items()) if k not in internal}
    return Facts(type(manager).__name__, fields)


def django_part(part: Any) -> Facts | None:
    """A field that is not yet in a model is a value like any other."""
    if not hasattr(part, "model"):
        return None
    return Facts(
        type(part).__name__, {"model": part.model, "name": getattr(part, "name", "")}, True
    )


DJANGO_DESCRIBERS: Describers = {
    "django:Model": django_model,
    "django:QuerySet": django_query,
    "django:BaseManager": django_manager,
    "django:HttpRequest": django_request,
    "django:HttpResponseBase": django_response,
    "django:SessionBase": lambda v: Facts(
        "Session", {"set": v.modified and dict(v._session)}, True
    ),
    "django:FieldFile": lambda v: Facts("FieldFile", {"name": v.name}, True),
    "django:Error": lambda v: Facts(type(v).__name__, {}),
    **dict.fromkeys((f"django:{name}" for name in MODEL_PARTS), django_part),
    **{f"django:{name}": lambda v, name=name: Facts(name, {}, True) for name in DJANGO_HANDLES},
}
