"""The skills that a target may use: found, checked, and set aside if they are broken."""

import contextlib
import functools
import logging
import sys
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from forge.prompt import AIMS
from forge.rules import catalogue
from forge.skills import discovery
from forge.skills.examples import run_examples
from forge.skills.guard import Broken, guarded
from forge.skills.skill import Skill, Skills
from forge.syntax.rule import Rule
from ouroboros.home import home
from ouroboros.settings import Settings

log = logging.getLogger(__name__)

OUR_AGENTS = ("rules", "ruff")

_lock = threading.Lock()


def folders_of(settings: Settings) -> list[Path]:
    return [*dict.fromkeys((*settings.skills.trusted, home() / "skills"))]


def skills_of(settings: Settings, quiet: bool = False) -> Skills:
    """Loaded again only when a file has changed, and so each problem is told once."""
    files = tuple(discovery.files_in(folders_of(settings)))
    taken = tuple(agent.name for agent in settings.agents if agent.kind != "skill")
    with _lock:
        return _load(files, settings.skills.skip, taken, quiet, tuple(sys.path))


@functools.lru_cache(maxsize=8)
def _load(
    files: tuple[discovery.File, ...],
    skip: tuple[str, ...],
    agents: tuple[str, ...],
    quiet: bool,
    search_path: tuple[str, ...],
) -> Skills:
    """`search_path` is where entry points are found, and is here for the cache alone."""
    with contextlib.redirect_stdout(sys.stderr):  # standard output may be for JSON
        wanted = (file for file in files if discovery.name_of(file[0]) not in skip)
        found = [*(discovery.from_file(*file) for file in wanted), *discovery.installed(skip)]
        skills = _Checker([skill for skill in found if skill.name not in skip], agents).all()
    for skill in skills:
        if skill.problem and not quiet:
            problem = skill.problem.partition("\n")[0].rstrip(":")
            log.warning("The skill %s (%s) is set aside: %s", skill.name, skill.origin, problem)
    return Skills(skills)


class _Checker:
    """Checks each skill after those that it requires."""

    def __init__(self, found: list[Skill], agents: tuple[str, ...]) -> None:
        self._found, self._agents = found, agents
        self._ours: dict[str, object] = {**dict.fromkeys((*AIMS, *OUR_AGENTS))}
        self._ours |= {rule.name: rule for rule in catalogue()}
        self._first = {skill.name: skill for skill in reversed(found)}
        self._done: dict[str, Skill] = {}

    def all(self) -> tuple[Skill, ...]:
        return tuple(map(self._named_once, self._found))

    def _named_once(self, skill: Skill) -> Skill:
        if skill.name in self._ours or (skill.kind == "agent" and skill.name in self._agents):
            owner = "Ouroboros" if skill.name in self._ours else "an agent in settings"
        elif self._first[skill.name] is not skill:
            owner = self._first[skill.name].origin
        else:
            checked = self._checked(skill.name)
            made = checked.made
            return replace(checked, made=guarded(made)) if isinstance(made, Rule) else checked
        return replace(skill, problem=skill.problem or f"its name is taken by {owner}")

    def _checked(self, name: str) -> Skill:
        if name not in self._done:
            skill = self._first[name]
            try:
                self._done[name] = skill if skill.problem else self._sound(skill)
            except Broken as error:
                self._done[name] = replace(skill, problem=str(error))
        return self._done[name]

    def _sound(self, skill: Skill) -> Skill:
        required = dict.fromkeys(self._required((skill.name,), set()))
        for name in required:
            if name not in self._ours and self._checked(name).problem:
                raise Broken(f"it requires {name}, which is set aside")
        made = [self._ours[n] if n in self._ours else self._first[n].made for n in required]
        if isinstance(skill.made, str):
            if not skill.made.strip():
                raise Broken("it is empty")
            texts = (each.strip() for each in (*made, skill.made) if isinstance(each, str))
            return replace(skill, made="\n\n".join(texts))
        assert skill.made, "only one with a problem has nothing"
        run_examples(skill.made, [each for each in made if isinstance(each, Rule)])
        return skill

    def _required(self, path: tuple[str, ...], seen: set[str]) -> Iterator[str]:
        """All that the last name needs, each after what that needs in turn."""
        for name in self._first[path[-1]].requires:
            chain = " -> ".join((*path, name))
            if name in path:
                raise Broken(f"its dependencies are circular: {chain}")
            if name not in self._ours and name not in self._first:
                raise Broken(f"a dependency is missing: {chain}")
            if name not in self._ours and name not in seen:
                yield from self._required((*path, name), seen)
            seen.add(name)
            yield name
