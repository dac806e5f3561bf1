"""The table of commands, and the one wrapper that prints what a command answers.

A command is a function that takes its options and returns an `Answer`. One that speaks while it
runs also takes `tell`. Its module is imported only when it is called, so `--help` and `stop` do
not wait for the Crucible.
"""

import difflib
import functools
import inspect
import os
import pkgutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperGroup

from cli.common import Answer
from cli.terminal import show

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]


class Command(NamedTuple):
    function: str
    """As `module:name` within `cli`. It may be a mapping of words to functions, for a group."""
    summary: str
    """The function's docstring, if it has one, says more in the command's own help."""


GROUPS = {
    "Everyday": {
        "verify": Command("verify:verify", "Find out whether a change keeps the code's behaviour"),
        "run": Command(
            "run:run", "Simplify the code, and put what is shown to be safe on ouroboros/live"
        ),
        "status": Command("status:status", "Show what is live, and how the last cycle ended"),
        "show": Command("history:show", "Show a rewrite's diff, and why it was kept or rejected"),
        "rollback": Command("undo:rollback", "Switch live back to the release before it"),
        "stop": Command("stop:stop", "End the running cycle at once, and run none until `resume`"),
        "resume": Command("stop:resume", "Let cycles run again after `stop`"),
    },
    "Coding agents": {
        "mcp": Command(
            "mcp:mcp", "Serve `verify` to a coding agent over the Model Context Protocol"
        ),
    },
    "Getting started": {
        "demo": Command("demo:demo", "Run a real cycle on a copy of a small example project"),
        "init": Command("init:init", "Write ouroboros.toml for this repository"),
        "doctor": Command("doctor:doctor", "Check that a cycle can run here"),
    },
    "Deciding what goes live": {
        "review": Command("review:review", "List the rewrites that need your decision"),
        "approve": Command("review:approve", "Let a rewrite go live although some lines never ran"),
        "reject": Command("review:reject", "Refuse a rewrite that is not live"),
        "revert": Command("undo:revert", "Take one rewrite out of live, however old"),
        "gates": Command("status:gates", "Show the conditions for promotion, and how they stand"),
        "waive": Command("control:waive", "Let promotions pass a gate for a while"),
        "hands-off": Command("control:hands_off", "Keep Ouroboros from changing a path"),
        "deliver": Command(
            "service:deliver", "Merge live's rewrites, or update their pull request"
        ),
        "answer": Command("control:answer", "Say whether to go on when cycles find no work"),
    },
    "Looking back": {
        "ui": Command("ui:ui", "Show past runs in the Prefect UI"),
        "history": Command(
            "history:history", "List the latest cycles, releases and proposed rewrites"
        ),
        "failures": Command(
            "history:failures", "List crashes and rollbacks, each with its cause and correction"
        ),
        "note": Command(
            "history:note", "Show what the last release or rollback did, and left undone"
        ),
        "proof": Command("history:proof", "Show the entry that a report cites as [record N]"),
    },
    "Running unattended": {
        "serve": Command("serve:serve", "Run cycles and checks on a schedule, with the Prefect UI"),
        "deploy": Command("serve:deploy", "Hand those schedules to a Prefect work pool"),
        "job": Command("serve:job", "Run one of the jobs that `serve` schedules, now"),
        "service": Command(
            "service:service", "Run live as a web service, and roll back a release that fails"
        ),
        "record": Command(
            "service:record", "Record the service's requests, to try new releases on"
        ),
        "drill": Command("service:drill", "Rehearse a rollback, without disturbing live"),
    },
    "Reading the code": {
        "mirror": Command(
            "mirror:mirror", "Describe the code in SPEC.md and spec.json, without importing it"
        ),
        "search": Command(
            "mirror:search", "Find code by its words, its name and its neighbours in the call graph"
        ),
    },
    "Choosing who rewrites": {
        "agents": Command(
            "agents:COMMANDS", "Compare the rules, tools and models that propose rewrites"
        ),
        "skills": Command("skills:COMMANDS", "List and check your own rules, prompts and agents"),
        "strategy": Command(
            "strategy:COMMANDS", "List, compare and undo what was learnt about the agents"
        ),
    },
    "Backup and recovery": {
        "export": Command("transfer:export", "Save all history and releases to a new file"),
        "import": Command("transfer:import_", "Restore lost history from an export or a backup"),
        "start-over": Command(
            "control:start_over", "Let cycles run again after their history was lost"
        ),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}
CHANGE_THE_CAMPAIGN = {
    *("run", "job", "drill", "deliver", "rollback", "revert", "approve", "reject"),
    *("stop", "resume", "waive", "hands-off", "answer", "start-over"),
}


def load(name: str) -> Any:
    """The command of that name, as Typer builds it."""
    function, summary = COMMANDS[name]
    found = pkgutil.resolve_name(f"cli.{function}")
    app = typer.Typer(cls=Listing, help=f"{summary}.", add_completion=False, rich_markup_mode=None)
    if isinstance(found, Mapping):
        for word, each in found.items():
            app.command(word)(_printing(each))
    else:
        command = _printing(found, then_refresh=name in CHANGE_THE_CAMPAIGN)
        app.command(name, help=f"{summary}. {inspect.getdoc(found) or ''}")(command)
    return typer.main.get_command(app)


class Commands(TyperGroup):
    """All commands, listed by what people come to do."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name, command in COMMANDS.items():
            self.add_command(LoadedOnUse(name, help=command.summary))

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for title, group in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), c.summary) for name, c in group.items()])


class LoadedOnUse(TyperCommand):
    def make_context(self, *arguments: Any, **options: Any) -> Any:
        return load(str(self.name)).make_context(*arguments, **options)


class Listing(TyperGroup):
    """A group that lists, unless it is given another of its commands."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        first = args[0] if args else ""
        mistyped = difflib.get_close_matches(first, self.commands, cutoff=0.75)
        named = first in (*self.commands, "--help") or (mistyped and not os.path.isdir(first))
        return super().parse_args(ctx, args if named else ["list", *args])


def _printing(
    function: Callable[..., Answer | None], then_refresh: bool = False
) -> Callable[..., None]:
    """The function with `--json` among its options, and its answer printed."""
    parameters = dict(inspect.signature(function).parameters)
    speaks = parameters.pop("tell", None) is not None

    def command(json: bool, **options: Any) -> None:
        tell = functools.partial(show, as_json=json)
        try:
            answer = function(tell=tell, **options) if speaks else function(**options)
            if answer:
                tell(answer)
        finally:
            if then_refresh:
                _refresh_ui(options["repo"], options["config"])
        raise typer.Exit(answer.status if answer else 0)

    json = inspect.Parameter("json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Json)
    options = [*parameters.values(), json]
    command.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in options}
    command.__doc__ = function.__doc__
    return command


def _refresh_ui(repo: Path, config: Path | None) -> None:
    from flows.engine.server import is_any_server_known

    if is_any_server_known():
        from flows.keeper import refresh_after_command

        refresh_after_command(repo, config)
