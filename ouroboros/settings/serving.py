"""Settings of the schedules, of notifications and of backups."""

from ouroboros.settings.section import Section


class ScheduleSettings(Section):
    pass


class NotifySettings(Section):
    pass


class BackupSettings(Section):
    pass
