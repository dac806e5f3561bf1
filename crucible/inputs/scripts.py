"""Writing a case as Python. The probe runs this, and a user reads the same lines in a test."""

import ast
import builtins
import inspect
import keyword
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from crucible.inputs.cases import LATER, NO_ARGUMENTS, RECEIVER, Case, Step
from crucible.inputs.subjects import CallStyle
from crucible.values.literals import container, literal
from crucible.values.nodes import ATOMS, NONE, Kind, Node, bare, fields, holds
from ouroboros.syntax.names import bindings_in
from probe import messages
from probe.observe import surroundings
from probe.values import standins

FIXTURES = ("pytest", "tmp_path", "monkeypatch", "capsys", "caplog", "recwarn", "caught", "before")
EFFECTS = ("later", "stdout", "stderr", "logs", "warnings", "files", "process", "views")
SURROUNDINGS = [name for name, each in vars(surroundings).items() if inspect.isfunction(each)]
RESERVED = frozenset(
    {*vars(standins), *vars(builtins), *SURROUNDINGS, *keyword.kwlist, *FIXTURES, *EFFECTS}
)
UNCHANGING = {*ATOMS, Kind.NAME, Kind.VALUE, Kind.HOLE}


class Unwritable(Exception):
    """The case holds a value that no source can make."""


@dataclass(frozen=True)
class Script:
    imports: tuple[str, ...]
    setup: tuple[str, ...]
    steps: tuple[tuple[str, str], ...]
    """A variable for the result, and the call."""
    watch: tuple[str, ...]
    """The variables whose state is compared afterwards."""
    later: str
    drive: str
    seed: int
    environ: tuple[tuple[str, str], ...]
    varied: bool
    surroundings: tuple[str, ...] = ()
    fresh: bool = False
    supposed: tuple[str, str, str] | None = None
    """A source, the value that it really gives, and the one that it is to give."""

    def orders(self, counted: bool = False) -> messages.Script:
        return {
            "setup": "\n".join((*self.imports, *self.setup)),
            "steps": self.steps,
            "watch": self.watch,
            "later": self.later,
            "drive": self.drive,
            "seed": self.seed,
            "environ": self.environ,
            "surroundings": self.surroundings,
            "supposed": self.supposed,
            "varied": self.varied,
            "counted": counted,
        }

    @cached_property
    def size(self) -> int:
        lines = (
            *self.setup,
            *(call for _, call in self.steps),
            self.later,
            self.drive,
            *self.surroundings,
            *(self.supposed or ())[2:],
        )
        return sum(map(len, lines)) + len(self.environ)

    def __str__(self) -> str:
        variables = (f"os.environ[{name!r}] = {value!r}" for name, value in self.environ)
        around = [f"# with {each}:" for each in self.surroundings]
        if self.fresh:
            around.append("# in a fresh interpreter:")
        later = " ".join(call for _, call in self.steps[1:])
        calls = (
            f"{name} = {call}" if re.search(rf"\b{name}\b", later) else call
            for name, call in self.steps
        )
        return "\n".join((*around, *variables, *self.setup, *calls))


@dataclass(frozen=True)
class Test:
    name: str
    imports: tuple[str, ...]
    body: tuple[str, ...]
    fresh: bool = False
    """Whether it needs an interpreter that has imported nothing of the target."""


def script_of(case: Case, writer: "Writer | None" = None) -> Script:
    writer = writer or Writer()
    for _, node in case.slots():
        writer.learn(node)
    if case.receiver:
        writer.holders[""] = writer.variable(_noun(case.receiver), case.receiver)
    if case.written:
        calls = [writer.source(case.written, case.watched)]
    else:
        receivers = [writer.holders.get("", "")] * len(case.steps)
        if case.receiver and case.renewed:
            receivers[-1] = writer.expression(case.receiver)
        calls = [*map(writer.call, case.steps, receivers)]
    if case.edited:
        calls.insert(-1, "edit_files()")
    calls += case.then
    results = [writer.fresh("result") for _ in calls]
    later = writer.expression(dict(case.slots()).get(LATER, NO_ARGUMENTS))
    drive = ", ".join(map(writer.expression, case.drive))
    return Script(
        imports=tuple(writer.imports),
        setup=tuple(writer.lines),
        steps=tuple(zip(results, calls, strict=True)),
        watch=tuple(writer.watch),
        later=later,
        drive=drive,
        seed=case.seed,
        environ=case.environ,
        varied=case.varied,
        surroundings=case.surroundings,
        fresh=case.fresh,
        supposed=case.supposed and (*case.supposed[:2], _plain(case.supposed.value)),
    )


def _plain(node: Node) -> str:
    """A literal, but for its holes."""
    if node.kind == Kind.HOLE:
        return _hole(*node.data)
    text = (
        literal(node) if node.kind in ATOMS else container(node.kind, [*map(_plain, node.children)])
    )
    if text is None or text.startswith(("float(", "complex(", "frozenset(")):
        raise Unwritable
    return text


def _hole(number: int, kind: str) -> str:
    value = f"{messages.HOLES}[{number}]"
    return f"{value}.encode('latin-1')" if kind == Kind.BYTES else value


class Writer:
    def __init__(self) -> None:
        self.imports: list[str] = []
        self.lines: list[str] = []
        self.watch: list[str] = []
        self.holders: dict[str, str] = {}
        """The variable for each parameter, and for the receiver under `""`."""
        self._taken: set[str] = set()
        self._imported: dict[tuple[str, str], str] = {}
        self._labelled: dict[str, Node] = {}
        self._variables: dict[object, str] = {}
        self._standins = self._shares = 0
        self._spellings: dict[str, str] = {}
        self._spelt: list[str] = []
        """Each use of a name so far."""

    def learn(self, node: Node) -> None:
        if node.kind == Kind.LET:
            self._labelled[node.data] = node.inner
        for child in node.children:
            if not child.written and child.children:
                self.learn(child)

    def fresh(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self._taken or name in RESERVED:
            number += 1
            name = f"{wanted}_{number}"
        self._taken.add(name)
        return name

    def variable(self, name: str, node: Node) -> str:
        """A name for a value that may change, so that it can be looked at afterwards."""
        if node.kind in UNCHANGING:
            return self.expression(node)
        if id(node) not in self._variables:
            if node.kind in (Kind.LET, Kind.REF):
                variable = self._shared(node.data, name)
            else:
                variable = self._assign(name, self.expression(node))
            self._variables[id(node)] = variable
            self.watch.append(variable)
        return self._variables[id(node)]

    def source(self, text: str, watched: Sequence[str]) -> str:
        """Take all but its last statement as set-up, and return that."""
        *setup, call = ast.parse(text).body
        self.lines += map(ast.unparse, setup)
        bound = bindings_in(ast.Module(setup, []))
        self.watch += (name for name in watched if name in bound)
        self._taken.update(bound)
        return ast.unparse(call)

    def call(self, step: Step, receiver: str) -> str:
        subject, given, by_position = step.subject, [], True
        for holder in (
            node.data[0] for node in step.arguments.values() if node.kind == Kind.REENTRANT
        ):
            if holder in step.arguments:
                self.holders[holder] = self.variable(holder, step.arguments[holder])
        for name, parameter in subject.parameters.items():
            node = step.arguments.get(name)
            if node is None or (parameter.stars and not bare(node).children):
                by_position = False
                continue
            # An option reads better by name, but must not be named in front of *args.
            by_name = bool(parameter.default) if step.by_name is None else step.by_name
            named = parameter.keyword_only or (by_name and not _needs_position(step, name))
            by_position = by_position and not named
            prefix = parameter.stars or ("" if by_position else f"{name}=")
            given.append(prefix + self.variable(name, node))
        arguments, attribute = ", ".join(given), subject.attribute
        match subject.calling:
            case CallStyle.CONSTRUCTOR:
                return f"{self.name(subject.owner)}({arguments})"
            case CallStyle.FUNCTION:
                owner = subject.owner if subject.owner.endswith(":") else f"{subject.owner}."
                function = self.name(owner + attribute)
                if subject.definition.is_command:
                    function = f"body_of({function})"
                return f"{function}({arguments})"
            case _ if not receiver:
                raise Unwritable
            case CallStyle.GETTER:
                return f"{receiver}.{attribute}"
            case CallStyle.SETTER:
                return f"setattr({receiver}, {attribute!r}, {arguments})"
        return f"{receiver}.{attribute}({arguments})"

    def name(self, dotted: str) -> str:
        if dotted not in self._spellings:
            self._spellings[dotted] = self._imported_name(dotted)
        self._spelt.append(dotted)
        return self._spellings[dotted]

    def _imported_name(self, dotted: str) -> str:
        module, _, qualname = dotted.partition(":")
        top, dot, rest = qualname.partition(".")
        if not all(part.isidentifier() for part in f"{module}.{qualname}".rstrip(".").split(".")):
            raise Unwritable
        if module == "builtins" and top:
            return qualname
        if (module, top) not in self._imported:
            wanted = top or module.rpartition(".")[2]
            alias = self._imported[module, top] = self.fresh(wanted)
            statement = f"from {module} import {top}" if top else f"import {module}"
            self.imports.append(
                statement if alias == (top or module) else f"{statement} as {alias}"
            )
        return self._imported[module, top] + dot + rest

    def expression(self, node: Node) -> str:
        """A varied case shares nearly all its nodes with its parent, so most are written once."""
        if node.written:
            text, names = node.written
            if not names or [*map(self.name, names)] == [*names.values()]:
                return text
        numbered, first = (self._standins, self._shares), len(self._spelt)
        text = self._expression(node)
        if numbered == (self._standins, self._shares):
            node.written = text, {name: self._spellings[name] for name in self._spelt[first:]}
        return text

    def _expression(self, node: Node) -> str:
        kind, data = node.kind, node.data
        if kind in ATOMS:
            return literal(node)
        match kind:
            case Kind.LET | Kind.REF:
                return self._shared(data, "shared")
            case Kind.NAME:
                return self.name(data)
            case Kind.HOLE:
                return _hole(*data)
            case Kind.OBJECT:
                return self._restored(self._blank(node), node)
            case Kind.PLACE:
                path = f"place({data[0]!r}, {{{', '.join(self._pairs(node))}}})"
                return f"str({path})" if data[1] else path
            case Kind.FIELD if data.isidentifier() and not keyword.iskeyword(data):
                return f"{data}={self.expression(node.inner)}"
            case Kind.FIELD:
                return f"**{{{data!r}: {self.expression(node.inner)}}}"
        parts = [self.expression(child) for child in node.children]
        return container(kind, parts) or self._made(kind, data, parts)

    def _made(self, kind: str, data: Any, parts: list[str]) -> str:
        match kind:
            case Kind.CALL | Kind.VALUE:
                maker = self.name(data)
            case Kind.CALLBACK:
                name, is_awaited = data
                maker, parts = kind, [self._label(name), *parts, *_flag("awaited", is_awaited)]
            case Kind.STREAM:
                maker, parts = "async_stream" if data else "stream", [self._label("items"), *parts]
            case Kind.MOCK:
                maker, parts = "mock", [repr(data), self._label("mock"), *parts]
            case Kind.STUB:
                maker, parts = "stub", [repr(data), *parts]
            case Kind.OFFERING | Kind.SUBCLASSED:
                maker, parts = kind, [*parts, *map(repr, data)]
            case Kind.DATABASE:
                script, by_name, *_ = data
                maker, parts = kind, [repr(script), *_flag("rows_by_name", by_name)]
            case Kind.LOCK:
                maker, parts = kind, _flag("reentrant", data[0])
            case Kind.STANDIN:
                maker, parts = data[0], [*map(repr, data[1:]), *parts]
            case Kind.REENTRANT if data[0] in self.holders:
                action = f"lambda itself: {self.holders[data[0]]}.{data[1]}"
                maker, parts = kind, [self._label("callback"), action]
            case Kind.RAISE | Kind.REDUCED:
                maker = "Raises" if kind == Kind.RAISE else "rebuilt"
            case _:
                raise Unwritable
        return f"{maker}({', '.join(parts)})"

    def _shared(self, label: str, wanted: str) -> str:
        """An object that is referred to twice. It is made empty first, as it may hold itself."""
        self._shares += 1
        if label in self._variables:
            return self._variables[label]
        if label not in self._labelled:
            raise Unwritable
        node = self._labelled.pop(label)
        if node.kind == Kind.OBJECT:
            name = self._variables[label] = self._assign(_noun(node), self._blank(node))
            self.lines.append(self._restored(name, node))
        elif node.kind in (Kind.LIST, Kind.DICT) and holds(node, Kind.REF):
            name = self._variables[label] = self._assign(wanted, self.expression(node.having()))
            fill = "extend" if node.kind == Kind.LIST else "update"
            self.lines.append(f"{name}.{fill}({self.expression(node)})")
        else:
            name = self._variables[label] = self._assign(wanted, self.expression(node))
        return name

    def _assign(self, wanted: str, expression: str) -> str:
        name = self.fresh(wanted)
        self.lines.append(f"{name} = {expression}")
        return name

    def _blank(self, node: Node) -> str:
        payload = [self.expression(fields(node)[""])] if "" in fields(node) else []
        return f"blank({', '.join((self.name(node.data), *payload))})"

    def _restored(self, instance: str, node: Node) -> str:
        state = [self.expression(child) for child in node.children if child.data]
        return f"restore({', '.join((instance, *state))})"

    def _pairs(self, node: Node) -> list[str]:
        return [f"{name!r}: {self.expression(value)}" for name, value in fields(node).items()]

    def _label(self, name: str) -> str:
        self._standins += 1
        return repr(f"{name}#{self._standins}")


def _flag(name: str, is_set: bool) -> list[str]:
    return [f"{name}=True"] if is_set else []


def _needs_position(step: Step, name: str) -> bool:
    only = (arg.arg for arg in step.subject.definition.node.args.posonlyargs)
    starred = (p.name for p in step.subject.parameters.values() if p.stars == "*")
    is_marked = name.startswith("__") or step.subject.calling is CallStyle.SETTER
    return (
        is_marked
        or name in only
        or any(bare(step.arguments.get(s, NONE)).children for s in starred)
    )


def _noun(node: Node) -> str:
    node = bare(node)
    if node.kind == Kind.SUBCLASSED:
        return _noun(node.inner)
    name = re.split("[:.]", node.data)[-1] if node.kind in (Kind.OBJECT, Kind.CALL) else RECEIVER[1]
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().strip("_") or RECEIVER[1]
