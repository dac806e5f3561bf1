"""The taste gate for one file."""

import ast
from dataclasses import dataclass, field

from forge.document import Document
from forge.taste.golf import golf
from forge.taste.keepsakes import lost
from forge.taste.layout import lay_out, overlong
from forge.taste.linters import LINTERS, Findings, new_finding
from forge.taste.protected import touches_kept
from forge.taste.style import Style
from ouroboros.target import Copy


@dataclass(frozen=True)
class Critic:
    copy: Copy
    """Of the incumbent, for the linters to work in."""
    path: str
    document: Document
    style: Style
    _findings: dict[tuple[str, str], Findings] = field(default_factory=dict)

    def lay_out(self, text: str) -> str:
        return lay_out(self.document.text, text, self.style)

    def objection(self, text: str) -> str | None:
        """What is wrong with this new text of the file, if anything. Raises `Unchecked`."""
        before = self.document.text
        return (
            touches_kept(before, text)
            or lost(before, text)
            or golf(before, text)
            or overlong(before, text, self.style)
            or self._too_new(text)
            or self._linted(text)
        )

    def _too_new(self, text: str) -> str | None:
        python = self.style.python
        if _parses(self.document.text, python) and not _parses(text, python):
            return f"its syntax is too new for Python {python[0]}.{python[1]}"
        return None

    def _linted(self, text: str) -> str | None:
        for linter in self.copy.target.settings.forge.linters:
            if linter in self.style.linters:
                before, after = (self._lint(linter, t) for t in (self.document.text, text))
                if finding := new_finding(linter, before, after):
                    return finding
        return None

    def _lint(self, linter: str, text: str) -> Findings:
        if (linter, text) not in self._findings:
            content = text.encode() if linter == "ruff" else self.document.encode(text)
            self._findings[linter, text] = LINTERS[linter](self.copy, self.path, content)
        return self._findings[linter, text]


def _parses(text: str, python: tuple[int, int]) -> bool:
    try:
        ast.parse(text, "<target>", feature_version=max(python, (3, 7)))
    except SyntaxError:
        return False
    return True
