"""Settings of strategies and skills."""

from ouroboros.settings.section import Section


class LearningSettings(Section):
    pass


class SkillSettings(Section):
    pass
