"""The ways in which one call is varied in its test. Each is an expression for the probe."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from typing import Any

from crucible.boundary import sql
from crucible.boundary.rows import Rows
from crucible.boundary.values import damaged, from_source, from_sql, near
from crucible.change.code import Definition
from crucible.inputs.cases import in_turn
from crucible.inputs.hard_values import HARD
from crucible.inputs.strategies import SUITE
from crucible.values.nodes import NONE, bare
from ouroboros.syntax.names import mentions
from probe.messages import Reran

# Later requests, steps and locks of one call are mostly turns of a loop.
FIRST_FEW = 3
STATUSES = (500, 404, 429, 401, 204, 400, 503, 201)
BODIES = 12
"""So many ways are tried in which a JSON answer lacks a part, or has another."""
HEADER = re.compile(r"(?i)[a-z]+(-[a-z]+)+")
VARIABLE = re.compile(r"[A-Z][A-Z0-9_]+")
MAX_CONSTANTS, MAX_CONSTANT_LENGTH = 30, 40  # a longer text is a message or a query


class VariationKind(Enum):
    AS_TESTED = auto()
    ARGUMENT = auto()
    ROWS = auto()
    ANSWER = auto()
    BODY = auto()
    """A guess at what else a service may put in its JSON."""
    REFUSAL = auto()
    STEP = auto()
    """One is cancelled or fails."""
    RIVAL = auto()
    MOCK = auto()
    """One attribute of a mock's answer, which may then contradict the others."""


@dataclass(frozen=True)
class Variation:
    kind: VariationKind = VariationKind.AS_TESTED
    changes: tuple[str, ...] = ()
    statements: tuple[str, ...] = ()
    """SQL that runs first."""
    strategy: str = SUITE

    @property
    def expressions(self) -> list[str]:
        rows = f"execute({', '.join(map(repr, self.statements))})"
        return [rows, *self.changes] if self.statements else [*self.changes]


class Variations:
    """Of the call that gave these `replies` in the two versions."""

    def __init__(
        self, replies: Sequence[Reran], subject: Definition, code: Sequence[ast.AST], seed: int
    ) -> None:
        self.replies, self.subject, self.seed = replies, subject, seed
        self.offer, self.seen = replies[0]["offer"], replies[0]["call"]["seen"]
        self.values = {path: from_source(text) for path, text in self.offer["values"].items()}
        self.code, self.constants = code, [*_constants(code)]
        self.kinds = Counter(kind for kind, _ in replies[0]["call"]["traffic"])

    def of_the_outside(self) -> list[Variation]:
        """There are few of these, and each asks another question."""
        ways = (
            self._context(),
            self._environment(),
            self._settings(),
            self._rivals(),
            self._steps(),
            self._refusals(),
        )
        answers = (self._requests(), self._responses(), self._processes(), self._mocks())
        return [*in_turn((*ways, *answers))]

    def of_arguments(self) -> Iterator[Variation]:
        stored = [
            (column["name"], from_sql(row[at], column["type"]))
            for table in sql.tables_in(self._sql(self.replies), self.offer["tables"])
            for at, column in enumerate(self.offer["tables"][table]["columns"])
            for row in self.offer["tables"][table]["rows"]
        ]

        def others(path: str, value: Any) -> Iterator[Variation]:
            named = [each for name, each in stored if path.endswith(name)]
            clues = [*named, *self.constants, *self.values.values(), *(v for _, v in stored)]
            for other in (*self._declared(path, value), *near(value, clues)):
                yield Variation(VariationKind.ARGUMENT, (f"argument({path!r}, {other!r})",))

        return in_turn(others(path, value) for path, value in self.values.items())

    def of_rows(self, replies: Sequence[Reran], besides: Variation) -> Iterator[Variation]:
        clues = [*self.values.values(), *self.constants]
        rows = Rows(self.offer["tables"], self._sql(replies), clues, self.seed)
        return (
            Variation(VariationKind.ROWS, besides.changes, tuple(each))
            for each in rows.variations()
        )

    def _sql(self, replies: Sequence[Reran]) -> list[str]:
        return [each for reply in replies for each in sql.statements(reply["call"]["traffic"])]

    def _declared(self, name: str, value: Any) -> Iterator[Any]:
        """What the signature allows besides: its default, None, or a value in None's place."""
        given = self.subject.node.args
        positional = [*given.posonlyargs, *given.args]
        defaults = dict(zip(positional[::-1], given.defaults[::-1], strict=False))
        defaults |= {a: d for a, d in zip(given.kwonlyargs, given.kw_defaults, strict=True) if d}
        for parameter in (each for each in (*positional, *given.kwonlyargs) if each.arg == name):
            hint, default = parameter.annotation, defaults.get(parameter)
            words = ast.unparse(hint) if hint else ""
            if isinstance(default, ast.Constant) and default.value != value:
                yield default.value
            if value is not None and ("None" in words or "Optional" in words):
                yield None
            for kind in (bool, int, str) if value is None and "[" not in words[9:] else ():
                if kind.__name__ in words:
                    yield from (kind(), *near(kind(), self.constants)[:FIRST_FEW])

    def _context(self) -> Iterator[Variation]:
        for name, text in self.offer["context"].items():
            value = from_source(text)
            others = ["other"] if value is None else near(value, ["other", *self.constants])
            for other in others[:FIRST_FEW]:
                yield Variation(VariationKind.ARGUMENT, (f"context({name!r}, {other!r})",))

    def _environment(self) -> Iterator[Variation]:
        if any(
            word.lstrip(".") in ("environ", "getenv") for c in self.code for word in mentions(c)
        ):
            keywords = (n.arg for c in self.code for n in ast.walk(c) if isinstance(n, ast.keyword))
            names = dict.fromkeys(map(str, (*self.constants, *keywords)))
            for name in [*filter(VARIABLE.fullmatch, names)][: 2 * FIRST_FEW]:
                for value in ("7", ""):  # a number also does for a text
                    yield Variation(VariationKind.ARGUMENT, (f"variable({name!r}, {value!r})",))

    def _settings(self) -> Iterator[Variation]:
        def others(section: str, option: str, text: str) -> Iterator[Variation]:
            for other in near(text, self.constants)[: 2 * FIRST_FEW]:
                change = f"setting({section!r}, {option!r}, {other!r})"
                yield Variation(VariationKind.ARGUMENT, (change,))

        return in_turn(others(*each) for each in self.offer["settings"])

    def _rivals(self) -> Iterator[Variation]:
        taken = max(
            sum("takes" in t for k, t in r["call"]["traffic"] if k == "lock") for r in self.replies
        )
        if not isinstance(self.subject.node, ast.AsyncFunctionDef):
            yield from (
                Variation(VariationKind.RIVAL, (f"rival({n})",))
                for n in range(min(taken, FIRST_FEW))
            )
        elif self.replies[0]["steps"] and not self.kinds["sql"]:  # no session may be shared
            yield Variation(VariationKind.RIVAL, ("twice_at_once",))

    def _steps(self) -> Iterator[Variation]:
        for step, times in Counter(self.replies[0]["steps"]).items():
            for number in range(min(times, 2 * FIRST_FEW)):
                if isinstance(self.subject.node, ast.AsyncFunctionDef):
                    yield Variation(VariationKind.STEP, (f"cancel({step!r}, {number})",))
                if step not in ("sleep", "query", "request") and number < 2:
                    yield Variation(
                        VariationKind.STEP, (f"fail({step!r}, {number}, OSError('failed'))",)
                    )

    def _mocks(self) -> Iterator[Variation]:
        def others(step: str, number: int, attribute: str, text: str) -> Iterator[Variation]:
            clues = [*self.constants, *(STATUSES if "status" in attribute else ())]
            for other in near(from_source(text), clues):
                change = f"returns({step!r}, {number}, {attribute!r}, {other!r})"
                yield Variation(
                    VariationKind.MOCK if attribute else VariationKind.ARGUMENT, (change,)
                )

        return in_turn(others(*each) for each in self.offer["answers"])

    def _refusals(self) -> Iterator[Variation]:
        """Each write that the call was seen to make."""
        for entry in bare(self.seen.get("tables", NONE)).children:
            table, changes = entry.key.data, bare(entry.inner).children
            verbs = Counter(each.data.split()[0] for each in changes)
            for said, verb in {"added": "INSERT", "where": "UPDATE", "deleted": "DELETE"}.items():
                for after in range(min(verbs[said], 2 if verb == "INSERT" else 1)):
                    yield Variation(
                        VariationKind.REFUSAL, (f"refuse({verb!r}, {table!r}, {after})",)
                    )

    def _requests(self) -> Iterator[Variation]:
        named = (status + step for status in self._statuses() for step in (0, -1, 1))
        statuses = dict.fromkeys((*named, *STATUSES))
        faults = ["error='timeout'", "error='refused'", "status=302, header={'Location': '/moved'}"]
        faults += (f"status={status}" for status in statuses if status >= 200)
        faults += ("body=b'{}'", "status=502, body=b'<html>'")
        yield from self._answers("request", faults)
        for fault in (
            ("status=500", "status=429", "error='timeout'") if self.kinds["request"] else ()
        ):
            yield Variation(VariationKind.ANSWER, (f"answer('request', None, {fault})",))

    def _statuses(self) -> list[int]:
        return [each for each in self.constants if type(each) is int and 200 <= each < 600]

    def _responses(self) -> Iterator[Variation]:
        """The headers that the code names, and other forms of the JSON that the test's call got."""
        for name in filter(HEADER.fullmatch, map(str, self.constants)):
            statuses = [*self._statuses(), 200][:FIRST_FEW]
            faults = [f"status={each}, header={ {name: '7'} }" for each in statuses]
            yield from islice(self._answers("request", faults), len(faults))
        for number, body in enumerate(self.offer["bodies"][:FIRST_FEW]):
            try:
                document = json.loads(body.encode("latin-1"))
            except (ValueError, RecursionError):
                continue
            for other in islice(damaged(document, self.constants), BODIES):
                change = f"answer('request', {number}, body={json.dumps(other).encode()!r})"
                yield Variation(VariationKind.BODY, (change,))

    def _processes(self) -> Iterator[Variation]:
        named = (each for each in self.constants if type(each) is int and 0 < each < 256)
        faults = [f"status={n}, stderr=b'failed\\n'" for n in dict.fromkeys((1, 2, -9, *named))]
        faults += ("error='missing'", "error='timeout'", "stderr=b'a warning\\n'")
        printed = [each.encode("latin-1")[:200] for each in self.offer["outputs"][:1]]
        outputs = [
            *HARD[bytes].common,
            *(b"\n " + each + b"\n" + each.rstrip() for each in printed),
        ]
        faults += (f"stdout={each!r}" for each in outputs)
        return self._answers("process", faults)

    def _answers(self, kind: str, faults: Sequence[str]) -> Iterator[Variation]:
        for number in range(min(self.kinds[kind], FIRST_FEW)):
            for fault in faults[: None if number == 0 else 2 * FIRST_FEW]:
                yield Variation(VariationKind.ANSWER, (f"answer({kind!r}, {number}, {fault})",))


def _constants(code: Iterable[ast.AST]) -> Iterator[Any]:
    found = (n.value for each in code for n in ast.walk(each) if isinstance(n, ast.Constant))
    plain = (each for each in found if type(each) in (int, float, str))
    short = {repr(each): each for each in plain if len(str(each)) < MAX_CONSTANT_LENGTH}
    return islice(short.values(), MAX_CONSTANTS)
