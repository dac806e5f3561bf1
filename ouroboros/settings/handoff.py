"""Settings of a running service, and of delivery."""

from ouroboros.settings.section import Section


class ServiceSettings(Section):
    pass


class DeliverySettings(Section):
    pass
