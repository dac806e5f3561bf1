"""Standard output and standard error. What comes from the target is never markup or escapes."""

import json
import logging
import sys
import time

import typer

from cli.common import Answer
from ouroboros.packages import PACKAGES
from ouroboros.redact import without_known_secrets
from ouroboros.report import text
from ouroboros.report.blocks import Paragraph


def show(answer: Answer, *, as_json: bool) -> None:
    if not as_json:
        for line in text.lines(answer.blocks):
            _print(line, err=False)
    elif answer.data is not None:
        print(without_known_secrets(json.dumps(answer.data, indent=2, default=str)), flush=True)


def warn(message: str) -> None:
    for line in text.lines([Paragraph(message)]):
        _print(line, err=True)


def _print(line: text.Line, *, err: bool) -> None:
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    printable = line.text.encode(encoding, "backslashreplace").decode(encoding)
    typer.secho(printable, fg=line.colour, bold=line.bold or None, err=err)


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
