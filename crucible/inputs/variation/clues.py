"""What the code says about its inputs: its constants, and the types and errors that it expects."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from crucible.change.code import Definition
from crucible.values.nodes import SCALARS, Kind, Wire, value_of, walk

DOCUMENTED = re.compile(r"\b(Decimal|Fraction|float|bytes|datetime|timedelta)\b")
# A longer text is a message or a template, and no input.
MAX_CONSTANT_LENGTH = 200
QUOTED_WORD = re.compile(rb"""['"](\w{3,30})['"]""")
VARIABLE = re.compile(
    r"(?:environ\.get\(|environ\[|getenv\()'(\w+)'|'(\w+)' (?:not )?in \S*environ"
)
MAX_RELATIVES = 2
TABLE_ROW = rb"""(?m)^[ \t]*\(?(r?)(['"])(.+)\2[,:] *[\w.]*%b\)?,\r?$"""
MAX_ROWS = 8  # a name that more rows have says little about any


class Clues:
    def __init__(self) -> None:
        self.strings: dict[str, None] = {}
        self.words: set[str] = set()
        """The same strings in upper case."""
        self.relatives: list[str] = []
        self.numbers: dict[float, None] = {}
        self.patterns: dict[str, None] = {}
        self.errors: dict[str, None] = {}
        """Names of the exceptions that it handles."""
        self.tested: dict[str, dict[str, None]] = defaultdict(dict)
        """The types that each name is tested for."""
        self.documented: dict[str, None] = {}
        self.ducks: dict[str, set[str]] = {}
        """What is used of each name whose attributes the code asks about."""
        self.variables: dict[str, None] = {}
        """Of the environment."""
        self.needed_keys: set[str] = set()
        self.optional_keys: set[str] = set()
        self.defaults: dict[str, object] = {}
        """The literal that stands in for such a key, where the code gives one."""

    def read(self, definition: Definition, surface: Mapping[str, Any]) -> None:
        """Learn from a function, and from the variables that it mentions."""
        docstring = ast.get_docstring(definition.node) or ""
        self.documented.update(dict.fromkeys(DOCUMENTED.findall(docstring)))
        for statement in definition.node.body[bool(docstring) :]:
            for node in ast.walk(statement):
                self._read(node)
        for found in VARIABLE.finditer(ast.unparse(definition.node)):
            self.variables[found[1] or found[2]] = None
        owners = (
            f"{definition.module}:",
            f"{definition.module}:{'.'.join(definition.function.classes)}.",
        )
        for name in sorted(definition.mentions):
            for owner in owners:
                entry = surface.get(owner + name.lstrip("."), {})
                if entry.get("kind") == "value" and "facts" in entry:
                    self.read_value(entry["facts"])

    def read_relatives(self, sources: Iterable[bytes]) -> None:
        """Add the words elsewhere in the target that begin or end with one of ours.

        They tell an exact match from a partial one, where a made-up word would not get that far.
        """
        quoted = {word.decode() for source in sources for word in QUOTED_WORD.findall(source)}
        ordered = sorted(quoted, key=lambda word: (len(word), word))
        for known in [word for word in self.strings if len(word) > 1 and word.isalnum()]:
            related = (
                w for w in ordered if w != known and (w.startswith(known) or w.endswith(known))
            )
            self.relatives += islice(related, MAX_RELATIVES)

    def read_tables(self, sources: Collection[bytes], members: Iterable[str]) -> None:
        """Add the text or pattern that a table pairs with one of these, as a lexer's rules do."""
        for member in members:
            pattern = TABLE_ROW % re.escape(member).encode()
            rows = [row for source in sources for row in re.findall(pattern, source)]
            for raw, _, text in rows if len(rows) <= MAX_ROWS else ():
                (self.patterns if raw else self.strings)[text.decode(errors="replace")] = None

    def read_ducks(self, definition: Definition) -> None:
        nodes = list(ast.walk(definition.node))
        for node in nodes:
            match node:
                case ast.Call(func=ast.Name("hasattr" | "getattr"), args=[ast.Name(name), *_]):
                    self.ducks[name] = {used for each in nodes for used in _uses(each, name)}

    def read_value(self, node: Wire) -> None:
        for _, inner in list(walk(node))[:400]:
            if inner.kind == Kind.VALUE and inner.data == "re:compile":
                pattern, flags = inner.children[:2]
                if pattern.kind == Kind.STR:
                    self.patterns[("(?x)" if flags.data & re.VERBOSE else "") + pattern.data] = None
            elif inner.kind in SCALARS:
                self._note(value_of(inner))

    def sizes(self, least: int, most: int) -> list[int]:
        """The code's whole numbers in that range, which may be limits on a length or a count."""
        return sorted({n for n in self.numbers if isinstance(n, int) and least <= n <= most})

    def _note(self, value: object) -> None:
        if isinstance(value, str) and 0 < len(value) < MAX_CONSTANT_LENGTH:
            self.strings[value] = None
            self.words.add(value.upper())
        elif isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e200:
            self.numbers[value] = None

    def _read(self, node: ast.AST) -> None:
        match node:
            case ast.Constant(value):
                self._note(value)
            case ast.ExceptHandler(type=ast.expr() as caught):
                self.errors.update(dict.fromkeys(_names([caught])))
            case ast.Call(func=ast.Name("suppress") | ast.Attribute(attr="suppress"), args=caught):
                self.errors.update(dict.fromkeys(_names(caught)))
            case ast.Call(func=ast.Name("isinstance"), args=[subject, kinds]):
                self.tested[ast.unparse(subject)].update(dict.fromkeys(_names([kinds])))
            case ast.Compare(
                left=ast.Call(func=ast.Name("type"), args=[subject]), comparators=kinds
            ):
                self.tested[ast.unparse(subject)].update(dict.fromkeys(_names(kinds)))
            case ast.Call(func=ast.Name("float"), args=[ast.Name(name)]):
                self.tested[name]["Decimal"] = None  # so it takes any kind of number
            case ast.Compare(left=subject, comparators=[ast.Constant(None)]):
                self.tested[ast.unparse(subject)]["None"] = None
            case ast.BoolOp(ast.Or(), [ast.Name(name), ast.Constant() | ast.List() | ast.Dict()]):
                self.tested[name]["None"] = None  # which is what such a fallback is for
            case ast.Subscript(slice=ast.Constant(str(key)), ctx=ast.Load()):
                self.needed_keys.add(key)
            case ast.Compare(left=ast.Constant(str(key)), ops=[ast.In() | ast.NotIn()]):
                self.optional_keys.add(key)
            case ast.Call(
                ast.Attribute(attr="get" | "pop" | "setdefault"), [ast.Constant(str(key)), *rest]
            ):
                self.optional_keys.add(key)
                with suppress(ValueError, TypeError, IndexError):
                    self.defaults[key] = ast.literal_eval(rest[0])


def _names(expressions: Iterable[ast.expr]) -> list[str]:
    found = []
    for expression in expressions:
        match expression:
            case ast.Tuple(parts) | ast.List(parts):
                found += _names(parts)
            case ast.BinOp(left=left, right=right):
                found += _names([left, right])
            case ast.Name(name) | ast.Attribute(attr=name):
                found.append(name)
    return found


def _uses(node: ast.AST, name: str) -> list[str]:
    match node:
        case ast.Attribute(value=ast.Name(owner), attr=used) if owner == name:
            return [used]
        case ast.Call(
            ast.Name("hasattr" | "getattr"), [ast.Name(owner), ast.Constant(str(used)), *_]
        ):
            return [used] * (owner == name)
        case ast.Subscript(value=ast.Name(owner)):
            return ["__getitem__"] * (owner == name)
        case ast.For(iter=ast.Name(owner)) | ast.comprehension(iter=ast.Name(owner)):
            return ["__iter__"] * (owner == name)
        case ast.Call(ast.Name("len"), [ast.Name(owner)]):
            return ["__len__"] * (owner == name)
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[ast.Name(owner)]):
            return ["__contains__"] * (owner == name)
    return []
