"""From outcomes to the one narrow change that is most worth a trial."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from forge.strategy.participants import Participant, participants_of, takes_any_brief
from ouroboros.learning.outcomes import Ended
from ouroboros.learning.versions import Versions
from ouroboros.ledger.learning import Shared, Versioned, VersionState
from ouroboros.records.contest import Offer
from ouroboros.records.learning import Action, ContestOutcome, Score, Strategy, StrategyChange
from ouroboros.settings.forge import AgentSettings

NOISY_FOR_EACH_USEFUL = 10  # a lost gain costs more than a wasted verdict


@dataclass(frozen=True)
class Support:
    """The units on which something helped, and those on which it only cost."""

    helped: frozenset[str] = frozenset()
    cost: frozenset[str] = frozenset()

    @property
    def score(self) -> Score:
        return Score(useful=len(self.helped), noisy=len(self.cost))


def propose(
    contests: Sequence[Ended],
    versions: Versions,
    agents: Sequence[AgentSettings],
    briefs: Collection[str],
    elsewhere: Sequence[Shared],
    least: int,
) -> Versioned | None:
    """`least` is the number of units that must speak for a change, one of them in this target."""
    active, found = versions.active, []
    earlier = {each.strategy.change: each for each in versions.all.values()}
    for kind in sorted({ended.kind for ended in contests}):
        own = [ended for ended in contests if ended.kind == kind]
        theirs = [shared.rules.get(kind, {}) for shared in elsewhere]
        participants = participants_of(agents, active.changes_for(kind).values(), briefs)
        rules = rule_scores(own) if any(agent.uses_rules for agent in agents) else ()
        for change, against in _possible(kind, participants, rules, briefs):
            tried = earlier.get(change)
            if tried and tried.state != VersionState.REJECTED:
                continue
            # One that was rejected needs evidence that is new.
            here = against([e for e in own if not tried or e.trace.serial > tried.serial])
            shares = change.action == Action.SKIP_RULE and not tried
            there = sum((each.get(change.name, Score()) for each in theirs if shares), Score())
            total = here.score + there
            if here.cost and total.noisy >= max(least, NOISY_FOR_EACH_USEFUL * total.useful):
                found.append((change, here, there))
    if not found:
        return None
    change, here, there = max(found, key=lambda each: (len(each[1].cost), each[2].noisy))
    number = max(versions.all) + 1
    changes = {**active.changes, number: change}
    return Versioned(
        strategy=Strategy(version=number, parent=active.version, changes=changes),
        state=VersionState.OPEN,
        motive=_motive(change, here.score, there),
        units=tuple(sorted(here.cost | here.helped)),
    )


def rule_scores(contests: Sequence[Ended]) -> dict[str, Score]:
    """Every rule of a candidate shares its fate. Only a trial tells which was at fault."""
    rules = {rule for ended in contests for offer in _offers(ended) for rule in offer.rules}
    scores = {rule: _of_rule(rule)(contests).score for rule in sorted(rules)}
    return {rule: score for rule, score in scores.items() if score != Score()}


Against = Callable[[Sequence[Ended]], Support]


def _possible(
    kind: str, participants: Sequence[Participant], rules: Iterable[str], briefs: Collection[str]
) -> Iterator[tuple[StrategyChange, Against]]:
    """Each change with the way to weigh it, the mildest first."""
    for rule in rules:
        yield StrategyChange(action=Action.SKIP_RULE, kind=kind, name=rule), _of_rule(rule)
    for participant in participants:
        agent = participant.agent
        about = {"kind": kind, "agent": agent.name}
        for brief in briefs if takes_any_brief(agent) else ():
            if brief not in (agent.brief, "clean-room"):
                yield StrategyChange(action=Action.USE_BRIEF, name=brief, **about), _of_agent(agent)
        if len(participants) > 1:
            yield StrategyChange(action=Action.DEFER_AGENT, **about), _outdone(agent.name)
            yield StrategyChange(action=Action.SKIP_AGENT, **about), _of_agent(agent)


def _of_rule(rule: str) -> Against:
    return lambda contests: _weighed(contests, lambda offer: rule in offer.rules)


def _of_agent(agent: AgentSettings) -> Against:
    def is_its(offer: Offer) -> bool:
        return offer.agent == agent.name and offer.brief in ("", agent.brief)

    return lambda contests: _weighed(contests, is_its)


def _weighed(contests: Sequence[Ended], counts: Callable[[Offer], bool]) -> Support:
    units = defaultdict[ContestOutcome, set[str]](set)
    for ended in contests:
        for offer in filter(counts, _offers(ended)):
            units[ended.results[offer.candidate]].add(ended.unit)
    helped = frozenset(units[ContestOutcome.USEFUL])
    return Support(
        helped, frozenset(units[ContestOutcome.NOISY] - helped - units[ContestOutcome.PENDING])
    )


def _outdone(agent: str) -> Against:
    """It costs where another's candidate won, and helps where it beat others that passed."""

    def weigh(contests: Sequence[Ended]) -> Support:
        helped, cost = set(), set()
        for ended in (each for each in contests if each.outcome == ContestOutcome.USEFUL):
            offers = ended.trace.intervention.offers
            others = {o.candidate for o in offers if o.agent != agent and o.passed}
            own = {o.candidate for o in offers if o.agent == agent} - others
            if others and _any_useful(own, ended.results):
                helped.add(ended.unit)
            elif others and own:
                cost.add(ended.unit)
        return Support(frozenset(helped), frozenset(cost - helped))

    return weigh


def _any_useful(candidates: Iterable[str], results: Mapping[str, ContestOutcome]) -> bool:
    return any(results[candidate] == ContestOutcome.USEFUL for candidate in candidates)


def _offers(ended: Ended) -> tuple[Offer, ...]:
    return (*ended.trace.intervention.offers, *ended.trace.intervention.trial_offers)


def _motive(change: StrategyChange, here: Score, there: Score) -> str:
    what = "outdone" if change.action == Action.DEFER_AGENT else "noisy"
    counts = [
        f"{score.noisy} of {score.noisy + score.useful} units {where}"
        for score, where in ((here, "here"), (there, "of other targets"))
        if score != Score()
    ]
    return f"{what} on {' and '.join(counts)}"
