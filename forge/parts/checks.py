"""The gates, as questions about any selection of a patch's parts."""

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from forge.document import Document, functions_in
from forge.parts.split import Part, changes_of
from forge.parts.unions import edits_of
from forge.taste.critic import Critic, poor_taste
from forge.taste.linters import Unchecked
from forge.taste.style import read_style
from forge.untested import untested
from ouroboros.campaign.lanes import in_lane
from ouroboros.records import Baseline, Parity, Version
from ouroboros.records.contest import Refusal
from ouroboros.syntax import source
from ouroboros.syntax.effects import gained_effects
from ouroboros.target import Copy
from ouroboros.target.parity import check_parity, patience_for, regressions_in
from ouroboros.target.suite import run_suite

Objection = tuple[Refusal, str]
Check = Callable[[Sequence[Part]], Objection | None]
TESTS_NAMED = 3  # a refusal is read by a model, and more failures rarely say more


@dataclass(frozen=True)
class Checks:
    copy: Copy
    """Of the incumbent."""
    incumbent: Version
    baseline: Baseline
    home: str
    """The path of the module that the contest is about. A new file takes its style."""
    _critics: dict[str, Critic] = field(default_factory=dict)

    @functools.cached_property
    def read(self) -> Callable[[str], bytes | None]:
        return functools.cache(functools.partial(self.copy.target.clone.read, self.incumbent))

    def critic(self, path: str) -> Critic:
        if path not in self._critics:
            document = Document(self.read(path) or b"")
            style = read_style(
                self.copy.tree, path, document.text or self.critic(self.home).document.text
            )
            self._critics[path] = Critic(self.copy, path, document, style)
        return self._critics[path]

    def of_source(self, parts: Sequence[Part]) -> Objection | None:
        """All that can be told without running anything."""
        try:
            texts = self._texts(parts)
            for text in texts.values():
                compile(text, "<target>", "exec", dont_inherit=True)
        except (source.Unreadable, SyntaxError) as error:
            return Refusal.AGENT_FAILED, f"its code is not valid: {error}"
        if name := self._public_removal(parts):
            return Refusal.PUBLIC_NAME, name
        # As one text, since code and its comments may move from one file to another.
        paths = sorted(texts, key=lambda path: self.read(path) is None)
        before = "\n".join(self.critic(path).document.text for path in paths)
        after = "\n".join(texts[path] for path in paths)
        if names := self._untested(texts):
            return Refusal.UNTESTED, f"no passing test enters {names[0]}"
        if effects := gained_effects(before, after):
            return Refusal.NEW_EFFECT, effects[0]
        faults = (self.critic(path).misfit(text) for path, text in texts.items())
        fault = next(filter(None, faults), None) or poor_taste(before, after)
        return (Refusal.POOR_TASTE, fault) if fault else None

    def of_linters(self, parts: Sequence[Part]) -> Objection | None:
        texts = self._texts(parts)
        if not any(self.critic(path).linters for path in texts):
            return None
        with self.copy.target.copy(self._challenger(parts)) as changed:
            try:
                found = [self.critic(path).linted(text, changed) for path, text in texts.items()]
            except Unchecked as error:
                return Refusal.UNCHECKED, str(error)
        return next(((Refusal.POOR_TASTE, finding) for finding in found if finding), None)

    def of_tests(self, select: Collection[str] | None, parts: Sequence[Part]) -> Objection | None:
        """One run, with no allowance for flakes: it only finds whose fault a failure is."""
        target = self.copy.target
        with target.copy(self._challenger(parts)) as copy:
            run = run_suite(copy, select, timeout=patience_for(target, self.baseline))
        failures = regressions_in(run, select or self.baseline.passing, self.baseline)
        return failing(Parity(passed=0, regressions=failures)) if failures else None

    def parity(self, parts: Sequence[Part]) -> Parity:
        challenger = self._challenger(parts)
        return check_parity(self.copy.target, self.incumbent, challenger, self.baseline)

    def _challenger(self, parts: Sequence[Part]) -> Version:
        return self.incumbent.plus(edits_of(parts, self.read))

    def _texts(self, parts: Sequence[Part]) -> dict[str, str]:
        return {path: Document(new or b"").text for path, new in edits_of(parts, self.read).items()}

    def _untested(self, texts: dict[str, str]) -> list[str]:
        if self.copy.target.settings.forge.untested:
            return []
        old = {path: self.critic(path).document.text for path in texts}
        known = (path for path in texts if functions_in(old[path]))
        return [name for p in known for name in untested(p, old[p], texts[p], self.baseline)]

    def _public_removal(self, parts: Sequence[Part]) -> str | None:
        changes, patterns = changes_of(parts), self.copy.target.settings.public
        kept = {(each.path, each.scope, name) for each in changes for name in each.provided}
        removed = (
            ".".join((*each.scope, name))
            for each in changes
            if each.old.nodes and not each.new.nodes and each.kind != "import"
            if patterns is None or (patterns and in_lane(patterns, each.path))
            for name in each.withdrawn
            if (each.path, each.scope, name) not in kept
            if not any(map(source.is_private, (*each.scope, name)))
        )
        return min(removed, default=None)


def failing(tests: Parity) -> Objection:
    failures = [f"{test} {what}" for test, what in tests.regressions.items()]
    return Refusal.TESTS_FAIL, "\n".join(failures[:TESTS_NAMED]) or "no test judged it"


def culprits(parts: Sequence[Part], check: Check) -> dict[Part, Objection]:
    """The parts that the check refuses beside those that it takes, found by halving.

    A part comes after those that it needs, and falls with them.
    """
    kept, fallen = list[Part](), dict[Part, Objection]()
    pending = [sorted(parts, key=lambda part: len(part.changes))]
    while pending:
        group = pending.pop()
        fallen |= {p: why for p in group for each, why in fallen.items() if p.needs(each)}
        group = [part for part in group if part not in fallen]
        objection = check([*kept, *group]) if group else None
        if objection is None:
            kept += group
        elif len(group) == 1 or objection[0] == Refusal.UNCHECKED:
            fallen |= dict.fromkeys(group, objection)
        else:
            pending += [group[len(group) // 2 :], group[: len(group) // 2]]
    return fallen
