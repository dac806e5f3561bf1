"""`ouroboros mirror` and `ouroboros search`. What only one option needs is imported late."""

import contextlib
import gc
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from cli.common import HERE, NO, Answer, Config, Repo
from mirror import survey, write_spec
from mirror.documents import stale_pages
from mirror.linker import describe
from mirror.snapshot import of_version, of_working_tree, root_of
from ouroboros.errors import CannotRun
from ouroboros.records import Version
from ouroboros.records.spec import Spec
from ouroboros.report.blocks import Paragraph
from ouroboros.settings import Settings, load_settings

log = logging.getLogger(__name__)

Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where the spec goes. Default: the repository's root."),
]
Check = Annotated[bool, typer.Option("--check", help="Write nothing; exit 1 if SPEC.md is stale.")]
WithTests = Annotated[
    bool, typer.Option("--with-tests", help="Run the suite, and add what it shows.")
]
Diff = Annotated[
    tuple[str, str] | None,
    typer.Option(metavar="A B", help="List the changes of interface and effects between two refs."),
]


def mirror(
    repo: Repo = HERE,
    out: Out = None,
    check: Check = False,
    with_tests: WithTests = False,
    diff: Diff = None,
    config: Config = None,
) -> Answer:

    if sum((check, with_tests, bool(diff))) > 1 or (diff and out):
        fix = (
            "Give one of --check, --with-tests and --diff. --diff writes nothing, so has no --out."
        )
        raise CannotRun("These options do not go together.", fix)
    root = root_of(repo)
    settings = load_settings(root, config)
    if diff:
        return _diff(root, settings, diff)
    if with_tests:
        return _write(_with_tests(root, settings), out or root)
    with _without_collection() as kept:
        kept.append(spec := describe(of_working_tree(root, settings.sources)))
        return _check(spec, out or root) if check else _write(spec, out or root)


def search(
    query: Annotated[str, typer.Argument(help="Words, or the name of a function or class.")],
    repo: Repo = HERE,
    limit: Annotated[int, typer.Option(min=1, help="How many results to show.")] = 10,
    config: Config = None,
) -> Answer:
    from mirror.search import search as find

    root = root_of(repo)
    with _without_collection() as kept:
        snapshot = of_working_tree(root, load_settings(root, config).sources)
        kept.append(spec := describe(snapshot))
        hits = find(spec, snapshot, query, limit)
    _report_skipped(spec)
    lines = []
    for hit in hits:
        function = spec.function(hit.unit)
        name = hit.unit.qualname + (function.signature if function else "") or "(module)"
        why = "" if hit.reason in ("text", "name") else f"  [{hit.reason}]"
        lines.append(f"{hit.unit.path}:{hit.line}: {name}{why}")
    data = {"query": query, "hits": [hit.model_dump() for hit in hits]}
    return Answer(data, map(Paragraph, lines or ["Nothing matches."]))


@contextlib.contextmanager
def _without_collection() -> Iterator[list[object]]:
    """A large spec is a million objects. Scanning them, or freeing them as we exit, is slow.

    What is put in the list stays until the process ends.
    """
    kept: list[object] = []
    kept.append(kept)
    gc.disable()
    try:
        yield kept
    finally:
        gc.freeze()
        gc.enable()


def _write(spec: Spec, folder: Path) -> Answer:

    _report_skipped(spec)
    if not spec.modules:
        raise CannotRun("No source file could be read.", "Repair the files named above.")
    write_spec(spec, folder)
    functions = sum(len(module.functions) for module in spec.modules)
    data = {
        "status": "written",
        "out": folder,
        "modules": len(spec.modules),
        "functions": functions,
        "gaps": Counter(gap.kind for gap in spec.gaps),
        "skipped": spec.skipped,
        "hotspots": [str(hotspot.unit) for hotspot in spec.hotspots[:10]],
    }
    lines = [
        f"Wrote {folder / 'SPEC.md'} and spec.json.",
        f"Modules: {len(spec.modules)}, functions: {functions}, skipped: {len(spec.skipped)}.",
    ]
    return Answer(data, map(Paragraph, lines))


def _check(spec: Spec, folder: Path) -> Answer:

    _report_skipped(spec)
    stale = stale_pages(spec, folder)
    data = {"status": "stale" if stale else "current", "stale": stale, "skipped": spec.skipped}
    if not stale:
        return Answer(data, [Paragraph(f"{folder / 'SPEC.md'} is current.")])
    lines = [
        f"Stale or missing in {folder}: {', '.join(stale)}.",
        "Run the same command without --check, and commit the result.",
    ]
    return Answer(data, map(Paragraph, lines), NO)


def _with_tests(root: Path, settings: Settings) -> Spec:
    from ouroboros.target import open_clone, open_target
    from ouroboros.target.git import find_repository, git
    from ouroboros.target.parity import measure_baseline

    clone = open_clone(find_repository(root))
    if git(root, "status", "--porcelain", "--", "*.py"):
        log.warning("With tests, the spec describes HEAD: uncommitted changes are left out.")
    version = Version(base=clone.fetch("HEAD"))
    target = open_target(clone, version.base, settings)
    return survey(target, version, measure_baseline(target, version))


def _diff(root: Path, settings: Settings, refs: tuple[str, str]) -> Answer:
    from mirror.changes import changes
    from ouroboros.target import open_clone
    from ouroboros.target.git import find_repository

    clone = open_clone(find_repository(root))
    versions = [Version(base=clone.fetch(ref)) for ref in refs]
    before, after = (describe(of_version(clone, each, settings.sources)) for each in versions)
    skipped = {**before.skipped, **after.skipped}
    _report_skipped(after.but(skipped=skipped))
    found = changes(before, after)
    among = " in the files that could be read" if skipped else ""
    text = "\n".join(map(str, found)) or f"No change of interface or effects{among}."
    data = {"changes": [change.model_dump() for change in found], "skipped": skipped}
    return Answer(data, [Paragraph(text)])


def _report_skipped(spec: Spec) -> None:
    for path, reason in spec.skipped.items():
        log.warning("Skipped %s: it %s.", path, reason)
