"""What follows every cycle, however it ended, and goes on between them under `serve`."""

import contextlib
import logging
from collections.abc import Iterator

from flows.engine.server import Server
from flows.notices import Notice, notices
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger, backups
from ouroboros.ledger.entries import Switched
from ouroboros.ledger.serving import Notified
from ouroboros.locks import Busy
from ouroboros.records.release import Move
from ouroboros.redact import redact
from ouroboros.settings import Settings
from ouroboros.settings.serving import NotifySettings

log = logging.getLogger(__name__)

EVENTS = "events"


def after_cycle(server: Server, ledger: Ledger, settings: Settings) -> bool:
    """Send what notices are due, and back the ledger up if that is due. Never raises.

    Returns whether all of it was done. What was not is tried again by the next call.
    """
    troubles: list[str] = []
    moves = ledger.tally(Switched, cycle=ledger.cycle) if ledger.cycle else {}
    switched = bool(moves.keys() - {Move.ADVANCE})
    ledger = Ledger(ledger.engine, ledger.target)  # of no cycle, and without its guard
    with _noting(troubles, "Notices were not sent"), contextlib.suppress(Busy):
        _notify(server, ledger, settings.notify, troubles)
    with _noting(troubles, "No backup was taken"):
        backups.back_up_daily(ledger.engine, settings.backup, again=switched)
    for trouble in troubles:
        log.warning("%s", trouble)
    return not troubles


def _notify(server: Server, ledger: Ledger, settings: NotifySettings, troubles: list[str]) -> None:
    if server.brief and not settings.blocks:
        return  # it runs no automations, so events wait for a server that does
    if not _owed(ledger, settings):
        return
    with ledger.lock("notify", wait=False):
        server.wait_until_ready()
        from flows.engine import events

        for to, owed in _owed(ledger, settings).items():
            with _noting(troubles, f"A notice did not reach {to}"):
                for notice in owed:
                    if to == EVENTS:
                        events.emit(ledger.target, notice)
                    else:
                        events.send(to, ledger.target, notice)
                    ledger.append(Notified(notice=notice.key, to=to))


def _owed(ledger: Ledger, settings: NotifySettings) -> dict[str, list[Notice]]:
    """By receiver."""
    due = {
        Notified(notice=notice.key, to=to).subject: (to, notice)
        for notice in notices(ledger)
        for to in (EVENTS, *(settings.blocks if notice.occasion in settings.on else ()))
    }
    sent, owed = ledger.subjects(Notified, among=due), dict[str, list[Notice]]()
    for subject, (to, notice) in due.items():
        if subject not in sent:
            owed.setdefault(to, []).append(notice)
    return owed


@contextlib.contextmanager
def _noting(troubles: list[str], what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        why = " ".join(str(error).split()) if isinstance(error, CannotRun) else repr(error)
        troubles.append(f"{what}. {redact(why)}")
