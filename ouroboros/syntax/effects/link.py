"""What each body of a module does itself, once its references are followed."""

import itertools
from collections.abc import Iterator, Mapping
from typing import TypedDict

from ouroboros.syntax.effects.block import CALL
from ouroboros.syntax.effects.catalogue import (
    CHANGES_FIRST_ARGUMENT,
    CHANGES_RECEIVER,
    Kind,
    effect_of,
    path_effect,
)
from ouroboros.syntax.effects.names import Names, Referent
from ouroboros.syntax.effects.scope import RECEIVER, Body, written

Key = tuple[str, str]
"""A module's name and a unit's qualname, which is empty for what runs at import."""
Parameter = tuple[Key, str]


class Link(TypedDict):
    calls: list[Key]
    unknown: list[str]
    reads: list[str]
    writes: list[str]
    effects: dict[str, str]
    """A cause for each kind."""
    changes: list[str]
    hands: list[tuple[str, Parameter]]
    """Its own parameters, each with a callee's that receives it."""
    lends: list[tuple[str, Parameter]]
    """Shared state, each with the `self` of a method that is called on it."""


def link(bodies: Mapping[str, Body], names: Names) -> dict[str, Link]:
    """By qualname. Afterwards `names.consulted` holds the modules that this depends on."""
    names.forget()
    return {name: _link(body, names) for name, body in bodies.items()}


def _link(body: Body, names: Names) -> Link:
    found = Link(
        calls=[],
        unknown=[*body["unknown"]],
        reads=[],
        writes=[],
        effects={},
        changes=[*body["changes"]],
        hands=[],
        lends=[],
    )
    for reference in body["uses"]:
        _use(found, reference, names)
    for call in found["unknown"]:
        _note(found, path_effect(call.removesuffix(CALL)))
    for reference in body["writes"]:
        _write(found, reference, names)
    for reference, slot, parameter in body["passes"]:
        callee = names.find(reference)
        if runs := callee.runs or names.find(f"{reference}.{CALL}").runs:
            found["hands"].append((parameter, _receiving(runs, callee, slot, names)))
        elif _changes(reference, callee, slot):
            found["changes"].append(parameter)
    found["calls"] = sorted({each for key in found["calls"] for each in _definitions(key, names)})
    return found


def _note(found: Link, effect: tuple[Kind, str] | None) -> None:
    if effect:
        found["effects"].setdefault(effect[0].value, effect[1])


def _use(found: Link, reference: str, names: Names) -> None:
    thing = names.find(reference)
    called = reference.endswith(CALL)
    callee = names.find(reference.rpartition(".")[0]) if called else thing
    if callee.state:
        found["reads"].append(callee.state)
    if thing.runs:
        found["calls"].append(thing.runs)
        if callee.state and callee.sort == "method":
            found["lends"].append((callee.state, _receiving(thing.runs, callee, RECEIVER, names)))
    elif callee.sort == "outside":
        _note(found, effect_of(callee.name) or path_effect(callee.name))
    elif called and callee.sort == "?":
        found["unknown"].append(written(reference))


def _definitions(key: Key, names: Names) -> Iterator[Key]:
    """A call may reach any overload, or either definition under `if` and `else`."""
    yield key
    module, name = key
    outline = names.outline(module)
    if outline["names"][name][0] == "function":
        repeats = (f"{name}#{count}" for count in itertools.count(2))
        for repeat in itertools.takewhile(outline["heads"].__contains__, repeats):
            yield module, repeat


def _write(found: Link, reference: str, names: Names) -> None:
    holder, _, last = reference.rpartition(".")
    owner = names.find(holder)
    if last in CHANGES_RECEIVER and not _is_container(owner, names.find(reference)):
        return
    if owner.sort in ("module", "class"):
        found["writes"].append(".".join(filter(None, (owner.module, owner.name, last))))
    elif owner.sort == "outside" and (effect := effect_of(f"{owner.name}.{last}")):
        _note(found, effect)
    elif owner.state:
        found["writes"].append(owner.state)
    elif owner.sort == "outside" and CALL not in owner.name:
        named = last.isidentifier() and last not in CHANGES_RECEIVER
        found["writes"].append(f"{owner.name}.{last}" if named else owner.name)


def _is_container(owner: Referent, method: Referent) -> bool:
    """`CACHE.clear()` and `sys.path.insert()` change one. `numpy.append()` is only a function."""
    if owner.sort == "outside":
        return bool(owner.state) or owner.name.startswith("sys.")
    return owner.sort not in ("module", "class") and not method.runs


def _changes(reference: str, callee: Referent, slot: int | str) -> bool:
    if slot == RECEIVER:
        return reference.rpartition(".")[2] in CHANGES_RECEIVER
    return slot == 0 and callee.name in CHANGES_FIRST_ARGUMENT


def _receiving(key: Key, callee: Referent, slot: int | str, names: Names) -> Parameter:
    """The parameter that an argument lands in. Its name is empty if there is none."""
    parameters, bound = names.outline(key[0])["heads"][key[1]]
    if slot == RECEIVER:
        return key, parameters[0] if bound else ""
    if isinstance(slot, str):
        return key, slot
    # `Base.method(self, x)` spells its receiver out. A class method never does.
    spelled_out = callee.sort == "function" and parameters[:1] != ["cls"]
    position = slot + (bound and not spelled_out)
    return key, "".join(parameters[position : position + 1])
