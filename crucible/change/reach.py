"""From a diff to the behaviour that it can reach."""

import ast
import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from crucible.change.code import Code, Definition
from crucible.change.files import unjudged
from crucible.change.marks import Marked, mark
from crucible.change.outline import PLAIN_DECORATORS, Outline, outline_of, without_docstrings
from crucible.change.statements import Header, Need, aligned, handled_errors, needs, statements
from crucible.change.toplevel import Name, changed_names, unjudged_at_import
from ouroboros.records import Finding
from ouroboros.source import FunctionNode, is_private

MAX_CALLERS = 12
DYNAMIC = (b"getattr(", b"globals(", b"vars(", b"eval(", b"__dict__", b"getmembers(")


@dataclass
class Side:
    """One version of a changed function."""

    definition: Definition
    needs: dict[Header, Need]
    marked: Marked


@dataclass(eq=False)
class Changed:
    """A function that was edited, added, removed or moved, or that uses a name which was."""

    old: Side | None
    new: Side | None
    constants: dict[Name, ast.expr] = field(default_factory=dict)
    """The changed variables that it reads, by module, as the challenger defines them."""

    @property
    def definition(self) -> Definition:
        side = self.old or self.new
        assert side is not None
        return side.definition

    @cached_property
    def marks(self) -> set[int]:
        return {mark for side in (self.old, self.new) if side for mark in side.marked.marks}

    @cached_property
    def twins(self) -> list[tuple[int, int]]:
        """The marks of statements that each version has once. They run in both or neither."""
        if not (self.old and self.new):
            return []
        old, new = (statements(side.definition.node) for side in (self.old, self.new))
        counts = Counter(statement.text for statement in (*old, *new))
        ours, theirs = self.old.marked.statements, self.new.marked.statements
        pairs = ((a.node, b.node) for a, b in aligned(old, new) if counts[a.text] == 2)
        return [(ours[a], theirs[b]) for a, b in pairs if a in ours and b in theirs]

    @cached_property
    def required(self) -> set[int]:
        sites = (site for side in (self.old, self.new) if side for site in side.marked.sites)
        return {site.mark for site in sites if site.required}

    @property
    def calls_differ(self) -> bool:
        """Whether the challenger makes a call that the incumbent has nowhere."""
        old, new = (
            {ast.unparse(n) for n in ast.walk(side.definition.node) if isinstance(n, ast.Call)}
            if side
            else set()
            for side in (self.old, self.new)
        )
        return not new <= old

    @property
    def comparable(self) -> bool:
        """Whether both versions can be given the same call."""
        if not (self.old and self.new):
            return False
        old, new = self.old.definition, self.new.definition
        return not old.private or (old.key == new.key and _shape(old.node) == _shape(new.node))


@dataclass
class Reach:
    changed: list[Changed]
    callers: list[Definition]
    """The nearest public functions that call a changed private one, in the incumbent."""
    siblings: list[Definition]
    """The public methods beside a changed one. Calling them is how an object gets its state."""
    names: set[Name]
    """The variables, imports and functions that mean something else now."""
    findings: list[Finding]
    """Parts of the change that no call can judge."""


def find_reach(old: Code, new: Code, paths: Collection[str], values: Iterable[Name] = ()) -> Reach:
    """`values` names variables that turned out to differ although their source does not."""
    outlines = {
        path: (outline_of(old.module(path)), outline_of(new.module(path))) for path in paths
    }
    pairs = _edited_functions(old, new, paths)
    names = changed_names(outlines, {*values, *_changed_interfaces(pairs)})
    uses: dict[Name, set[Name]] = defaultdict(set)
    for path, qualname in sorted(names):
        for code in (old, new):
            for user in _users(code, path, qualname):
                uses[user.key].add((path, qualname))
    known = {each.key for pair in pairs for each in pair if each}
    for path, qualname in sorted(uses.keys() - known):
        pairs.append((old.definitions(path)[qualname], new.definitions(path)[qualname]))
    pairs = [(a, b) for a, b in pairs if b or not _is_dead(old, a)]
    changed = _marked(new, pairs, uses, outlines)
    used = {name for each in uses.values() for name in each}
    findings = [f for p in paths for f in unjudged_at_import(p, old, new, outlines[p], names, used)]
    return Reach(
        changed,
        _public_callers(old, changed),
        _siblings(old, changed),
        names,
        [*findings, *_redeclared(pairs)],
    )


Pair = tuple[Definition | None, Definition | None]


def _edited_functions(old: Code, new: Code, paths: Collection[str]) -> list[Pair]:
    before, after = (
        {d.key: d for p in paths for d in c.definitions(p).values()} for c in (old, new)
    )
    added = [definition for key, definition in after.items() if key not in before]
    pairs: list[Pair] = []
    for key, was in before.items():
        now = after.get(key)
        if now is None and (now := next((d for d in added if d.key[1] == key[1]), None)):
            added.remove(now)  # moved to another file
        if (
            not now
            or now.key != key
            or without_docstrings(was.node) != without_docstrings(now.node)
        ):
            pairs.append((was, now))
    return pairs + [(None, definition) for definition in added]


def _changed_interfaces(pairs: list[Pair]) -> Iterator[Name]:
    """Functions whose callers mean something else now, even where their words are the same."""
    for old, new in pairs:
        one = old or new
        assert one is not None
        if not (old and new) or (old.key, _shape(old.node)) != (new.key, _shape(new.node)):
            yield one.path, one.function.qualname.partition("#")[0]


def _shape(node: FunctionNode) -> object:
    arguments = [(arg.arg,) for arg in ast.walk(node.args) if isinstance(arg, ast.arg)]
    defaults = [ast.unparse(d) for d in (*node.args.defaults, *node.args.kw_defaults) if d]
    counts = len(node.args.posonlyargs), len(node.args.args), len(node.args.kwonlyargs)
    return type(node), arguments, defaults, counts, list(map(ast.unparse, node.decorator_list))


def _users(code: Code, path: str, qualname: str) -> Iterator[Definition]:
    owner, _, name = qualname.rpartition(".")
    binding = outline_of(code.module(path)).bindings.get(qualname, [""])[0]
    # Other files have their own `os` or `Path`. One that is exported is the contract's business.
    is_local = binding.startswith(("import ", "from ")) and not is_private(name)
    for user in code.users(path, name):
        in_sight = not is_local or (user.path == path and name in user.mentions)
        if in_sight and (not owner or f".{name}" in user.mentions):
            yield user


def _is_dead(code: Code, definition: Definition | None) -> bool:
    """Whether nothing in the source can reach this private function."""
    if not definition or not is_private(definition.node.name) or definition.function.classes:
        return False
    if definition.decorators or any(word in code.files[definition.path] for word in DYNAMIC):
        return False
    return sum(text.count(definition.node.name.encode()) for text in code.files.values()) == 1


def _marked(
    code: Code,
    pairs: list[Pair],
    uses: dict[Name, set[Name]],
    outlines: dict[str, tuple[Outline, Outline]],
) -> list[Changed]:
    listed = [[statements(each.node if each else None) for each in pair] for pair in pairs]
    helpers = [old.node.name for old, new in pairs if old and new and old.private]
    numbers = itertools.count()
    changed = []
    for pair, own in zip(pairs, listed, strict=True):
        used = {name for each in pair if each for name in uses.get(each.key, ())}
        words = {word for name in (*(name for _, name in used), *helpers) for word in _words(name)}
        words |= _rebound_by_moving(pair, outlines)
        sides: list[Side | None] = []
        for index, definition in enumerate(pair):
            if definition is None:
                sides.append(None)
                continue
            elsewhere = [s for each in listed if each is not own for s in each[1 - index]]
            wanted = needs(
                own[index], own[1 - index], elsewhere, words | _aliases(definition, used)
            )
            handled = handled_errors(s.node for s in (*own[1 - index], *elsewhere))
            sides.append(Side(definition, wanted, mark(definition, wanted, handled, numbers)))
        constants = {
            (code.layout.module_name(path), name): outlines[path][1].values[name]
            for path, name in sorted(used)
            if path in outlines and name in outlines[path][1].values
        }
        changed.append(Changed(sides[0], sides[1], constants))
    return changed


def _words(qualname: str) -> tuple[str, str]:
    name = qualname.rpartition(".")[2]
    return name, f".{name}"


def _aliases(definition: Definition, used: set[Name]) -> set[str]:
    """A name from another file may go by an alias, so any that the function mentions may be it."""
    hidden = any(
        not definition.mentions & {*_words(name)} for path, name in used if path != definition.path
    )
    return set(definition.mentions) if hidden else set()


def _rebound_by_moving(pair: Pair, outlines: dict[str, tuple[Outline, Outline]]) -> set[str]:
    old, new = pair
    if not old or not new or old.path == new.path:
        return set()
    here, there = outlines[old.path][0].bindings, outlines[new.path][1].bindings
    return {name for name in old.mentions if here.get(name) != there.get(name)}


def _redeclared(pairs: list[Pair]) -> Iterator[Finding]:
    """Frameworks read the annotations of the functions that they decorate."""
    for old, new in pairs:
        if (
            old
            and new
            and {*old.decorators} - PLAIN_DECORATORS
            and _hints(old.node) != _hints(new.node)
        ):
            yield unjudged(
                old.name, old.path, "Its annotations changed; its decorator may read them."
            )


def _hints(node: FunctionNode) -> tuple[str, str]:
    return ast.unparse(node.args), ast.unparse(node.returns) if node.returns else ""


def _siblings(code: Code, changed: list[Changed]) -> list[Definition]:
    own = [each.old.definition for each in changed if each.old]
    classes = {(each.path, each.function.classes): None for each in own if each.function.classes}
    return [
        other
        for path, names in classes
        for other in code.definitions(path).values()
        if other.function.classes == names and not other.private and other not in own
    ]


def _public_callers(code: Code, changed: list[Changed]) -> list[Definition]:
    pending = [each.old.definition for each in changed if each.old and each.old.definition.private]
    seen = {each.definition.key for each in changed}
    callers: list[Definition] = []
    for callee in pending:
        for user in code.users(callee.path, callee.node.name):
            if user.key not in seen:
                seen.add(user.key)
                (pending if user.private else callers).append(user)
    return callers[: MAX_CALLERS * len(changed)]
