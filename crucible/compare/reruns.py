"""The runner that makes one call again inside its test, with something varied."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from crucible.boundary import sql
from crucible.boundary.variations import Variation, VariationKind
from crucible.change.code import Definition
from crucible.compare.comparison import (
    UNMATCHED,
    Answer,
    Comparison,
    Outcome,
    confirm,
    doubt,
    first_look,
)
from crucible.compare.pair import Pair
from crucible.values.nodes import text_of
from crucible.values.privacy import Privacy
from probe.messages import UNREADABLE, Observation, Place, Recipe, Reran, Rerun, Site

# Looking for the few statements that tell the versions apart is given up beyond so many.
MAX_SHRINK_ROUNDS, PARTS = 4, 6
THREADS = {"Thread", ".Thread", "ThreadPoolExecutor", ".submit", "copy_context", ".copy_context"}
"""Code that mentions one of these may hand work to another thread."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Experiment(Comparison):
    site: Site
    variation: Variation
    replies: tuple[Reran, Reran]
    recipe: Recipe | None

    @property
    def observations(self) -> tuple[Observation, Observation]:
        old, new = self.replies
        return old.get("call", {}), new.get("call", {})

    @property
    def traffic(self) -> list[sql.Traffic]:
        return [reply["call"]["traffic"] if "call" in reply else [] for reply in self.replies]

    @property
    def statements(self) -> list[list[str]]:
        return [sql.statements(each) for each in self.traffic]

    @property
    def has_other_sql(self) -> bool:
        return self.statements[0] != self.statements[1]

    @property
    def is_a_search(self) -> bool:
        """A few dozen calls stand for a search only at the boundary, where the answers vary too,
        and for a command, which has only its options."""
        old = self.replies[0]
        is_at_boundary = old["call"]["crossed"] or old["steps"] or "trace" in old["call"]
        is_varied = self.variation != Variation() and not old.get("has_fixed_answers")
        return bool((is_at_boundary or self.subject.is_command) and is_varied)

    @property
    def order(self) -> Rerun:
        return {"site": self.site, "changes": self.variation.expressions}


class Experiments:
    def __init__(
        self,
        pair: Pair,
        subjects: Sequence[tuple[Definition, Definition]],
        uses_sets: bool,
        privacy: Privacy,
    ) -> None:
        self.pair, self.subjects, self.uses_sets, self.privacy = pair, subjects, uses_sets, privacy
        self.now = time.time() // 1
        """Both clocks start here. A fixed day would outdate the tests' tokens and certificates."""

    def places(self, side: int) -> list[Place]:
        return [each[side].place for each in self.subjects]

    def run(self, wanted: Sequence[tuple[Site, Variation]]) -> list[Experiment]:
        orders: list[Rerun] = [{"site": site, "changes": each.expressions} for site, each in wanted]
        olds, news = self.pair.in_tests(
            lambda probe, side: probe.rerun(orders=orders, subjects=self.places(side), now=self.now)
        )
        recipes = {
            o["site"]["test"]: r["recipe"]
            for o, r in zip(orders, olds, strict=True)
            if "recipe" in r
        }
        return [
            Experiment(
                subject=self.subjects[site["subject"]][0],
                marks=frozenset(m for r in (old, new) if "call" in r for m in r["call"]["hits"]),
                site=site,
                variation=variation,
                replies=(old, new),
                recipe=recipes.get(site["test"]),
            ).answered(_first_look(variation, old, new))
            for (site, variation), old, new in zip(wanted, olds, news, strict=True)
        ]

    def vary(self, site: Site, variations: Sequence[Variation]) -> list[Experiment]:
        """The call as the test makes it comes first, for the answers that the outside gives."""
        if not variations:
            return []
        return self.run([(site, each) for each in (Variation(), *variations)])[1:]

    def confirm(self, suspect: Experiment) -> Experiment:
        """Twice more on each version, in processes that have run nothing else."""
        first, second = self.vary(suspect.site, [suspect.variation] * 2)
        if first.outcome is not Outcome.SUSPECT or second.outcome is not Outcome.SUSPECT:
            why = "it was seen to differ once, and not again"
            return suspect.answered(doubt(why, *suspect.observations))
        olds, news = zip(first.observations, second.observations, strict=True)
        answer = confirm(olds, news, self.privacy)
        if answer.outcome is Outcome.DIFFERENT and (
            why := self._why_doubtful(first, answer.aspect)
        ):
            answer = Answer(Outcome.DOUBTFUL, why, answer.aspect)
        return first.answered(answer)

    def shrunk(self, suspect: Experiment) -> Experiment:
        """With as few rows as still make a difference."""
        for _ in range(MAX_SHRINK_ROUNDS):
            statements = suspect.variation.statements
            if len(statements) < 2:
                break
            size = -(-len(statements) // PARTS)
            parts = [statements[at : at + size] for at in range(0, len(statements), size)]
            parts += [tuple(s for s in statements if s not in part) for part in parts if size == 1]
            tried = self.vary(
                suspect.site, [replace(suspect.variation, statements=p) for p in parts]
            )
            if not (smaller := [each for each in tried if each.outcome is Outcome.SUSPECT]):
                break
            suspect = smaller[0]
        return suspect

    def _why_doubtful(self, found: Experiment, aspect: str) -> str:
        """Why a difference that repeats may still come from how the call was varied."""
        old, new = found.replies
        seen = [reply["call"]["seen"] for reply in found.replies]
        ours, theirs = (sorted(text_of(each.get(aspect))) for each in seen)
        same_order = sql.orders_in(found.statements[0]) == sql.orders_in(found.statements[1])
        if ours == theirs and (self.uses_sets or (found.has_other_sql and same_order)):
            return "only the order differs, and nothing may fix that order"
        if found.variation.kind is VariationKind.MOCK:
            return "a mock gave an answer that the real thing may never give"
        if (
            found.variation.kind in (VariationKind.STEP, VariationKind.RIVAL)
            and found.has_other_sql
        ):
            return "the versions wait for other queries, so they were interrupted at other points"
        has_other_steps = sorted(old["steps"]) != sorted(new["steps"])
        if "twice_at_once" in found.variation.changes and has_other_steps:
            return "two tasks took their turns in another order"
        pending = [each.get("unflushed") for each in seen]
        if aspect in ("tables", "unflushed") and pending[0] != pending[1]:
            return "the versions leave other rows for the session's next flush"
        return ""


def _first_look(variation: Variation, old: Reran, new: Reran) -> Answer:
    for one, other in ((old, new), (new, old)):
        if one["why"] in UNREADABLE and "call" in other:
            return Answer(Outcome.DOUBTFUL, f"in one version {one['why']}")
    if "call" not in old:
        return Answer(Outcome.NOT_COMPARED, old["why"])
    if (old["misread"] or new.get("misread")) and variation.kind in (
        VariationKind.ARGUMENT,
        VariationKind.ROWS,
    ):
        return Answer(Outcome.NOT_COMPARED, "a varied value is none that its column can hold")
    if old["accident"] and (
        variation.kind in (VariationKind.ARGUMENT, VariationKind.MOCK, VariationKind.BODY)
        or (variation != Variation() and new.get("accident"))
    ):
        return Answer(Outcome.NOT_COMPARED, "the old code does not take an input that was a guess")
    if "call" not in new:
        is_own_fault = "not end" in new["why"] or "reaches" in new["why"]
        return Answer(Outcome.DOUBTFUL if is_own_fault else Outcome.NOT_COMPARED, new["why"])
    if old["call"]["given"] != new["call"]["given"]:
        return Answer(Outcome.NOT_COMPARED, UNMATCHED)
    if variation.kind is VariationKind.STEP and old["faults"] != new["faults"]:
        return Answer(
            Outcome.NOT_COMPARED, "only one version waits for the step that was interrupted"
        )
    return first_look(old["call"], new["call"])
