"""`ouroboros review`, `approve` and `reject`."""

import getpass
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cli.common import HERE, Config, Json, Repo, emit
from cli.history import Id
from cli.terminal import heading, say, table

if TYPE_CHECKING:
    from flows.review import Item
    from ouroboros.ledger.parts import Reviewed

Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for whoever reads the ledger.")]
By = Annotated[
    str, typer.Option(metavar="NAME", help="Who decides. By default, git's `user.name`.")
]


def register(app: typer.Typer) -> None:
    for command in (review, approve, reject):
        app.command()(command)


def review(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """List the rewrites that need your decision. No test or input reaches some of their lines."""
    from cli.repository import as_argument, open_repo
    from flows import review as reviews
    from ouroboros.wording import count

    root, _, ledger = open_repo(repo, config)
    offered, approved = (
        reviews.on_live(root, ledger, ids(ledger)) for ids in (reviews.offered, reviews.approved)
    )
    if json:
        emit({"parts": [*map(_as_json, offered)], "approved": [*map(_as_json, approved)]})
        return
    for item in offered:
        _show(item)
    say(
        f"{count(len(offered), 'rewrite')} to review." if offered else "Nothing to review.",
        bold=True,
    )
    if offered:
        rest = f'{offered[0].candidate.id}{as_argument(root)} --reason "..."'
        table([("Take one:", f"ouroboros approve {rest}"), ("Or not:", f"ouroboros reject {rest}")])
        say("  A test that reaches those lines gives a rewrite another verdict instead.")
    if approved:
        say(f"Approved, and waiting for a cycle: {', '.join(i.candidate.id for i in approved)}")


def approve(
    id: Id,
    repo: Repo = HERE,
    reason: Reason = "",
    by: By = "",
    config: Config = None,
    json: Json = False,
) -> None:
    """Let a rewrite go live although some lines never ran. It never counts as verified."""
    from cli.repository import as_argument, open_repo
    from flows import review as reviews

    root, _, ledger = open_repo(repo, config)
    decided = reviews.approve(root, ledger, id, by.strip() or _user(root), reason)
    then = f"The next cycle judges it again, and promotes it: ouroboros run{as_argument(root)}"
    _tell(decided, then, json)


def reject(
    id: Id,
    repo: Repo = HERE,
    reason: Reason = "",
    by: By = "",
    config: Config = None,
    json: Json = False,
) -> None:
    """Refuse a rewrite that is not live."""
    from cli.repository import open_repo
    from flows import review as reviews

    root, _, ledger = open_repo(repo, config)
    decided = reviews.reject(ledger, id, by.strip() or _user(root), reason)
    _tell(decided, "It is not offered again.", json)


def _user(repo: Path) -> str:
    import git

    with git.Repo(repo, search_parent_directories=True) as opened:
        return str(opened.config_reader().get_value("user", "name", "")) or getpass.getuser()


def _tell(decided: "Reviewed", then: str, json: bool) -> None:
    if json:
        emit({"id": decided.candidate, **decided.model_dump(exclude={"candidate"})})
    else:
        say(f"{decided.candidate} is {decided}.", bold=True)
        say(then)


def _as_json(item: "Item") -> dict[str, Any]:
    shown = {"id", "agent", "hypothesis", "gain", "diff"}
    return item.candidate.model_dump(mode="json", include=shown) | {
        "unit": str(item.candidate.unit),
        "unknown": item.unknown,
        "judgement": item.judgement.model_dump(mode="json"),
    }


def _show(item: "Item") -> None:
    from ouroboros import wording

    candidate = item.candidate
    say(f"{candidate.id}  {candidate.unit}: {candidate.hypothesis}", bold=True)
    rows = [("Agent", candidate.agent), ("Gain", wording.gain(candidate.gain))]
    table([*rows, ("Evidence", wording.evidence(item.judgement))])
    say()
    for line in candidate.diff.splitlines():
        say(line, tone={"+": "ok", "-": "fails"}.get(line[:1], ""))
    heading("Unknown, as nothing ran it")
    for name, lines in item.unknown.items():
        say(f"  {name}")
        say(textwrap.indent("\n".join(lines), " " * 6))
    say()
