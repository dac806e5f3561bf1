"""Which changed functions are proved, so that they need no more than a quick search."""

import ast
import logging
from collections.abc import Collection, Mapping
from functools import partial
from itertools import chain, filterfalse

from crucible.change.changed import Changed
from crucible.change.code import Code, Definition
from crucible.change.obligations import Change
from crucible.change.users import is_only_called, renamed_parameters, users_of
from crucible.doubts import doubts_about
from crucible.proof import Derivation, prove
from crucible.proof.isolation import with_parameters, without_the_unrelated
from ouroboros.records import Proof
from ouroboros.syntax.names import bound_by
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.trees import same

log = logging.getLogger(__name__)

Key = tuple[str, str]
MOVED = Proof(tier=1, assumptions=("No outside code patches its old module's names.",))


def proofs_of(change: Change, given: Mapping[Key, Derivation]) -> dict[Changed, Proof]:
    """`given` holds those that were put together from the steps of a rewrite."""
    found, inlining = dict[Changed, Proof](), set[Key]()
    for changed in (each for each in change.reach.changed if _is_in_one_file(change, each)):
        path, qualname = key = changed.definition.key
        modules = _with_like_parameters(change, changed, *_modules(change, changed))
        attempt = partial(prove, *modules, qualname, _apart(change, changed))
        derivation, helpers = given.get(key) or attempt(), list[str]()
        if not derivation and (helpers := _to_inline(change, changed)):
            derivation = attempt(helpers)
        if derivation and holds(derivation, change, path):
            found[changed] = derivation.record()
            inlining.update([key] if helpers else ())
    found |= dict.fromkeys(_moves(change, found), MOVED)
    return _with_helpers(change, found, inlining)


def _to_inline(change: Change, changed: Changed) -> list[str]:
    """The helpers that both versions have. Its rewrite may make up for theirs."""
    both = (each for each in _helpers(change, changed) if len(each.sides) == 2)
    return [each.definition.key[1] for each in both if _is_inlinable(change, each)]


def _is_inlinable(change: Change, helper: Changed) -> bool:
    versions = _versions(change, helper)
    stays = len({each.key for _, each in versions}) == 1
    families = ((code, k) for code, each in versions for k in code.family(Symbol(*each.key).owner))
    if versions[1:] and any(code.has_foreign_base(kind) for code, kind in families):
        return False  # it may override a hook
    return stays and all(each.private and is_only_called(code, each) for code, each in versions)


def _versions(change: Change, changed: Changed) -> list[tuple[Code, Definition]]:
    sides = zip((change.old, change.new), (changed.old, changed.new), strict=True)
    return [(code, side.definition) for code, side in sides if side]


def _with_helpers(
    change: Change, found: dict[Changed, Proof], inlining: set[Key]
) -> dict[Changed, Proof]:
    """A helper is proved by the proofs of all its users, if it was inlined into those.

    One that only one version has always is, and another only by the functions in `inlining`.
    """
    users = {
        each: {u.key for code, own in _versions(change, each) for u in users_of(code, *own.key)}
        for each in change.reach.changed
        if each not in found and _is_inlinable(change, each)
    }
    for helper, own in [*users.items()] * len(users):
        proved = {each.definition.key: proof for each, proof in found.items()}
        if own and own <= (proved.keys() if len(helper.sides) == 1 else inlining):
            found[helper] = max((proved[key] for key in own), key=lambda proof: proof.tier)
            inlining.update([helper.definition.key] if own <= inlining else ())
    return found


def _modules(change: Change, changed: Changed) -> tuple[ast.Module, ast.Module]:
    """A helper that uses a changed name is told from its old self only in the whole file."""
    path, near = changed.definition.path, [changed, *_helpers(change, changed)]
    old, new = change.old.module(path), change.new.module(path)
    if not all(_uses_only_its_file(change, each) for each in near):
        return old, new
    words = (word for each in near for word in (each.definition.node.name, *each.mentions))
    names = {word.lstrip(".") for word in words} | {name for e in near for _, name in e.uses}
    return without_the_unrelated(old, new, {name.rpartition(".")[2] for name in names})


def _with_like_parameters(
    change: Change, changed: Changed, old: ast.Module, new: ast.Module
) -> tuple[ast.Module, ast.Module]:
    """Where no call could tell their names."""
    ours, theirs = (side.definition for side in changed.sides)
    pairs = renamed_parameters((change.old, change.new), ours, theirs)
    if not pairs or any(_binds_inside(each, {*chain(*pairs)}) for each in (ours, theirs)):
        return old, new
    before, after = (
        {name: f"<{n}>" for n, name in enumerate(own)} for own in zip(*pairs, strict=True)
    )
    return with_parameters(old, ours.key[1], before), with_parameters(new, ours.key[1], after)


def _binds_inside(function: Definition, names: set[str]) -> bool:
    """Other than by assignment."""
    nodes = [each for statement in function.node.body for each in ast.walk(statement)]
    bound = {bound_by(each) for each in nodes if not isinstance(each, ast.Name)}
    return bool(bound & names) or any(isinstance(e, ast.Global | ast.Nonlocal) for e in nodes)


def _apart(change: Change, changed: Changed) -> list[str]:
    """The other changed functions of its file that must keep their behaviour in their own right.

    Its helpers need not, if their callers make up for that.
    """
    near = {changed, *_helpers(change, changed)}
    others = (e.definition for e in change.reach.changed if e not in near and len(e.sides) == 2)
    return [each.key[1] for each in others if each.path == changed.definition.path]


def _helpers(change: Change, changed: Changed) -> list[Changed]:
    """The changed private functions that it names, and those that they name in turn."""
    found, private = [changed], [e for e in change.reach.changed if e.definition.private]
    for caller in found:
        words = {word.lstrip(".") for word in caller.mentions}
        found += [e for e in private if e not in found and e.definition.node.name in words]
    return found[1:]


def _moves(change: Change, proved: Collection[Changed]) -> list[Changed]:
    """Those that only moved, and call no changed private function that depends on their search."""
    moved = [each for each in change.reach.changed if each.only_moved]
    doubted = doubts_about(change, filterfalse(_stays_in_its_file, moved))
    moved = [each for each in moved if all(d.is_hunch for _, d in doubted.get(each, ()))]
    while True:
        others = (c for c in change.reach.changed if c not in moved and c not in proved)
        searched = (s.definition for c in others for s in c.sides if s.definition.private)
        words = {word for each in searched for word in (each.node.name, f".{each.node.name}")}
        kept = [each for each in moved if words.isdisjoint(each.mentions)]
        if kept == moved:
            return moved
        moved = kept


def _stays_in_its_file(moved: Changed) -> bool:
    """Word for word, and so it reads the same variables in the same way."""
    old, new = (side.definition for side in moved.sides)
    return old.path == new.path and same(old.node, new.node)


def holds(derivation: Derivation, change: Change, path: str) -> bool:
    """Whether the project leaves its assumptions standing."""
    for objection in derivation.objections(change.old, change.new, path):
        log.debug("A proof in %s is dropped: %s", path, objection)
        return False
    return True


def _is_in_one_file(change: Change, changed: Changed) -> bool:
    """The prover sees one file, and takes everything else to be as it was."""
    if not (changed.old and changed.new and changed.is_edited) or changed.only_moved:
        return False
    if any(each.definition.path != changed.definition.path for each in _helpers(change, changed)):
        return False
    stays = changed.new.definition.key == changed.definition.key
    return stays and _uses_only_its_file(change, changed)


def _uses_only_its_file(change: Change, changed: Changed) -> bool:
    """Of the names that changed: only those whose own statements show it."""
    path = changed.definition.path
    unseen = {*change.differing, *((path, name) for name in change.old.outline(path).origins)}
    return all(name[0] == path and name not in unseen for name in changed.uses)
