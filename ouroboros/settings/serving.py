"""Settings of the schedules, of notifications and of backups."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, NonNegativeInt

from ouroboros.settings.section import Section

Occasion = Literal["blocked", "rollback", "crash", "abort", "escalation", "unhealthy"]


def _cron(text: object) -> object:
    if text is False or text is None:
        return None
    try:
        if not isinstance(text, str) or len(text.split()) != 5:
            raise CronSimError("it needs five fields")
        next(CronSim(text, datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        why = str(error).lower() or "it never falls due"
        raise ValueError(f'`{text}` is not false or a cron line like "0 3 * * *": {why}') from None
    return " ".join(text.split())


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"`{name}` is not a time zone such as Europe/Paris") from None
    return name


def _block(slug: str) -> str:
    if not re.fullmatch(r"[a-z0-9-]+/[a-z0-9-]+", slug):
        raise ValueError(f"`{slug}` is not a block's TYPE/NAME, such as slack-webhook/team")
    return slug


Cron = Annotated[str | None, BeforeValidator(_cron)]


class ScheduleSettings(Section):
    cycle: Cron = "0 * * * *"
    gates: Cron = "40 5 * * *"
    drill: Cron = "30 4 * * 0"
    self_check: Cron = "50 5 * * *"
    assessment: Cron = "55 5 * * 1"
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"


class NotifySettings(Section):
    blocks: tuple[Annotated[str, AfterValidator(_block)], ...] = ()
    on: tuple[Occasion, ...] = get_args(Occasion)


class BackupSettings(Section):
    keep: NonNegativeInt = 7
    """How many daily backups. With 0 none is taken."""
    folder: str | None = None
