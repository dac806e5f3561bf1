"""The trace of one call, as it goes into an observation. trace.py explains its parts."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from json import loads

from .. import messages
from ..boundary import record
from . import observations
from .marks import LockCoverage
from .trace import TRACE, UNREADABLE, Operation

# So that it fits in a reply. What lies beyond is folded into one digest.
MAX_LISTED, MAX_SHOWN_CHARACTERS = 200, 2000


def summary(
    events: Sequence[Operation | str], observed: Collection[int], hits_before: Mapping[int, int]
) -> messages.Observation:
    """What goes into an observation. The outcome holds the objects whose ids are `observed`."""
    operations = [each for each in events if isinstance(each, Operation)]
    if not operations:
        return {}
    for operation in (each for each in operations if each.changes_receiver):
        owner = id(operation.receiver)
        operation.is_effect = owner not in observed and owner not in TRACE.made
    queries: dict[str, dict[str, messages.Step]] = {}
    for step in (_step(each) for each in operations if not each.is_effect):
        queries.setdefault(step["name"], {}).setdefault(step["digest"], step)
    effects = _folded([*_effects(events)])
    coverage = LockCoverage(hits_before)
    for operation in (each for each in operations if each.hits is not None):
        coverage.note("takes" if operation.takes else "releases", operation.hits)
    coverage.note("ends")
    trace: messages.Trace = {
        "effects": effects,
        "queries": {name: _folded([*steps.values()]) for name, steps in queries.items()},
        "digest": observations.digest(ascii([(s["digest"], s["after"]) for s in effects])),
        "locked": sorted(coverage.locked),
        "unlocked": sorted(coverage.unlocked),
    }
    found: messages.Observation = {"trace": trace}
    for operation in operations:
        if operation.is_effect and operation.operands == UNREADABLE:
            found["lost"] = f"what `{operation.text}` is given is too large, or cannot be inspected"
    return found


def _effects(events: Sequence[Operation | str]) -> Iterator[messages.Step]:
    """Two sleeps in a row are one. Effects in other threads have no order, and come last."""
    here, landmarks = threading.get_ident(), set[str]()
    ordered: list[tuple[Operation, list[str], float]] = []
    elsewhere = []
    for event in events:
        if isinstance(event, str):
            landmarks.add(event)
        elif event.is_effect and event.thread != here:
            elsewhere.append(_step(event))
        elif event.is_effect:
            after, seconds = sorted(landmarks), event.seconds
            if event.name == "sleep" and ordered and ordered[-1][0].name == "sleep" and not after:
                _, after, earlier = ordered.pop()
                seconds += earlier
            ordered.append((event, after, seconds))
            landmarks = set()
    for operation, after, seconds in ordered:
        if operation.name == "sleep":
            operation.operands = ["float", repr(round(float(seconds), 9))]
        yield {**_step(operation), "after": [] if elsewhere else after}
    yield from sorted(elsewhere, key=lambda step: step["digest"])
    if ordered and not elsewhere:
        yield {"name": "", "text": "", "digest": "", "after": sorted(landmarks)}


def _step(operation: Operation) -> messages.Step:
    step: messages.Step = {
        "name": operation.name,
        "text": operation.text,
        "digest": operation.digest,
        "after": [],
    }
    if operation.takes:
        step["locks"] = True
    if len(text := record.steady_text(operation.operands)) < MAX_SHOWN_CHARACTERS:
        step["operands"] = loads(text)
    return step


def _folded(steps: list[messages.Step]) -> list[messages.Step]:
    if len(steps) <= MAX_LISTED:
        return steps
    rest = ascii([(step["digest"], step["after"]) for step in steps[MAX_LISTED:]])
    return [*steps[:MAX_LISTED], {**steps[MAX_LISTED], "digest": observations.digest(rest)}]
