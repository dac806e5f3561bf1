"""The brief for a skeptic: an agent that reads a change, and answers with telling calls."""

import ast
from collections.abc import Mapping, Sequence

from crucible.change.reach import Changed
from crucible.inputs.scripts import Script
from ouroboros.redact import redact

# About 10,000 tokens, which leaves a small model room to answer.
MAX_CHARACTERS = 40_000
TASK = """\
The Python functions below were rewritten, and their behaviour is meant to be unchanged. Write calls
on which the old and the new code may behave differently, and calls for the lines not reached.

Answer with one fenced block of Python. Each line that is an expression is run on both versions, and
its result, errors and effects are compared. Imports, assignments and classes are set-up for the
calls after them. Use public names only, with arguments that a real caller could pass. Do not
inspect or patch the code, and do not use the network or start processes. Only the calls count, so
give no opinion.
"""


def brief(
    unreached: Mapping[Changed, Sequence[str]], callers: Sequence[str], examples: Sequence[Script]
) -> str:
    """`unreached` has every function that is still open."""
    parts = [TASK]
    for changed, lines in unreached.items():
        parts.append(f"## {changed.definition.name}")
        for title, side in (("Old", changed.old), ("New", changed.new)):
            parts += [f"{title}:\n{_fenced(ast.unparse(side.definition.node))}"] if side else []
        parts += _listed("Operations that only one version has", [*map(str, changed.swaps)])
        parts += _listed("Lines not reached", lines)
    parts += _listed("Public functions that lead to the private ones", callers)
    for script in examples:
        parts.append(
            f"A call that was tried:\n{_fenced(chr(10).join((*script.imports, str(script))))}"
        )
    return redact("\n\n".join(parts), MAX_CHARACTERS)


def _fenced(code: str) -> str:
    return f"````python\n{code}\n````"


def _listed(title: str, items: Sequence[str]) -> list[str]:
    return ["\n- ".join((f"{title}:", *items))] if items else []
