"""Making a value of a hinted type."""

import ast
import builtins
from collections.abc import Callable
from random import Random

from crucible.change.code import Code
from crucible.change.hints import Hint, HintReader
from crucible.inputs.subjects import Subject
from crucible.inputs.variation.atoms import Atoms
from crucible.values.nodes import NONE, Kind, Node, field, node_of, pair
from ouroboros.syntax.outline import outline_of

LISTS = {"list", "List", "Sequence", "MutableSequence", "Collection", "Iterable"}
DICTS = {"dict", "Dict", "Mapping", "MutableMapping"}
SETS = {"set": Kind.SET, "Set": Kind.SET, "AbstractSet": Kind.SET, "frozenset": Kind.FROZENSET}
STREAMS = {"Iterator", "Generator", "AsyncIterator", "AsyncIterable"}
ENUMS = ("Enum", "Flag", "Choices")
# A type may hold itself.
MAX_DEPTH = 4


def admitted(option: Hint) -> set[str]:
    """The kinds of node that it admits, where that is known."""
    name = option.name
    if name in LISTS | STREAMS:
        return {Kind.LIST, Kind.TUPLE, Kind.STREAM, Kind.SET}
    return {Kind.DICT} if name in DICTS else {SETS.get(name, name.lower())}


class Hints(HintReader):
    def __init__(self, code: Code, rng: Random, atoms: Atoms) -> None:
        super().__init__(code)
        self.rng, self.atoms = rng, atoms
        self.recorded: dict[str, list[Node]] = {}
        """Recorded objects, by the name of their class."""

    def inside(self, hint: ast.expr | None, node: Node, index: int) -> ast.expr | None:
        """The hint for one of its children. A dict's is handed on to its pairs."""
        if node.kind in (Kind.LET, Kind.DICT):
            return hint
        kind = Kind.DICT if node.kind == Kind.PAIR else node.kind
        option = next((each for each in self.options(hint) if kind in admitted(each)), None)
        given = option.arguments if option else ()
        if option and (kind == Kind.DICT or self.is_fixed(option)):
            return given[index] if index < len(given) else None
        return given[0] if given else None

    def is_literal(self, hint: ast.expr | None) -> bool:
        """Whether it allows only the strings or numbers that it lists."""
        names = {option.name for option in self.options(hint)}
        return "Literal" in names and not names & {"str", "int", "float"}

    def is_fixed(self, option: Hint) -> bool:
        is_open = any(isinstance(a, ast.Constant) and a.value is ... for a in option.arguments)
        return option.name.lower() == "tuple" and bool(option.arguments) and not is_open

    def invent(self, hint: ast.expr | None, depth: int = 0) -> Node | None:
        options = self.options(hint)
        if not options or depth > MAX_DEPTH:
            return None
        return self.make(self.rng.choice(options), depth + 1)

    def make(self, option: Hint, depth: int = 0) -> Node | None:
        if option.name == "Literal" and option.arguments:  # or it is a class of that name
            chosen = self.rng.choice(option.arguments)
            return node_of(chosen.value) if isinstance(chosen, ast.Constant) else None
        if maker := self._simple().get(option.name):
            return maker()
        if option.name in {*LISTS, *DICTS, *SETS, *STREAMS, "tuple", "Tuple"}:
            return self._container(option, depth)
        if option.name == "Callable" and option.arguments:
            answer = self.invent(option.arguments[-1], depth)
            return Node(Kind.CALLBACK, ["callback", False], answer) if answer else None
        if option.name in self.recorded and self.rng.random() < 0.7:
            return self.rng.choice(self.recorded[option.name])
        return self.construct(option.name, depth)

    def construct(self, name: str, depth: int = 0) -> Node | None:
        """An instance of one of the target's classes, made as any caller could make it."""
        found = self.code.class_named(name)
        if found is None:
            return None
        path, node = found
        full = f"{self.code.layout.module_name(path)}:{name}"
        if _derives_from(node, *ENUMS):
            return self._member(full, node)
        arguments = []
        for key, (hint, required) in self.constructor(name).items():
            value = self.invent(hint, depth) if required or self.rng.random() < 0.5 else None
            if value:
                arguments.append(field(key, value))
            elif required:
                return None
        return Node(Kind.CALL, full, *arguments)

    def other_member(self, dotted: str) -> Node | None:
        """If that names a member of one of the target's enums."""
        name = dotted.partition(":")[2].rpartition(".")[0].rpartition(".")[2]
        found = self.code.class_named(name)
        return self.construct(name) if found and _derives_from(found[1], *ENUMS) else None

    def _member(self, name: str, node: ast.ClassDef) -> Node | None:
        members = [each for each in outline_of(ast.Module(node.body, [])).values if each[0] != "_"]
        if not members:
            return None
        one, other = (Node(Kind.NAME, f"{name}.{each}") for each in self.rng.choices(members, k=2))
        if _derives_from(node, "Flag") and self.rng.random() < 0.5:
            return Node(Kind.VALUE, self.rng.choice(("operator:or_", "operator:xor")), one, other)
        return one

    def constructor(self, name: str) -> dict[str, tuple[ast.expr | None, bool]]:
        """The hint of each parameter of a class, and whether it is required."""
        found = self.code.class_named(name)
        if found is None:
            return {}
        if init := self.code.definitions(found[0]).get(f"{name}.__init__"):
            parameters = Subject(init).parameters.values()
            return {p.name: (p.hint, p.required) for p in parameters if not p.stars}
        declared = (node for node in found[1].body if isinstance(node, ast.AnnAssign))
        return {ast.unparse(node.target): (node.annotation, not node.value) for node in declared}

    def error(self, name: str) -> Node | None:
        if isinstance(getattr(builtins, name, None), type):
            return Node(Kind.CALL, f"builtins:{name}", node_of("failed"))
        found = self.code.class_named(name)
        if found is None:
            return None
        return Node(
            Kind.CALL, f"{self.code.layout.module_name(found[0])}:{name}", node_of("failed")
        )

    def _container(self, option: Hint, depth: int) -> Node | None:
        given, count = option.arguments, self.rng.randint(0, 3)
        if option.name in DICTS:
            parts = [self.invent(hint, depth) for _ in range(count) for hint in given[:2]]
        elif self.is_fixed(option):
            parts = [self.invent(hint, depth) for hint in given]
        else:
            parts = [self.invent(hint, depth) for _ in range(count) for hint in given[:1]]
        items = [part for part in parts if part]
        if len(items) < len(parts):
            return None
        if option.name in DICTS:
            return Node(Kind.DICT, None, *map(pair, items[::2], items[1::2]))
        if option.name in STREAMS or (option.name == "Iterable" and self.rng.random() < 0.5):
            return Node(Kind.STREAM, option.name.startswith("Async"), *items)
        return Node(
            Kind.LIST if option.name in LISTS else SETS.get(option.name, Kind.TUPLE), None, *items
        )

    def _simple(self) -> dict[str, Callable[[], Node]]:
        rng, atoms = self.rng, self.atoms

        def made(name: str, *arguments: object) -> Node:
            return Node(Kind.VALUE, name, *map(node_of, arguments))

        def day() -> tuple[int, int, int]:
            return rng.choice((2000, 2023, 2024, 2030)), rng.randint(1, 12), rng.randint(1, 28)

        def moment() -> tuple[int, int, int]:
            return rng.choice((0, 12, 23)), rng.choice((0, 30, 59)), rng.choice((0, 59))

        return {
            "None": lambda: NONE,
            "bool": lambda: node_of(rng.random() < 0.5),
            "int": lambda: node_of(atoms.integer(rng.randint(0, 9))),
            "float": lambda: node_of(atoms.real(1.5)),
            "str": lambda: node_of(atoms.text("ab")),
            "bytes": lambda: node_of(atoms.text("ab").encode(errors="replace")),
            "Decimal": lambda: made("decimal:Decimal", f"{atoms.real(1.5):.{rng.randint(0, 3)}f}"),
            "Fraction": lambda: made("fractions:Fraction", atoms.integer(1), rng.randint(1, 8)),
            "date": lambda: made("datetime:date", *day()),
            "time": lambda: made("datetime:time", *moment()),
            "datetime": lambda: made("datetime:datetime", *day(), *moment()),
            "timedelta": lambda: made("datetime:timedelta", rng.randint(-1, 3), atoms.integer(60)),
            "slice": lambda: made(
                "builtins:slice", *rng.choices((None, None, 0, 1, 2, -1), k=2), None
            ),
            "EnumMeta": lambda: Node(Kind.STANDIN, ["enumeration"]),
            "EnumType": lambda: Node(Kind.STANDIN, ["enumeration"]),
            "Path": lambda: Node(Kind.PLACE, ["file", False]),
        }


def _derives_from(node: ast.ClassDef, *endings: str) -> bool:
    return any(ast.unparse(base).endswith(endings) for base in node.bases)
