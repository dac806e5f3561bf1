"""Sorting the files of a change into those that we can judge and those that we cannot."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from crucible.change.outline import docstrings, same_syntax
from ouroboros import source
from ouroboros.records import Finding, Verdict, Version
from ouroboros.target import Target
from ouroboros.target.layout import is_judge


@dataclass
class Files:
    sources: dict[str, bytes | None] = field(default_factory=dict)
    """The changed sources, as the challenger has them."""
    applied: dict[str, bytes | None] = field(default_factory=dict)
    """All that the challenger is run with. Never a judge: the incumbent's tests decide."""
    unjudged: list[Finding] = field(default_factory=list)


def sort_files(target: Target, incumbent: Version, challenger: Version) -> Files:
    files = Files()
    paths = {*incumbent.edits, *challenger.edits}
    if incumbent.base != challenger.base:
        paths.update(target.clone.edits(incumbent.base, challenger.base))
    for path in sorted(paths):
        old, new = target.clone.read(incumbent, path), target.clone.read(challenger, path)
        ignored = any(fnmatchcase(path, pattern) for pattern in target.settings.crucible.ignore)
        if old == new or (ignored and not path.endswith(".py")) or _is_same_code(path, old, new):
            continue
        if not is_judge(path):
            files.applied[path] = new
        if why := _why_unjudged(target, path, old, new):
            files.unjudged.append(unjudged(path, path, why))
        elif target.layout.is_source(path):
            files.sources[path] = new
    return files


def unjudged(name: str, path: str, reason: str) -> Finding:
    return Finding(name=name, path=path, verdict=Verdict.UNPROVEN, reason=reason)


def _is_same_code(path: str, old: bytes | None, new: bytes | None) -> bool:
    if old is None or new is None or not path.endswith((".py", ".pyi")):
        return False
    try:
        return same_syntax(source.parse(old), source.parse(new))
    except (source.Unreadable, RecursionError):
        return False


def _why_unjudged(target: Target, path: str, old: bytes | None, new: bytes | None) -> str | None:
    how = "added" if old is None else "deleted" if new is None else "edited"
    if is_judge(path):
        name = path.rpartition("/")[2]
        if old is None and name.startswith("test_") and name.endswith(".py"):
            return None  # one more test changes nothing
        return f"A test or its settings were {how}. The base's tests are the ones that judge."
    if not target.layout.is_source(path):
        return f"It was {how}, and is not among the Python sources, so it cannot be judged."
    try:
        before, after = (docstrings(source.parse(each or b"")) for each in (old, new))
    except source.Unreadable as error:
        return f"It {error}."
    lost = {*before} - {*after}
    if any(">>>" in text for text in lost):
        return "A doctest was edited or deleted."
    if lost and b"__doc__" in (new or b""):
        return "A docstring changed, and the module reads `__doc__`."
    return None
