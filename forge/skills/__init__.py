"""Rules, briefs and agents that users add. These are the names that a skill's author imports."""

from forge.brief import Brief
from forge.skills.skill import Agent
from forge.syntax.rule import Rule
from forge.syntax.site import Site

__all__ = ["Agent", "Brief", "Rule", "Site"]
