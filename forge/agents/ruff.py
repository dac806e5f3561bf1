"""ruff as an agent: its fixes that simplify, unsafe ones included, one at a time."""

import ast
import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from forge.agents.agent import AgentFailed, Proposal, Turn
from forge.agents.steps import RewriteStep, propose_steps
from forge.brief import Brief
from forge.document import WRAPPER, Excerpt
from forge.syntax.scope import Scope, Surroundings
from forge.taste.style import Style
from ouroboros.syntax import source
from ouroboros.syntax.ruff import run_ruff

SELECTED = ("SIM", "C4", "RET", "PIE", "PERF", "FURB", "PLR1714", "PLR1730", "PLR5501")
IGNORED = ("RET501", "RET502", "RET503", "SIM105", "SIM115", "FURB101", "FURB103", "FURB118")
UNSOUND = (
    *("SIM110", "C417"),  # a generator expression treats StopIteration differently
    *("PERF401", "PERF402", "PERF403"),  # a handler may see the part that was filled
    *("SIM222", "SIM223", "C419"),  # they skip calls
    *("FURB113", "FURB122", "FURB129", "FURB132", "FURB142", "FURB187"),  # duck typing, aliases
    *("SIM112", "C413", "FURB152", "FURB163", "FURB192"),  # other results or other exceptions
)
"""Where one of these has a sound form, it is among our own rules."""
NUMBERS, PLAIN = ("int", "bool", "float"), ("int", "bool", "str", "bytes")
NEEDS_TYPE = {
    **dict.fromkeys(("SIM118", "SIM401", "SIM910", "SIM911", "PERF102"), ("dict",)),
    **dict.fromkeys(("SIM109", "SIM201", "SIM202", "PLR1714", "FURB171"), PLAIN),
    **dict.fromkeys(("PLR1730", "FURB136"), NUMBERS),
    **dict.fromkeys(("PIE810", "FURB188"), ("str", "bytes")),
}
"""Fixes that hold only if what they test or loop over is known to have one of these types."""


def propose(brief: Brief, turn: Turn) -> Proposal | None:
    chosen = functools.partial(steps, turn.settings.skip, turn.critic.style)
    return propose_steps(brief, turn, chosen)


def steps(skip: Sequence[str], style: Style, excerpt: Excerpt, code: str) -> Iterator[RewriteStep]:
    text = excerpt.file_with(code)
    starts = [0, *accumulate(map(len, source.lines_of(text)))]
    first, last = len(excerpt.above), len(text) - len(excerpt.below)

    def offset(place: Mapping[str, int]) -> int:
        return starts[place["row"] - 1] + place["column"] - 1

    for found in _findings(text, tuple(skip), style):
        edits = [
            (offset(edit["location"]), offset(edit["end_location"]), edit["content"])
            for edit in (found["fix"] or {}).get("edits", ())
        ]
        inside = edits and all(first <= start and end <= last for start, end, _ in edits)
        if not (inside and _types_are_known(found, text)):
            continue
        new = text
        for start, end, content in sorted(edits, reverse=True):
            new = new[:start] + content + new[end:]
        body = new[first : len(new) - len(excerpt.below)]
        place = tuple((text[start:end], content) for start, end, content in edits)
        summary = f"Apply ruff's {found['code']}"
        wrapped = WRAPPER + body if excerpt.indent else body
        yield RewriteStep(found["code"], summary, place, functools.partial(str, wrapped))


@functools.lru_cache(maxsize=8)  # every function of a file starts from the same text
def _findings(text: str, skip: tuple[str, ...], style: Style) -> list[dict[str, Any]]:
    done = run_ruff(
        *("check", "--preview", "--exit-zero", "--unsafe-fixes", "--output-format=json", "-"),
        f"--select={','.join(SELECTED)}",
        f"--ignore={','.join((*IGNORED, *UNSOUND, *skip))}",
        f"--target-version=py3{min(max(style.python[1], 7), 14)}",
        f"--line-length={min(style.width, 320)}",
        code=text.encode(),
    )
    if done.returncode:
        raise AgentFailed(f"ruff failed: {done.stderr.decode(errors='replace').strip()}")
    return list(json.loads(done.stdout))


def _types_are_known(found: Mapping[str, Any], text: str) -> bool:
    if (types := NEEDS_TYPE.get(found["code"])) is None:
        return True
    row = found["location"]["row"]
    around = [
        node
        for node in ast.walk(source.shared_tree(text))
        if isinstance(node, ast.stmt) and node.lineno <= row <= (node.end_lineno or 0)
    ]
    function = [node for node in around if isinstance(node, source.FunctionNode)][-1]
    scope = Scope(function, Surroundings.of(text))
    subjects = [part for node in ast.walk(_head(around[-1])) for part in _subjects(node, types)]
    return bool(subjects) and all(scope.type_of(subject) in types for subject in subjects)


def _head(statement: ast.stmt) -> ast.AST:
    return getattr(statement, "test", None) or getattr(statement, "iter", statement)


def _subjects(node: ast.AST, types: Sequence[str]) -> list[ast.expr]:
    """The values that a fix makes assumptions about."""
    match node:
        case ast.Call(ast.Attribute(receiver)) if "int" not in types:
            return [receiver]
        case ast.Compare(left, [ast.In() | ast.NotIn()], [container]):
            if "dict" not in types:
                return [left]
            return [] if isinstance(container, ast.Call) else [container]
        case ast.Compare(left, _, comparators) if "int" in types:
            return [left, *comparators]
    return []
