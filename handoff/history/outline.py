"""What a module defines, name by name: enough to tell whether two changes depend on each other."""

import ast
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

from ouroboros.syntax import source
from ouroboros.syntax.names import Mentions
from ouroboros.syntax.outline import definitions_in, interface_of
from ouroboros.syntax.trees import header_only


@dataclass(frozen=True)
class DefinedName:
    code: str
    shape: str
    """What its users rely on: all of it, or for a function how it is called."""
    mentions: frozenset[str]


Outline = Mapping[str, frozenset[DefinedName]]
"""By qualified name. A name can be bound more than once, and statements that bind none share ""."""


@functools.lru_cache(maxsize=32)
def outline(content: bytes | None) -> Outline:
    """Raises `source.Unreadable`."""
    found: dict[str, frozenset[DefinedName]] = {}
    body = source.parse(content or b"").body
    lines = source.lines_of(source.decode(content or b""))
    for name, node in definitions_in(body):
        is_function = isinstance(node, source.FunctionNode)
        defined = _function(_Written.of(node, lines)) if is_function else _defined_by(node)
        found[name] = found.get(name, frozenset()) | {defined}
    return found


def differences(before: Outline, after: Outline) -> Outline:
    """The names that differ, each with what it is bound to afterwards."""
    names = (name for name in {*before, *after} if before.get(name) != after.get(name))
    return {name: after.get(name, frozenset()) for name in names}


@dataclass(frozen=True)
class _Written:
    """A function, known by its text: the versions of a file share nearly all of theirs."""

    text: str
    node: ast.stmt = field(compare=False)

    @classmethod
    def of(cls, node: ast.stmt, lines: list[str]) -> "_Written":
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        return cls("".join(lines[first - 1 : node.end_lineno]), node)


@functools.lru_cache(maxsize=1024)
def _function(written: _Written) -> DefinedName:
    return _defined_by(written.node)


def _defined_by(node: ast.stmt) -> DefinedName:
    own = header_only(node) if isinstance(node, ast.ClassDef) else node  # members have their own
    words = Mentions.of(own)
    mentions = frozenset(words.names | words.attributes | words.imported)
    return DefinedName(ast.dump(own), interface_of(node), mentions)
