"""What a module defines, name by name: enough to tell whether two changes depend on each other."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass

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


def outline(content: bytes | None) -> Outline:
    """Raises `source.Unreadable`."""
    found: dict[str, frozenset[DefinedName]] = {}
    for name, node in definitions_in(source.parse(content or b"").body):
        found[name] = found.get(name, frozenset()) | {_defined_by(node)}
    return found


def differences(before: Outline, after: Outline) -> Outline:
    """The names that differ, each with what it is bound to afterwards."""
    names = (name for name in {*before, *after} if before.get(name) != after.get(name))
    return {name: after.get(name, frozenset()) for name in names}


def _defined_by(node: ast.stmt) -> DefinedName:
    own = header_only(node) if isinstance(node, ast.ClassDef) else node  # members have their own
    words = Mentions.of(own)
    mentions = frozenset(words.names | words.attributes | words.imported)
    return DefinedName(ast.dump(own), interface_of(node), mentions)
