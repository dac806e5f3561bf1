"""Varying one value while keeping it something that a caller could pass."""

import ast
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from crucible.inputs.variation.atoms import Atoms
from crucible.inputs.variation.clues import Clues
from crucible.inputs.variation.hints import Hint, Hints
from crucible.values import nodes
from crucible.values.nodes import ATOMS, NONE, Node, bare, fields, node_of, sort_of, value_of, walk

# Recorded values for each role. More of them are mostly more of the same.
MAX_POOL = 300
# A collection is not grown past this: every replay of it would pay for that.
MAX_ITEMS = 12
USUAL_ERRORS = ("RuntimeError", "KeyError", "ValueError", "OSError", "StopIteration")
# A recorded object's state is one that its class reached. An edited one might not be.
SEALED = ("object", "reduced", "name", "ref", "database", "lock", "raise", "offering", "reentrant")
FIXED_FIELDS = ("spec", "dtype", "index", "tzinfo", "side_effect")
OPAQUE_CALLS = (
    "re:compile",
    "logging:getLogger",
    "zoneinfo:ZoneInfo",
    "uuid:UUID",
    "builtins:getattr",
)


@dataclass(frozen=True)
class Spot:
    """A place in a value at which it can be varied."""

    path: nodes.Path
    node: Node
    hint: ast.expr | None
    role: str
    """The parameter, key or field that holds it. Values with one role are alike."""

    @property
    def is_member(self) -> bool:
        """Whether it is one of many in a collection, as opposed to a field with a name."""
        return not self.role.isidentifier() and ":" not in self.role


class Values:
    def __init__(self, rng: Random, clues: Clues, hints: Hints, atoms: Atoms) -> None:
        self.rng, self.clues, self.hints, self.atoms = rng, clues, hints, atoms
        self.constructors: dict[str, list[tuple[str, bool]]] = {}
        self.by_role: dict[str, dict[str, Node]] = defaultdict(dict)

    def learn(self, role: str, value: Node) -> None:
        for spot in self.spots(value, None, role)[:60]:
            pool, node = self.by_role[spot.role], spot.node
            if len(pool) < MAX_POOL and node[0] not in ("pair", "field", "ref"):
                pool.setdefault(nodes.text_of(node), node)
            if node[0] == "str" and len(self.atoms.recorded_strings) < 10 * MAX_POOL:
                self.atoms.recorded_strings.append(node[1])
            elif node[0] == "object":
                self.hints.recorded.setdefault(_class_of(node), []).append(node)

    def recorded(self, role: str) -> Node | None:
        pool = self.by_role.get(role)
        return self.rng.choice([*pool.values()]) if pool else None

    def spots(
        self, node: Node, hint: ast.expr | None, role: str, path: nodes.Path = ()
    ) -> list[Spot]:
        found = [] if node[0] in ("let", "pair", "field") else [Spot(path, node, hint, role)]
        if node[0] in SEALED or node[1] in OPAQUE_CALLS or node[0] == "place":
            return found
        for index, child in enumerate(node[2:], 2):
            inner, part = self.hints.inside(hint, node, index), role
            if node[0] == "field":
                inner = hint
            elif child[0] == "field":
                part = child[1]
                inner = (
                    self.hints.constructor(_class_of(node)).get(part, (None,))[0]
                    if node[0] in ("call", "value")
                    else None
                )
            elif node[0] == "pair":
                is_record = (
                    node[2][0] == "str"
                    and node[2][1] in self.clues.needed_keys | self.clues.optional_keys
                )
                if is_record and index == 2:
                    continue
                part = node[2][1] if is_record else f"{role}.{'key' if index == 2 else 'value'}"
            elif node[0] in ("tuple", "value", "call"):
                part = f"{role}.{index}"
            elif node[0] not in ("let", "dict", "subclassed", "standin"):
                part = f"{role}[]"
            if part not in FIXED_FIELDS or child[0] != "field":
                found += self.spots(child, inner, part, (*path, index))
        return found

    def vary(self, spot: Spot, near: Sequence[Node]) -> tuple[Node | None, bool]:
        """Another value for the spot, and whether its type is a guess."""
        roll, node = self.rng.random(), spot.node
        options = self.hints.options(spot.hint)
        if options and (roll < 0.12 or self.hints.is_literal(spot.hint)):
            return self._converted(node, self.rng.choice(options)), False
        if roll < 0.25 or node[0] in ("none", "name"):
            other = self.recorded(spot.role)
            if other and self.rng.random() < 0.8:
                return other, sort_of(other) != sort_of(node) and not self._allows(options, other)
        if roll < 0.33 or node[0] == "none":
            if options and node[0] == "none":
                return self.hints.invent(spot.hint), False
            if guess := self._guess(spot, bool(options)):
                return self._converted(node, Hint(guess)), True
        return self._alike(spot, near), False

    def by_constructor(self, node: Node) -> Node | None:
        """A recorded object as a call of its class, whose arguments can be varied."""
        state, arguments = fields(node), []
        for name, required in self.constructors.get(node[1], ()):
            value = state.get(name) or state.get(f"_{name}")
            if value and value[0] in nodes.SEQUENCES:
                value = _without_back_references(value)
            if value and not any(inner[0] == "ref" for _, inner in walk(value)):
                arguments.append(nodes.field(name, value))
            elif required:
                hint = self.hints.constructor(_class_of(node)).get(name, (None,))[0]
                if not (value := self.recorded(name) or self.hints.invent(hint)):
                    return None
                arguments.append(nodes.field(name, value))
        return ["call", node[1], *arguments] if node[1] in self.constructors else None

    def error(self) -> Node:
        names = (
            [*self.clues.errors] if self.clues.errors and self.rng.random() < 0.7 else USUAL_ERRORS
        )
        return self.hints.error(self.rng.choice(names)) or ["call", "builtins:RuntimeError"]

    def _allows(self, options: Sequence[Hint], node: Node) -> bool:
        return any(bare(node)[0] in option.kinds for option in options)

    def _guess(self, spot: Spot, hinted: bool) -> str | None:
        """A type that the code tests for, or documents."""
        names = [*self.clues.tested.get(spot.role, ())]
        if spot.node[0] in ("int", "float"):
            names += (
                name for name in self.clues.documented if name in ("Decimal", "Fraction", "float")
            )
        if spot.path and not hinted and spot.node[0] in ATOMS and spot.is_member:
            names += (name for tested in self.clues.tested.values() for name in tested)
        return self.rng.choice(names) if names else None

    def _converted(self, node: Node, option: Hint) -> Node | None:
        """The same value in another type, where there is such a thing. Otherwise any of it."""
        if self.rng.random() < 0.6:
            match node[0], option.name:
                case "int" | "float", "Decimal":
                    return [
                        "value",
                        "decimal:Decimal",
                        node_of(f"{node[1]}{'0' * (node[0] == 'float')}"),
                    ]
                case "int" | "float", "str":
                    return node_of(str(node[1]))
                case "int", "float" if abs(node[1]) < 1e300:
                    return node_of(node[1] + self.rng.choice((0.0, 0.5, 0.7)))
                case "str", "bytes":
                    return node_of(node[1].encode(errors="replace"))
                case "list", "Iterable":
                    return ["stream", False, *node[2:]]
                case "list" | "tuple", "list" | "tuple":
                    return [option.name, *node[1:]]
        return self.hints.make(option)

    def _alike(self, spot: Spot, near: Sequence[Node]) -> Node | None:
        node = spot.node
        kind = node[0]
        if kind in ("int", "float"):
            numbers = [value_of(each) for each in near if each[0] == kind]
            vary = self.atoms.integer if kind == "int" else self.atoms.real
            return node_of(vary(value_of(node), numbers))
        if kind == "str":
            return node_of(self.atoms.text(node[1], [each[1] for each in near if each[0] == kind]))
        if kind == "bytes":
            return node_of(self.atoms.text(node[1]).encode("latin-1", errors="replace"))
        ways: Mapping[str, Callable[[], Node | None]] = {
            "bool": lambda: node_of(not node[1]),
            "object": lambda: self.by_constructor(node),
            "callback": lambda: self._answers(node),
            "mock": lambda: self._failing_mock(node),
            "place": lambda: self._place(node),
            "dict": lambda: self._dict(spot, near),
            "call": lambda: self._other_option(node),
            "name": lambda: self.hints.invent(spot.hint) or self.hints.other_member(node[1]),
        }
        if kind in nodes.SEQUENCES:
            return self._sequence(spot, near)
        return ways[kind]() if kind in ways else None

    def _sequence(self, spot: Spot, near: Sequence[Node]) -> Node | None:
        node, rng = spot.node, self.rng
        items, options = node[2:], self.hints.options(spot.hint)
        is_record = len({sort_of(item) for item in items}) > 1 or spot.role.endswith("]")
        is_open = any(
            o.name in ("Sequence", "Iterable", "tuple", "Tuple") and not self.hints.is_fixed(o)
            for o in options
        )
        if node[0] == "tuple" and not is_open and (options or is_record or len(items) == 2):
            return None
        new = self._new_item(spot, items, f"{spot.role}[]", near)
        at = rng.randint(0, len(items))
        choices = [
            [],
            items[:1],
            items[:at] + items[at + 1 :],
            items[::-1],
            rng.sample(items, len(items)),
        ]
        if new and len(items) < MAX_ITEMS:
            choices += [[*items[:at], new, *items[at:]]] * 4 + [
                [*items, *items[at - 1 : at]],
                items * 2,
            ]
        if node[0] == "stream":
            choices.append([*items[:at], ["raise", None, self.error()]])
        return [*node[:2], *rng.choice(choices)]

    def _new_item(
        self, spot: Spot, items: list[Node], role: str, near: Sequence[Node]
    ) -> Node | None:
        hint = self.hints.inside(spot.hint, spot.node, 2)
        if items and self.rng.random() < 0.4 and (other := self.recorded(role)):
            return bare(other)  # from another test's collection, as it is
        item = self.rng.choice(items) if items else self.recorded(role) or self.hints.invent(hint)
        if item is None or item[0] == "raise":
            return None
        item = bare(item)
        inner = self.rng.choice(self.spots(item, hint, role) or [None])
        varied = self._alike(inner, near) if inner else None
        return nodes.replaced(item, inner.path, varied) if inner and varied else item

    def _dict(self, spot: Spot, near: Sequence[Node]) -> Node | None:
        pairs, rng = spot.node[2:], self.rng
        needed = self.clues.needed_keys - self.clues.optional_keys
        kept = [each for each in pairs if each[2][0] == "str" and each[2][1] in needed]
        loose = [each for each in pairs if each not in kept]
        choices = [kept, pairs[::-1]]
        if loose:
            dropped, model = rng.choice(loose), rng.choice(loose)
            choices.append([each for each in pairs if each is not dropped])
            key = self._alike(Spot((), model[2], None, spot.role), near)
            choices += [[*pairs, nodes.pair(key, bare(model[3]))]] * 3 if key else []
        other = bare(self.recorded(spot.role) or NONE)
        if other[0] == "dict" and len(other) > 2:
            choices += [[*pairs, rng.choice(other[2:])]] * 2
        if optional := sorted(self.clues.optional_keys):
            name = rng.choice(optional)
            if value := self.recorded(name):
                choices.append([*pairs, nodes.pair(node_of(name), value)])
        return (
            ["dict", None, *rng.choice(choices)]
            if pairs
            else self.hints.invent(spot.hint) or self.recorded(spot.role)
        )

    def _other_option(self, node: Node) -> Node | None:
        """Give a constructor an optional argument that it lacks."""
        given = fields(node)
        missing = [name for name, _ in self.constructors.get(node[1], ()) if name not in given]
        if not missing:
            return None
        name = self.rng.choice(missing)
        hint = self.hints.constructor(_class_of(node)).get(name, (None,))[0]
        value = self.hints.invent(hint) or self.recorded(name)
        return [*node, nodes.field(name, value)] if value else None

    def _answers(self, node: Node) -> Node:
        answers = node[2:] or [NONE]
        at = self.rng.randint(0, min(2, len(answers)))
        if self.rng.random() < 0.8:
            return [*node[:2], *answers[:at], ["raise", None, self.error()], *answers[at:]]
        return [*node[:2], *self.rng.sample(answers, len(answers))]

    def _failing_mock(self, node: Node) -> Node:
        kept = (child for child in node[2:] if child[1] != "side_effect")
        return [*node[:2], *kept, nodes.field("side_effect", self.error())]

    def _place(self, node: Node) -> Node:
        """The same path, with the file there or not there, or with other content."""
        files = fields(node)
        name = self.rng.choice([*files] or ["."])
        if files.get(name, [""])[0] in ("none", "str"):
            return node
        content = self.atoms.text(files[name][1]) if name in files else "old\n"
        files[name] = node_of(content.encode("latin-1", errors="replace"))
        if len(node) > 2 and self.rng.random() < 0.2:
            del files[name]
        return [*node[:2], *(nodes.field(key, value) for key, value in files.items())]


def _without_back_references(node: Node) -> Node:
    """A part that points back at its whole, as at a `parent`, is given to a constructor without."""
    if node[0] == "field" and node[2][0] == "ref":
        return nodes.field(node[1], NONE)
    return [*node[:2], *map(_without_back_references, node[2:])]


def _class_of(node: Node) -> str:
    return str(node[1]).replace(":", ".").rpartition(".")[2]
