"""The import graph: its edges, the target's main parts, their layers, and cycles."""

import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from mirror.facts import When

Graph = Mapping[str, Collection[str]]

MOST_PARTS = 16  # as many boxes as a diagram shows clearly
SOONEST_FIRST: tuple[When, ...] = ("import", "call", "typing")
# With those that came or went after 3.11, so that every interpreter writes the same spec.
STANDARD_LIBRARY = sys.stdlib_module_names | {
    *("aifc", "annotationlib", "asynchat", "asyncore", "audioop", "cgi", "cgitb", "chunk"),
    *("compression", "crypt", "distutils", "imghdr", "imp", "lib2to3", "mailcap", "msilib"),
    *("nis", "nntplib", "ossaudiodev", "pipes", "smtpd", "sndhdr", "spwd", "sunau"),
    *("telnetlib", "uu", "xdrlib"),
}


class Imports:
    """Sorts a module's imports into the target's own, outside ones, and unknown ones."""

    def __init__(self, modules: Collection[str], described: Iterable[str]) -> None:
        self.known = {
            name.rsplit(".", up)[0] for name in modules for up in range(name.count(".") + 1)
        }
        self.tops = {name.partition(".")[0] for name in described}

    def of(self, importer: str, imports: Iterable[tuple[str, str, When]]) -> dict[str, Any]:
        own: dict[str, When] = {}
        outside, unknown = set(), set()
        for module, name, when in imports:
            top = module.partition(".")[0]
            imported = f"{module}.{name}" if f"{module}.{name}" in self.known else module
            if top and top not in self.tops:
                outside.add(top)
            elif imported not in self.known:
                unknown.add(module)
            elif imported != importer:
                own[imported] = min(when, own.get(imported, when), key=SOONEST_FIRST.index)
        return {
            "imports": dict(sorted(own.items())),
            "outside_imports": sorted(outside),
            "unknown_imports": sorted(unknown),
        }


def architecture(imports: Mapping[str, Mapping[str, When]]) -> dict[str, Any]:
    part_of = _parts(list(imports))
    parts = {part: Counter[str]() for part in sorted(set(part_of.values()))}
    for module, imported in imports.items():
        wanted = (part_of.get(other) for other, when in imported.items() if when != "typing")
        parts[part_of[module]].update(p for p in wanted if p and p != part_of[module])
    at_import = {
        module: [other for other, when in imported.items() if when == "import" and other in imports]
        for module, imported in imports.items()
    }
    return {
        "parts": {part: dict(sorted(counts.items())) for part, counts in parts.items()},
        "layers": _layers(parts),
        "cycles": sorted(group for group in _groups(at_import) if len(group) > 1),
    }


def _parts(modules: Sequence[str]) -> dict[str, str]:
    """The modules themselves if they are few, else the first level at which they branch."""
    if len(modules) <= MOST_PARTS:
        return {module: module for module in modules}
    for depth in range(1, max(module.count(".") for module in modules) + 2):
        parts = {module: ".".join(module.split(".")[:depth]) for module in modules}
        if max(Counter(parts.values()).values()) < 0.8 * len(modules):
            break
    return parts


def _layers(graph: Graph) -> list[list[str]]:
    height: dict[str, int] = {}
    for group in reversed(_groups(graph)):
        below = (height[other] for node in group for other in graph[node] if other not in group)
        height |= dict.fromkeys(group, max(below, default=-1) + 1)
    levels = sorted(set(height.values()), reverse=True)
    return [[node for node in graph if height[node] == level] for level in levels]


def _groups(graph: Graph) -> list[list[str]]:
    """The strongly connected components, importers first (Kosaraju's algorithm)."""
    backwards: dict[str, list[str]] = {node: [] for node in graph}
    for node, others in graph.items():
        for other in others:
            backwards[other].append(node)
    seen = set[str]()
    finished = [each for node in graph for each in _depth_first(graph, node, seen)]
    seen.clear()
    groups = (sorted(_depth_first(backwards, node, seen)) for node in reversed(finished))
    return [group for group in groups if group]


def _depth_first(graph: Graph, start: str, seen: set[str]) -> Iterator[str]:
    """Each node not seen before, after all that it leads to."""
    stack = [] if start in seen else [(start, iter(graph[start]))]
    seen.add(start)
    while stack:
        following = next((other for other in stack[-1][1] if other not in seen), None)
        if following is None:
            yield stack.pop()[0]
        else:
            seen.add(following)
            stack.append((following, iter(graph[following])))
