"""People's notes in our pages. Each belongs to the heading above it, on whichever page that is."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from mirror.pages import OVERVIEW
from ouroboros.errors import CannotRun

Note = tuple[str, str]
"""A heading, and the text between the marks."""

HOMELESS = "## Notes whose heading is gone"
_OPEN = r"^[ \t]*<!--\s*notes(?:: (?P<heading>[^\n]*?))?\s*-->"
_CLOSE = r"<!--\s*/\s*notes\s*-->"
_NOTE = re.compile(rf"{_OPEN}(?P<text>.*?){_CLOSE}", re.I | re.M | re.S)
_STRAY = re.compile(rf"{_OPEN}|{_CLOSE}[ \t]*$", re.I | re.M)
_HEADING = re.compile(r"^#+ .*", re.M)


def take_notes(text: str, file: Path) -> tuple[str, list[Note]]:
    """A page without its notes, and the notes."""
    rest, notes, end = "", [], 0
    for match in _NOTE.finditer(text):
        rest += text[end : match.start()]
        above = _HEADING.findall(rest) or ["# Specification"]
        notes.append((match["heading"] or above[-1], match["text"]))
        end = match.end()
    rest += text[end:]
    if _STRAY.search(rest) or any(_STRAY.search(text) for _, text in notes):
        fix = "Start each note with a line `<!-- notes -->` and end it with `<!-- /notes -->`."
        raise CannotRun(f"The marks around a note in {file} do not pair up.", fix)
    return rest.replace(HOMELESS, ""), notes


def put_notes(pages: Mapping[str, str], notes: Sequence[Note]) -> dict[str, str]:
    waiting = defaultdict[str, list[str]](list)
    for heading, text in notes:
        waiting[heading].append(text)

    def under(match: re.Match[str]) -> str:
        texts = waiting.pop(match[0], ())
        return "\n\n".join([match[0], *(f"<!-- notes -->{text}<!-- /notes -->" for text in texts)])

    noted = {path: _HEADING.sub(under, page) if waiting else page for path, page in pages.items()}
    # Each remembers its heading, and goes back if that does.
    if left := [
        f"<!-- notes: {h} -->{text}<!-- /notes -->" for h in waiting for text in waiting[h]
    ]:
        noted[OVERVIEW] += "\n" + "\n\n".join([HOMELESS, *left]) + "\n"
    return noted
