"""Finding code by its words, its name and its neighbours in the call graph."""

import keyword
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from mirror.cache import digest, using
from mirror.snapshot import Snapshot
from ouroboros.errors import CannotRun
from ouroboros.records import Record, Unit
from ouroboros.records.spec import FunctionSpec, ModuleSpec, Spec
from ouroboros.syntax import source

T = TypeVar("T")

SCHEMA = """
CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, digest TEXT, first INT, last INT);
CREATE VIRTUAL TABLE IF NOT EXISTS code USING fts5(
    unit UNINDEXED, line UNINDEXED, name, place, docstring, body, tokenize = 'porter unicode61'
);
"""
BEST_MATCHES = """
SELECT unit, line, -bm25(code, 0, 0, 8, 2, 3, 1) AS score FROM code
WHERE code MATCH ? ORDER BY score DESC, unit LIMIT 100
"""
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")
FILLER = {*map(str.lower, keyword.kwlist), "self", "cls", "the", "a", "of", "to", "how", "where"}
NEIGHBOUR_SHARE = 0.3  # of a hit's score, so that its callers and callees rank below it
# More than a cycle can hold contests for.
HOTSPOTS_WITH_RELATED = 200
RELATED = 5  # about as many functions as fit in a brief


class Hit(Record):
    unit: Unit
    """Its qualname may also be a class's."""
    line: int
    score: float
    reason: str


def search(spec: Spec, snapshot: Snapshot, query: str, limit: int = 10) -> list[Hit]:
    if not _words(query):
        raise CannotRun(f"There is nothing to search for in {query!r}.", "Give a word or a name.")
    return _indexed(spec, snapshot, "tree", lambda index: index.find(query)[:limit])


def with_related(spec: Spec, snapshot: Snapshot) -> Spec:
    """The spec, with code for an agent to read beside each of the top hotspots."""

    def relate(index: _Index) -> Spec:
        top = spec.hotspots[:HOTSPOTS_WITH_RELATED]
        related = [hotspot.but(related=index.related(hotspot.unit)) for hotspot in top]
        return spec.but(hotspots=(*related, *spec.hotspots[len(top) :]))

    return _indexed(spec, snapshot, "release", relate)


def _indexed(spec: Spec, snapshot: Snapshot, name: str, work: Callable[["_Index"], T]) -> T:
    def run(database: sqlite3.Connection) -> T:
        _update(database, spec, snapshot)
        return work(_Index(database, spec))

    return using(snapshot.cache.folder / f"search-{name}.sqlite", SCHEMA, run)


class _Index:
    def __init__(self, database: sqlite3.Connection, spec: Spec) -> None:
        self.database = database
        self.functions = {str(function.unit): function for function in spec.functions()}

    def find(self, query: str, around: str | None = None) -> list[Hit]:
        """Text scores up to 1, the very name adds as much, and the best hits lift neighbours."""
        words = _words(query)
        terms = " OR ".join(f'"{word}"' for word in [w for w in words if w not in FILLER] or words)
        rows = self.database.execute(BEST_MATCHES, (terms,)).fetchall() if terms else []
        hits = {unit: (score / rows[0][2], line, "text") for unit, line, score in rows}
        for unit, (score, line, _) in hits.items():
            dotted = re.sub(r"(/__init__)?\.py(::|$)|/", ".", unit.partition("#")[0]).rstrip(".")
            if f".{dotted}".lower().endswith(f".{query.strip().lower()}"):
                hits[unit] = (score + 1, line, "name")
        seeds = {unit: hits[unit][0] for unit in sorted(hits, key=lambda u: -hits[u][0])[:3]}
        lifts = defaultdict[str, float](float)
        for seed, score in ({around: 2.0} if around else seeds).items():
            for unit, reason in self._neighbours(seed):
                lifts[unit] = max(lifts[unit], NEIGHBOUR_SHARE * score)
                hits.setdefault(unit, (0, self.functions[unit].lines[0], reason))
        found = (
            Hit(unit=Unit.parse(unit), line=line, score=round(score + lifts[unit], 3), reason=why)
            for unit, (score, line, why) in hits.items()
        )
        return sorted(found, key=lambda hit: -hit.score)

    def related(self, unit: Unit) -> tuple[Unit, ...]:
        function = self.functions[str(unit)]
        hits = self.find(f"{unit.qualname} {function.summary}", around=str(unit))
        others = (hit.unit for hit in hits if hit.unit != unit and str(hit.unit) in self.functions)
        return tuple(others)[:RELATED]

    def _neighbours(self, unit: str) -> Iterator[tuple[str, str]]:
        if function := self.functions.get(unit):
            name = function.unit.qualname
            yield from ((other, f"called by {name}") for other in function.calls)
            yield from ((u, f"calls {name}") for u in function.callers if u in self.functions)


def _update(database: sqlite3.Connection, spec: Spec, snapshot: Snapshot) -> None:
    """Index the files that changed, and forget those that are gone."""
    modules = {module.path: module for module in spec.modules}
    files = {file.path: file for file in snapshot.files if file.path in modules}
    wanted = {path: digest(*file) for path, file in files.items()}
    database.execute("BEGIN IMMEDIATE")
    for path, held, first, last in database.execute("SELECT * FROM files").fetchall():
        if wanted.get(path) == held:
            del wanted[path]
        else:
            database.execute("DELETE FROM code WHERE rowid BETWEEN ? AND ?", (first, last))
            database.execute("DELETE FROM files WHERE path = ?", (path,))
    for path, key in wanted.items():
        lines = source.lines_of(source.decode(files[path].code))
        ids = [
            database.execute("INSERT INTO code VALUES (?, ?, ?, ?, ?, ?)", row).lastrowid
            for row in _rows(modules[path], lines)
        ]
        database.execute("INSERT INTO files VALUES (?, ?, ?, ?)", (path, key, ids[0], ids[-1]))


def _rows(module: ModuleSpec, lines: Sequence[str]) -> Iterator[tuple[object, ...]]:
    def row(qualname: str, line: int, docstring: str, body: Sequence[str]) -> tuple[object, ...]:
        place, _, name = f"{module.name}.{qualname}".rstrip(".").rpartition(".")
        texts = (" ".join(_words(text)) for text in (name, place, docstring, " ".join(body)))
        return (str(Unit(path=module.path, qualname=qualname)), line, *texts)

    inside = {number for function in module.functions for number in _span(function)}
    yield row("", 1, module.docstring, [t for n, t in enumerate(lines) if n not in inside])
    for each in module.classes:
        yield row(each.qualname, each.line, each.docstring, each.bases + each.attributes)
    for function in module.functions:
        body = lines[function.lines[0] - 1 : function.lines[1]]
        yield row(function.unit.qualname, function.lines[0], function.docstring, body)


def _span(function: FunctionSpec) -> range:
    return range(function.lines[0] - 1, function.lines[1])


def _words(text: str) -> list[str]:
    """`parseHTTPDate` and `parse_http_date` are the same three words."""
    return [word.lower() for word in WORD.findall(text)]
