"""`ouroboros rollback` and `ouroboros revert`."""

from pathlib import Path

from cli.common import HERE, Config, Json, Repo, emit
from cli.history import Id
from cli.terminal import say


def rollback(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Switch live back to the release before it. What that takes back is not offered again."""
    _undo(repo, config, json, None)


def revert(id: Id, repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Take one rewrite out of live, however old. It is not offered again."""
    _undo(repo, config, json, id)


def _undo(repo: Path, config: Path | None, json: bool, prefix: str | None) -> None:
    from cli.repository import open_handoff
    from cli.summary import show_summaries
    from ouroboros.ledger import queries
    from ouroboros.report.cycle import Summaries
    from ouroboros.wording import count

    handoff = open_handoff(repo, config)
    ledger = handoff.ledger
    rewrite = None if prefix is None else queries.find_candidate(ledger, prefix).candidate.id
    old, new = handoff.take_back(rewrite)
    gone = [*map(Summaries(ledger).of, (each for each in old.ids if each not in new.ids))]
    if json:
        removed = [summary.model_dump(mode="json") for summary in gone]
        emit({"live": new.commit, "base": new.base, "was": old.commit, "removed": removed})
        return
    if new == old:
        say("It was merged, so it is reverted on the base. Live follows in the next cycle.")
        return
    say(f"Live is now {new.commit[:10]}, with {count(len(new.rewrites), 'rewrite')}.", bold=True)
    show_summaries(gone)
    if new.base != old.base:
        say(f"The base {old.base[:10]} waits until its branch moves again.")
