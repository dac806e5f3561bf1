"""A difference in the user's terms: the call, what differs, and how that is in each version."""

import re
from collections.abc import Iterator

from crucible.compare.comparison import Comparison
from crucible.compare.observed import Observed
from crucible.compare.reruns import Experiment
from crucible.compare.trials import ENDLESS_SECONDS, Trial
from crucible.inputs import written
from crucible.inputs.strategies import SUITE
from crucible.values.display import shown, shown_apart
from crucible.values.nodes import Kind, Node, Wire, bare
from crucible.values.parts import narrowed, unlabelled
from ouroboros.records import Counterexample
from ouroboros.redact import redact
from probe.messages import Call

Part = tuple[str, Wire | None, Wire | None]
"""What differs, in words, and how it is in each version."""
MAX_CALL, STATEMENTS_SHOWN = 2500, 3  # about a screen
WORDS_IN_A_TEST = {
    "result": "the outcome",
    "raised": "the error that it raises",
    "yielded": "what it yields",
    "requests": "the HTTP requests that it sends",
    "processes": "the processes that it starts",
    "messages": "the mail that it sends",
    "tables": "the rows that it writes",
    "uncommitted": "whether it leaves its writes uncommitted",
    "awaited": "what it awaits",
    "time limits": "the seconds that it is willing to wait, and for which steps",
    "effects": "its log records, its output or its calls to the test's stand-ins",
    "views": "which arrays share their memory",
    "context": "the context variables afterwards",
}


OUTCOMES = ("result", "raised", "yielded")
ENDINGS = {
    "done": "returns",
    "endless": f"is still running after {ENDLESS_SECONDS:g} s",
    "out of memory": "runs out of memory",
    "refused": "reaches outside the replay's folder",
    "too large": "gives too much to compare",
    "unobservable": "gives something that cannot be inspected",
    "invalid": "cannot be given this input",
}
WORDS_IN_A_REPLAY = {
    written.OUTCOMES: "what its statements give, and its variables afterwards",
    "CALLS": "the calls to callbacks, the waits between them, and the items taken from iterators",
    "process": "the state that it leaves the process in",
    "views": "which arrays share their memory",
    "later": "what the functions that it handed out give when called",
}


def described(found: Comparison) -> Counterexample:
    old, new = (each.get("seen") for each in found.observations)
    if old is None or new is None or not found.aspect:
        aspect = found.aspect or "how the call ends"
        before, after = _endings(found)
    else:
        ours, theirs = old.get(found.aspect), new.get(found.aspect)
        if isinstance(found, Trial):
            aspect, ours, theirs = _in_a_replay(found, ours, theirs)
        else:
            aspect, ours, theirs = _in_a_test(found.aspect, ours, theirs)
        before, after = shown_apart(ours, theirs)
    return Counterexample(
        call=call_of(found),
        aspect=aspect,
        incumbent=before,
        challenger=after,
        strategy=_strategy(found),
    )


def _strategy(found: Comparison) -> str:
    match found:
        case Trial(case=case):
            return case.strategy
        case Experiment(variation=variation):
            return variation.strategy
    return SUITE


def call_of(found: Comparison) -> str:
    lines = []
    match found:
        case Trial(script=script):
            lines.append(str(script))
            if script.drive:
                lines.append(f"# driven with: {script.drive}")
        case Observed(test=test, calls=calls):
            lines.append(_call_in(test, found, calls[0]))
        case Experiment(variation=variation):
            call = next(reply["call"] for reply in found.replies if "call" in reply)
            lines += (f"# after: {statement}" for statement in variation.statements)
            lines += (f"# with: {change}" for change in variation.changes)
            lines += [_call_in(found.site["test"], found, call), *_statements(found)]
    return redact("\n".join(lines), MAX_CALL)


def _call_in(test: str, found: Comparison, call: Call) -> str:
    given = call.get("arguments", {})
    arguments = ", ".join(f"{name}={shown(node, 120)}" for name, node in given.items())
    return f"{found.subject.node.name}({arguments if 'seen' in call else '...'})  # in {test}"


def _statements(found: Experiment) -> Iterator[str]:
    old, new = found.statements
    for version, own, other in (("incumbent", old, new), ("challenger", new, old)):
        if found.has_other_sql:
            differing = [each for each in own if each not in other] or own
            yield from (f"# {version} sends: {_short(s)}" for s in differing[:STATEMENTS_SHOWN])


def _endings(found: Comparison) -> list[str]:
    if isinstance(found, Trial):
        return [ENDINGS[reply["status"]] for reply in found.replies]
    return [each.get("lost") or ("returns" if each else found.why) for each in found.observations]


def _in_a_replay(trial: Trial, ours: Wire | None, theirs: Wire | None) -> Part:
    aspect = part = trial.aspect
    results = [name for name, _ in trial.script.steps]
    if ours and theirs and aspect not in WORDS_IN_A_REPLAY:
        part, ours, theirs = narrowed(aspect, ours, theirs)
    words = WORDS_IN_A_REPLAY.get(aspect, part)
    if aspect in results:
        words = "the outcome"
        if len(results) > 1:
            words += f" of call {results.index(aspect) + 1}"
        if part != aspect:
            words += f", at {part}"
    elif aspect.startswith(("can_pickle(", "can_copy(")):
        way, _, value = aspect[:-1].partition("(")
        words = f"whether `{value}` can be {'pickled' if way == 'can_pickle' else 'copied'}"
    elif aspect in trial.script.watch or ":" in aspect:
        words = f"{part.replace(':', '.')} afterwards"
    return words, ours, theirs


def _short(statement: str) -> str:
    """An ORM lists every column, which would bury the clause that differs."""
    return re.sub(
        r"^SELECT ([\w.\"]+( AS \w+)?, ){3,}[\w.\"]+( AS \w+)? FROM",
        "SELECT ... FROM",
        " ".join(statement.split()),
    )


def _in_a_test(aspect: str, ours: Wire | None, theirs: Wire | None) -> Part:
    if ours and theirs and aspect in ("requests", "processes") and len(ours) == len(theirs):
        pairs = enumerate(zip(bare(ours).children, bare(theirs).children, strict=False), 1)
        number, (ours, theirs) = next(
            e for e in pairs if unlabelled(e[1][0]) != unlabelled(e[1][1])
        )
        words = f"{'request' if aspect == 'requests' else 'process'} {number}"
        while (part := _differing_part(ours, theirs)) is not None:
            name, mine, others = part
            words = f"the {name} of {words}" if " of " not in words else f"`{name}` in {words}"
            if not (mine and others):
                return words, mine, others
            ours, theirs = mine, others
        return words, ours, theirs
    words = WORDS_IN_A_TEST.get(aspect, aspect or "how the call ends")
    if not (ours and theirs) or (aspect in WORDS_IN_A_TEST and aspect not in OUTCOMES):
        return words, ours, theirs
    path, ours, theirs = narrowed(aspect, ours, theirs)
    if aspect in OUTCOMES:
        return words if path == aspect else f"{words}, at {path}", ours, theirs
    path = path.replace(":", ".")
    return path if " " in aspect else f"{path} afterwards", ours, theirs


def _differing_part(ours: Wire, theirs: Wire) -> tuple[str, Node | None, Node | None] | None:
    """Of two dictionaries, the first key that only one has, or that has another value."""
    if not bare(ours).kind == bare(theirs).kind == Kind.DICT:
        return None
    mine, others = (
        {str(p.key.data): p.inner for p in bare(each).children} for each in (ours, theirs)
    )
    for key in {**mine, **others}:
        if key not in mine or key not in others or unlabelled(mine[key]) != unlabelled(others[key]):
            return key, mine.get(key), others.get(key)
    return None
