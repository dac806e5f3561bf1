"""One spelling for what Python lets people write in two ways.

Both versions are read through this before anything is compared, so that modernising code is no
change at all. Each rewriting gives the same behaviour on every Python that the project supports,
and keeps the lines where they are.
"""

import ast
from dataclasses import dataclass

from crucible.change.spelling.checkers import ForCheckers
from crucible.change.spelling.idioms import Idioms
from crucible.change.spelling.pythons import OtherPythons
from crucible.change.spelling.respeller import File


@dataclass(frozen=True)
class Spelling:
    oldest: tuple[int, int] = (3, 0)
    """The first Python that the challenger supports."""

    def __call__(self, module: ast.Module, content: bytes) -> None:
        for respeller in (OtherPythons, ForCheckers, Idioms):
            respeller(File(module, content, self.oldest)).run()
