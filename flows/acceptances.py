"""Differences that a person has accepted. `verify` applies them to a finished judgement.

A difference is named by its finding and by a digest of the changed code behind it, in both
versions. So an acceptance lapses when that code changes again. Cycles never look here.
"""

import ast
import contextlib
import hashlib
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

from ouroboros.records import Finding, Judgement, Record, Verdict, Version
from ouroboros.records.reasons import Reason
from ouroboros.settings.model import Acceptance
from ouroboros.syntax import source
from ouroboros.syntax.dependencies import ANYTHING, Dependencies, names_in, node_of, statements
from ouroboros.target import Target

SETTINGS_FILES = {"ouroboros.toml": (), "pyproject.toml": ("tool", "ouroboros")}
"""The keys that lead to our settings in each."""
# Nothing was judged, so there is no difference to accept.
UNJUDGED = {Reason.OUT_OF_TIME, Reason.HOST_LOST, Reason.NO_TESTS, Reason.NOT_RUN, Reason.FAULT}


class Accepted(Record):
    difference: str
    reason: str
    state: Literal["applies", "lapsed", "unused"]
    """`lapsed` if the code has changed since, and `unused` if nothing of that name differs."""


class Differences:
    """The names of a change's differences."""

    def __init__(self, target: Target, incumbent: Version, challenger: Version) -> None:
        self.target, self.versions = target, (incumbent, challenger)

    def name_of(self, finding: Finding, judgement: Judgement) -> str | None:
        """None if it cannot be accepted. While a test fails, nothing else has been judged."""
        is_open = finding.verdict in (Verdict.DIVERGED, Verdict.UNPROVEN)
        if not is_open or finding.code in UNJUDGED or judgement.verdict is Verdict.BROKEN:
            return None
        facts = (finding.path, finding.verdict.value, self._code_behind(finding))
        return f"{finding.name}@{hashlib.sha256(ascii(facts).encode()).hexdigest()[:8]}"

    def _code_behind(self, finding: Finding) -> list[object]:
        module = self.target.layout.module_name(finding.path or "_")
        qualname = finding.name.removeprefix(f"{module}.")
        pieces = self._changed_pieces
        if self._unreadable and self.target.layout.is_source(finding.path):
            # Such a file may use any of them, and its own edits are in none.
            edited = sorted(self._unreadable.intersection(self.versions[1].edits))
            return [*pieces, *(side for path in edited for side in self._file(path))]
        if not any((path, name) == (finding.path, qualname) for path, name, *_ in pieces):
            # A file, a constant, or a function that only uses what changed.
            is_source = self.target.layout.is_source(finding.path)
            return (
                [*pieces]
                if is_source
                else [*self._file(finding.path), *pieces * (not finding.path)]
            )
        used = self._graph.used_by([node_of(qualname)])
        return [piece for piece in pieces if ANYTHING in used or used.intersection(piece[2])]

    def _file(self, path: str) -> Iterator[object]:
        clone = self.target.clone
        return ((clone.read(each, path), clone.modes(each).get(path)) for each in self.versions)

    @cached_property
    def _modules(self) -> list[dict[str, ast.Module]]:
        return [dict(_parsed(self.target.read_sources(each).items())) for each in self.versions]

    @cached_property
    def _unreadable(self) -> set[str]:
        sides = zip(self.versions, self._modules, strict=True)
        return {path for each, read in sides for path in {*self.target.sources(each)} - {*read}}

    @cached_property
    def _graph(self) -> Dependencies:
        return Dependencies((tree for side in self._modules for tree in side.values()), {})

    @cached_property
    def _changed_pieces(self) -> list[tuple[str, str, tuple[str, ...], str, bool]]:
        """Each function and other statement that only one version has, and which version."""
        paths = self.versions[1].edits
        old, new = (
            {(path, *piece) for path in paths if path in side for piece in _pieces(side[path])}
            for side in self._modules
        )
        return sorted((*piece, piece in new) for piece in old ^ new)


def _parsed(files: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, ast.Module]]:
    for path, content in files:
        with contextlib.suppress(source.Unreadable):
            yield path, source.parse(content)


def _pieces(module: ast.Module) -> Iterator[tuple[str, tuple[str, ...], str]]:
    """A qualname if it is a function, the names by which it is used, and its code."""
    for qualname, function in source.functions(module).items():
        name = node_of(qualname)
        yield (
            qualname,
            (name, *function.classes * name.startswith("__")),
            ast.unparse(function.node),
        )
    for statement in statements(module):
        aliases = (each.asname for each in ast.walk(statement) if isinstance(each, ast.alias))
        yield (
            "",
            tuple(sorted({*names_in(statement), *filter(None, aliases)})),
            ast.unparse(statement),
        )
    for node in ast.walk(module):
        if isinstance(node, ast.ClassDef):
            heading = (*node.decorator_list, *node.bases, *node.keywords)
            yield "", (node.name,), f"class {node.name}({', '.join(map(ast.unparse, heading))})"


def states_of(
    acceptances: Iterable[Acceptance], names: Sequence[str | None]
) -> tuple[Accepted, ...]:
    """`names` are those of the differences that there are."""
    present = {name.rpartition("@")[0] for name in names if name}

    def state(difference: str) -> Literal["applies", "lapsed", "unused"]:
        if difference in names:
            return "applies"
        return "lapsed" if difference.rpartition("@")[0] in present else "unused"

    return tuple(
        Accepted(difference=each.difference, reason=each.reason, state=state(each.difference))
        for each in acceptances
    )


def without(judgement: Judgement, accepted: Sequence[Finding]) -> Judgement:
    """The judgement with the verdict that the other findings give. All findings stay listed."""
    if not accepted:
        return judgement
    rest = [finding for finding in judgement.functions if finding not in accepted]
    verdict = Verdict.worst(finding.verdict for finding in rest)
    if verdict is Verdict.PRESERVED:
        reason = "No difference was found but those that were accepted."
        return judgement.but(verdict=verdict, reason=reason, code=None, proof=None)
    worst = next(finding for finding in rest if finding.verdict is verdict)
    return judgement.but(verdict=verdict, reason=f"{worst.name}: {worst.reason}", code=worst.code)


def only_accepts(path: str, old: bytes | None, new: bytes | None) -> bool:
    """Whether an edit is to `accept` alone. It comes with the change, and is no part of it."""
    if path not in SETTINGS_FILES or new is None:
        return False
    try:
        before, after = (tomllib.loads((each or b"").decode("utf-8-sig")) for each in (old, new))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError):
        return False
    keys = (*SETTINGS_FILES[path], "crucible", "accept")
    return before != after and _dropped(before, keys) == _dropped(after, keys)


def _dropped(table: Any, keys: Sequence[str]) -> Any:
    """Without the value at these keys, or the tables that are then empty."""
    if not isinstance(table, dict) or keys[0] not in table:
        return table
    inner = _dropped(table[keys[0]], keys[1:]) if keys[1:] else {}
    return {k: v for k, v in {**table, keys[0]: inner}.items() if k != keys[0] or v != {}}
