"""`ouroboros strategy` and `ouroboros skills`, and the group that `agents` is in."""

import difflib
import os
import textwrap
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from cli import agents
from cli.common import HERE, Config, Json, Repo, emit
from cli.terminal import heading, say, table

if TYPE_CHECKING:
    from ouroboros.learning.versions import Versions
    from ouroboros.ledger.learning import Versioned

Number = Annotated[int, typer.Argument(help="A version of the strategy.", show_default=False)]
To = Annotated[int | None, typer.Option(metavar="VERSION", help="Default: the parent.")]


class Listing(TyperGroup):
    """A group that lists, unless it is given another of its commands."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        first = args[0] if args else ""
        mistyped = difflib.get_close_matches(first, self.commands, cutoff=0.75)
        named = first in (*self.commands, "--help") or (mistyped and not os.path.isdir(first))
        return super().parse_args(ctx, args if named else ["list", *args])


def register(app: typer.Typer) -> None:
    groups: dict[tuple[str, str], dict[str, Any]] = {
        ("strategy", "List, compare and undo what was learnt about the agents."): {
            "list": list_versions,
            "compare": compare,
            "rollback": rollback,
        },
        ("skills", "List and check your own rules, prompts and agents."): {
            "list": list_skills,
            "check": check_skills,
        },
        ("agents", "Compare the rules, tools and models that propose rewrites."): {
            "list": agents.list_agents,
            "bench": agents.bench,
        },
    }
    for (name, summary), commands in groups.items():
        group = typer.Typer(cls=Listing, help=summary, rich_markup_mode=None)
        for word, command in commands.items():
            group.command(word)(command)
        app.add_typer(group, name=name)


def list_versions(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """List every version, with its parent and its evidence. This is the default."""
    from cli.repository import open_repo
    from ouroboros.learning.recall import standing_aside
    from ouroboros.learning.versions import Versions

    _, settings, ledger = open_repo(repo, config)
    versions, aside = Versions.of(ledger), standing_aside(ledger, settings.learning)
    if json:
        listed = [_as_json(versions, each) for each in versions.all.values()]
        emit({"active": versions.active.version, "standing_aside": aside, "versions": listed})
        return
    for each in versions.all.values():
        _show(versions, each)
    if aside:
        say(f"\nVersion 1 is used for now: {aside}.")


def compare(
    first: Number, second: Number, repo: Repo = HERE, config: Config = None, json: Json = False
) -> None:
    """Show what two versions do differently, and the evidence for each difference."""
    from cli.repository import open_repo
    from ouroboros.learning.versions import Versions

    versions = Versions.of(open_repo(repo, config)[2])
    one, other = (versions.named(number).strategy for number in (first, second))
    only = {
        own.version: [versions.all[n] for n in own.changes if n not in theirs.changes]
        for own, theirs in ((one, other), (other, one))
    }
    if json:
        emit({"only_in": {n: [_as_json(versions, v) for v in each] for n, each in only.items()}})
        return
    for number, changes in only.items():
        heading(f"Only in version {number}{'' if changes else ': nothing'}")
        for each in changes:
            _show(versions, each, units=True)


def rollback(repo: Repo = HERE, to: To = None, config: Config = None, json: Json = False) -> None:
    """Make an ancestor of the active version active. What is undone is not proposed again."""
    from cli.repository import open_repo
    from ouroboros.learning.versions import roll_back

    active = roll_back(open_repo(repo, config)[2], to).version
    if json:
        emit({"active": active})
    else:
        say(f"Version {active} is active. Units that later versions shaped get another contest.")


def list_skills(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """List the skills that this target can see. This is the default."""
    _report_skills(repo, config, json)


def check_skills(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Run each skill's examples and follow its dependencies. Exit 1 if one is broken."""
    raise typer.Exit(0 if _report_skills(repo, config, json) else 1)


def _report_skills(repo: Repo, config: Config, json: bool) -> bool:
    """Whether all are sound. It needs no repository, as skills are written outside of one."""
    from forge.skills.loader import folders_of, skills_of
    from mirror.snapshot import root_of
    from ouroboros import wording
    from ouroboros.settings import load_settings

    settings = load_settings(root_of(repo), config)
    skills, folders = skills_of(settings, quiet=True), folders_of(settings)
    if json:
        keys = ("name", "kind", "origin", "requires", "examples", "problem")
        listed = [{key: getattr(skill, key) for key in keys} for skill in skills.found]
        emit({"folders": folders, "skills": listed})
        return not skills.set_aside
    rows = [(s.name, s.kind, wording.count(s.examples, "example"), s.origin) for s in skills.sound]
    table((("ok", *row) for row in rows), ["ok"] * len(rows))
    for skill in (each for each in skills.found if each.problem):
        say(f"  set aside: {skill.name} ({skill.origin})", tone="fails")
        say(textwrap.indent(skill.problem, " " * 6))
    if not skills.found:
        say(f"There are no skills. Drop a .py or .md file in {' or '.join(map(str, folders))}.")
    return not skills.set_aside


def _as_json(versions: "Versions", each: "Versioned") -> dict[str, Any]:
    strategy = each.strategy
    return {
        "version": strategy.version,
        "parent": strategy.parent,
        "change": str(strategy.change) if strategy.change else None,
        **each.model_dump(mode="json", exclude={"strategy"}),
        "state": versions.state_of(each),
        "record": each.serial or None,
    }


def _show(versions: "Versions", each: "Versioned", units: bool = False) -> None:
    strategy, state = each.strategy, versions.state_of(each)
    title = f"Version {strategy.version} ({state}): {strategy.change or each.motive}"
    say(title, bold=True, tone="ok" if state == "active" else state)
    if strategy.parent is None:
        return
    rows = [("Parent", str(strategy.parent)), ("Why", each.motive), ("Trial", str(each.tally))]
    rows += [("Decision", each.decision), ("Record", str(each.serial))]
    if units:
        lists = {"Drawn from": each.units, "Won on": each.tally.wins, "Lost on": each.tally.losses}
        rows += [(name, ", ".join(listed)) for name, listed in lists.items()]
    table(row for row in rows if row[1])
