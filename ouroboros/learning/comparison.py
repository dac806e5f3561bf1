"""Agents side by side, from contests and verdicts: the ledger's, or those of a bench."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from ouroboros import clock, metrics
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import ContestHeld, Judged, Proposed
from ouroboros.ledger.learning import Benched
from ouroboros.ledger.parts import verified_unions
from ouroboros.records import Judgement, Record, Verdict
from ouroboros.records.contest import Contest, Offer, Usage


class Rate(Record):
    yes: int
    of: int

    def __str__(self) -> str:
        return f"{self.yes}/{self.of} ({self.yes / self.of:.0%})" if self.of else "-"


class Load(Record):
    """What a local server's processes used during an agent's turns."""

    cpu_seconds: float = 0
    peak_megabytes: float = 0


class AgentResults(Record):
    """How one agent did."""

    agent: str
    contests: int
    usable: Rate
    tool_calls: Rate
    test_gate: Rate
    crucible: Rate
    gain: int
    """Of its candidates that were judged `preserved`."""
    latency: float | None
    """Mean seconds for an answer."""
    input_tokens: int
    output_tokens: int
    cost: float
    server: Load | None = None


def compare(contests: Iterable[Contest], verdicts: Mapping[str, Judgement]) -> list[AgentResults]:
    """The most gain first. Agents that agree on a candidate each get the credit for it."""
    usage = defaultdict[str, list[Usage]](list)
    offers = defaultdict[str, dict[str, Offer]](dict)
    for contest in contests:
        for agent, spent in contest.usage.items():
            usage[agent].append(spent)
        for offer in (*contest.offers, *(contest.trial_offers or ())):
            offers[offer.agent][offer.candidate] = offer
    showings = (_showing(name, usage[name], [*offers[name].values()], verdicts) for name in usage)
    return sorted(showings, key=lambda showing: (-showing.gain, showing.agent))


def from_ledger(ledger: Ledger, since: datetime | None = None) -> list[AgentResults]:
    """A module's rewrite counts as the union that its parts passed in, and gains no more."""
    held, unions = ledger.all(ContestHeld, since=since), verified_unions(ledger)
    proposed = queries.latest(ledger, Proposed, {*unions.values()})

    def as_it_passed(offer: Offer) -> Offer:
        if offer.candidate not in unions:
            return offer
        union = proposed[unions[offer.candidate]].candidate
        return offer.but(candidate=union.id, gain=min(offer.gain, metrics.cost(union.gain)))

    ids = {unions.get(id, id) for each in held for id in each.ranked}
    verdicts = {id: each.judgement for id, each in queries.latest(ledger, Judged, ids).items()}
    contests = (h.contest.but(offers=tuple(map(as_it_passed, h.contest.offers))) for h in held)
    return compare(contests, verdicts)


def rows(showings: Sequence[AgentResults]) -> list[tuple[str, ...]]:
    """A column for each agent, as there are few of them and many measures."""
    columns = [_column(showing) for showing in showings]
    titles = dict.fromkeys(title for column in columns for title in column)
    return [(title, *(str(column.get(title, "-")) for column in columns)) for title in titles]


def spent_today(ledger: Ledger) -> Usage:
    """By cycles and by benches."""
    midnight = clock.now().replace(hour=0, minute=0, second=0, microsecond=0)
    benched = (each.spent for each in ledger.all(Benched, since=midnight))
    return sum(benched, queries.spent_today(ledger))


def _showing(
    agent: str, usage: Sequence[Usage], offers: Sequence[Offer], verdicts: Mapping[str, Judgement]
) -> AgentResults:
    spent = sum(usage, Usage())
    passed = [offer for offer in offers if offer.passed]
    judged = [o for o in passed if o.candidate in verdicts and verdicts[o.candidate].finished]
    preserved = [o for o in judged if verdicts[o.candidate].verdict == Verdict.PRESERVED]
    return AgentResults(
        agent=agent,
        contests=len(usage),
        usable=Rate(yes=spent.usable, of=spent.asked),
        tool_calls=Rate(yes=spent.tool_calls, of=spent.tool_offers),
        test_gate=Rate(yes=len(passed), of=len(offers)),
        crucible=Rate(yes=len(preserved), of=len(judged)),
        gain=sum(offer.gain for offer in preserved),
        latency=round(spent.seconds / spent.asked, 3) if spent.asked else None,
        input_tokens=spent.input_tokens,
        output_tokens=spent.output_tokens,
        cost=spent.money,
    )


def _column(showing: AgentResults) -> dict[str, object]:
    column: dict[str, object] = {
        "": showing.agent,
        "contests": showing.contests,
        "usable answers": showing.usable,
        "correct tool calls": showing.tool_calls,
        "passed the test gate": showing.test_gate,
        "passed the Crucible": showing.crucible,
        "verified gain": showing.gain,
        "seconds an answer": "-" if showing.latency is None else f"{showing.latency:.2f}",
        "tokens in": f"{showing.input_tokens:,}",
        "tokens out": f"{showing.output_tokens:,}",
        "cost": f"{showing.cost:.4f}",
    }
    if load := showing.server:
        column["server's CPU seconds"] = f"{load.cpu_seconds:.1f}"
        column["server's peak MB"] = f"{load.peak_megabytes:,.0f}"
    return column
