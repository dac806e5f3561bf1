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

    def __str__(self) -> str:
        return self.owner + self.name


def shared_sources(
    codes: Sequence[Code], changed: Sequence[Sequence[Definition]]
) -> dict[Definition, dict[Span, str]]:
    """For each changed function of either version: the name of the source at each such place."""
    ours = {each.node.name for own in changed for each in own}
    places = {
        each: dict(_sources(code, each, ours))
        for code, own in zip(codes, changed, strict=True)
        for each in own
    }
    old, new = ({source for each in own for source in places[each].values()} for own in changed)
    lone = (each for each in old ^ new if each.name.removesuffix("()") not in PLAIN_METHODS)
    uneven = {each.owner for each in lone if each.owner}
    written = {name for each in places for name in _written(each)}
    fair = {each for each in old & new if each.owner not in uneven and each.name not in written}
    return {
        each: {span_of(node): str(source) for node, source in own.items() if source in fair}
        for each, own in places.items()
    }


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
                    yield node, Source("", f"{found.name}()")
            case ast.Call(ast.Attribute(ast.Name(holder), name)):
                if holder == "self" or code.paths_defining(name):
                    yield node, Source(SELF if holder == "self" else OTHERS, f"{name}()")
            case ast.Attribute(ast.Name(holder), name, ast.Load()) if node not in called:
                is_constant = name.isupper() or name.startswith("__")
                if not (is_constant or name in changed or code.candidates(function.path, holder)):
                    yield node, Source(SELF if holder == "self" else OTHERS, name)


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
