"""The commands by which a person steers a campaign."""

import time
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.common import HERE, Config, Json, Repo, emit
from cli.conduct import failures, proof
from cli.terminal import say
from ouroboros.errors import CannotRun

if TYPE_CHECKING:
    from ouroboros.ledger import Ledger

Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for whoever reads the ledger.")]
Lasting = Annotated[
    str | None, typer.Option("--for", metavar="TIME", help="How long, such as 90m, 12h or 7d.")
]
HANDS_OFF_FOR = "24h"
WAIT_S = 60


class IdleChoice(StrEnum):
    IDLE = "idle"
    STOP = "stop"


def register(app: typer.Typer) -> None:
    for command in (stop, resume, waive, hands_off, answer, start_over, failures, proof):
        app.command()(command)


def stop(
    repo: Repo = HERE,
    reason: Reason = "",
    wait: Annotated[bool, typer.Option("--wait", help="Until the cycle has ended.")] = False,
    config: Config = None,
    json: Json = False,
) -> None:
    """End the running cycle at once, and run none until `resume`. Rollback still works."""
    from cli.repository import as_argument, open_without_settings
    from ouroboros.campaign import control
    from ouroboros.ledger.entries import StopAsked

    root, ledger = open_without_settings(repo)
    running = control.stop(root, ledger, reason)
    ended = running is None or (wait and _has_ended(ledger, running))
    heard = running is not None and ledger.last(StopAsked, cycle=running) is not None
    if json:
        emit({"stopped": True, "cycle": running, "acknowledged": heard})
    else:
        state = "has acknowledged it" if heard else "has ended" if ended else "is ending"
        say(f"Stopped. Cycle {running} {state}." if running else "Stopped.", bold=True)
        say(f"No cycle runs until you give `ouroboros resume{as_argument(root)}`.")
    raise typer.Exit(3 if wait and not ended else 0)


def resume(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Let cycles run again after `stop`."""
    from cli.repository import open_without_settings
    from ouroboros.campaign import control

    was = control.resume(*open_without_settings(repo))
    told = "Resumed. The next cycle goes on where the last one was."
    _tell(
        told if was else "It was not stopped. `ouroboros run` starts a cycle.",
        json,
        stopped=False,
        was_stopped=was,
    )


def waive(
    day: Annotated[int, typer.Argument(metavar="DAY", help="The day of the gate, such as 30.")],
    repo: Repo = HERE,
    reason: Reason = "",
    lasting: Lasting = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="End the waiver now.")] = False,
    config: Config = None,
    json: Json = False,
) -> None:
    """Let promotions pass a gate for a while. Needs --reason and --for."""
    from cli.repository import open_repo
    from ouroboros.campaign import control
    from ouroboros.ledger import checkouts

    root, settings, ledger = open_repo(repo, config)
    if withdraw == (lasting is not None):
        fix = "Give --for 7d with --reason, or else --withdraw."
        raise CannotRun("A waiver is either given with an expiry, or withdrawn.", fix)
    if lasting is None:
        control.withdraw_waiver(ledger, day)
        _tell(f"The gate of day {day} counts again.", json, day=day, until=None)
        return
    waiver = control.waive(ledger, settings, day, reason, _seconds(lasting)).waiver
    checkouts.note(ledger, root)
    told = f"The gate of day {day} is waived until {waiver.until:%Y-%m-%d %H:%M} UTC."
    _tell(told, json, day=day, **waiver.model_dump(mode="json"))


def hands_off(
    path: Annotated[str, typer.Argument(metavar="PATH", help="A file or a folder.")],
    repo: Repo = HERE,
    lasting: Lasting = None,
    until_released: Annotated[
        bool, typer.Option("--until-released", help="With no expiry.")
    ] = False,
    release: Annotated[bool, typer.Option("--release", help="End it now.")] = False,
    reason: Reason = "",
    config: Config = None,
    json: Json = False,
) -> None:
    """Keep Ouroboros from changing a path. It lasts 24 hours, or as long as given."""
    from cli.repository import open_without_settings
    from ouroboros.campaign import control
    from ouroboros.ledger import checkouts

    if (lasting is not None) + until_released + release > 1:
        raise CannotRun("--for, --until-released and --release exclude each other.", "Give one.")
    root, ledger = open_without_settings(repo)
    inside = _inside(root, path)
    if release:
        control.release(ledger, inside)
        _tell(
            f"{inside} is released: the next cycle may rewrite it.", json, path=inside, held=False
        )
        return
    _require_known(root, inside)
    seconds = None if until_released else _seconds(HANDS_OFF_FOR if lasting is None else lasting)
    order = control.hands_off(ledger, inside, seconds, reason)
    checkouts.note(ledger, root)
    until = f"{order.until:%Y-%m-%d %H:%M} UTC" if order.until else "it is released"
    _tell(f"{inside} is hands-off until {until}.", json, held=True, **order.model_dump(mode="json"))


def answer(
    choice: Annotated[IdleChoice, typer.Argument(help="Stay idle, or stop running cycles.")],
    repo: Repo = HERE,
    config: Config = None,
    json: Json = False,
) -> None:
    """Say whether to go on when cycles find no work."""
    from cli.repository import open_without_settings
    from ouroboros.campaign import idle
    from ouroboros.ledger import orders

    idle.answer(*open_without_settings(repo), orders.Choice(choice))
    told = (
        "Stopped, until `ouroboros resume`."
        if choice == IdleChoice.STOP
        else "Cycles go on, and wait for new code."
    )
    _tell(told, json, choice=choice)


def start_over(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Let cycles run again after their history was lost."""
    from handoff import Handoff
    from ouroboros.campaign import control
    from ouroboros.ledger import checkouts, database, recovery
    from ouroboros.ledger.startup import open_for_repair
    from ouroboros.settings import Settings
    from ouroboros.target.git import find_repository

    root, engine = find_repository(repo), open_for_repair()
    if is_lost := database.is_empty(engine):
        recovery.repeat_orders(engine)
    ledger = checkouts.recognise(engine, root)
    commits = Handoff(root, Settings(), ledger).start_over()
    told = "The next cycle is day 0." if is_lost else "The next cycle goes on from this ledger."
    told += " It saves what ouroboros/live holds to a branch ouroboros/saved-*." * bool(commits)
    told += " The stop still stands." * (stopped := control.is_stopped(ledger))
    _tell(told, json, given_up=commits, stopped=stopped)


def _tell(text: str, json: bool, /, **facts: object) -> None:
    if json:
        emit(facts)
    else:
        say(text)


def _has_ended(ledger: "Ledger", cycle: int) -> bool:
    from ouroboros.campaign import control

    deadline = time.monotonic() + WAIT_S
    while (running := control.running_cycle(ledger) == cycle) and time.monotonic() < deadline:
        time.sleep(0.1)
    return not running


def _seconds(text: str) -> float:
    from ouroboros.settings.campaign import seconds_in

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
    import difflib

    from ouroboros.target.git import git, git_paths

    literal = f":(literal){path}"
    if (root / path).exists() or git(root, "rev-list", "--all", "--max-count=1", "--", literal):
        return
    nearest = difflib.get_close_matches(path, git_paths(root, "ls-files"), n=1)
    fix = f"Did you mean `{nearest[0]}`?" if nearest else "Name a file or a folder."
    raise CannotRun(f"There is no `{path}` in {root}.", fix)
