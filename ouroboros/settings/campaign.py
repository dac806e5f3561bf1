"""Settings of the campaign and its gates."""

from datetime import date

from ouroboros.settings.section import Section


class CampaignSettings(Section):
    start: date | None = None
