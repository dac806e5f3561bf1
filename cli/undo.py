"""`ouroboros rollback` and `ouroboros revert`."""

from cli.common import HERE, Answer, Config, Id, Repo, Why
from cli.repository import open_handoff
from handoff import Handoff
from ouroboros.ledger import queries
from ouroboros.records.release import BY_HAND
from ouroboros.redact import redact
from ouroboros.report import sections
from ouroboros.report.blocks import Block, Paragraph, Section
from ouroboros.report.cycle import Summaries
from ouroboros.wording import count


def rollback(repo: Repo = HERE, reason: Why = "", config: Config = None) -> Answer:
    """What that takes back is not offered again."""
    return _take_back(open_handoff(repo, config), None, reason)


def revert(id: Id, repo: Repo = HERE, reason: Why = "", config: Config = None) -> Answer:
    """It is not offered again."""
    handoff = open_handoff(repo, config)
    return _take_back(handoff, queries.find_candidate(handoff.ledger, id).candidate.id, reason)


def _take_back(handoff: Handoff, rewrite: str | None, reason: str) -> Answer:
    why = redact(f"{BY_HAND}: {reason.strip()}") if reason.strip() else BY_HAND
    old, new = handoff.take_back(rewrite, why)
    gone = [*map(Summaries(handoff.ledger).of, (each for each in old.ids if each not in new.ids))]
    removed = [summary.model_dump(mode="json") for summary in gone]
    data = {"live": new.commit, "base": new.base, "was": old.commit, "removed": removed}
    if new == old:
        text = "It was merged, so it is reverted on the base. Live follows in the next cycle."
        return Answer(data, [Paragraph(text)])
    rewrites = count(len(new.rewrites), "rewrite")
    blocks: list[Block] = [
        Paragraph(f"Live is now {new.commit[:10]}, with {rewrites}.", bold=True),
        Section("Taken out", sections.candidates(gone)),
    ]
    if new.base != old.base:
        blocks.append(Paragraph(f"The base {old.base[:10]} waits until its branch moves again."))
    return Answer(data, blocks)
