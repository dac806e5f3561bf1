"""What a person can order: stop, resume, waive a gate, hands off a path. All on the record."""

from datetime import datetime, timedelta
from pathlib import Path

from ouroboros import clock
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger, checkouts
from ouroboros.ledger.entries import CycleEnded, CycleStarted, Waiver
from ouroboros.ledger.orders import HandsOff, Resumed, StopOrdered, Waived
from ouroboros.ledger.recovery import record_order
from ouroboros.redact import redact
from ouroboros.settings import Settings

LONGEST_S = 3650 * 86_400


def stop(repo: Path, ledger: Ledger, reason: str = "") -> int | None:
    """Returns the cycle that is running, if one is. It sees the order by itself, at once."""
    running = running_cycle(ledger)
    record_order(ledger, StopOrdered(reason=redact(reason), running=running))
    checkouts.note(ledger, repo)
    return running


def resume(repo: Path, ledger: Ledger) -> bool:
    """False if it was not stopped."""
    stopped = is_stopped(ledger)
    if stopped:
        record_order(ledger, Resumed())
    return stopped


def is_stopped(ledger: Ledger) -> bool:
    return standing_stop(ledger) is not None


def standing_stop(ledger: Ledger) -> StopOrdered | None:
    return ledger.first(StopOrdered, after=last_resumed(ledger))


def last_resumed(ledger: Ledger) -> int:
    resumed = ledger.last(Resumed)
    return resumed.serial if resumed else 0


def running_cycle(ledger: Ledger) -> int | None:
    started = ledger.last(CycleStarted)
    if started is None or ledger.last(CycleEnded, cycle=started.cycle):
        return None
    return started.cycle if ledger.is_locked("cycle") else None


def waive(ledger: Ledger, settings: Settings, day: int, reason: str, seconds: float) -> Waived:
    """Let promotions pass the gate of that day for a while, whatever its criteria say."""
    days = [gate.day for gate in settings.campaign.all_gates]
    if day not in days:
        raise CannotRun(f"No gate is on day {day}.", f"Name one of {', '.join(map(str, days))}.")
    if not reason.strip():
        raise CannotRun("A waiver needs a reason.", "Say why, for whoever reads the ledger later.")
    waived = Waived(day=day, waiver=Waiver(reason=redact(reason.strip()), until=_after(seconds)))
    record_order(ledger, waived)
    return waived


def withdraw_waiver(ledger: Ledger, day: int) -> None:
    if waiver_of(ledger, day) is None:
        raise CannotRun(f"No gate on day {day} is waived.", "`ouroboros gates` shows the waivers.")
    record_order(ledger, Waived(day=day, waiver=Waiver(reason="withdrawn", until=clock.now())))


def waiver_of(ledger: Ledger, day: int) -> Waiver | None:
    """Setting the clock back neither revives a waiver nor makes it last longer."""
    waived = ledger.last(Waived, subject=str(day))
    if waived is None or waived.waiver.until <= waived.at:  # withdrawn
        return None
    outlived = ledger.first(CycleStarted, after=waived.serial, since=waived.waiver.until)
    in_force = waived.at - clock.SLACK <= clock.now() < waived.waiver.until and not outlived
    return waived.waiver if in_force else None


def hands_off(ledger: Ledger, path: str, seconds: float | None, reason: str = "") -> HandsOff:
    """With None, until it is released."""
    until = None if seconds is None else _after(seconds)
    order = HandsOff(path=path, until=until, reason=redact(reason))
    record_order(ledger, order)
    return order


def release(ledger: Ledger, path: str) -> None:
    held = [order.path for order in held_paths(ledger)]
    if path not in held:
        fix = f"Name one that is: {', '.join(held)}." if held else "Nothing is."
        raise CannotRun(f"`{path}` is not hands-off.", fix)
    record_order(ledger, HandsOff(path=path, until=clock.now(), reason="released"))


def held_paths(ledger: Ledger, at: datetime | None = None) -> list[HandsOff]:
    """The hands-off orders in force, now or at that time."""
    orders = [order for order in ledger.all(HandsOff) if at is None or order.at <= at]
    latest, moment = {order.path: order for order in orders}, at or clock.now()
    return [o for o in latest.values() if o.until is None or o.until > max(moment, o.at)]


def _after(seconds: float) -> datetime:
    if not 0 < seconds <= LONGEST_S:
        raise CannotRun("That is no time to last for.", "Give one above zero, up to ten years.")
    return clock.now() + timedelta(seconds=seconds)
