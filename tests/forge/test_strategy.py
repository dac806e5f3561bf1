"""Strategies in a contest, the test of a trial, and what is proposed from a ledger."""

import itertools
import pickle
from datetime import timedelta

import pytest

from forge.strategy import trial
from forge.strategy.review import review
from ouroboros import clock
from ouroboros.errors import CannotRun
from ouroboros.learning.recall import guidance_for
from ouroboros.learning.versions import Versions, roll_back
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import (
    Drop,
    Dropped,
    GateResult,
    GatesChecked,
    Judged,
    Proposed,
    Reading,
)
from ouroboros.ledger.handoffs import Declined
from ouroboros.ledger.learning import (
    Concluded,
    Intervention,
    Observation,
    Recalled,
    Shared,
    Traced,
    VersionState,
)
from ouroboros.records import Counterexample, Finding, Judgement, Size, Unit, Verdict
from ouroboros.records.contest import Candidate, Offer, Refusal
from ouroboros.records.learning import Action, Guidance, Prediction, Strategy, StrategyChange, Tally
from ouroboros.settings import Settings
from tests.forge.conftest import command, replacing

KIND = "short-pure"
RULES = {"name": "rules", "kind": "rules"}
DEFAULT = Settings()
SEEN = Observation(unit=Unit(path="new.py", qualname="f"), kind=KIND, size=9)
EXAMPLE = Counterexample(call="f('private')", aspect="result", incumbent="1", challenger="2")


def version(action, kind=KIND, **about):
    return Strategy(
        version=2, parent=1, changes={2: StrategyChange(action=action, kind=kind, **about)}
    )


def test_a_trial_plays_both_versions_and_repeats_no_turn(contest_on):
    hold = contest_on()

    def skipping(rule, kind=KIND):
        guidance = Guidance(kind=KIND, trial=version(Action.SKIP_RULE, kind, name=rule))
        return hold(guidance=pickle.loads(pickle.dumps(guidance)))

    tried = skipping("merge-nested-ifs")
    assert "merge-nested-ifs" in tried.offers[0].rules
    assert "merge-nested-ifs" not in tried.trial_offers[0].rules
    assert {c.id for c in tried.ranked} == {o.candidate for o in tried.offers + tried.trial_offers}
    assert (tried.usage["rules"].asked, tried.usage["ruff"].asked) == (2, 1)
    assert pickle.loads(pickle.dumps(tried)) == tried
    unused = skipping("walrus")
    assert unused.trial_offers == unused.offers and unused.spent.asked == 2
    assert skipping("merge-nested-ifs", "long-pure").trial_offers is None


@pytest.mark.parametrize(
    ("action", "first", "asked"),
    [
        (Action.DEFER_AGENT, replacing(name="first"), {"first"}),
        (Action.DEFER_AGENT, command("", name="first"), {"first", "tool"}),
        (Action.SKIP_AGENT, command("", name="first"), {"first"}),
        (Action.SKIP_AGENT, command("", name="first", lane=["other.py"]), {"tool"}),
    ],
)
def test_who_is_asked(contest_on, action, first, asked):
    guidance = Guidance(kind=KIND, strategy=version(action, agent="tool"))
    contest = contest_on(agents=[first, replacing()])(guidance=guidance)
    assert (contest.usage.keys(), contest.shaped_by) == (asked, (2,))


def test_a_strategy_chooses_the_brief(contest_on):
    guidance = Guidance(kind=KIND, strategy=version(Action.USE_BRIEF, agent="tool", name="flatten"))
    echo = command("import sys; sys.exit(sys.stdin.read()[:200])")
    assert "less nesting" in contest_on(agents=[echo])(guidance=guidance).refused[0].detail


def test_a_change_that_is_no_better_is_promoted_one_time_in_twenty_at_most():
    """Exactly: over every run of 100 fair tosses, with a look after each."""
    chances, promoted = {(0, 0): 1.0}, 0.0
    for _ in range(100):
        later = {}
        for ((wins, losses), chance), won in itertools.product(chances.items(), (1, 0)):
            score = (wins + won, losses + 1 - won)
            state, _ = trial.decide(Tally(ratio=trial.ratio(*score)), 0, DEFAULT.learning)
            promoted += chance / 2 * (state == VersionState.PROMOTED)
            if state == VersionState.OPEN:
                later[score] = later.get(score, 0) + chance / 2
        chances = later
    assert 1 / 32 <= promoted <= 0.05


class History:
    """Writes contests in a real ledger, without holding them."""

    def __init__(self, repo):
        self.ledger, self._numbers = open_ledger(repo), itertools.count()

    def offer(self, fate, agent="rules", gain=3, rules=("risky",), brief=""):
        id = f"c{next(self._numbers)}"
        refusal = Refusal.TESTS_FAIL if fate == "refused" else None
        candidate = Candidate(
            id=id,
            unit=SEEN.unit,
            agent=agent,
            hypothesis="Try",
            diff="secret",
            edits={},
            gain=Size(sloc=gain),
            refusal=refusal,
        )
        self.ledger.append(Proposed(candidate=candidate, incumbent=""))
        if fate == "diverged":
            about = {"verdict": Verdict.DIVERGED, "reason": "It differs."}
            finding = Finding(name="f", path="new.py", counterexample=EXAMPLE, **about)
            judgement = Judgement(functions=(finding,), **about)
            self.ledger.append(Judged(candidate=id, judgement=judgement, incumbent=""))
        if fate == "merged":
            self.ledger.append(Dropped(candidate=id, reason=Drop.MERGED))
        rules = rules if agent == "rules" else ()
        return Offer(
            candidate=id, agent=agent, gain=gain, passed=not refusal, rules=rules, brief=brief
        )

    def contest(self, *offers, unit=None, **more):
        name = unit or f"hidden{next(self._numbers)}"
        traced = Traced(
            observation=SEEN.but(unit=Unit(path="private.py", qualname=name)),
            recall=Recalled(),
            prediction=Prediction(chance=0.5, gain=None),
            intervention=Intervention(offers=offers, **more),
        )
        self.ledger.append(traced)

    def noise(self, times, **more):
        for _ in range(times):
            self.contest(self.offer("diverged"), **more)

    def review(self, settings=DEFAULT):
        return review(self.ledger, settings)


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "one")


@pytest.fixture
def on_trial(history):
    history.noise(3)
    assert str(history.review().on_trial.strategy.change).startswith("skip the rule risky")
    return history


def test_nothing_is_proposed_on_little_or_mixed_evidence(history):
    history.noise(1)
    history.noise(5, unit="always_the_same")
    assert history.review().on_trial is None
    history.noise(3)
    history.contest(history.offer("merged"))
    assert history.review().on_trial is None


def test_an_outcome_waits_cools_off_and_follows_people(history, monkeypatch):
    def outcome():
        history.review()
        return history.ledger.last(Concluded).result

    history.contest(offer := history.offer("unjudged"))
    assert outcome() == outcome() == "pending"
    later = clock.now() + timedelta(days=15)
    monkeypatch.setattr(clock, "now", lambda: later)
    assert outcome() == "uncertain"
    history.ledger.append(Dropped(candidate=offer.candidate, reason=Drop.MERGED))
    assert outcome() == "useful"
    history.ledger.append(Declined(candidate=offer.candidate, reason="It was reverted."))
    assert outcome() == "noisy"
    assert len(history.ledger.all(Concluded)) == 4


def test_only_new_answered_and_finished_units_count_in_a_trial(on_trial):
    for unit in Versions.of(on_trial.ledger).on_trial.units:
        on_trial.noise(1, unit=Unit.parse(unit).qualname, trial=2)
    on_trial.noise(5, trial=2, finished=False)
    on_trial.noise(5, trial=2, unit="once")
    on_trial.contest(on_trial.offer("unjudged"), trial=2)
    assert on_trial.review().on_trial.tally.wins == ("private.py::once",)


def test_a_change_that_loses_is_rejected_and_not_tried_again_at_once(on_trial):
    for _ in range(2):
        on_trial.contest(on_trial.offer("merged"), trial=2)
    versions = on_trial.review()
    assert (versions.all[2].decision, versions.on_trial) == ("it did worse", None)


def test_many_small_savings_do_not_make_up_for_a_large_rewrite(on_trial):
    on_trial.noise(9, trial=2)
    on_trial.contest(on_trial.offer("merged", gain=40), trial=2)
    assert on_trial.review().all[2].decision == "it gives up too much gain"


@pytest.mark.parametrize(
    ("fate", "brief", "change"),
    [
        ("refused", "simplify", "give tool the brief flatten"),
        ("unjudged", "", "ask tool last"),
    ],
)
def test_changes_to_agents(history, fate, brief, change):
    for _ in range(3):
        history.contest(history.offer("merged"), history.offer(fate, "tool", brief=brief))
    settings = Settings.model_validate({"agents": [RULES, command("")]})
    assert str(history.review(settings).on_trial.strategy.change) == f"{change} on {KIND} units"


def test_targets_share_counts_and_never_code_or_values(on_trial, tmp_path):
    (lesson, *_) = guidance_for(on_trial.ledger, DEFAULT.learning, SEEN).recall.lessons
    assert lesson.counterexample == EXAMPLE
    assert on_trial.ledger.last(Shared).model_dump() == {
        "rules": {KIND: {"risky": {"useful": 0, "noisy": 3}}},
        "faults": {"diverged: another result": 3},
    }
    other = History(tmp_path / "other")
    assert other.review().on_trial is None
    recall = guidance_for(other.ledger, DEFAULT.learning, SEEN).recall
    assert (recall.lessons, recall.faults) == ((), {"diverged: another result": 3})
    other.noise(1)
    motive = other.review().on_trial.motive
    assert motive == "noisy on 1 of 1 units here and 3 of 3 units of other targets"


def test_an_agent_is_told_the_lessons_of_other_units(on_trial, contest_on):
    echo = command("import sys; sys.exit(sys.stdin.read().partition('were rejected')[2][-400:])")
    guidance = guidance_for(on_trial.ledger, DEFAULT.learning, SEEN)
    told = contest_on(agents=[echo])(guidance=guidance).refused[0].detail
    assert "For `f('private')` the result must be 1, but was 2." in told
    assert "diverged: another result (3)" in told


def test_the_strategy_stands_aside_for_a_gate_and_can_be_rolled_back(on_trial):
    ledger = on_trial.ledger
    on_trial.noise(5, trial=2)
    assert on_trial.review().active.version == 2

    def used(learning=DEFAULT.learning):
        return guidance_for(ledger, learning, SEEN).strategy.version

    assert (used(), used(DEFAULT.learning.model_copy(update={"enabled": False}))) == (2, 1)
    reading = Reading(criterion="progress", holds=False, value="", wanted="")
    ledger.append(GatesChecked(gates=(GateResult(name="", day=0, due=True, readings=(reading,)),)))
    assert used() == 1
    for to, cause in ((2, "no ancestor"), (9, "no version 9")):
        with pytest.raises(CannotRun, match=cause):
            roll_back(ledger, to)
    assert roll_back(ledger).version == 1
    assert on_trial.review().all[2].state == VersionState.ROLLED_BACK
    changes = [each.strategy.change for each in on_trial.review().all.values()]
    assert len(changes) == len(set(changes))
    with pytest.raises(CannotRun, match="changes nothing"):
        roll_back(ledger)
