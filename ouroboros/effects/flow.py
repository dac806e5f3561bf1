"""Who calls whom, who reads and writes shared state, and the effects that follow."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

from ouroboros.effects.block import CALL
from ouroboros.effects.catalogue import (
    CHANGES_FIRST_ARGUMENT,
    CHANGES_RECEIVER,
    Kind,
    effect_of,
    path_effect,
)
from ouroboros.effects.names import Names, Thing
from ouroboros.effects.outline import RECEIVER, Body, written

Key = tuple[str, str]
"""A module's name and a unit's qualname, which is empty for what runs at import."""


@dataclass(slots=True)
class Node:
    body: Body
    calls: set[Key] = field(default_factory=set)
    callers: list[Key] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    changes: dict[str, Key | None] = field(default_factory=dict)
    """The parameters that it changes, each with the callee that does it, if any."""
    effects: dict[Kind, tuple[str, Key | None]] = field(default_factory=dict)
    """For each kind: the nearest cause, and the callee that leads to it, if any."""


def trace(names: Names) -> dict[Key, Node]:
    nodes = {
        (module, qualname): Node(body)
        for module, outline in names.modules.items()
        for qualname, body in outline["bodies"].items()
    }
    on_state = [call for key in nodes for call in _link(key, nodes, names)]
    _spread_changes(nodes, names)
    for node, callee, state in on_state:
        if (
            nodes[callee].body["bound"]
            and nodes[callee].body["parameters"][0] in nodes[callee].changes
        ):
            node.writes.add(state)
    changing = {state for node in nodes.values() for state in node.writes}
    for key, node in nodes.items():
        node.reads &= changing
        # A module that fills its own tables as it loads affects nobody else.
        if shared := [s for s in node.writes if key[1] or not s.startswith(f"{key[0]}.")]:
            node.effects[Kind.GLOBALS] = (min(shared), None)
    _spread_effects(nodes)
    for node in nodes.values():
        if node.changes:
            name = min(node.changes, key=lambda name: (node.changes[name] is not None, name))
            node.effects[Kind.ARGUMENTS] = (", ".join(sorted(node.changes)), node.changes[name])
    return nodes


def _link(key: Key, nodes: dict[Key, Node], names: Names) -> list[tuple[Node, Key, str]]:
    """Fill in what one body does itself. Returns the methods that it calls on shared state."""
    node, on_state = nodes[key], []
    node.unknown += node.body["unknown"]
    for use in node.body["uses"]:
        thing = names.find(use)
        called = use.endswith(CALL)
        callee = names.find(use[:-3]) if called else thing
        if callee.state:
            node.reads.add(callee.state)
        if thing.runs:
            node.calls.add(thing.runs)
            if callee.state and callee.sort == "method":
                on_state.append((node, thing.runs, callee.state))
        elif callee.sort == "outside":
            if effect := effect_of(callee.name) or (called and path_effect(callee.name)):
                node.effects.setdefault(effect[0], (effect[1], None))
        elif called and callee.sort == "?":
            node.unknown.append(written(use))
    for call in node.unknown:
        if effect := path_effect(call[:-2]):
            node.effects.setdefault(effect[0], (effect[1], None))
    for write in node.body["writes"]:
        _write(node, write, names)
    for module, name in list(node.calls):
        count = 2  # overloads, setters, and definitions under `if` and `else`
        while (other := (module, f"{name}#{count}")) in nodes:
            if names.modules[module]["names"][name][0] == "function":
                node.calls.add(other)
            count += 1
    for other in node.calls:
        nodes[other].callers.append(key)
    return on_state


def _write(node: Node, reference: str, names: Names) -> None:
    holder, _, last = reference.rpartition(".")
    owner = names.find(holder)
    if last in CHANGES_RECEIVER and not _is_container(owner, names.find(reference)):
        return
    if owner.sort in ("module", "class"):
        node.writes.add(".".join(filter(None, (owner.module, owner.name, last))))
    elif owner.sort == "outside" and (effect := effect_of(f"{owner.name}.{last}")):
        node.effects.setdefault(effect[0], (effect[1], None))
    elif owner.state:
        node.writes.add(owner.state)
    elif owner.sort == "outside" and CALL not in owner.name:
        named = last.isidentifier() and last not in CHANGES_RECEIVER
        node.writes.add(f"{owner.name}.{last}" if named else owner.name)


def _is_container(owner: Thing, method: Thing) -> bool:
    """`CACHE.clear()` and `sys.path.insert()` change one. `numpy.append()` is only a function."""
    if owner.sort == "outside":
        return bool(owner.state) or owner.name.startswith("sys.")
    return owner.sort not in ("module", "class") and not method.runs


def _spread_changes(nodes: dict[Key, Node], names: Names) -> None:
    """A parameter is changed if it is handed to one that is."""
    givers = defaultdict[tuple[Key, str], list[tuple[Key, str]]](list)
    for key, node in nodes.items():
        node.changes = dict.fromkeys(node.body["changes"])
        for reference, slot, parameter in node.body["passes"]:
            callee = names.find(reference)
            if runs := callee.runs or names.find(f"{reference}.{CALL}").runs:
                givers[runs, _receiving(nodes[runs].body, callee, slot)].append((key, parameter))
            elif _changes(reference, callee, slot):
                node.changes[parameter] = None
    queue = deque((key, name) for key, node in nodes.items() for name in node.changes)
    while queue:
        changed = queue.popleft()
        for key, parameter in givers.get(changed, ()):
            if parameter not in nodes[key].changes:
                nodes[key].changes[parameter] = changed[0]
                queue.append((key, parameter))


def _changes(reference: str, callee: Thing, slot: int | str) -> bool:
    if slot == RECEIVER:
        return reference.rpartition(".")[2] in CHANGES_RECEIVER
    return slot == 0 and callee.name in CHANGES_FIRST_ARGUMENT


def _receiving(body: Body, callee: Thing, slot: int | str) -> str:
    """The callee's parameter that an argument lands in, or ""."""
    if slot == RECEIVER:
        return body["parameters"][0] if body["bound"] else ""
    if isinstance(slot, str):
        return slot
    # `Base.method(self, x)` spells its receiver out. A class method never does.
    spelled_out = callee.sort == "function" and body["parameters"][:1] != ["cls"]
    position = slot + (body["bound"] and not spelled_out)
    return "".join(body["parameters"][position : position + 1])


def _spread_effects(nodes: dict[Key, Node]) -> None:
    """Breadth first, so that each function learns of the nearest cause."""
    queue = deque((key, kind) for key, node in nodes.items() for kind in node.effects)
    while queue:
        key, kind = queue.popleft()
        for caller in nodes[key].callers:
            if kind not in nodes[caller].effects:
                nodes[caller].effects[kind] = (nodes[key].effects[kind][0], key)
                queue.append((caller, kind))
