"""Where the changed code takes a value from the rest of the project, alike in both versions.

A *source* is an attribute that it reads, or an unchanged function that it calls. Both versions can
be given another value there, and must then still agree: see `compare/suppositions.py`. That is fair
only if neither has another way to that value. So a source that one of them changes is left out,
and so are all members of `self`, or of the other objects, if only one version uses some member.
"""

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from crucible.change.code import Code, Definition
from crucible.change.swaps import Span, span_of
from crucible.change.tracing import PLAIN_METHODS
from ouroboros.syntax.effects.catalogue import CHANGES_RECEIVER
from ouroboros.syntax.names import last_name
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.statements import Need, Statement
from ouroboros.syntax.trees import Header, all_statements, header_only, running

SELF, OTHERS = "self.", "."


class Source(NamedTuple):
    owner: str
    """`SELF`, `OTHERS` for any other object, or empty for a function."""
    name: str
    arguments: str = ""
    """Of a call, as they are written. With others, it is another source."""

    def __str__(self) -> str:
        return self.owner + self.name + self.arguments


class Sources:
    def __init__(self, codes: Sequence[Code], pairs: Sequence[Sequence[Definition | None]]) -> None:
        """Of the changed functions, each in both versions."""
        own = [[each for pair in pairs if (each := pair[side])] for side in (0, 1)]
        names = {each.node.name for side in own for each in side}
        self._places = {
            each: dict(_sources(code, each, names))
            for code, side in zip(codes, own, strict=True)
            for each in side
        }
        self._helpers = [[p[side] for p in pairs if p[side] and not all(p)] for side in (0, 1)]
        self._written = {name for each in self._places for name in _written(each)}

    def places_in(self, function: Definition) -> dict[Span, str]:
        return {span_of(node): str(source) for node, source in self._places[function].items()}

    def shared_by(self, pair: Sequence[Definition | None]) -> set[str]:
        """Those that may be given other values, with the helpers that only one version has."""
        old, new = (self._used(function, side) for side, function in enumerate(pair))
        lone = {(s.owner, s.name) for s in old} ^ {(s.owner, s.name) for s in new}
        uneven = {owner for owner, name in lone if owner and name not in PLAIN_METHODS}
        unfair = self._written | {each.name for each in old ^ new}
        return {
            str(each) for each in old & new if each.owner not in uneven and each.name not in unfair
        }

    def lone_in(self, pair: Sequence[Definition | None]) -> set[str]:
        """Those that only one version of a function takes."""
        old, new = (self._used(function, side) for side, function in enumerate(pair))
        return {*map(str, old ^ new)} if all(pair) else set()

    def _used(self, function: Definition | None, side: int) -> set[Source]:
        family = [function] if function else []
        for caller in family:
            words = {word.lstrip(".") for word in caller.mentions}
            helpers = (each for each in self._helpers[side] if each and each.node.name in words)
            family += [each for each in helpers if each not in family]
        return {source for each in family for source in self._places[each].values()}


def feeding(
    listed: Sequence[Statement], needs: Mapping[Header, Need], sources: Mapping[Span, str]
) -> list[str]:
    """The sources in the changed statements, then in those that set their variables, and so on."""
    found = [each for each in listed if needs[each.node] >= Need.TO_RUN]
    inner = (each.node for each in listed if isinstance(each.node, FunctionNode))
    edited = {n.name for n in inner if any(each.node in all_statements(n) for each in found)}
    found += (each for each in listed if each.names & edited and each not in found)
    for statement in found:
        found += [each for each in listed if each.binds & statement.names and each not in found]
    spans = (span_of(node) for each in found for node in running(header_only(each.node)))
    return [*dict.fromkeys(sources[span] for span in spans if span in sources)]


def _sources(
    code: Code, function: Definition, changed: Collection[str]
) -> Iterator[tuple[ast.expr, Source]]:
    nodes = [node for statement in function.node.body for node in running(statement)]
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    for node in nodes:
        match node:
            case ast.Call(callee) if last_name(callee) in changed:
                pass
            case ast.Call(callee) if found := code.resolve(function.path, callee):
                if found.qualname in code.functions(found.path):
                    yield node, Source("", found.name, _arguments(node))
            case ast.Call(ast.Attribute(holder, name)):
                if _owner(holder) == SELF or code.paths_defining(name):
                    yield node, Source(_owner(holder), name, _arguments(node))
            case ast.Attribute(holder, name, ast.Load()) if node not in called:
                is_constant = name.isupper() or (name.startswith("__") and name != "__name__")
                is_global = isinstance(holder, ast.Name) and code.candidates(
                    function.path, holder.id
                )
                if not (is_constant or name in changed or is_global):
                    yield node, Source(_owner(holder), name)


def _owner(holder: ast.expr) -> str:
    return SELF if isinstance(holder, ast.Name) and holder.id == "self" else OTHERS


def _arguments(call: ast.Call) -> str:
    return f"({', '.join(map(ast.unparse, (*call.args, *call.keywords)))})"


def _written(function: Definition) -> Iterator[str]:
    """The attributes that it sets, or changes in place."""
    for node in running(function.node):
        match node:
            case ast.Attribute(_, name, ast.Store() | ast.Del()):
                yield name
            case ast.Subscript(ast.Attribute(_, name), _, ast.Store() | ast.Del()):
                yield name
            case ast.Attribute(ast.Attribute(_, name), method) if method in CHANGES_RECEIVER:
                yield name
