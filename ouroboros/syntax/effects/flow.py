"""Following calls: who reads and writes shared state, and the effects that reach each caller."""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass

from ouroboros.syntax.effects.catalogue import Kind
from ouroboros.syntax.effects.link import Key, Link, Parameter


@dataclass(slots=True)
class Node:
    link: Link
    callers: list[Key]
    reads: list[str]
    writes: list[str]
    effects: dict[str, tuple[str, Key | None]]
    """For each kind: the nearest cause, and the callee that leads to it, if any."""


def trace(links: Mapping[str, Mapping[str, Link]]) -> dict[Key, Node]:
    """`links` is by module, then by qualname."""
    nodes = {
        (module, qualname): Node(link, [], [], [], {})
        for module, inside in links.items()
        for qualname, link in inside.items()
    }
    changed = _changed_parameters(nodes)
    for key, node in nodes.items():
        link = node.link
        for callee in link["calls"]:
            nodes[callee].callers.append(key)
        for kind, cause in link["effects"].items():
            node.effects[kind] = (cause, None)
        if link["writes"] or link["lends"]:
            lent = (state for state, (to, name) in link["lends"] if name in changed.get(to, ()))
            node.writes = sorted({*link["writes"], *lent})
            # A module that fills its own tables as it loads affects nobody else.
            if shared := [s for s in node.writes if key[1] or not s.startswith(f"{key[0]}.")]:
                node.effects[Kind.GLOBALS] = (shared[0], None)
    # A variable that nothing changes is a constant, not state.
    state = {name for node in nodes.values() for name in node.writes}
    for node in nodes.values():
        node.reads = sorted(state.intersection(node.link["reads"]))
    _spread_effects(nodes)
    for key, parameters in changed.items():
        through = next(iter(parameters.values()))
        nodes[key].effects[Kind.ARGUMENTS] = (", ".join(sorted(parameters)), through)
    return nodes


def _changed_parameters(nodes: Mapping[Key, Node]) -> dict[Key, dict[str, Key | None]]:
    """Each with the callee that changes it, if any. Those changed directly come first."""
    givers = defaultdict[Parameter, list[Parameter]](list)
    changed: dict[Key, dict[str, Key | None]] = {}
    for key, node in nodes.items():
        if node.link["changes"]:
            changed[key] = dict.fromkeys(node.link["changes"])
        for name, receiver in node.link["hands"]:
            givers[receiver].append((key, name))
    queue = deque((key, name) for key, names in changed.items() for name in names)
    while queue:
        receiver = queue.popleft()
        for key, name in givers.get(receiver, ()):
            if name not in changed.setdefault(key, {}):
                changed[key][name] = receiver[0]
                queue.append((key, name))
    return changed


def _spread_effects(nodes: Mapping[Key, Node]) -> None:
    """Breadth first, so that each function learns of the nearest cause."""
    queue = deque((key, kind) for key, node in nodes.items() for kind in node.effects)
    while queue:
        key, kind = queue.popleft()
        for caller in nodes[key].callers:
            if kind not in nodes[caller].effects:
                nodes[caller].effects[kind] = (nodes[key].effects[kind][0], key)
                queue.append((caller, kind))
