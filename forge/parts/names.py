"""What a piece of code defines and mentions. Mentions err towards more."""

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ouroboros.syntax.names import IMPORTS, Mentions
from ouroboros.syntax.outline import definitions_in, interface_of

NAMES_IN_A_STRING = re.compile(r"[\w.\[\]|]+(?:(?:, | \| )[\w.\[\]]+)*")
"""A name for `getattr`, `__all__` or `__slots__`, or a quoted type hint."""


@dataclass(frozen=True)
class NameUses:
    defined: Mapping[str, str] = field(default_factory=dict)
    """Each name, with what its users rely on: for a function, how it is called."""
    words: frozenset[str] = frozenset()
    """Names as they are, and attributes with a dot in front."""
    written: frozenset[str] = frozenset()
    """The attributes that it assigns."""
    read: frozenset[str] = frozenset()

    @classmethod
    def of(cls, nodes: Iterable[ast.AST]) -> "NameUses":
        nodes = list(nodes)
        found = Mentions.of(*nodes)
        quoted = (text for text in found.strings if NAMES_IN_A_STRING.fullmatch(text))
        in_strings = {word for text in quoted for word in re.findall(r"\w+", text)}
        taken = {alias.name for node in found.every(ast.ImportFrom) for alias in node.names}
        return cls(
            defined={
                name: interface_of(node)
                for name, node in definitions_in(nodes)
                if name and "." not in name
            },
            words=_dotted(found.attributes | taken | in_strings) | found.names | in_strings,
            written=_dotted(found.attributes_written),
            read=_dotted(found.attributes_read),
        )


def _dotted(attributes: Iterable[str]) -> frozenset[str]:
    return frozenset(f".{name}" for name in attributes)


def imported_words(module: ast.Module) -> set[str]:
    """The names of the modules that it may import, without their packages."""
    imports = (node for node in ast.walk(module) if isinstance(node, IMPORTS))
    return {word for node in imports for word in re.findall(r"\w+", ast.unparse(node))}
