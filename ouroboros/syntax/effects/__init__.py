"""Side effects, read from source: for Mirror's spec, and to refuse a rewrite that gains one."""

import functools

from ouroboros.syntax import source
from ouroboros.syntax.effects.catalogue import Kind
from ouroboros.syntax.effects.flow import Node, trace
from ouroboros.syntax.effects.link import link
from ouroboros.syntax.effects.names import Names
from ouroboros.syntax.effects.outline import outline

__all__ = ["Kind", "gained_effects"]

# Deep enough for any relative import, and the name of nothing that could be imported.
_PACKAGE = ".".join("-" * 20)
_MODULE = f"{_PACKAGE}.-"


def gained_effects(before: bytes | str, after: bytes | str) -> list[str]:
    """A phrase for each new kind of effect in a rewritten module. Empty if it gains none.

    Each function is compared with its old self, through the calls inside the module, so moving
    an effect into a helper gains nothing. Raises `source.Unreadable`.
    """
    old, new = _nodes(before), _nodes(after)
    anywhere = {kind for node in old.values() for kind in node.effects} | {Kind.ARGUMENTS}
    return [
        f"{f'`{name}`' if name else 'importing the module'} gains an effect on {kind} "
        f"({cause.replace('-.', '')})"
        for name, node in new.items()
        if name in old or not node.callers
        for kind, (cause, _) in sorted(node.effects.items())
        if kind not in (old[name].effects if name in old else anywhere)
    ]


@functools.lru_cache(maxsize=4)
def _nodes(code: bytes | str) -> dict[str, Node]:
    outlined, bodies = outline(source.shared_tree(code), _MODULE, _PACKAGE)
    return {
        qualname: node
        for (_, qualname), node in trace({_MODULE: link(bodies, Names([outlined]))}).items()
    }
