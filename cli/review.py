"""`ouroboros review`, `approve` and `reject`."""

import getpass
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import git
import typer

from cli.common import HERE, Answer, Config, Id, Repo, Why
from cli.repository import as_argument, open_repo
from flows import review as reviews
from flows.pages.contests import under_review
from flows.review import Item
from ouroboros.ledger.parts import Reviewed
from ouroboros.report.blocks import Block, Paragraph, Table
from ouroboros.wording import count

By = Annotated[
    str, typer.Option(metavar="NAME", help="Who decides. By default, git's `user.name`.")
]


def review(repo: Repo = HERE, config: Config = None) -> Answer:
    """No test or input reaches some of their lines."""

    root, _, ledger = open_repo(repo, config)
    offered, approved = (
        reviews.on_live(root, ledger, ids(ledger)) for ids in (reviews.offered, reviews.approved)
    )
    data = {"parts": [*map(_as_json, offered)], "approved": [*map(_as_json, approved)]}
    return Answer(data, _listing(root, offered, approved))


def approve(
    id: Id,
    repo: Repo = HERE,
    reason: Why = "",
    by: By = "",
    config: Config = None,
) -> Answer:
    """It never counts as verified."""

    root, _, ledger = open_repo(repo, config)
    decided = reviews.approve(root, ledger, id, by.strip() or _user(root), reason)
    then = f"The next cycle judges it again, and promotes it: ouroboros run{as_argument(root)}"
    return _decision(decided, then)


def reject(
    id: Id,
    repo: Repo = HERE,
    reason: Why = "",
    by: By = "",
    config: Config = None,
) -> Answer:

    root, _, ledger = open_repo(repo, config)
    decided = reviews.reject(ledger, id, by.strip() or _user(root), reason)
    return _decision(decided, "It is not offered again.")


def _user(repo: Path) -> str:

    with git.Repo(repo, search_parent_directories=True) as opened:
        return str(opened.config_reader().get_value("user", "name", "")) or getpass.getuser()


def _decision(decided: Reviewed, then: str) -> Answer:
    data = {"id": decided.candidate, **decided.model_dump(exclude={"candidate"})}
    headline = Paragraph(f"{decided.candidate} is {decided}.", bold=True)
    return Answer(data, [headline, Paragraph(then)])


def _as_json(item: Item) -> dict[str, Any]:
    shown = {"id", "agent", "hypothesis", "gain", "diff"}
    return item.candidate.model_dump(mode="json", include=shown) | {
        "unit": str(item.candidate.unit),
        "unknown": item.unknown,
        "judgement": item.judgement.model_dump(mode="json"),
    }


def _listing(repo: Path, offered: Sequence[Item], approved: Sequence[Item]) -> Iterator[Block]:
    yield from map(under_review, offered)
    if offered:
        rest = f'{offered[0].candidate.id}{as_argument(repo)} --reason "..."'
        ways = [("Take one:", f"ouroboros approve {rest}"), ("Or not:", f"ouroboros reject {rest}")]
        yield Table(f"{count(len(offered), 'rewrite')} to review.", rows=ways)
        yield Paragraph("A test that reaches those lines gives a rewrite another verdict instead.")
    else:
        yield Paragraph("Nothing to review.", bold=True)
    if approved:
        ids = ", ".join(item.candidate.id for item in approved)
        yield Paragraph(f"Approved, and waiting for a cycle: {ids}")
