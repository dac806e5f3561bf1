"""The `ouroboros` command. It starts one of `commands`, and turns any fault into a message."""

import errno
import gc
import logging
import os
import signal
import sys
import traceback
from types import FrameType
from typing import Annotated

import typer

from cli.commands import Commands
from cli.common import CANNOT_RUN, NO_ANSWER, Answer
from cli.terminal import show, show_progress, warn
from ouroboros.errors import CannotRun
from ouroboros.home import home

COMPLETING = "_OUROBOROS_COMPLETE"
COMPLETION_OPTIONS = (["--install-completion"], ["--show-completion"])
WORDS = (
    "A cycle is one run. It keeps the rewrites that it can show to be safe on the branch "
    "ouroboros/live. `ouroboros COMMAND --help` says more."
)

app = typer.Typer(
    cls=Commands,
    epilog=WORDS,
    help="Rewrites Python code more simply, and shows the evidence that behaviour is unchanged.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ouroboros {version('ouroboros-pipeline')}")
        raise typer.Exit


@app.callback()
def _before_any(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    if sys.platform != "linux":
        cause = f"Ouroboros runs on Linux only, and this is {sys.platform}."
        raise CannotRun(cause, "Run it in a Linux container or virtual machine.")


class Interrupted(BaseException):
    """In place of KeyboardInterrupt, for which typer has an exit status of its own."""


def main() -> None:
    gc.set_threshold(20_000)  # imports make many objects and little garbage
    show_progress()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    code = invoke(sys.argv[1:])
    if code == NO_ANSWER:
        # Threads that were stopped in mid-work must not keep us waiting.
        logging.shutdown()
        sys.stdout.flush()
        os._exit(code)
    gc.freeze()  # which spares the search for cycles on the way out
    sys.exit(code)


def invoke(arguments: list[str]) -> int:
    """Run one command. Only an answer gives 0 or 1."""
    try:
        app(arguments, prog_name="ouroboros")
    except SystemExit as done:
        if isinstance(done.__context__, typer.Exit):
            return done.__context__.exit_code
        if COMPLETING in os.environ or (arguments in COMPLETION_OPTIONS and not done.code):
            return 0
        if done.__context__ is None:  # otherwise bad arguments, or our reader has gone away
            warn(str(_explain(done)))
    except Interrupted:
        warn("Stopped. Finished work is kept: run the command again to go on.")
        return NO_ANSWER
    except Exception as error:
        problem = _explain(error)
        warn(str(problem))
        show(Answer({"error": problem.cause, "fix": problem.fix}), as_json="--json" in arguments)
    return CANNOT_RUN


def _interrupt(number: int, frame: FrameType | None) -> None:
    from ouroboros.target import sandbox

    sandbox.end_all()
    raise Interrupted


def _explain(error: BaseException) -> CannotRun:
    if isinstance(error, CannotRun):
        return error
    # shutil gathers errors into one that has no number.
    if getattr(error, "errno", None) == errno.EDQUOT or "No space left" in str(error):
        return CannotRun(
            "The disk is full.", "Free some space and run again: finished work is kept."
        )
    if isinstance(error, OSError) and error.filename:
        return CannotRun(f"{error.filename}: {error.strerror}.", "Check that path, and run again.")
    from ouroboros.redact import redact

    trace, file = redact("".join(traceback.format_exception(error)), None), home() / "fault.log"
    try:
        file.write_text(trace)
        fix = f"Please report it, with {file}."
    except OSError:
        fix = f"Please report it, with this:\n{trace}"
    return CannotRun(f"A fault in Ouroboros itself: {redact(repr(error))}", fix)
