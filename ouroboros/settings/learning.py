"""Settings of strategies and skills. docs/learning.md and docs/skills.md say what each is for."""

import os
from pathlib import Path
from typing import Self

from pydantic import Field, NonNegativeFloat, PositiveInt, PrivateAttr

from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.settings.section import Section


class LearningSettings(Section):
    enabled: bool = True
    cooling_off_days: NonNegativeFloat = Field(default=14, le=3650)
    min_evidence: PositiveInt = 3
    significance: float = Field(default=0.05, gt=0, lt=0.5)
    trial_contests: PositiveInt = 100


class SkillSettings(Section):
    folders: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    _approved: tuple[Path, ...] = PrivateAttr(default=())

    @property
    def trusted(self) -> tuple[Path, ...]:
        """The folders of `folders` that may be imported from: none, until `named_in` agrees."""
        return self._approved

    def named_in(self, file: Path, repo: Path) -> Self:
        """Skills run in our own process, so a target may neither name nor hold them."""
        if not self.folders:
            return self
        shared = home() / "skills"
        if _belongs_to_a_target(file, repo):
            raise CannotRun(
                f"{file} names a skills folder, which a repository's own settings may not do.",
                f"Put the skills in {shared}, or give --config a file outside the repository.",
            )
        folders = [file.parent / os.path.expanduser(folder) for folder in self.folders]
        for folder in folders:
            if not os.path.isdir(folder):
                raise CannotRun(f"{file}: `skills.folders`: {folder} is no folder.", "Correct it.")
            if _belongs_to_a_target(folder, repo):
                cause = f"The skills folder {folder} is inside a repository under rewrite."
                raise CannotRun(cause, f"Copy the skills that you trust elsewhere, as to {shared}.")
        approved = self.model_copy()
        approved._approved = tuple(folder.resolve() for folder in folders)
        return approved


def _belongs_to_a_target(path: Path, repo: Path) -> bool:
    """Also if it is reached through one, where a link could lead anywhere."""
    whole, theirs = Path(os.path.abspath(path)), (repo.resolve(), home() / "targets")
    steps = (step.resolve() for step in (path, whole, *whole.parents))
    return any(step.is_relative_to(place) for step in steps for place in theirs)
