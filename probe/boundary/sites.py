"""What the place of a call offers: the values that can be varied, and the test around it."""

from __future__ import annotations

import datetime
import inspect
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from decimal import Decimal
from itertools import islice
from types import SimpleNamespace
from typing import Any

from .. import messages
from ..orders import ORDERS, SOURCES, TREE
from ..values import names
from ..values.standins import signature_of
from . import adapters
from .calls import VariedCall

# A call is made again only some dozens of times, so more than this would never be used.
MAX_VALUES, MAX_MEMBERS, MAX_TEXT, ROWS_SHOWN, DEPTH, FIRST_ANSWERS = 60, 8, 200, 30, 2, 2
ATOMS = (bool, int, float, str, type(None), Decimal, datetime.date, datetime.timedelta)


def offer_of(call: VariedCall, variables: Mapping[str, ContextVar[Any]]) -> messages.Offer:
    found = (each for name, value in call.arguments.items() for each in _values(name, value, DEPTH))
    context = dict.fromkeys(variables)
    for name, each in variables.items():
        with suppress(LookupError):  # unlike `get(None)`, this gives the variable's own default
            context[name] = each.get()
    return {
        "values": dict(islice(found, MAX_VALUES)),
        "context": {name: repr(value) for name, value in context.items() if _is_literal(value)},
        "tables": {
            table: {"columns": columns, "rows": rows[:ROWS_SHOWN]}
            for table, (columns, rows) in call.tables.items()
        },
        "outputs": [],
        "bodies": [],
        "answers": [],
        "settings": [],
    }


def answers_to(call: VariedCall) -> Iterator[tuple[str, int, str, str]]:
    """What mocks and the test's coroutines gave: the step, its number, an attribute, a value."""
    for step, results in call.answers.items():
        for number, result in enumerate(results[:FIRST_ANSWERS]):
            parts = {"": result} if _is_literal(result) else names.attributes(result)
            for name, value in parts.items():
                if name[:1] != "_" and value is not None and _is_literal(value):
                    yield step, number, name, repr(value)


def settings_of(call: VariedCall) -> Iterator[tuple[str, str, str]]:
    for (section, option), text in islice(call.settings.items(), MAX_MEMBERS):
        if (
            all(type(each) is str for each in (section, option, text))
            and ORDERS["scratch"] not in text
        ):
            yield section, option, text[:MAX_TEXT]


def _is_literal(value: Any) -> bool:
    kind = type(value)
    if kind in (list, tuple, dict):
        members = [*value.items()] if kind is dict else value
        return len(value) <= MAX_MEMBERS and all(map(_is_literal, members))
    if kind is datetime.datetime:
        return value.tzinfo in (None, datetime.timezone.utc)
    if kind is str:  # an address or a path leads to the test's own server or files
        return len(value) < MAX_TEXT and "://" not in value and ORDERS["scratch"] not in value
    return kind in ATOMS


def _values(path: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
    """Each with the expression that reaches it. Keys and private state are left alone."""
    if _is_literal(value):
        yield path, repr(value)
    elif depth and type(value) in (list, dict):
        members = value.items() if type(value) is dict else enumerate(value)
        for key, member in islice(members, MAX_MEMBERS):
            if type(key) in (int, str):
                yield from _values(f"{path}[{key!r}]", member, depth - 1)
    elif depth and _is_plain_data(type(value)) and not _is_frozen(value):
        for name, member in sorted(names.attributes(value).items()):
            if name[0] != "_" and name != "id" and not name.endswith("_id"):
                yield from _values(f"{path}.{name}", member, depth - 1)


def _is_plain_data(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    return kind in (SimpleNamespace, Namespace) or file.startswith(f"{TREE}/")


def _is_frozen(value: Any) -> bool:
    return bool(getattr(getattr(type(value), "__dataclass_params__", None), "frozen", False))


def recipe_of(item: Any, function: Any) -> messages.Recipe | None:
    """What a file at the root of the repository needs to run this test."""
    if not hasattr(item, "function"):
        return None
    definitions = (each[-1] for each in item._fixtureinfo.name2fixturedefs.values())
    functions = (inspect.unwrap(each.func) for each in definitions)
    fixtures = [
        [module, each.__name__]
        for each in functions
        if "." not in each.__qualname__ and (module := _module_of(each))
    ]
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    direct = {k: repr(v) for k, v in parameters.items() if _is_literal(v)}
    marks = (mark for mark in item.iter_markers() if mark.name not in ("parametrize", "skipif"))
    return {
        "module": _dotted(str(item.module.__file__)),
        "owner": item.cls.__name__ if item.cls else "",
        "name": item.originalname,
        "parameters": [*signature_of(item.obj).parameters],
        "given": direct,
        "fixtures": fixtures,
        "marks": [f"{m.name}(*{m.args!r}, **{m.kwargs!r})" for m in marks],
        "awaited": inspect.iscoroutinefunction(inspect.unwrap(item.function)),
        "subject": SOURCES[function.__code__.co_filename],
        "libraries": [name for name in adapters.WATCHED if name in sys.modules],
    }


def _module_of(function: Any) -> str:
    """Empty for a plugin's fixture, and for one that a test at the root is given anyway."""
    file = getattr(getattr(function, "__code__", None), "co_filename", "")
    return _dotted(file) if file.startswith(f"{TREE}/") and file != f"{TREE}/conftest.py" else ""


def _dotted(file: str) -> str:
    return os.path.relpath(file, TREE).removesuffix(".py").replace("/", ".")
