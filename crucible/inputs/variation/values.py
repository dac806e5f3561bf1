"""Varying one value while keeping it something that a caller could pass."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from crucible.change.hints import Hint
from crucible.inputs.variation.atoms import Atoms
from crucible.inputs.variation.clues import Clues
from crucible.inputs.variation.hints import Hints, admitted
from crucible.values import nodes
from crucible.values.nodes import (
    ATOMS,
    NONE,
    NUMBERS,
    Kind,
    Node,
    bare,
    fields,
    holds,
    node_of,
    sort_of,
    value_of,
)

# Recorded values for each role. More of them are mostly more of the same.
MAX_POOL = 300
# A collection is not grown past this: every replay of it would pay for that.
MAX_ITEMS = 12
LABELS = re.compile(r'\["(let|ref)", ([^,\]]+)')
USUAL_ERRORS = ("RuntimeError", "KeyError", "ValueError", "OSError", "StopIteration")
# A recorded object's state is one that its class reached. An edited one might not be.
SEALED = {
    *(Kind.OBJECT, Kind.REDUCED, Kind.NAME, Kind.REF, Kind.DATABASE, Kind.LOCK, Kind.RAISE),
    *(Kind.OFFERING, Kind.REENTRANT),
}
# These only hold a value together, and are no value themselves.
JOINTS = {Kind.LET, Kind.PAIR, Kind.FIELD}
# What these hold has their own role, and what those hold has a role for each position.
TRANSPARENT = {Kind.LET, Kind.DICT, Kind.SUBCLASSED, Kind.STANDIN}
POSITIONAL = {Kind.TUPLE, Kind.VALUE, Kind.CALL}
# The field that holds the items of an object whose class derives from a list or a dict.
CONTENTS = ""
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
        self.keyword_roles: set[str] = set()
        """Those of `**kwargs`, each of whose keys is a parameter with values of its own."""
        self.by_role: dict[str, dict[str, Node]] = defaultdict(dict)

    def learn(self, role: str, value: Node) -> None:
        for spot in self.spots(value, None, role)[:60]:
            pool, node = self.by_role[spot.role], spot.node
            if len(pool) < MAX_POOL and (whole := _on_its_own(value, spot.path)):
                pool.setdefault(nodes.text_of(whole), whole)
            if node.kind == Kind.STR and len(self.atoms.recorded_strings) < 10 * MAX_POOL:
                self.atoms.recorded_strings.append(node.data)
            elif node.kind == Kind.OBJECT:
                self.hints.recorded.setdefault(_class_of(node), []).append(node)

    def recorded(self, role: str) -> Node | None:
        pool = self.by_role.get(role)
        return self.rng.choice([*pool.values()]) if pool else None

    def fitting(self, role: str, hint: ast.expr | None) -> Node | None:
        """Another function's parameter of that name may take anything where this takes a number."""
        node, options = self.recorded(role), self.hints.options(hint)
        takes_numbers = options and all(each.name in ("int", "float", "None") for each in options)
        numeric = (*NUMBERS, Kind.LONG, Kind.BOOL, Kind.NONE)
        return None if node and takes_numbers and node.kind not in numeric else node

    def spots(
        self, node: Node, hint: ast.expr | None, role: str, path: nodes.Path = ()
    ) -> list[Spot]:
        kind = node.kind
        found = [] if kind in JOINTS else [Spot(path, node, hint, role)]
        if kind == Kind.PLACE:
            files = ((at, each.inner) for at, each in enumerate(node.children))
            contents = ((at, each) for at, each in files if each.kind == Kind.BYTES)
            return found + [Spot((*path, at, 0), each, None, f"{role}/") for at, each in contents]
        if kind in ATOMS or kind in SEALED or node.data in OPAQUE_CALLS:
            return found
        if kind == Kind.FIELD:
            return self.spots(node.inner, hint, role, (*path, 0))
        for index, child in enumerate(node.children):
            if child.kind != Kind.FIELD:
                part, inner = self._role_in(node, index, role), self.hints.inside(hint, node, index)
            elif child.data not in FIXED_FIELDS:
                is_made = kind in (Kind.CALL, Kind.VALUE)
                part, inner = (
                    child.data,
                    self._parameter_hint(node, child.data) if is_made else None,
                )
            else:
                continue
            if part is not None:
                found += self.spots(child, inner, part, (*path, index))
        return found

    def _role_in(self, node: Node, index: int, role: str) -> str | None:
        """Of one of its children. None for a key that the code names, which is not varied."""
        kind = node.kind
        if kind == Kind.PAIR:
            key, clues = node.key, self.clues
            is_named = key.kind == Kind.STR and (
                key.data in clues.needed_keys or key.data in clues.optional_keys
            )
            if is_named or (key.kind == Kind.STR and role in self.keyword_roles):
                return key.data if index else None
            return f"{role}.value" if index else f"{role}.key"
        if kind in POSITIONAL:
            return f"{role}.{index}"
        return role if kind in TRANSPARENT else f"{role}[]"

    def _parameter_hint(self, made: Node, name: str) -> ast.expr | None:
        hint, _ = self.hints.constructor(_class_of(made)).get(name, (None, False))
        return hint

    def vary(self, spot: Spot, near: Sequence[Node]) -> tuple[Node | None, bool]:
        """Another value for the spot, and whether its type is a guess."""
        if spot.role.endswith("/"):  # what a file holds
            return self._alike(spot, near), False
        roll, node = self.rng.random(), spot.node
        options = self.hints.options(spot.hint)
        if options and (roll < 0.12 or self.hints.is_literal(spot.hint)):
            return self._converted(node, self.rng.choice(options)), False
        if roll < 0.25 or node.kind in (Kind.NONE, Kind.NAME):
            other = self.recorded(spot.role)
            if other and self.rng.random() < 0.8:
                return other, sort_of(other) != sort_of(node) and not self._allows(options, other)
        if roll < 0.33 or node.kind == Kind.NONE:
            if options and node.kind == Kind.NONE:
                return self.hints.invent(spot.hint), False
            if guess := self._guess(spot, bool(options)):
                return self._converted(node, Hint(guess)), True
        return self._alike(spot, near), False

    def by_constructor(self, node: Node) -> Node | None:
        """A recorded object as a call of its class, whose arguments can be varied."""
        state, arguments = fields(node), []
        contents = state.get(CONTENTS)
        if contents and not self.constructors.get(node.data) and not holds(contents, Kind.REF):
            return Node(Kind.CALL, node.data, contents)  # as its base takes them
        for name, required in self.constructors.get(node.data, ()):
            value = state.get(name) or state.get(f"_{name}")
            if value and value.kind in nodes.SEQUENCES:
                value = _without_back_references(value)
            if value and not holds(value, Kind.REF):
                arguments.append(nodes.field(name, value))
            elif required:
                hint = self._parameter_hint(node, name)
                if not (value := self.recorded(name) or self.hints.invent(hint)):
                    return None
                arguments.append(nodes.field(name, value))
        return Node(Kind.CALL, node.data, *arguments) if node.data in self.constructors else None

    def error(self) -> Node:
        names = (
            [*self.clues.errors] if self.clues.errors and self.rng.random() < 0.7 else USUAL_ERRORS
        )
        return self.hints.error(self.rng.choice(names)) or Node(Kind.CALL, "builtins:RuntimeError")

    def _allows(self, options: Sequence[Hint], node: Node) -> bool:
        return any(bare(node).kind in admitted(option) for option in options)

    def _guess(self, spot: Spot, hinted: bool) -> str | None:
        """A type that the code tests for, or documents."""
        names = [*self.clues.tested.get(spot.role, ())]
        if spot.node.kind in NUMBERS:
            names += (
                name for name in self.clues.documented if name in ("Decimal", "Fraction", "float")
            )
        if spot.path and not hinted and spot.node.kind in ATOMS and spot.is_member:
            names += (name for tested in self.clues.tested.values() for name in tested)
        return self.rng.choice(names) if names else None

    def _converted(self, node: Node, option: Hint) -> Node | None:
        """The same value in another type, where there is such a thing. Otherwise any of it."""
        if self.rng.random() < 0.6:
            match node.kind, option.name:
                case Kind.INT | Kind.FLOAT, "Decimal":
                    digits = f"{node.data}0" if node.kind == Kind.FLOAT else str(node.data)
                    return Node(Kind.VALUE, "decimal:Decimal", node_of(digits))
                case Kind.INT | Kind.FLOAT, "str":
                    return node_of(str(node.data))
                case Kind.INT, "float" if abs(node.data) < 1e300:
                    return node_of(node.data + self.rng.choice((0.0, 0.5, 0.7)))
                case Kind.STR, "bytes":
                    return node_of(node.data.encode(errors="replace"))
                case Kind.LIST, "Iterable":
                    return Node(Kind.STREAM, False, *node.children)
                case Kind.LIST | Kind.TUPLE, "list" | "tuple":
                    return Node(option.name, None, *node.children)
        return self.hints.make(option)

    def _alike(self, spot: Spot, near: Sequence[Node]) -> Node | None:
        node = spot.node
        kind = node.kind
        if kind in NUMBERS:
            numbers = [value_of(each) for each in near if each.kind == kind]
            vary = self.atoms.integer if kind == Kind.INT else self.atoms.real
            return node_of(vary(value_of(node), numbers))
        if kind in nodes.TEXTS:
            texts = [each.data for each in near if each.kind == kind]
            return nodes.with_text(node, self.atoms.text(node.data, texts))
        ways: Mapping[str, Callable[[], Node | None]] = {
            Kind.BOOL: lambda: node_of(not node.data),
            Kind.OBJECT: lambda: self.by_constructor(node),
            Kind.CALLBACK: lambda: self._answers(node),
            Kind.MOCK: lambda: self._failing_mock(node),
            Kind.PLACE: lambda: self._place(node),
            Kind.DICT: lambda: self._dict(spot, near),
            Kind.CALL: lambda: self._other_option(node),
            Kind.NAME: lambda: self.hints.invent(spot.hint) or self.hints.other_member(node.data),
        }
        if kind in nodes.SEQUENCES:
            return self._sequence(spot, near)
        return ways[kind]() if kind in ways else None

    def _sequence(self, spot: Spot, near: Sequence[Node]) -> Node | None:
        node, rng = spot.node, self.rng
        items, options = node.children, self.hints.options(spot.hint)
        is_record = len({sort_of(item) for item in items}) > 1 or spot.role.endswith("]")
        is_open = any(
            o.name in ("Sequence", "Iterable", "tuple", "Tuple") and not self.hints.is_fixed(o)
            for o in options
        )
        if node.kind == Kind.TUPLE and not is_open and (options or is_record or len(items) == 2):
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
        if not options and any(node.kind in names for names in self.clues.tested.values()):
            choices.append([node.having(*items)])  # code that asks for the type may meet it nested
        if node.kind == Kind.STREAM:
            choices.append([*items[:at], Node(Kind.RAISE, None, self.error())])
        return node.having(*rng.choice(choices))

    def _new_item(
        self, spot: Spot, items: list[Node], role: str, near: Sequence[Node]
    ) -> Node | None:
        hint = self.hints.inside(spot.hint, spot.node, 0)
        if items and self.rng.random() < 0.4 and (other := self.recorded(role)):
            return bare(other)  # from another test's collection, as it is
        item = self.rng.choice(items) if items else self.recorded(role) or self.hints.invent(hint)
        if item is None or item.kind == Kind.RAISE:
            return None
        item = bare(item)
        inner = self.rng.choice(self.spots(item, hint, role) or [None])
        varied = self._alike(inner, near) if inner else None
        return nodes.replaced(item, inner.path, varied) if inner and varied else item

    def _dict(self, spot: Spot, near: Sequence[Node]) -> Node | None:
        pairs, rng = spot.node.children, self.rng
        needed = self.clues.needed_keys - self.clues.optional_keys
        kept = [each for each in pairs if each.key.kind == Kind.STR and each.key.data in needed]
        loose = [each for each in pairs if each not in kept]
        choices = [kept, pairs[::-1]]
        if loose:
            dropped, model = rng.choice(loose), rng.choice(loose)
            choices.append([each for each in pairs if each is not dropped])
            key = self._alike(Spot((), model.key, None, spot.role), near)
            choices += [[*pairs, nodes.pair(key, bare(model.inner))]] * 3 if key else []
        other = bare(self.recorded(spot.role) or NONE)
        if other.kind == Kind.DICT and other.children:
            choices += [[*pairs, rng.choice(other.children)]] * 2
        if optional := sorted(self.clues.optional_keys):
            name = rng.choice(optional)
            if value := self.recorded(name):
                choices.append([*pairs, nodes.pair(node_of(name), value)])
        if not pairs and not (choices[-1] and rng.random() < 0.5):
            return self.hints.invent(spot.hint) or self.recorded(spot.role)
        return Node(Kind.DICT, None, *(rng.choice(choices) if pairs else choices[-1]))

    def _other_option(self, node: Node) -> Node | None:
        """Give a constructor an optional argument that it lacks."""
        given = fields(node)
        missing = [name for name, _ in self.constructors.get(node.data, ()) if name not in given]
        if not missing:
            return None
        name = self.rng.choice(missing)
        hint = self._parameter_hint(node, name)
        value = self.hints.invent(hint) or self.recorded(name)
        return node.having(*node.children, nodes.field(name, value)) if value else None

    def _answers(self, node: Node) -> Node:
        answers = node.children or [NONE]
        at = self.rng.randint(0, min(2, len(answers)))
        if self.rng.random() < 0.8:
            return node.having(*answers[:at], Node(Kind.RAISE, None, self.error()), *answers[at:])
        return node.having(*self.rng.sample(answers, len(answers)))

    def _failing_mock(self, node: Node) -> Node:
        kept = (child for child in node.children if child.data != "side_effect")
        return node.having(*kept, nodes.field("side_effect", self.error()))

    def _place(self, node: Node) -> Node:
        """The same path, with the file there or not there, or with other content."""
        files = fields(node)
        name = self.rng.choice([*files] or ["."])
        if name in files and files[name].kind != Kind.BYTES:  # as for a folder or a link
            return node
        content = self.atoms.text(files[name].data) if name in files else "old\n"
        files[name] = node_of(content.encode("latin-1", errors="replace"))
        if node.children and self.rng.random() < 0.2:
            del files[name]
        return node.having(*(nodes.field(key, value) for key, value in files.items()))


def _on_its_own(value: Node, path: nodes.Path) -> Node | None:
    """The part there, with its label if it refers to itself. None if it refers to what holds it."""
    holder = node = value
    for index in path:
        holder, node = node, node.children[index]
    for part in (node, holder if holder.kind == Kind.LET else node):
        labels = LABELS.findall(nodes.text_of(part))  # far quicker than walking it
        if all((Kind.LET, label) in labels for _, label in labels):
            return part
    return None


def _without_back_references(node: Node) -> Node:
    """A part that points back at its whole, as at a `parent`, is given to a constructor without."""
    if node.kind == Kind.FIELD and node.inner.kind == Kind.REF:
        return nodes.field(node.data, NONE)
    return node.having(*map(_without_back_references, node.children))


def _class_of(node: Node) -> str:
    return str(node.data).replace(":", ".").rpartition(".")[2]
