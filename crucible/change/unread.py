"""The sources that we cannot read, and that may use what changed elsewhere.

A changed public function is compared for every caller. All else is judged through its users, and
a file that does not parse shows none. So its words count instead: it may use any name that it
spells, and any name of a module or class that it spells if it also has a way to compute names.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from crucible.change.code import Code, Definition
from crucible.change.reach import Reach
from crucible.change.toplevel import Name, readers_at_import
from crucible.change.users import users_of
from ouroboros.syntax.names import BY_NAME, WHOLESALE, Mentions, is_special
from probe.messages import Renaming

COMPUTES_NAMES = re.compile(rf"\b({'|'.join((*BY_NAME, *WHOLESALE, 'attrgetter'))})\b".encode())


@dataclass(frozen=True)
class UnreadUser:
    path: str
    content: bytes
    unreadable: str
    """Why."""
    name: str
    """One that it may use."""


def unread_users(old: Code, new: Code, reach: Reach, renaming: Renaming) -> list[UnreadUser]:
    names = {*reach.names, *_private_functions(old, reach), *_read_by_one(old, new, reach)}
    attributes = (*renaming["hidden"], *renaming["renamed"], *renaming["renamed"].values())
    names.update((each.definition.path, name) for each in reach.changed for name in attributes)
    found: dict[str, UnreadUser] = {}
    for path, qualname in sorted(names):
        *classes, name = qualname.partition("#")[0].split(".")
        if classes and is_special(name):
            name = classes.pop()
        holder = classes[-1] if classes else old.layout.module_name(path).rpartition(".")[2]
        # Other files have their own `os` or `Path`.
        is_import = any(code.outline(path).is_import(qualname) for code in (old, new))
        naming, near = ({*old.unreadable_with(word)} for word in (name, holder))
        computing = {each for each in near if COMPUTES_NAMES.search(old.files[each])}
        for other in ((naming & near if is_import else naming) | computing) - found.keys():
            found[other] = UnreadUser(other, old.files[other], old.unreadable(other) or "", name)
    return sorted(found.values(), key=lambda user: user.path)


def _private_functions(code: Code, reach: Reach) -> Iterator[Name]:
    """Those that changed, and the tables and private functions that lead to them."""
    pending: list[Definition] = [each.old.definition for each in reach.changed if each.old]
    for function in (each for each in pending if each.private):
        tables = [each for each in readers_at_import(code, *function.key) if each[1]]
        for name in (function.key, *tables):
            yield name
            pending += (user for user in users_of(code, *name) if user not in pending)


def _read_by_one(old: Code, new: Code, reach: Reach) -> Iterator[Name]:
    """The variables and members that only one version reads, which another file may set."""
    words = defaultdict[str, set[str]](set)
    for changed in (each for each in reach.changed if each.old and each.new):
        ours, theirs = (side.definition.mentions for side in changed.sides)
        words[changed.definition.path] |= ours ^ theirs
    for path, lone in words.items():
        for code in (old, new) if lone else ():
            outline = code.outline(path)
            members = {name.rpartition(".")[2] for name in outline.bindings if "." in name}
            members |= Mentions(ast.walk(outline.module)).attributes_written
            settable = {*outline.assigned, *(f".{name}" for name in members)}
            yield from ((path, word.lstrip(".")) for word in lone & settable)
