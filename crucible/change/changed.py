"""A changed function: its two versions, each with its marks."""

import ast
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from crucible.change.code import Definition
from crucible.change.marks import Marked
from crucible.change.swaps import Swap
from crucible.change.toplevel import Name
from ouroboros.syntax.conditions import holding
from ouroboros.syntax.names import call_shape
from ouroboros.syntax.source import JUMPS
from ouroboros.syntax.statements import Need, Statement, aligned, statements
from ouroboros.syntax.trees import Header, dump

Pair = tuple[Definition | None, Definition | None]


@dataclass
class Side:
    """One version of a changed function."""

    definition: Definition
    needs: Mapping[Header, Need]
    marked: Marked
    sources: list[str]
    """Those whose values go into its changed statements, the nearest first."""


@dataclass(eq=False)
class Changed:
    """A function that was edited, added, removed or moved, or that uses a name which was."""

    old: Side | None
    new: Side | None
    constants: dict[Name, ast.expr] = field(default_factory=dict)
    """The changed variables that it reads, by module, as the challenger defines them."""
    swaps: list[Swap] = field(default_factory=list)
    uses: set[Name] = field(default_factory=set)
    """The changed names that it mentions."""
    only_moved: bool = False
    """Whether it is as it was, but for its own place and the places of what it names."""
    lone_sources: Collection[str] = ()
    """Those that only one version takes, which any other value there would tell apart."""

    @property
    def sides(self) -> list[Side]:
        return [side for side in (self.old, self.new) if side]

    @property
    def is_edited(self) -> bool:
        """As opposed to using a name that changed."""
        return is_edited(*(side.definition if side else None for side in (self.old, self.new)))

    @property
    def mentions(self) -> set[str]:
        return {word for side in self.sides for word in side.definition.mentions}

    @cached_property
    def added_work(self) -> Statement | None:
        """If it only gained a branch: a statement in that which does more than leave early."""
        if not (self.old and self.new) or any(swap.old for swap in self.swaps):
            return None
        old, new = (statements(side.definition.node) for side in (self.old, self.new))
        if Counter(each.text for each in old) - Counter(each.text for each in new):
            return None
        tests = {condition.text for each in old for condition in each.context.conditions}
        branches = (each.node for each in new if isinstance(each.node, ast.If))
        fresh = (n for n in branches if not {c.text for c in holding(n.test, True)} <= tests)
        work = {inner for node in fresh for inner in node.body if not isinstance(inner, JUMPS)}
        return next((each for each in new if each.node in work), None)

    def marks_of(self, swap: Swap) -> set[int]:
        """Those of the statements that hold it."""
        pairs = ((self.old, swap.old), (self.new, swap.new))
        found = (
            side.marked.statements.get(each.statement) for side, each in pairs if side and each
        )
        return {mark for mark in found if mark is not None}

    @cached_property
    def paired_swaps(self) -> dict[Swap, tuple[int, int]]:
        """The numbers under which the two sides of each report their values."""
        if not (self.old and self.new):
            return {}
        ours, theirs = self.old.marked.sides, self.new.marked.sides
        spans = (
            (each, each.old.span, each.new.span) for each in self.swaps if each.old and each.new
        )
        return {each: (ours[a], theirs[b]) for each, a, b in spans if a in ours and b in theirs}

    @property
    def definition(self) -> Definition:
        side = self.old or self.new
        assert side is not None
        return side.definition

    @cached_property
    def marks(self) -> set[int]:
        return {mark for side in (self.old, self.new) if side for mark in side.marked.marks}

    @cached_property
    def common(self) -> list[tuple[int, int]]:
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

    @cached_property
    def fed(self) -> set[int]:
        return {site.mark for side in self.sides for site in side.marked.sites if site.is_fed}

    @property
    def comparable(self) -> bool:
        """Whether both versions can be given the same call."""
        if not (self.old and self.new):  # a public method that is gone may now be inherited
            return bool(
                self.old and self.definition.function.classes and not self.definition.private
            )
        old, new = self.old.definition, self.new.definition
        return not old.private or call_shape(old.node) == call_shape(new.node)

    @property
    def is_wrapped_alike(self) -> bool:
        """If not, a call that arrives inside the decorators is not the same call in both."""
        return len({len(side.definition.decorators) for side in self.sides}) == 1


def is_edited(old: Definition | None, new: Definition | None) -> bool:
    if not (old and new) or old.key != new.key:
        return True
    return dump(old.node, bare=True) != dump(new.node, bare=True)
