"""The checks that a patch passes on its way to being a candidate.

A patch is a function's rewrite, or any selection of the parts of a module's. `CHECKS` lists what
can be told without running the code, cheapest first. The tests come last.
"""

import functools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from forge.document import Document, difference, functions_in, gain_of
from forge.parts.changes import changes_between
from forge.taste.critic import Critic, poor_taste
from forge.taste.linters import Unchecked
from forge.taste.style import read_style
from forge.untested import untested
from ouroboros.campaign.lanes import Bounds, in_lane
from ouroboros.records import Baseline, Edits, Parity, Unit, Version
from ouroboros.records.contest import Refusal
from ouroboros.syntax import source
from ouroboros.syntax.effects import gained_effects
from ouroboros.target import Copy, Target
from ouroboros.target.layout import is_judge
from ouroboros.target.parity import check_parity, patience_for, regressions_in
from ouroboros.target.suite import run_suite

TESTS_NAMED = 3  # a refusal is read by a model, and more failures rarely say more


class Objection(NamedTuple):
    refusal: Refusal
    detail: str


@dataclass(frozen=True)
class Checks:
    """Of the patches for one unit."""

    copy: Copy
    """Of the incumbent."""
    incumbent: Version
    baseline: Baseline
    unit: Unit
    _critics: dict[str, Critic] = field(default_factory=dict)

    @property
    def target(self) -> Target:
        return self.copy.target

    @functools.cached_property
    def read(self) -> Callable[[str], bytes | None]:
        return functools.cache(functools.partial(self.target.clone.read, self.incumbent))

    def critic(self, path: str) -> Critic:
        if path not in self._critics:
            document = Document(self.read(path) or b"")
            # A new file takes the style of the unit's.
            example = document.text or Document(self.read(self.unit.path) or b"").text
            style = read_style(self.copy.tree, path, example)
            self._critics[path] = Critic(self.copy, path, document, style)
        return self._critics[path]

    def of_file(self, agent: str, path: str, data: bytes | None) -> Objection | None:
        """Why this agent may change nothing in this file, if so."""
        file, home = PurePosixPath(path), PurePosixPath(self.unit.path)
        is_beside = file.parent == home.parent and source.is_private(file.stem)
        is_in_reach = file == home or not self.unit.qualname
        if data is None:
            why: str | None = f"it deletes {path}"
        elif is_judge(path) or not self.target.layout.is_source(path) or not is_in_reach:
            why = f"it changes {path}"
        elif self.read(path) is None and not is_beside:
            why = f"it adds {path}, which is no private module beside it"
        else:
            why = Bounds.of(self.target.settings, agent=agent).objection(path)
        return Objection(Refusal.TOUCHED_JUDGES, why) if why else None

    def mended(self, path: str, data: bytes) -> bytes:
        """Laid out, and rid of its nits. Raises `source.Unreadable`."""
        critic = self.critic(path)
        text = critic.mended(Document(data).text)
        gain_of(critic.document.text, text)  # which refuses what is nested too deeply
        return critic.document.encode(text)

    def of_gain(self, gain: int) -> Objection | None:
        least = self.target.settings.forge.min_gain
        if gain < least:
            return Objection(Refusal.NOT_SIMPLER, f"it gains {gain}, and needs {least}")
        return None

    def of_source(self, edits: Edits) -> Objection | None:
        """The first objection from `CHECKS`."""
        patch = Patch(self, edits)
        try:
            for refusal, check in CHECKS:
                if detail := next(filter(None, check(patch)), None):
                    return Objection(refusal, detail)
        except Unchecked as error:
            return Objection(Refusal.UNCHECKED, str(error))
        return None

    def parity(self, edits: Edits, select: Collection[str] | None = None) -> Parity:
        challenger = self.incumbent.plus(edits)
        return check_parity(self.target, self.incumbent, challenger, self.baseline, select)

    def of_tests(self, edits: Edits, select: Collection[str] | None) -> Objection | None:
        """One run, with no allowance for flakes: it only finds whose fault a failure is."""
        with self.target.copy(self.incumbent.plus(edits)) as copy:
            run = run_suite(copy, select, timeout=patience_for(self.target, self.baseline))
        failures = regressions_in(run, select or self.baseline.passing, self.baseline)
        return failing(Parity(passed=0, regressions=failures)) if failures else None


def invalid(path: str, error: Exception) -> Objection:
    return Objection(Refusal.AGENT_FAILED, f"its code is not valid: {path} {error}")


def failing(tests: Parity) -> Objection:
    failures = [f"{test} {what}" for test, what in tests.regressions.items()]
    return Objection(Refusal.TESTS_FAIL, "\n".join(failures[:TESTS_NAMED]) or "no test judged it")


class Patch:
    """The text of each file that some edits change, before and after. New files come last."""

    def __init__(self, checks: Checks, edits: Edits) -> None:
        self.checks, self.edits, self.settings = checks, edits, checks.target.settings
        paths = sorted(edits, key=lambda path: checks.read(path) is None)
        self.before = {path: checks.critic(path).document.text for path in paths}
        self.after = {path: Document(edits[path] or b"").text for path in paths}

    @property
    def joined(self) -> tuple[str, str]:
        """Each version as one text, since code and its comments may move between files."""
        return "\n".join(self.before.values()), "\n".join(self.after.values())


def _compile_errors(patch: Patch) -> Iterator[str]:
    for path, text in patch.after.items():
        try:
            compile(text, "<target>", "exec", dont_inherit=True)
        except SyntaxError as error:
            yield invalid(path, error).detail


def _removed_public_names(patch: Patch) -> Iterator[str]:
    patterns = patch.settings.public
    for path, text in patch.after.items():
        if patterns is not None and not (patterns and in_lane(patterns, path)):
            continue
        part = difference(patch.before[path], text)
        changes = changes_between(path, part.before, part.after)
        kept = {(*each.scope, name) for each in changes for name in each.provided}
        removed = {
            (*each.scope, name)
            for each in changes
            if each.old.nodes and not each.new.nodes and each.kind != "import"
            for name in each.withdrawn
        }
        for names in sorted(removed - kept):
            if not any(map(source.is_private, names)):
                yield ".".join(names)


def _untested_functions(patch: Patch) -> Iterator[str]:
    if patch.settings.forge.untested:
        return
    for path, before in patch.before.items():
        if functions_in(before):
            for name in untested(path, before, patch.after[path], patch.checks.baseline):
                yield f"no passing test enters {name}"


def _new_effects(patch: Patch) -> Iterator[str]:
    yield from gained_effects(*patch.joined)


def _lapses_of_taste(patch: Patch) -> Iterator[str | None]:
    for path, text in patch.after.items():
        yield patch.checks.critic(path).misfit(text)
    yield poor_taste(*patch.joined)


def _linter_findings(patch: Patch) -> Iterator[str | None]:
    checks = patch.checks
    critics = [critic for critic in map(checks.critic, patch.after) if critic.linters]
    if [*patch.after] == [checks.unit.path]:
        yield from (critic.linted(patch.after[critic.path]) for critic in critics)
    elif critics:  # mypy must find the other changed files in place
        with checks.target.copy(checks.incumbent.plus(patch.edits)) as changed:
            findings = [critic.linted(patch.after[critic.path], changed) for critic in critics]
        yield from findings


CHECKS: tuple[tuple[Refusal, Callable[[Patch], Iterator[str | None]]], ...] = (
    (Refusal.AGENT_FAILED, _compile_errors),
    (Refusal.PUBLIC_NAME, _removed_public_names),
    (Refusal.UNTESTED, _untested_functions),
    (Refusal.NEW_EFFECT, _new_effects),
    (Refusal.POOR_TASTE, _lapses_of_taste),
    (Refusal.POOR_TASTE, _linter_findings),
)
"""Each yields what it finds wrong with a patch."""
