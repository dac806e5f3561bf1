"""The traffic of one call, as a part of its observation."""

from __future__ import annotations

import re
from types import FrameType
from typing import Any

from .. import messages
from ..observe import observations
from ..orders import MODULES
from ..values import names
from . import adapters
from .locks import is_lock
from .sockets import PORTS
from .sqlite import SQLITE_FILES

Events = list[tuple[str, Any]]
MAX_EVENTS, MAX_CHARACTERS = 2000, 4000  # so that one call's traffic fits in a reply
# The outside sees any difference in these. Other SQL or other locks may do the same work.
ASPECTS = {"request": "requests", "process": "processes", "message": "messages", "await": "awaited"}
UNORDERED = ("sleep", "thread", "lost")
SAVEPOINT = re.compile(r"(?i)(savepoint|release|rollback to) (?!savepoint)\S+$")
TEST_FOLDER = re.compile(r"(/pytest-0/\w*?)\d+\b")


def steady_text(observation: Any) -> str:
    """Without the numbers that the system gave to the test's port and to its folder."""
    text = TEST_FOLDER.sub(r"\g<1>0", observations.as_text(observation))
    for port in (port for port in PORTS if str(port) in text):
        text = re.sub(rf"(?<![\w.]){port}(?![\w.])", "0", text)
    return text


def aspects_of(events: Events) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for kind, facts in events:
        if kind in ASPECTS:
            found.setdefault(ASPECTS[kind], []).append(facts)
    return found


def traffic_of(events: Events) -> list[tuple[str, str]]:
    """Of an aspect, only its place in the order."""
    found = []
    for kind, facts in (each for each in events[:MAX_EVENTS] if each[0] not in UNORDERED):
        text = "" if kind in ASPECTS else SAVEPOINT.sub(r"\1", str(facts))
        if len(text) > MAX_CHARACTERS:
            text = f"{text[:MAX_CHARACTERS]} {observations.digest(ascii(text))}"
        found.append((kind, text))
    return found


def has_crossed(events: Events) -> bool:
    return any(kind != "loaded" for kind, _ in events)


def losses_in(events: Events) -> messages.Observation:
    lost = [facts for kind, facts in events if kind == "lost"]
    lost += ["it has too much traffic"] * (len(events) > MAX_EVENTS)
    if not any(kind == "sql" for kind, _ in events):  # else the database in use is a known one
        lost += (
            f"what it may send through {name} is not recorded" for name in adapters.unwatched()
        )
    return {"lost": lost[0]} if lost else {}


def is_plain_file(path: str) -> bool:
    """A database is compared by its rows."""
    is_database = re.sub(r"-(journal|wal|shm)$", "", path) in SQLITE_FILES
    return not (is_database or "__pycache__" in path)


def has_lock_at_hand(frame: FrameType, arguments: dict[str, Any]) -> bool:
    level = [*arguments.values(), *map(frame.f_globals.get, frame.f_code.co_names)]
    level += [member for each in arguments.values() for member in vars(type(each)).values()]
    for _ in range(3):
        if any(map(is_lock, level)):
            return True
        owners = (each for each in level if type(each).__module__ in MODULES)
        level = [member for each in owners for member in names.attributes(each).values()]
    return False
