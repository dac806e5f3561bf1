"""The commands by which a person steers a campaign: waive, hands-off, answer and start-over."""

import difflib
from pathlib import Path
from typing import Annotated

import typer

from cli.common import HERE, Answer, Config, Repo, Why
from cli.repository import open_repo, open_without_settings
from handoff import Handoff
from ouroboros.campaign import control, idle
from ouroboros.errors import CannotRun
from ouroboros.ledger import checkouts, database, orders, recovery
from ouroboros.ledger.startup import open_for_repair
from ouroboros.report.blocks import Paragraph
from ouroboros.settings import Settings
from ouroboros.settings.campaign import seconds_in
from ouroboros.target.git import find_repository, git, git_paths
from ouroboros.wording import moment

Lasting = Annotated[
    str | None, typer.Option("--for", metavar="TIME", help="How long, such as 90m, 12h or 7d.")
]
HANDS_OFF_FOR = "24h"


def waive(
    day: Annotated[int, typer.Argument(metavar="DAY", help="The day of the gate, such as 30.")],
    repo: Repo = HERE,
    reason: Why = "",
    lasting: Lasting = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="End the waiver now.")] = False,
    config: Config = None,
) -> Answer:
    """Needs --reason and --for."""
    root, settings, ledger = open_repo(repo, config)
    if withdraw == (lasting is not None):
        fix = "Give --for 7d with --reason, or else --withdraw."
        raise CannotRun("A waiver is either given with an expiry, or withdrawn.", fix)
    if lasting is None:
        control.withdraw_waiver(ledger, day)
        text = f"The gate of day {day} counts again."
        return Answer({"day": day, "until": None}, [Paragraph(text)])
    waiver = control.waive(ledger, settings, day, reason, _seconds(lasting)).waiver
    checkouts.note(ledger, root)
    text = f"The gate of day {day} is waived until {moment(waiver.until)}."
    return Answer({"day": day, **waiver.model_dump(mode="json")}, [Paragraph(text)])


def hands_off(
    path: Annotated[str, typer.Argument(metavar="PATH", help="A file or a folder.")],
    repo: Repo = HERE,
    lasting: Lasting = None,
    until_released: Annotated[
        bool, typer.Option("--until-released", help="With no expiry.")
    ] = False,
    release: Annotated[bool, typer.Option("--release", help="End it now.")] = False,
    reason: Why = "",
    config: Config = None,
) -> Answer:
    """It lasts 24 hours, or as long as given."""
    if sum((lasting is not None, until_released, release)) > 1:
        raise CannotRun("--for, --until-released and --release exclude each other.", "Give one.")
    root, ledger = open_without_settings(repo)
    inside = _inside(root, path)
    if release:
        control.release(ledger, inside)
        text = f"{inside} is released: the next cycle may rewrite it."
        return Answer({"path": inside, "held": False}, [Paragraph(text)])
    _require_known(root, inside)
    seconds = None if until_released else _seconds(HANDS_OFF_FOR if lasting is None else lasting)
    order = control.hands_off(ledger, inside, seconds, reason)
    checkouts.note(ledger, root)
    until = moment(order.until) if order.until else "it is released"
    text = f"{inside} is hands-off until {until}."
    return Answer({"held": True, **order.model_dump(mode="json")}, [Paragraph(text)])


def answer(
    choice: Annotated[orders.Choice, typer.Argument(help="Stay idle, or stop running cycles.")],
    repo: Repo = HERE,
    config: Config = None,
) -> Answer:
    idle.answer(*open_without_settings(repo), choice)
    if choice == orders.Choice.STOP:
        text = "Stopped, until `ouroboros resume`."
    else:
        text = "Cycles go on, and wait for new code."
    return Answer({"choice": choice}, [Paragraph(text)])


def start_over(repo: Repo = HERE, config: Config = None) -> Answer:
    root, engine = find_repository(repo), open_for_repair()
    if is_lost := database.is_empty(engine):
        recovery.repeat_orders(engine)
    ledger = checkouts.recognise(engine, root)
    commits = Handoff(root, Settings(), ledger).start_over()
    text = "The next cycle is day 0." if is_lost else "The next cycle goes on from this ledger."
    if commits:
        text += " It saves what ouroboros/live holds to a branch ouroboros/saved-*."
    if stopped := control.is_stopped(ledger):
        text += " The stop still stands."
    return Answer({"given_up": commits, "stopped": stopped}, [Paragraph(text)])


def _seconds(text: str) -> float:
    try:
        return seconds_in(text)
    except ValueError:
        raise CannotRun(f"`{text}` is not a time.", "Give one such as 90m, 12h or 7d.") from None


def _inside(root: Path, path: str) -> str:
    """From the working folder if that is in the checkout, else from the checkout's root."""
    here = Path.cwd().resolve()
    place = ((here if here.is_relative_to(root) else root) / path).resolve()
    if not path or not place.is_relative_to(root):
        raise CannotRun(f"`{path}` is not inside {root}.", "Name a file or a folder there.")
    return place.relative_to(root).as_posix()


def _require_known(root: Path, path: str) -> None:
    """A slip of the pen would leave the real path unprotected."""
    literal = f":(literal){path}"
    if (root / path).exists() or git(root, "rev-list", "--all", "--max-count=1", "--", literal):
        return
    nearest = difflib.get_close_matches(path, git_paths(root, "ls-files"), n=1)
    fix = f"Did you mean `{nearest[0]}`?" if nearest else "Name a file or a folder."
    raise CannotRun(f"There is no `{path}` in {root}.", fix)
