"""Starlette and FastAPI. They send nothing themselves."""

from __future__ import annotations

from typing import Any

from .traffic import Describers, Facts


def starlette_request(request: Any) -> Facts:
    said = ("method", "path", "query_string", "headers", "path_params", "session", "app")
    fields = {name: request.scope.get(name) for name in said}
    return Facts("Request", {**fields, "state": request.scope.get("state") or {}}, True)


STARLETTE_DESCRIBERS: Describers = {
    "starlette:HTTPConnection": starlette_request,
    "starlette:Starlette": lambda v: Facts("App", {"state": v.state._state}, True),
}
