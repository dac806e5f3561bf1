"""Where a search starts: recorded calls, the user's workload, and inputs that proved useful."""

import hashlib
import json
import logging
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from crucible.change.code import Code, Definition
from crucible.inputs import written
from crucible.inputs.cases import Case, Step
from crucible.inputs.subjects import Subject
from crucible.values.nodes import Kind, Node, parsed, relabelled
from ouroboros.errors import CannotRun
from ouroboros.files import write_atomically
from ouroboros.redact import redact
from ouroboros.target import Copy, Target, sandbox
from ouroboros.target.suite import foreign_import, give_orders, read_reports
from ouroboros.target.target import PROBE
from probe.messages import Recording

log = logging.getLogger(__name__)

# For each function. They are replayed before every search, so the oldest are dropped.
MAX_KEPT = 60
# How many recorded calls a closure gets after each replay that hands it out.
MAX_LATER = 6


def recorded_cases(code: Code, recordings: Iterable[Recording]) -> list[Case]:
    cases: list[Case] = []
    later: dict[Definition, list[Node]] = defaultdict(list)
    for number, call in enumerate(call for each in recordings for call in each.get("calls", ())):
        definition = code.at(call["place"])
        arguments = {name: relabelled(n, str(number)) for name, n in call["arguments"].items()}
        if definition is None:
            continue
        if call["closure"]:
            later[definition].append(Node(Kind.TUPLE, None, *arguments.values()))
            continue
        subject = Subject(definition)
        receiver = arguments.pop(subject.receiver or "", None)
        if arguments.keys() <= subject.parameters.keys():
            unbuilt = receiver is not None and call.get("unbuilt", False)
            cases.append(Case((Step(subject, arguments),), receiver, unbuilt=unbuilt))
    return [
        replace(case, later=Node(Kind.LIST, None, Node(Kind.TUPLE), *calls[:MAX_LATER]))
        if (calls := later.get(case.subject.definition))
        and case.subject.definition.may_hand_out_closure
        else case
        for case in cases
    ]


def inner_functions(code: Code, recordings: Iterable[Recording]) -> set[Definition]:
    """Those that only the target's own code was seen to call."""
    calls = [call for each in recordings for call in each.get("calls", ())]
    outer = {code.at(call["place"]) for call in calls if not call["inner"]}
    return {each for call in calls if (each := code.at(call["place"])) and each not in outer}


def record_workload(copy: Copy, record: Sequence[Definition], shared: Collection[str]) -> list[Any]:
    """Run the user's own command on the incumbent, and return what it called."""
    command = copy.target.settings.workload
    if not command:
        return []
    log.info("Recording the workload")
    folder = Path(tempfile.mkdtemp(dir=copy.scratch))
    (folder / "sitecustomize.py").write_text(f"import {PROBE}.workload as w\nw.start()\n")
    orders = {"record": [each.place for each in record], "shared": sorted(shared)}
    profile = give_orders(copy, folder, orders, copy.granted_profile(trusted=False))
    path = f"{folder}:{profile.env['PYTHONPATH']}"
    profile = replace(profile, env={**profile.env, "PYTHONPATH": path})
    done = sandbox.run(
        ["sh", "-c", command], copy.tree, profile, copy.target.settings.sandbox.timeout
    )
    reports = read_reports(folder)
    foreign = next(filter(None, (foreign_import(copy, r["imported"]) for r in reports)), None)
    if done.status != 0 or foreign or not reports:
        why = foreign or redact(done.output.strip()[-500:]) or "no Python program finished"
        raise CannotRun(
            f"The workload `{command}` failed: {why}", "Correct `workload` in settings."
        )
    return reports


def kept_cases(target: Target, code: Code, definition: Definition) -> list[Case]:
    try:
        stored = json.loads(kept_text(target, definition.key))
        return [case for each in stored if (case := _case(code, each))]
    except (OSError, ValueError, KeyError, TypeError):
        return []  # only a head start is lost


def keep_cases(target: Target, code: Code, definition: Definition, cases: Sequence[Case]) -> None:
    """Keep inputs that told versions or mutants apart, to try first on later candidates."""
    everything = map(_stored, (*cases, *kept_cases(target, code, definition)))
    unique = [*{json.dumps(each): each for each in everything}.values()]
    write_atomically(_store(target, definition.key), json.dumps(unique[:MAX_KEPT]).encode())


def kept_text(target: Target, key: tuple[str, str]) -> str:
    """The inputs of the function with this path and qualname, as they are stored."""
    store = _store(target, key)
    return store.read_text(errors="replace") if store.exists() else "[]"


def _store(target: Target, key: tuple[str, str]) -> Path:
    name = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
    return target.home / "inputs" / f"{name}.json"


def _stored(case: Case) -> dict[str, Any]:
    steps = [[*step.subject.definition.key, step.arguments] for step in case.steps]
    return {**vars(case), "steps": steps, "by_name": [step.by_name for step in case.steps]}


def _case(code: Code, stored: Mapping[str, Any]) -> Case | None:
    steps = []
    for (path, qualname, arguments), by_name in zip_longest(
        stored["steps"], stored.get("by_name", ())
    ):
        definition = code.definitions(path).get(qualname)
        if definition is None or arguments.keys() - Subject(definition).parameters.keys():
            return None
        steps.append(
            Step(Subject(definition), {k: parsed(v) for k, v in arguments.items()}, by_name)
        )
    return Case(
        tuple(steps),
        stored["receiver"] and parsed(stored["receiver"]),
        stored["later"] and parsed(stored["later"]),
        tuple(map(parsed, stored["drive"])),
        stored["seed"],
        tuple(map(tuple, stored["environ"])),
        tuple(stored.get("surroundings", ())),
        stored.get("edited", False),
        tuple(stored.get("then", ())),
        stored.get("written", ""),
        tuple(stored.get("watched", written.variables_in(stored.get("written", "")))),
        stored.get("fresh", False),
        renewed=stored.get("renewed", False),
        varied=True,
        guessed=stored.get("guessed", stored.get("bold", False)),  # as the first release named it
    )
