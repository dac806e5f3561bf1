"""The taste gate for one file."""

import re
from dataclasses import dataclass, field

from forge.document import Document, difference
from forge.taste.golf import golf
from forge.taste.layout import lay_out, overlong, wrapped
from forge.taste.linters import LINTERS, Findings, Unchecked, new_finding, ruff_fixed
from forge.taste.preservation import lost, restored
from forge.taste.protected import touches_kept
from forge.taste.style import Style
from ouroboros.syntax import source
from ouroboros.target import Copy

RULE_CODE = re.compile(r"[A-Z]+\d+")
"""A syntax error is a finding too, and has none."""


@dataclass(frozen=True)
class Critic:
    copy: Copy
    """Of the incumbent, for the linters to work in."""
    path: str
    document: Document
    style: Style
    _findings: dict[tuple[str, str], Findings] = field(default_factory=dict)

    def lay_out(self, text: str) -> str:
        part = difference(self.document.text, text)
        return part.file_with(lay_out(self.document.text, part.after, self.style))

    def mended(self, text: str) -> str:
        """Laid out, and rid of the nits that need no judgement. Raises `source.Unreadable`."""
        before = self.document.text
        part = difference(before, text)
        part = difference(before, self.lay_out(part.file_with(restored(part.before, part.after))))
        text = part.file_with(wrapped(before, part.after, self.style))
        if codes := self._new_ruff_codes(text):
            text = self.lay_out(ruff_fixed(self.copy, self.path, text.encode(), codes).decode())
        return text

    @property
    def linters(self) -> list[str]:
        return [
            each for each in self.copy.target.settings.forge.linters if each in self.style.linters
        ]

    def objection(self, text: str) -> str | None:
        """What is wrong with this new text of the file, if anything. Raises `Unchecked`."""
        return self.misfit(text) or poor_taste(self.document.text, text) or self.linted(text)

    def misfit(self, text: str) -> str | None:
        """How it goes against the file's marks, its width or its oldest Python."""
        before, python = self.document.text, self.style.python
        if not _parses(difference(before, text).after, python) and _parses(before, python):
            return f"its syntax is too new for Python {python[0]}.{python[1]}"
        return touches_kept(before, text) or overlong(before, text, self.style)

    def linted(self, text: str, changed: Copy | None = None) -> str | None:
        """`changed` is a copy with the whole rewrite, for one that spans files."""
        for linter in self.linters:
            before = self._lint(linter, self.document.text) if self.document.text else []
            after = self._run(linter, text, changed) if changed else self._lint(linter, text)
            if finding := new_finding(linter, before, after):
                return finding
        return None

    def _new_ruff_codes(self, text: str) -> list[str]:
        """Those that the file had no finding of, so that their fixes touch no other line."""
        if "ruff" not in self.linters:
            return []
        try:
            old, new = (
                {code for code, _ in self._lint("ruff", t)} for t in (self.document.text, text)
            )
        except Unchecked:
            return []  # the gate refuses it, and says why
        return sorted(code for code in new - old if RULE_CODE.fullmatch(code or ""))

    def _lint(self, linter: str, text: str) -> Findings:
        if (linter, text) not in self._findings:
            self._findings[linter, text] = self._run(linter, text, self.copy)
        return self._findings[linter, text]

    def _run(self, linter: str, text: str, copy: Copy) -> Findings:
        content = text.encode() if linter == "ruff" else self.document.encode(text)
        return LINTERS[linter](copy, self.path, content)


def poor_taste(before: str, after: str) -> str | None:
    part = difference(before, after)
    return lost(part.before, part.after) or golf(part.before, part.after)


def _parses(text: str, python: tuple[int, int]) -> bool:
    try:
        source.tree_of(text, python=max(python, (3, 7)))
    except SyntaxError:
        return False
    return True
