"""`ouroboros rollback` and `ouroboros revert`."""

from cli.common import HERE, Answer, Config, Id, Repo
from cli.repository import open_handoff
from handoff import Handoff
from ouroboros.ledger import queries
from ouroboros.report import sections
from ouroboros.report.blocks import Block, Paragraph, Section
from ouroboros.report.cycle import Summaries
from ouroboros.wording import count


def rollback(repo: Repo = HERE, config: Config = None) -> Answer:
    """What that takes back is not offered again."""
    return _take_back(open_handoff(repo, config), None)


def revert(id: Id, repo: Repo = HERE, config: Config = None) -> Answer:
    """It is not offered again."""
    handoff = open_handoff(repo, config)
    return _take_back(handoff, queries.find_candidate(handoff.ledger, id).candidate.id)


def _take_back(handoff: Handoff, rewrite: str | None) -> Answer:
    old, new = handoff.take_back(rewrite)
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
