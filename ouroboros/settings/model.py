"""Every setting, with its default. docs/settings.md says what each is for."""

from pydantic import Field, PositiveFloat, PositiveInt

from ouroboros.settings.campaign import CampaignSettings, CycleSettings
from ouroboros.settings.forge import AgentSettings, ForgeSettings
from ouroboros.settings.handoff import DeliverySettings, ServiceSettings
from ouroboros.settings.learning import LearningSettings, SkillSettings
from ouroboros.settings.section import Section
from ouroboros.settings.serving import BackupSettings, NotifySettings, ScheduleSettings


class SandboxSettings(Section):
    bubblewrap: bool = True
    network: bool = False
    env: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    timeout: PositiveFloat = 900
    memory_mb: PositiveInt = 8192


class Acceptance(Section):
    """A person's word that one difference is meant. Only `verify` heeds it."""

    difference: str = Field(pattern=r"^.+@[0-9a-f]{8}$")
    reason: str = Field(pattern=r"\S")


class CrucibleSettings(Section):
    mutation_score: float = Field(default=0.8, ge=0, le=1)
    executions: PositiveInt = 3000
    proofs: bool = True
    seed: int = 0
    slowdown: float = Field(default=2, gt=1)
    ignore: tuple[str, ...] = ()
    accept: tuple[Acceptance, ...] = ()


class DaskSettings(Section):
    address: str | None = Field(default=None, pattern=r"^(tcp|tls)://[^/\s]+:\d+$")
    patience: PositiveFloat = Field(default=60, allow_inf_nan=False)


class Settings(Section):
    sources: tuple[str, ...] = ()
    lane: tuple[str, ...] = ()
    public: tuple[str, ...] | None = None
    python: str | None = None
    pytest_args: tuple[str, ...] = ()
    base: str | None = None
    generated: tuple[str, ...] = ()
    workload: str | None = None
    sandbox: SandboxSettings = SandboxSettings()
    forge: ForgeSettings = ForgeSettings()
    agents: tuple[AgentSettings, ...] = ()
    crucible: CrucibleSettings = CrucibleSettings()
    dask: DaskSettings = DaskSettings()
    cycle: CycleSettings = CycleSettings()
    campaign: CampaignSettings = CampaignSettings()
    service: ServiceSettings | None = None
    delivery: DeliverySettings = DeliverySettings()
    schedule: ScheduleSettings = ScheduleSettings()
    notify: NotifySettings = NotifySettings()
    backup: BackupSettings = BackupSettings()
    learning: LearningSettings = LearningSettings()
    skills: SkillSettings = SkillSettings()
