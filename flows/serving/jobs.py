"""What can be scheduled, or started from the UI. A run is an `ouroboros job` process."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim
from pydantic import BaseModel, ConfigDict, Field

from handoff import Handoff
from ouroboros.home import target_key
from ouroboros.ledger import Ledger, open_ledger
from ouroboros.report.blocks import Table
from ouroboros.settings import Settings

OUROBOROS = (sys.executable, "-P", "-c", "from cli.main import main; main()")
"""Whatever version comes first on PYTHONPATH, and never the working folder's `cli`."""


class Form(BaseModel):
    """What the UI asks for when a job is started."""

    model_config = ConfigDict(extra="forbid", title="Parameters")


class ReasonForm(Form):
    reason: str = Field(default="", description="For whoever reads the ledger later.")


class RollbackForm(Form):
    """The UI's Quick run fires at once, unless something must be filled in."""

    reason: str = Field(min_length=1, description="For whoever reads the ledger later.")


class RevertForm(RollbackForm):
    id: str = Field(min_length=1, title="Rewrite", description="Its id, from the overview.")


class GateForm(Form):
    day: int = Field(title="Gate", description="Its day, such as 30.")


class WaiverForm(Form):
    day: int = Field(default=30, title="Gate", description="Its day.")
    reason: str = Field(min_length=1, description="For whoever reads the ledger later.")
    days: float = Field(default=7, gt=0, description="How long the waiver lasts.")


class ReviewForm(ReasonForm):
    id: str = Field(min_length=1, title="Rewrite", description="Its id, from the overview.")
    by: str = Field(min_length=1, description="Your name: Prefect does not say who you are.")


@dataclass(frozen=True)
class Job:
    name: str
    about: str
    order: bool = False
    """A person gives it, so it has no schedule and works during a stop."""
    form: type[Form] = Form
    instant: bool = False
    """It only writes an entry, so `serve` does it itself: at once, and in the order given."""

    @property
    def lock(self) -> str:
        return "cycle" if self is CYCLE else f"job-{self.name}"

    def cron(self, settings: Settings) -> str | None:
        line: str | None = getattr(settings.schedule, self.name.replace("-", "_"), None)
        return line


CYCLE = Job("cycle", "One cycle: wake, Mirror, Forge, Crucible and Handoff.")
STOP = Job(
    "stop", "End the cycle. Nothing runs until `resume`.", order=True, form=ReasonForm, instant=True
)
JOBS = {
    job.name: job
    for job in (
        CYCLE,
        Job("gates", "Check the gates that are due, and forecast the others."),
        Job("drill", "Rehearse a rollback, without disturbing live."),
        Job("self-check", "Health, error rates and response times of the last day."),
        Job("assessment", "The week's trends, its two weakest points, and what to change."),
        Job(
            "rollback", "Switch live back to the release before it.", order=True, form=RollbackForm
        ),
        Job("revert", "Take one rewrite out of live, however old.", order=True, form=RevertForm),
        STOP,
        Job("resume", "Let cycles run again after a stop.", order=True, instant=True),
        Job("waive", "Let promotions pass a gate.", order=True, form=WaiverForm, instant=True),
        Job(
            "withdraw-waiver",
            "Let a waived gate count again.",
            order=True,
            form=GateForm,
            instant=True,
        ),
        Job("approve", "Let a rewrite under review go live.", order=True, form=ReviewForm),
        Job("reject", "Refuse a rewrite that is not live.", order=True, form=ReviewForm),
    )
}


def timetable(settings: Settings) -> dict[str, dict[str, str]]:
    """The cron line and the next time of each job that has a schedule."""
    now = datetime.now(ZoneInfo(settings.schedule.timezone))
    return {
        job.name: {"cron": cron, "next": f"{next(CronSim(cron, now)):%Y-%m-%d %H:%M %Z}"}
        for job in JOBS.values()
        if (cron := job.cron(settings))
    }


class JobResult(NamedTuple):
    name: str
    """Of the run's last state."""
    message: str
    good: bool = True
    tables: Sequence[Table] = ()
    advice: Sequence[str] = ()
    """What a person should do about it."""


@dataclass(frozen=True)
class ServedTarget:
    """A target, as the command line named it. Its paths are absolute."""

    repo: Path
    config: Path | None = None
    itself: bool = False
    """It is Ouroboros, and its cycles run from its own releases."""

    @property
    def key(self) -> str:
        return target_key(self.repo)

    def settings(self, *, fetch: bool = False) -> Settings:
        """As they are now, on people's branch."""
        return Handoff.open(self.repo, self.config, fetch=fetch).settings

    def ledger(self) -> Ledger:
        return open_ledger(self.repo)

    def title(self, job: Job) -> str:
        return f"{self.repo.name}, {job.name}"

    def arguments(self, *command: str) -> list[str]:
        return [*command, str(self.repo), *(("--config", str(self.config)) if self.config else ())]

    def job_arguments(self, job: Job) -> list[str]:
        arguments = self.arguments("job", job.name)
        return [*arguments, "--self"] if self.itself and job is CYCLE else arguments
