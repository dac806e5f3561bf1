"""Text for people. What comes from the target is printed as text, never as markup or escapes."""

import logging
import re
import sys
import time
from collections.abc import Iterable

import typer

from ouroboros.packages import PACKAGES

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
GOOD = {"promoted", "live", "merged", "preserved", "ok", "holds"}
BAD = {"blocked", "rolled-back", "crashed", "aborted", "diverged", "broken", "fails", "taken-back"}


def say(text: str = "", *, bold: bool = False, tone: str = "", err: bool = False) -> None:
    """`tone` is a status, verdict or fate, and gives the colour."""
    colour = "green" if tone in GOOD else "red" if tone in BAD else None
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    plain = CONTROL.sub("", text).encode(encoding, "backslashreplace").decode(encoding)
    typer.secho(plain, fg=colour, bold=bold or None, err=err)


def warn(text: str) -> None:
    say(text, err=True)


def heading(text: str) -> None:
    say()
    say(text, bold=True)


def table(rows: Iterable[tuple[str, ...]], tones: Iterable[str] = ()) -> None:
    rows, tones = list(rows), iter(tones)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        say(f"  {line.rstrip()}", tone=next(tones, ""))


class Progress(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.setFormatter(logging.Formatter())  # or Prefect would put its own handler in our place
        self._started = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.partition(".")[0] in PACKAGES:
            minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
            note = "Note: " if record.levelno >= logging.WARNING else ""
            try:
                warn(f"{minutes:2}:{seconds:02}  {note}{record.getMessage()}")
            except OSError:
                return  # nobody is listening, which is no reason to drop the work


def show_progress() -> None:
    logging.getLogger().addHandler(Progress())
    for package in PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
