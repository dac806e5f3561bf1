"""The jobs of a module: large groups of definitions that make no use of each other."""

import ast
import re

from ouroboros.syntax.trees import DEFINITIONS

LINES_OF_A_JOB = 100  # less would make a small module of its own


def jobs_of(tree: ast.Module, code: bytes) -> list[list[str]]:
    """The names in each, longest definition first."""
    lines = code.decode(errors="replace").split("\n")
    if len(lines) < 2 * LINES_OF_A_JOB:
        return []
    nodes = {node.name: node for node in tree.body if isinstance(node, DEFINITIONS)}
    texts = {name: lines[node.lineno - 1 : node.end_lineno] for name, node in nodes.items()}
    group_of = {name: {name} for name in nodes}
    for name, text in texts.items():
        used = {*re.findall(r"\w+", " ".join(text))} & nodes.keys()
        joined = group_of[name].union(*(group_of[other] for other in used))
        group_of |= dict.fromkeys(joined, joined)
    groups = {frozenset(group) for group in group_of.values()}
    large = (g for g in groups if sum(len(texts[name]) for name in g) >= LINES_OF_A_JOB)
    return sorted(sorted(group, key=lambda name: (-len(texts[name]), name)) for group in large)
