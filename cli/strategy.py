"""`ouroboros strategy`."""

from typing import Annotated, Any

import typer

from cli.common import HERE, Answer, Config, Repo
from cli.repository import open_repo
from ouroboros.learning.recall import standing_aside
from ouroboros.learning.versions import Versions, roll_back
from ouroboros.ledger.learning import Versioned
from ouroboros.report.blocks import Block, Paragraph, Section, Table

Number = Annotated[int, typer.Argument(help="A version of the strategy.", show_default=False)]
To = Annotated[int | None, typer.Option(metavar="VERSION", help="Default: the parent.")]


def list_versions(repo: Repo = HERE, config: Config = None) -> Answer:
    """List every version, with its parent and its evidence. This is the default."""
    _, settings, ledger = open_repo(repo, config)
    versions, aside = Versions.of(ledger), standing_aside(ledger, settings.learning)
    listed = [_as_json(versions, each) for each in versions.all.values()]
    blocks = [block for each in versions.all.values() for block in _blocks(versions, each)]
    if aside:
        blocks.append(Paragraph(f"Version 1 is used for now: {aside}."))
    data = {"active": versions.active.version, "standing_aside": aside, "versions": listed}
    return Answer(data, blocks)


def compare(first: Number, second: Number, repo: Repo = HERE, config: Config = None) -> Answer:
    """Show what two versions do differently, and the evidence for each difference."""
    versions = Versions.of(open_repo(repo, config)[2])
    one, other = (versions.named(number).strategy for number in (first, second))
    only_in, blocks = {}, list[Block]()
    for own, theirs in ((one, other), (other, one)):
        changes = [versions.all[number] for number in own.changes if number not in theirs.changes]
        only_in[own.version] = [_as_json(versions, each) for each in changes]
        title = f"Only in version {own.version}"
        inner = [block for each in changes for block in _blocks(versions, each, units=True)]
        blocks.append(Section(title, inner) if changes else Paragraph(f"{title}: nothing"))
    return Answer({"only_in": only_in}, blocks)


def rollback(repo: Repo = HERE, to: To = None, config: Config = None) -> Answer:
    """Make an ancestor of the active version active. What is undone is not proposed again."""
    active = roll_back(open_repo(repo, config)[2], to).version
    text = f"Version {active} is active. Units that later versions shaped get another contest."
    return Answer({"active": active}, [Paragraph(text)])


def _as_json(versions: Versions, each: Versioned) -> dict[str, Any]:
    strategy = each.strategy
    return {
        "version": strategy.version,
        "parent": strategy.parent,
        "change": str(strategy.change) if strategy.change else None,
        **each.model_dump(mode="json", exclude={"strategy"}),
        "state": versions.state_of(each),
        "record": each.serial or None,
    }


def _blocks(versions: Versions, each: Versioned, units: bool = False) -> list[Block]:
    strategy, state = each.strategy, versions.state_of(each)
    title = f"Version {strategy.version} ({state}): {strategy.change or each.motive}"
    headline = Paragraph(title, "ok" if state == "active" else state, bold=True)
    if strategy.parent is None:
        return [headline]
    rows = [("Parent", str(strategy.parent)), ("Why", each.motive), ("Trial", str(each.tally))]
    rows += [("Decision", each.decision), ("Record", str(each.serial))]
    if units:
        lists = {"Drawn from": each.units, "Won on": each.tally.wins, "Lost on": each.tally.losses}
        rows += [(name, ", ".join(listed)) for name, listed in lists.items()]
    return [headline, Table(rows=[(name, value) for name, value in rows if value])]


COMMANDS = {"list": list_versions, "compare": compare, "rollback": rollback}
